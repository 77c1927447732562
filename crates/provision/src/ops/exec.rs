//! A program on the host with a sandbox's variables, for `shell`, `exec --host`, set-up steps and
//! processes.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use super::env::env_changes;
use super::shims::add_shims;
use super::unredirected::addresses_at_risk;
use crate::model::{Problem, Result};
use crate::project::variables::Reveal;
use crate::state::{Host, Slot};
use crate::trust::require_trust_if_edited;

/// A program to run in `dir` with this sandbox's variables, secrets included, and then `env`.
pub(crate) fn host_command(
    host: &Host,
    slot: &Slot,
    program: &OsStr,
    env: &[(String, String)],
    dir: &Path,
) -> Result<Command> {
    require_trust_if_edited(host, slot)?;
    slot.record_use();

    let mut command = host.env().command(program);
    let changes = env_changes(host, slot, Reveal::Secrets)?;
    for name in changes.unset {
        command.env_remove(name);
    }
    command.envs(changes.set).envs(env.iter().cloned());
    add_shims(host, slot, dir, &mut command)?;
    command.current_dir(dir);
    Ok(command)
}

/// A [`host_command`] of `words`, for which `localhost` means the sandbox. Where the system cannot
/// do that, it fails if the command could reach the main stack.
pub(crate) fn redirected_command(
    host: &Host,
    slot: &Slot,
    words: &[String],
    env: &[(String, String)],
    dir: &Path,
) -> Result<Command> {
    let launcher = host.launcher().and_then(|launcher| launcher(slot.dir.path()));
    if launcher.is_none()
        && let Some(address) = addresses_at_risk(host, slot)?.first()
    {
        let message = format!(
            "connections cannot be redirected here, and {address} leads to the main stack, which \
             is running, or to a sandbox that has the focus"
        );
        let hint = "stop the main stack and run `berth focus`, or accept that for this project \
                    when `berth shell` asks";
        return Err(Problem::new(message).hint(hint).refused());
    }

    let mut words = launcher.into_iter().flatten().chain(words.iter().map(OsString::from));
    let mut command = host_command(host, slot, &words.next().unwrap_or_default(), env, dir)?;
    command.args(words);
    Ok(command)
}
