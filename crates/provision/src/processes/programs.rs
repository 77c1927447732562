//! Programs that are in no sandbox's tree: finding the one that has a port, and ending one of berth's.

use std::collections::BTreeMap;
use std::path::Path;

use rustix::process::Signal;

use super::system::{self, Listener};
use super::tag::TAG_VARIABLE;
use crate::base::environment::Environment;

/// The program that listens on each of `ports`, in words, where this user may know that. Its
/// arguments are left out, as they may hold a secret.
pub(crate) fn programs_on(ports: &[u16]) -> BTreeMap<u16, String> {
    let all = system::all().unwrap_or_default();
    let pids: Vec<_> = all.iter().map(|entry| entry.identity.pid).collect();

    let mut programs = BTreeMap::new();
    for Listener { pid, port, .. } in system::listeners(&pids) {
        // For a process that hides its files and its variables, a listener is only a guess.
        if ports.contains(&port) && !programs.contains_key(&port) && !system::is_hidden(pid) {
            let command = system::command_of(pid);
            let program = Path::new(command.split(' ').next().unwrap_or_default());
            let name = program.file_name().unwrap_or_default().to_string_lossy();
            programs.insert(port, format!("`{}` (process {pid})", name.escape_debug()));
        }
    }
    programs
}

/// Kills the process `pid` if its command line has all of `words`, and so is the one that is meant.
pub(crate) fn kill_if_command_has(pid: u32, words: &[&str]) {
    let Some(entry) = system::find(pid) else { return };
    let command = system::command_of(pid);
    if words.iter().all(|word| command.split(' ').any(|each| each == *word)) {
        system::signal(&entry.identity, Signal::KILL);
    }
}

/// `env` for a program that is to outlive the set-up step from which it is started.
pub(crate) fn without_tag(env: &Environment) -> Environment {
    env.without(TAG_VARIABLE)
}
