//! Processes and their ports, from `ps` and `lsof`.
#![cfg_attr(target_os = "linux", allow(dead_code, reason = "only tests use it here"))]

use std::io;
use std::process::Command;

use rustix::process::{Signal, kill_process};

use super::{Entry, Identity, Listener, as_pid};
use crate::base::process::Process;
use crate::processes::tag::Tag;

/// The flag that has `ps` put a process's variables after its arguments.
const WITH_VARIABLES: &str = if cfg!(target_os = "linux") { "e" } else { "-E" };
const COLUMNS: &str = "pid=,ppid=,state=,lstart=,command=";
/// How many words a start time has, such as `Thu Dec 31 09:30:00 2026`.
const TIME_WORDS: usize = 5;

/// Every process.
pub(in crate::processes) fn all() -> io::Result<Vec<Entry>> {
    let listing = output("ps", &["-A", "-ww", WITH_VARIABLES, "-o", COLUMNS])?;
    let entries: Vec<_> = listing.lines().filter_map(parse_entry).collect();
    if entries.is_empty() {
        return Err(io::Error::other("`ps` lists nothing"));
    }
    Ok(entries)
}

/// The process that has this id now.
pub(in crate::processes) fn find(pid: u32) -> Option<Entry> {
    parse_entry(&describe(pid, &[WITH_VARIABLES, "-o", COLUMNS]))
}

/// A process's program and arguments, with spaces between them.
pub(in crate::processes) fn command_of(pid: u32) -> String {
    describe(pid, &["-o", "command="]).trim().to_owned()
}

/// Text that holds a process's variables.
pub(in crate::processes) fn environment_of(pid: u32) -> String {
    describe(pid, &[WITH_VARIABLES, "-o", "command="])
}

/// Sends a signal, unless the process has ended.
pub(in crate::processes) fn signal(identity: &Identity, signal: Signal) {
    if let Some(pid) = as_pid(identity.pid)
        && find(identity.pid).is_some_and(|now| now.identity == *identity)
    {
        let _ = kill_process(pid, signal);
    }
}

/// Does nothing: the tag is in this process's variables already, and orphans go to process 1.
pub(in crate::processes) fn become_root_of_tree(_: Tag) -> io::Result<()> {
    Ok(())
}

/// The ports on which `pids` listen.
pub(in crate::processes) fn listeners(pids: &[u32]) -> Vec<Listener> {
    if pids.is_empty() {
        return Vec::new();
    }
    let pids = pids.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    parse_listeners(&output("lsof", &["-nP", "-a", "-i", "-p", &pids, "-Fpn"]).unwrap_or_default())
}

/// Never: `lsof` makes no guess.
pub(in crate::processes) fn is_hidden(_: u32) -> bool {
    false
}

fn describe(pid: u32, flags: &[&str]) -> String {
    output("ps", &[&["-ww", "-p", &pid.to_string()], flags].concat()).unwrap_or_default()
}

fn output(program: &str, arguments: &[&str]) -> io::Result<String> {
    let mut command = Command::new(program);
    // Without the caller's variables, it is never itself taken for a part of a tree.
    command.args(arguments).env_clear().env("PATH", "/usr/sbin:/usr/bin:/bin");
    command.env("LC_TIME", "C").env("LC_CTYPE", "en_US.UTF-8");
    let output = Process::new(command).output().map_err(io::Error::other)?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn parse_entry(line: &str) -> Option<Entry> {
    let mut words = line.split_whitespace();
    let pid = words.next()?.parse().ok()?;
    let parent = words.next()?.parse().ok()?;
    if words.next()?.starts_with('Z') {
        return None;
    }
    let started = words.by_ref().take(TIME_WORDS).collect::<Vec<_>>().join(" ");
    Some(Entry { identity: Identity { pid, started }, parent, tag: Tag::in_environment(words) })
}

/// Reads a line `pPID` for each process, and `nADDRESS:PORT` for each of its sockets. A connection
/// has two addresses with `->` between them.
fn parse_listeners(listing: &str) -> Vec<Listener> {
    let mut found = Vec::new();
    let mut process = None;
    for line in listing.lines().filter(|line| !line.contains("->")) {
        if let Some(pid) = line.strip_prefix('p') {
            process = pid.parse().ok();
        } else if let (Some(pid), Some((_, port))) = (process, line.rsplit_once(':')) {
            found.extend(port.parse().ok().map(|port| Listener { pid, port, socket: None }));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_is_no_listener() {
        let listing =
            "p7\nf3\nn[::1]:3000\nf4\nn127.0.0.1:5->127.0.0.1:5432\np8\nf3\nn*:80\nn*:*\n";
        let expected = [(7, 3000), (8, 80)].map(|(pid, port)| Listener { pid, port, socket: None });
        assert_eq!(parse_listeners(listing), expected);
    }
}
