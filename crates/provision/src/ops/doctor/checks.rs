//! Checking what berth depends on. Nothing here changes a sandbox.

use std::path::Path;

use super::engine::{check_builder, check_features};
use super::repair::check_files;
use super::space::{check_engine_space, check_state_space};
use super::verdict::{Check, Subject};
use crate::data;
use crate::data::{abandoned_snapshots, check_copies};
use crate::git::Git;
use crate::model::{Problem, Result, Scope};
use crate::ops::gc::find_garbage;
use crate::relay::require_relay;
use crate::state::{Host, Registry, SlotDir, list_slots, slot_folders};

/// Checks the engine, Compose, git, the relay, the registry and free space.
pub(crate) async fn run_checks(host: &Host) -> Vec<Check> {
    let compose = async { Result::<_>::Ok(host.compose()?.check().await?) };
    let engine = async {
        let engine = host.engine().await?;
        Result::<_>::Ok((engine.describe().await?, engine.endpoint()))
    };
    let (engine, compose) = tokio::join!(engine, compose);
    let registry = check_registry(host);
    let description = engine.as_ref().ok().map(|(description, _)| *description);
    let has_engine = engine.is_ok();
    let has_registry = registry.is_ok();
    let builder = match (description, &compose) {
        (Some(engine), Ok(compose)) => Some(check_builder(host, engine, compose).await),
        _ => None,
    };

    let engine = engine.map(|(description, endpoint)| format!("{description} at {endpoint}"));
    let mut checks = vec![Check::new(Subject::Engine, engine)];
    checks.extend(description.into_iter().flat_map(check_features));
    checks.push(Check::new(Subject::Compose, compose));
    checks.extend(builder);
    checks.extend([
        Check::new(Subject::Git, Git::new(host.env(), Path::new("/")).checked_version()),
        check_relay(host),
        Check::new(Subject::Registry, registry),
        check_state_space(host.home()),
    ]);
    if has_engine {
        checks.push(check_engine_space(host).await);
    }
    if has_engine && has_registry {
        let snapshots = check_snapshots(host).await;
        checks.push(snapshots.unwrap_or_else(|error| Check::new(Subject::Snapshots, Err(error))));
        checks.push(check_leftovers(host).await);
    }
    checks
}

fn check_relay(host: &Host) -> Check {
    match require_relay(host) {
        Ok(_) => Check::new(Subject::Relay, Ok("built in".to_owned())),
        Err(lack) => Check::warning(Subject::Relay, lack.message, &lack.hint.unwrap_or_default()),
    }
}

async fn check_leftovers(host: &Host) -> Check {
    let leftovers = match find_garbage(host).await {
        Ok(garbage) => garbage.leftovers,
        Err(error) => return Check::new(Subject::Leftovers, Err(error)),
    };
    if leftovers.is_empty() {
        return Check::new(Subject::Leftovers, Ok("none".to_owned()));
    }

    let names: Vec<_> = leftovers.iter().map(|each| each.project.as_str()).collect();
    let finding = format!("gone or half-made: {}", names.join(", "));
    Check::warning(Subject::Leftovers, finding, "remove them with `berth gc`")
}

async fn check_snapshots(host: &Host) -> Result<Check> {
    let broken = check_copies(host).await?;
    if !broken.is_empty() {
        let finding = format!("a volume is missing from {}", broken.join(", "));
        let fix = "save such a snapshot again, or remove it with `berth snapshot rm NAME`";
        return Ok(Check::warning(Subject::Snapshots, finding, fix));
    }

    let abandoned = abandoned_snapshots(host).await?;
    if !abandoned.is_empty() {
        let names: Vec<_> = abandoned.iter().map(|each| each.name.as_str()).collect();
        let finding = format!("no repository has {}", names.join(", "));
        return Ok(Check::warning(Subject::Snapshots, finding, "remove them with `berth gc`"));
    }
    Ok(Check::new(Subject::Snapshots, Ok("none lacks a volume".to_owned())))
}

/// Fails if a stored file cannot be read, or if the registry lacks a slot that has a folder.
fn check_registry(host: &Host) -> Result<String> {
    let folders = slot_folders(host.home())?;
    let slots = list_slots(host, Scope::All)?;
    for slot in &slots {
        for outcome in check_files(&slot.dir) {
            outcome?;
        }
    }
    for outcome in data::check_data_files(host.home()) {
        outcome?;
    }

    let is_forgotten = |project: &&_| {
        slots.iter().all(|slot| slot.project() != *project)
            && SlotDir::new(host.home(), project).backup_file().exists()
    };
    let path = Registry::path(host.home());
    if let Some(project) = folders.iter().find(is_forgotten) {
        return Err(Problem::new(format!("{} lacks the slot {project}", path.display()))
            .hint("bring it back with `berth doctor --repair`")
            .refused());
    }

    let noun = if slots.len() == 1 { "sandbox" } else { "sandboxes" };
    Ok(format!("{} {noun} in {}", slots.len(), path.display()))
}
