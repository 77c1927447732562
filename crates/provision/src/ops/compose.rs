//! `compose`: Docker Compose itself, aimed at a sandbox.

use std::ffi::OsString;
use std::process::Command;

use runtime::ComposeProject;
use serde_json::json;

use super::parked::Parked;
use super::restore::finish_restore;
use super::up::{
    Provisioned, UpOptions, clear_changed_networks, open_ports_for_compose, project_for_building,
    provision_slot,
};
use crate::base::args::{Arg, Flags, leading_flags};
use crate::base::disk;
use crate::data::note_anonymous_volumes;
use crate::model::{Error, Event, Observer, Problem, Result};
use crate::project::compose_settings::compose_project;
use crate::setup::hand_over_to_compose;
use crate::state::{Host, Slot, Stack, checked_compose, lock_slot};
use crate::trust::require_trust;

/// Compose's commands that create or start containers.
const STARTING_COMMANDS: [&str; 8] =
    ["create", "restart", "run", "scale", "start", "unpause", "up", "watch"];

/// Those among them that replace a network whose definition has changed.
const CREATING_COMMANDS: [&str; 5] = ["create", "run", "scale", "up", "watch"];

/// Compose's commands that leave services down.
const STOPPING_COMMANDS: [&str; 5] = ["down", "kill", "pause", "rm", "stop"];

/// Compose's commands that run something in a container, or put something there.
const ENTERING_COMMANDS: [&str; 4] = ["attach", "cp", "exec", "run"];

/// The flags that come before Compose's command. Only `docker-compose` has the engine's among them.
pub(super) const COMPOSE_FLAGS: Flags = Flags::WithValue(
    "--ansi --env-file -f --file --insecure-registry --parallel --profile --progress \
     --project-directory -p --project-name --workdir \
     -c --context -H --host --log-level --tlscacert --tlscert --tlskey",
);

/// Whether Compose's command `verb` builds, creates or starts something.
pub(super) fn builds_or_starts(verb: &str) -> bool {
    verb == "build" || STARTING_COMMANDS.contains(&verb)
}

/// The command that runs Compose with `args`. The sandbox is provisioned again first if the command
/// builds or starts something, or if the project has been edited.
pub(crate) async fn compose_command(
    host: &Host,
    slot: &Slot,
    args: &[OsString],
    observer: Observer<'_>,
) -> Result<Command> {
    // How Compose is to build depends on the engine, but some of its commands need none.
    let engine = host.engine().await;
    // Compose would make the stack anew on an engine that lacks it.
    if slot.may_have_objects()
        && slot.record.engine.is_none()
        && let Err(elsewhere @ Error::Refused(_)) = engine
    {
        return Err(elsewhere);
    }
    finish_restore(host, slot, observer).await?;
    let stack = slot.stack()?;
    let (flags, command) = leading_flags(args, COMPOSE_FLAGS);
    refuse_other_project(slot, &flags)?;
    let words: Vec<_> = command.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
    let (verb, rest) = words.split_first().map_or(("", &[][..]), |(verb, rest)| (verb, rest));

    let is_dry_run = args.iter().any(|arg| arg == "--dry-run");

    let mut provisioned = None;
    if builds_or_starts(verb) {
        let named = rest.iter().filter(|word| stack.services.contains(*word)).cloned().collect();
        // A hazard is about to be an error, and need not be a warning first.
        let without_warnings = |event| match event {
            Event::Warning(_) => {}
            event => observer(event),
        };
        let outcome = provision_for_compose(host, slot, named, &without_warnings).await;
        provisioned = warn_of_problems(outcome, observer)?;
    } else if stack.is_stale() || stack.original_names.is_none() {
        let outcome = provision_for_compose(host, slot, Vec::new(), observer).await;
        warn_of_problems(outcome, observer)?;
    }

    // Even with no file edited, a link may lead elsewhere now.
    require_trust(host, slot)?;
    note_anonymous_volumes(host, slot).await?;
    if let Some(provisioned) = &provisioned
        && STARTING_COMMANDS.contains(&verb)
    {
        hand_over_to_compose(host, slot).await?;
        open_ports_for_compose(host, provisioned, observer).await?;
        if CREATING_COMMANDS.contains(&verb) && !is_dry_run {
            Box::pin(clear_changed_networks(host, provisioned, observer)).await?;
        }
    }

    if STOPPING_COMMANDS.contains(&verb) && !is_dry_run && slot.dir.parked_file().exists() {
        // Or else an open tab would start them again.
        let _lock = lock_slot(host, slot, "compose", observer).await?;
        let is_for_all = !rest.iter().any(|word| stack.services.contains(word));
        Parked::forget(&slot.dir, |name| is_for_all || rest.contains(name))?;
    }

    let compose = checked_compose(host).await?;
    let mut project = match provisioned {
        Some(provisioned) => {
            refuse_hazards(&provisioned, verb)?;
            let built = if is_dry_run { Vec::new() } else { may_build(&provisioned, verb, rest) };
            project_for_building(host, &provisioned, &built, observer).await?
        }
        None => compose_project(host, slot, &slot.stack()?)?,
    };
    if verb == "down" {
        project = keeping_shared_volumes(slot, project)?;
    }
    if ENTERING_COMMANDS.contains(&verb) {
        slot.record_entry();
    }
    let mut command = compose.command(&project);
    command.args(args);
    Ok(command)
}

/// The slot's stack, provisioned again if it lacks the original names.
pub(super) async fn stack_with_names(
    host: &Host,
    slot: &Slot,
    observer: Observer<'_>,
) -> Result<Stack> {
    if slot.stack()?.original_names.is_none() {
        warn_of_problems(provision_for_compose(host, slot, Vec::new(), observer).await, observer)?;
    }
    slot.stack()
}

/// Refuses a `-p` with which Compose would act on another stack than the sandbox.
fn refuse_other_project(slot: &Slot, flags: &[Arg]) -> Result<()> {
    let names = flags.iter().filter(|flag| flag.is("-p --project-name"));
    match names
        .filter_map(|flag| flag.value.as_deref())
        .find(|name| *name != slot.project().as_str())
    {
        Some(name) => Err(Problem::new(format!("the project `{name}` is not this sandbox"))
            .hint("leave out -p, as berth names the project")
            .invalid()),
        None => Ok(()),
    }
}

async fn provision_for_compose(
    host: &Host,
    slot: &Slot,
    services: Vec<String>,
    observer: Observer<'_>,
) -> Result<Provisioned> {
    let (_lock, slot) = lock_slot(host, slot, "compose", observer).await?;
    let options = UpOptions::default().services(services).no_start(true);
    provision_slot(host, &slot.checkout(host)?, &options, observer).await
}

/// Turns the problems of provisioning into warnings, as Compose may not need what is missing. The
/// override is written all the same, with what keeps a refused service from being created.
fn warn_of_problems(
    outcome: Result<Provisioned>,
    observer: Observer<'_>,
) -> Result<Option<Provisioned>> {
    match outcome {
        Err(Error::Provisioning { problems, .. }) => {
            for problem in problems {
                observer(Event::Warning(problem));
            }
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

/// Fails if Compose's command `verb` would start something that is not isolated.
fn refuse_hazards(provisioned: &Provisioned, verb: &str) -> Result<()> {
    if verb != "build" && !provisioned.plan.hazards.is_empty() {
        return Err(Error::Provisioning {
            name: provisioned.slot.name().clone(),
            worktree: provisioned.slot.worktree().to_owned(),
            problems: provisioned.plan.hazards.clone(),
        });
    }
    Ok(())
}

/// The services whose images Compose's command `verb` may build.
fn may_build(provisioned: &Provisioned, verb: &str, words: &[String]) -> Vec<String> {
    let can_build = verb == "build" || CREATING_COMMANDS.contains(&verb);
    // After `run`, the word could only be for the service's command.
    let is_told_not_to = verb != "run" && words.iter().any(|word| word == "--no-build");
    if !can_build || is_told_not_to {
        return Vec::new();
    }
    let builds_all = verb == "build" || words.iter().any(|word| word == "--build");
    let mut services = Vec::new();
    for (service, build) in &provisioned.plan.builds {
        if builds_all || build.is_always_built || !provisioned.stack.built.contains_key(service) {
            services.push(service.clone());
        }
    }
    services
}

/// `project` with its shared volumes marked as external, since `down -v` removes all others.
fn keeping_shared_volumes(slot: &Slot, project: ComposeProject) -> Result<ComposeProject> {
    let shared = slot.stack()?.original_names.unwrap_or_default().shared_volumes;
    if shared.is_empty() {
        return Ok(project);
    }
    let mut text = "volumes:\n".to_owned();
    for (key, name) in shared {
        let definition = json!({ "external": true, "name": name });
        text.push_str(&format!("  {}: !override {definition}\n", json!(key)));
    }
    let file = slot.dir.keep_shared_file();
    disk::write_private(&file, text.as_bytes())?;
    Ok(project.files([file]))
}
