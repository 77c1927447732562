//! `docker` and `docker-compose` in a command on the host, aimed at its sandbox.
//!
//! [`shims`](super::shims) puts programs of those names first on `PATH`, which call berth. Berth then runs the
//! real one: with the sandbox's names in place of the project's, or unchanged if the command is not
//! about the project. It refuses what would change the main stack or another sandbox.
//!
//! - [`compose`] decides which project a Compose command means.
//! - [`verbs`] says which arguments of each other command name an object, and [`rewrite`] and
//!   [`filters`] replace them.
//! - [`stacks`] knows each object's [`owner`], and [`checkouts`] whose each path is.

mod checkouts;
mod compose;
mod filters;
mod owner;
mod rewrite;
mod stacks;
mod verbs;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use self::checkouts::Checkouts;
use self::compose::ComposeCall;
use self::rewrite::{Rewritten, rewrite};
use self::stacks::Stacks;
use self::verbs::Verb;
use super::shims::{DockerProgram, ENGINE_VARIABLE, START_VARIABLE};
use crate::base::args::{Arg, Flags, leading_flags};
use crate::base::environment::Environment;
use crate::base::labels::{COMPOSE_PROJECT, COMPOSE_VOLUME};
use crate::model::{Error, Observer, Problem, Result};
use crate::state::{Host, Slot};

/// The flags that come before `docker`'s command.
const DOCKER_FLAGS: Flags = Flags::WithValue(
    "--config -c --context -H --host -l --log-level --tlscacert --tlscert --tlskey",
);

/// The command to run in place of `program` with `args`, called in `dir`.
pub(crate) async fn docker_command(
    host: &Host,
    slot: &Slot,
    program: DockerProgram,
    args: &[OsString],
    dir: &Path,
    observer: Observer<'_>,
) -> Result<Command> {
    refuse_in_other_worktree(host, slot, dir)?;
    // The shell began with variables that lead to the sandbox's engine, or with none. So any that
    // lead elsewhere were set for this call.
    let selected = host.as_selected();
    let is_named =
        ["DOCKER_HOST", "DOCKER_CONTEXT"].iter().any(|name| selected.env().get(name).is_some());
    let host = if is_named { &selected } else { host };

    let (flags, words) = leading_flags(args, DOCKER_FLAGS);
    let call = match (program, words.split_first()) {
        (DockerProgram::Compose, _) => ComposeCall::read(Vec::new(), args, dir),
        (_, Some((first, rest))) if first == "compose" => ComposeCall::read(flags, rest, dir),
        _ => return plain_docker(host, slot, args, dir, observer).await,
    };
    if let Some(command) = call.for_sandbox(host, slot, observer).await? {
        return Ok(command);
    }

    let env = compose::without_sandbox_settings(host.env(), slot)?;
    Ok(match program {
        DockerProgram::Docker => command_with(&env, "docker", args),
        // A script that has found the shim takes it that there is a `docker-compose`.
        DockerProgram::Compose if env.find_program("docker-compose").is_none() => {
            command_with(&env, "docker", &[&["compose".into()], args].concat())
        }
        DockerProgram::Compose => command_with(&env, "docker-compose", args),
    })
}

/// Refuses a call from another sandbox's worktree, as after `cd "$(berth new …)"`, where it could
/// mean either sandbox. A command that was started there has named this one.
fn refuse_in_other_worktree(host: &Host, slot: &Slot, dir: &Path) -> Result<()> {
    // Once the worktree is gone, there is nothing to tell the folder from.
    let Ok(checkouts) = Checkouts::of(host, slot) else { return Ok(()) };
    let start = Path::new(host.env().get_os(START_VARIABLE).unwrap_or_default());
    match checkouts.other_worktree(dir) {
        Some(other) if Some(other) != checkouts.other_worktree(start) => {
            let message = format!(
                "this shell is for `{}`, and {} has another sandbox, so nothing was done",
                slot.name(),
                other.display()
            );
            Err(Problem::new(message).hint("start one for that sandbox: berth shell").refused())
        }
        _ => Ok(()),
    }
}

/// The command for any of `docker`'s commands but `compose`.
async fn plain_docker(
    host: &Host,
    slot: &Slot,
    args: &[OsString],
    dir: &Path,
    observer: Observer<'_>,
) -> Result<Command> {
    let docker = |args| command_with(host.env(), "docker", args);
    let (flags, words) = leading_flags(args, DOCKER_FLAGS);
    let Some((verb, verb_args)) = Verb::find(words) else { return Ok(docker(args)) };
    let Some(host) = on_sandbox_engine(host, &flags)? else { return Ok(docker(args)) };
    if verb.bakes && Checkouts::of(&host, slot)?.in_worktree(dir).is_none() {
        return Ok(docker(args));
    }

    slot.record_use();
    if verb.may_enter() {
        slot.record_entry();
    }
    let rewritten = rewrite_args(&host, slot, &verb, verb_args, observer).await?;
    if let Some(network) = rewritten.network_left_to_compose {
        return Ok(command_with(host.env(), "echo", &[network.into()]));
    }
    let mut command = docker(&args[..args.len() - verb_args.len()]);
    command.args(rewritten.words);
    Ok(command)
}

fn command_with(env: &Environment, program: &str, args: &[OsString]) -> Command {
    let mut command = env.command(program);
    command.args(args);
    command
}

/// Rewrites the arguments of `verb`, and creates the sandbox's volumes that they need.
async fn rewrite_args(
    host: &Host,
    slot: &Slot,
    verb: &Verb,
    args: &[OsString],
    observer: Observer<'_>,
) -> Result<Rewritten> {
    let mut stacks = Stacks::read(host, slot, observer).await?;
    if verb.may_change_images() {
        stacks.read_images(host).await?;
    }
    let rewritten = rewrite(&stacks, verb, args)?;

    // The engine would create them without labels, and `up` and `done` would not know them.
    let project = slot.project().as_str();
    for name in &rewritten.missing_volumes {
        let key = name.strip_prefix(&format!("{project}_")).unwrap_or(name);
        let labels = slot.labels().with(COMPOSE_PROJECT, project).with(COMPOSE_VOLUME, key);
        let storage = host.engine().await?.storage(&labels, Vec::<String>::new())?;
        storage.create_volume(name, &labels).await?;
    }
    Ok(rewritten)
}

/// `host` with the engine that `flags` choose, or `None` if that is not the sandbox's. Every local
/// engine counts as the sandbox's, as two addresses on this machine may lead to the same one.
fn on_sandbox_engine(host: &Host, flags: &[Arg]) -> Result<Option<Host>> {
    let mut env = host.env().clone();
    for flag in flags {
        let value = flag.value.as_deref().unwrap_or("true");
        if flag.is("-H --host") {
            env = env.with("DOCKER_HOST", value);
        } else if flag.is("-c --context") {
            env = env.without("DOCKER_HOST").with("DOCKER_CONTEXT", value);
        } else if flag.is("--config") {
            env = env.with("DOCKER_CONFIG", value);
        } else if flag.is("--tls --tlsverify") && value != "false" {
            env = env.with("DOCKER_TLS", "1");
        }
    }

    let host = host.with_engine_named_in(env);
    let endpoint = match host.endpoint() {
        Err(Error::Runtime(runtime::Error::UnsupportedEndpoint { .. })) => return Ok(None),
        endpoint => endpoint?,
    };
    let is_sandboxes = |address: &str| address == endpoint.to_string();
    let may_be = endpoint.is_local() || host.env().get(ENGINE_VARIABLE).is_none_or(is_sandboxes);
    Ok(may_be.then_some(host))
}

#[cfg(test)]
mod tests;
