//! Kills a command together with every process that it started.

use std::collections::HashSet;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// A process group that dies when dropped, and also when this process is killed outright: its
/// leader waits on a pipe from this process and kills the group when that closes.
pub(super) struct ProcessGroup(Child);

impl ProcessGroup {
    pub(super) fn new() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "read -r line; kill -s KILL 0"]).env_clear().process_group(0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    pub(super) fn id(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // Both fail only when there is nothing left to kill or reap.
        let _ = kill_process_group(self.id(), Signal::KILL);
        let _ = self.0.wait();
    }
}

/// Signals `roots` and their descendants, some of which may have made groups of their own, and
/// returns them all.
pub(crate) fn signal_trees(roots: Vec<Pid>, signal: Signal) -> Vec<Pid> {
    // Without `ps`, dropping the group still kills every process that stayed in it.
    let listing = Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let pid = |word: &str| Pid::from_raw(word.trim().parse().ok()?);
    let parent_of: Vec<(Pid, Pid)> = String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(|line| line.trim().split_once(' '))
        .filter_map(|(child, parent)| pid(child).zip(pid(parent)))
        .collect();

    let mut pending = roots;
    let mut signalled = HashSet::new();
    while let Some(next) = pending.pop() {
        if signalled.insert(next) {
            let _ = kill_process(next, signal);
            let children = parent_of.iter().filter(|(_, parent)| *parent == next);
            pending.extend(children.map(|(child, _)| child));
        }
    }
    signalled.into_iter().collect()
}
