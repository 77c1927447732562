//! Ends the processes that a run has left on this machine.
//!
//! A call's process group dies with the call, but a daemon leaves that group. It is known by a
//! variable that it inherits, so nothing has to follow it while the cases run.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use super::journal::Journal;
use super::step_runner::StepRunner;
use crate::host::{GRACE_PERIOD, signal_trees};
use crate::{Error, Leak, LeakCause};

const VARIABLE: &str = "BERTH_SMOKE_RUN";

/// How long a process gets to end by itself, as one does that the last step told to stop.
const SETTLING_TIME: Duration = Duration::from_millis(500);

/// The processes that were started by the runs of one state folder.
///
/// Its journal admits one run at a time, so each belongs to that run or to one that was killed.
pub(super) struct Daemons {
    mark: String,
}

impl Daemons {
    pub(super) fn of(state_dir: &Path) -> Result<Self, Error> {
        let dir = state_dir.canonicalize().map_err(Error::io(state_dir))?;
        // In a container, the same path may be another folder.
        let inode = fs::metadata(&dir).map_err(Error::io(state_dir))?.ino();
        Ok(Self { mark: format!("{}:{inode}", dir.display()) })
    }

    /// The name and value of the variable that makes a process one of them.
    pub(super) fn variable(&self) -> (String, String) {
        (VARIABLE.into(), self.mark.clone())
    }

    /// Ends them all, and returns a leak for each.
    pub(super) fn end_as_leaks(&self, runner: &StepRunner<'_>) -> Vec<Leak> {
        let mut ended: Vec<_> = self.end().into_iter().collect();
        ended.sort_by_key(|(pid, _)| pid.as_raw_nonzero());
        let leak = |(pid, name): (Pid, String)| {
            let (pid, name) = (pid.as_raw_nonzero(), runner.excerpt(name.trim()));
            Leak {
                resource: None,
                name: None,
                id: Some(pid.to_string()),
                cause: LeakCause::StrayProcess,
                reason: format!("process {pid} ({name}) was left running, and has been killed"),
                erased: false,
            }
        };
        ended.into_iter().map(leak).collect()
    }

    /// Ends them with all that they started, and returns their names.
    fn end(&self) -> HashMap<Pid, String> {
        let found = self.left_after(SETTLING_TIME);
        if found.is_empty() {
            return found;
        }
        signal_trees(found.keys().copied().collect(), Signal::TERM);
        let mut left = self.left_after(GRACE_PERIOD);
        // More than once, as one may start another just before it dies.
        let killing = Instant::now();
        while !left.is_empty() && killing.elapsed() < GRACE_PERIOD {
            signal_trees(left.into_keys().collect(), Signal::KILL);
            left = self.left_after(Duration::ZERO);
        }
        found
    }

    /// Waits up to `limit` for all to end, and returns those that have not.
    fn left_after(&self, limit: Duration) -> HashMap<Pid, String> {
        let started = Instant::now();
        loop {
            let left = processes_with(&format!("{VARIABLE}={}", self.mark));
            if left.is_empty() || started.elapsed() >= limit {
                return left;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

/// Ends the processes that a killed run of `state_dir` has left on this machine. It is for a caller
/// that resets the sandbox itself, as a run does this before its own reset.
///
/// # Errors
///
/// If the journal is in use, damaged, or cannot be read.
pub fn end_daemons(state_dir: impl AsRef<Path>) -> Result<(), Error> {
    let _lock = Journal::open(state_dir.as_ref())?;
    Daemons::of(state_dir.as_ref())?.end();
    Ok(())
}

/// The ids and names of the processes that have `setting`, a `NAME=value`, in their environment.
fn processes_with(setting: &str) -> HashMap<Pid, String> {
    if !cfg!(target_os = "linux") {
        return listed_by_ps(setting);
    }
    let marked = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let environment = fs::read(entry.path().join("environ")).ok()?;
        environment.split(|byte| *byte == 0).find(|each| *each == setting.as_bytes())?;
        Some((pid, fs::read_to_string(entry.path().join("comm")).unwrap_or_default()))
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(marked).collect()
}

/// [`processes_with`] for macOS, whose `ps` prints the environment after the command.
fn listed_by_ps(setting: &str) -> HashMap<Pid, String> {
    // Linux spells the flag differently, and comes here only in the test.
    let with_variables = if cfg!(target_os = "linux") { "e" } else { "-E" };
    let mut ps = std::process::Command::new("ps");
    let listing = ps.args(["-Aww", with_variables, "-o", "pid=", "-o", "command="]).output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let marked = |line: &str| {
        let mut words = line.split_whitespace();
        let pid = Pid::from_raw(words.next()?.parse().ok()?)?;
        format!("{line} ").find(&format!(" {setting} "))?;
        Some((pid, words.next()?.to_owned()))
    };
    String::from_utf8_lossy(&listing).lines().filter_map(marked).collect()
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn ps_finds_a_process_by_a_whole_variable() {
        let run = format!("run-{}-of-a-test", std::process::id());
        let mut command = Command::new("sh");
        command.args(["-c", "echo; read line"]).env("DAEMONS_TEST", &run);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();

        let setting = format!("DAEMONS_TEST={run}");
        let found = listed_by_ps(&setting);
        let found_by_a_part = listed_by_ps(setting.trim_end_matches("-test"));
        let pid = Pid::from_child(&child);
        child.wait().unwrap();
        assert_eq!(found, HashMap::from([(pid, "sh".to_owned())]));
        assert!(found_by_a_part.is_empty());
    }
}
