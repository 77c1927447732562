//! Removing the leftovers that were found.

use futures_util::{StreamExt, stream};

use super::find::{IN_USE, Judgement, Leftover, Reason, judge_slot, judge_unregistered};
use crate::model::{Error, Result, Scope};
use crate::ops::AT_ONCE;
use crate::ops::docker_objects::docker_objects;
use crate::ops::done::{DoneOptions, remove_locked};
use crate::ops::release::{release_slot, remove_project, remove_slot_folder};
use crate::ops::trash::expire_trash;
use crate::prebuild::collect_prebuilds;
use crate::processes::stop_every_process;
use crate::project::build::{BuildHistory, LayerCache};
use crate::state::{
    Host, KeptSlot, Registry, Slot, SlotDir, engine_for_all, free_reserved_space, list_slots,
    remove_unused_locks, reserve_space, try_acquire_lock,
};

/// What became of one [`Leftover`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Collected {
    /// Nothing of it is left.
    Removed,
    /// It was left alone, for this reason.
    Spared(String),
    /// Its removal failed, and can be tried again.
    Failed(Error),
}

/// Empties the expired trash, and removes the unusable templates, and `leftovers` with their data.
pub(crate) async fn remove_leftovers(
    host: &Host,
    leftovers: &[Leftover],
) -> Result<Vec<Collected>> {
    let engine = engine_for_all(host, &list_slots(host, Scope::All)?).await;
    expire_trash(host).await?;
    KeptSlot::remove_unneeded(host.home())?;

    free_reserved_space(host);
    let removals: Vec<_> = leftovers.iter().map(|each| remove_leftover(host, each)).collect();
    let outcomes = stream::iter(removals).buffered(AT_ONCE);
    let outcomes = outcomes.map(|each| each.unwrap_or_else(Collected::Failed)).collect().await;
    reserve_space(host);

    if let Some(registry) = Registry::read(host.home())?
        && let Some(engine) = engine?
    {
        let labels = registry.installation.labels();
        BuildHistory::new(host.home())
            .remove_leftovers(engine, Some(&labels), LayerCache::Drop)
            .await?;
    }
    collect_prebuilds(host).await?;
    remove_unused_locks(host)?;
    Ok(outcomes)
}

async fn remove_leftover(host: &Host, seen: &Leftover) -> Result<Collected> {
    let Some(registry) = Registry::read(host.home())? else { return Ok(Collected::Removed) };
    if let Some(record) = registry.get(&seen.project) {
        let slot = Slot::new(host, &registry.installation, record.clone());
        return remove_leftover_slot(host, &slot, seen).await;
    }

    let project = &seen.project;
    let objects = docker_objects(host, &registry.installation.labels_of(project)).await?;
    let now = judge_unregistered(host, project, &objects);
    if let Some(why) = reason_to_spare(seen, now) {
        return Ok(Collected::Spared(why));
    }
    stop_every_process(&SlotDir::new(host.home(), project)).await?;
    remove_project(host, &registry.installation, project).await?;
    remove_slot_folder(host, project)?;
    Ok(Collected::Removed)
}

async fn remove_leftover_slot(host: &Host, slot: &Slot, seen: &Leftover) -> Result<Collected> {
    let Some(lock) = try_acquire_lock(host, slot.worktree(), "gc")? else {
        return Ok(Collected::Spared(IN_USE.into()));
    };
    let slot = slot.reloaded(host)?;
    let now = judge_slot(host, &slot).await?;
    if let Some(why) = reason_to_spare(seen, now) {
        return Ok(Collected::Spared(why));
    }

    if seen.reason == Reason::HalfMade {
        // It keeps its phase, so that after a kill in here `up` can still make it.
        release_slot(host, &slot).await?;
    } else {
        // `gc` takes no worktree away. It only finishes with one that is in the trash already.
        let options = DoneOptions::default().keep_worktree(true);
        remove_locked(host, &slot, &lock, options, &|_| {}).await?;
    }
    Ok(Collected::Removed)
}

/// Why the leftover must stay after all, if it has changed since it was `seen`.
fn reason_to_spare(seen: &Leftover, now: Judgement) -> Option<String> {
    match now {
        Judgement::Leftover(now) if seen.needs_consent || !now.needs_consent => None,
        Judgement::Leftover(_) => Some("it has been given data meanwhile".into()),
        Judgement::InOrder => Some("it is in order again".into()),
        Judgement::Spared(why) => Some(why),
    }
}
