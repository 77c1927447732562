//! Processes and their ports, from `/proc`.

use std::collections::BTreeMap;
use std::{fs, io};

use rustix::process::{
    self, PidfdFlags, Resource, Rlimit, Signal, getrlimit, pidfd_open, pidfd_send_signal,
};

use super::{Entry, Identity, Listener, SocketId, as_pid};
use crate::processes::tag::Tag;

/// The tables of sockets, each with the state of one that waits for clients.
const SOCKET_TABLES: [(&str, &str); 4] =
    [("tcp", "0A"), ("tcp6", "0A"), ("udp", "07"), ("udp6", "07")];

/// Every process that this user may see.
pub(in crate::processes) fn all() -> io::Result<Vec<Entry>> {
    let names = fs::read_dir("/proc")?.flatten().map(|entry| entry.file_name());
    Ok(names.filter_map(|name| find(name.to_str()?.parse().ok()?)).collect())
}

/// The process that has this id now.
pub(in crate::processes) fn find(pid: u32) -> Option<Entry> {
    parse_stat(pid, &read(pid, "stat"))
}

/// A process's program and arguments, with spaces between them.
pub(in crate::processes) fn command_of(pid: u32) -> String {
    read(pid, "cmdline").replace('\0', " ")
}

/// Text that holds a process's variables.
pub(in crate::processes) fn environment_of(pid: u32) -> String {
    read(pid, "environ")
}

/// Sends a signal, unless the process has ended.
pub(in crate::processes) fn signal(identity: &Identity, signal: Signal) {
    let Some(pid) = as_pid(identity.pid) else { return };
    // Opened before the check, it cannot come to mean another process after it.
    let handle = pidfd_open(pid, PidfdFlags::empty());
    if find(identity.pid).is_some_and(|now| now.identity == *identity) {
        let _ = match handle {
            Ok(handle) => pidfd_send_signal(handle, signal),
            Err(_) => process::kill_process(pid, signal),
        };
    }
}

/// Has this process and its descendants carry `tag`, and makes it the parent of their orphans.
pub(in crate::processes) fn become_root_of_tree(tag: Tag) -> io::Result<()> {
    if getrlimit(Resource::Rss).maximum.is_none() {
        process::setrlimit(Resource::Rss, Rlimit { current: Some(tag.number()), maximum: None })?;
    }
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// The ports on which `pids` listen.
pub(in crate::processes) fn listeners(pids: &[u32]) -> Vec<Listener> {
    let mut table = None;
    let mut found = Vec::new();
    for &pid in pids {
        let inodes = socket_inodes(pid);
        if inodes.as_ref().is_some_and(Vec::is_empty) {
            continue;
        }
        for (inode, socket) in table.get_or_insert_with(listening_sockets).iter() {
            // A program with capabilities, such as one that may bind port 80, hides its files.
            let is_users = || socket.user == process::geteuid().as_raw();
            if inodes.as_ref().map_or_else(is_users, |inodes| inodes.contains(inode)) {
                let id = inode.parse().ok().map(SocketId);
                found.push(Listener { pid, port: socket.port, socket: id });
            }
        }
    }
    found
}

/// Whether a process hides its files, so that its listeners are only a guess.
pub(in crate::processes) fn is_hidden(pid: u32) -> bool {
    fs::read_dir(format!("/proc/{pid}/fd")).is_err()
}

/// One of a process's files. It is empty if the process has ended, or hides it.
fn read(pid: u32, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default()).into()
}

/// Reads `/proc/PID/stat`. `None` for a process that has ended.
fn parse_stat(pid: u32, text: &str) -> Option<Entry> {
    // The name comes second, and may hold any character.
    let fields: Vec<_> = text.rsplit_once(')')?.1.split_whitespace().collect();
    let field = |number: usize| fields.get(number - 3).copied();
    let (state, parent, threads, started, memory_limit) =
        (field(3)?, field(4)?, field(20)?, field(22)?, field(25)?);

    // A process whose first thread has ended looks like a zombie while the others run.
    if matches!(state, "Z" | "X") && matches!(threads, "0" | "1") {
        return None;
    }
    // Where someone has set a real limit, the tag is in the variables alone.
    let mut tag = Tag::parse(memory_limit);
    if tag.is_none() && memory_limit.parse() != Ok(u64::MAX) {
        tag = Tag::in_environment(environment_of(pid).split('\0'));
    }
    let identity = Identity { pid, started: started.to_owned() };
    Some(Entry { identity, parent: parent.parse().ok()?, tag })
}

/// The sockets that a process has open. `None` if it hides them.
fn socket_inodes(pid: u32) -> Option<Vec<String>> {
    let files = match fs::read_dir(format!("/proc/{pid}/fd")) {
        Ok(files) => files,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && find(pid).is_some() => {
            return None;
        }
        Err(_) => return Some(Vec::new()),
    };
    let inode = |file: fs::DirEntry| {
        let target = fs::read_link(file.path()).ok()?;
        Some(target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.to_owned())
    };
    Some(files.flatten().filter_map(inode).collect())
}

struct Socket {
    port: u16,
    user: u32,
}

/// The sockets that wait for clients, by inode.
fn listening_sockets() -> BTreeMap<String, Socket> {
    let mut sockets = BTreeMap::new();
    for (name, waiting) in SOCKET_TABLES {
        let table = fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default();
        sockets.extend(table.lines().filter_map(|line| parse_socket(line, waiting)));
    }
    sockets
}

fn parse_socket(line: &str, wanted_state: &str) -> Option<(String, Socket)> {
    let fields: Vec<_> = line.split_whitespace().collect();
    let [_, local, _, state, _, _, _, user, _, inode, ..] = fields[..] else { return None };
    let port = u16::from_str_radix(local.split_once(':')?.1, 16).ok()?;
    let socket = Socket { port, user: user.parse().ok()? };
    (state == wanted_state).then(|| (inode.to_owned(), socket))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_the_fields_after_it() {
        let tag = Tag::of("/test".as_ref());
        let stat = |state: &str, threads: u8| {
            let rest = format!("7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 {threads} 0 555 0 0");
            parse_stat(9, &format!("9 (a) S 1 (b) {state} 8 {rest} {} 0", tag.number()))
        };
        let identity = Identity { pid: 9, started: "555".into() };
        assert_eq!(stat("S", 1), Some(Entry { identity, parent: 8, tag: Some(tag) }));
        assert_eq!(stat("Z", 1), None);
        assert_eq!(stat("Z", 3), stat("S", 1));
    }
}
