//! The sockets of confined commands, which those commands may connect to.

use std::collections::HashSet;
use std::fs;
use std::os::fd::RawFd;
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;

use crate::system::caller::Caller;
use crate::system::lock;

/// The state of a TCP socket that listens, as `/proc/net/tcp` writes it.
const LISTENING: &str = "0A";

/// The inodes of the sockets that confined commands have used. The kernel is asked who listens
/// where, as a port that a command had a moment ago may be anybody's now.
#[derive(Default)]
pub(super) struct OwnSockets(Mutex<HashSet<u64>>);

impl OwnSockets {
    pub(super) fn add(&self, caller: Caller, fd: RawFd) {
        if let Ok(socket) = caller.proc_file(&format!("fd/{fd}")).metadata() {
            lock(&self.0).insert(socket.ino());
        }
    }

    /// Whether confined commands listen on this port of this machine, and nobody else does.
    pub(super) fn has_port(&self, caller: Caller, port: u16, is_udp: bool) -> bool {
        let names = if is_udp { ["udp", "udp6"] } else { ["tcp", "tcp6"] };
        let tables = names.map(|name| table(caller, name)).concat();
        let port = format!(":{port:04X}");
        let mut is_own = false;
        for row in tables.lines() {
            let fields: Vec<_> = row.split_whitespace().collect();
            let [_, local, _, state, _, _, _, _, _, inode, ..] = fields[..] else { continue };
            if local.ends_with(&port) && (is_udp || state == LISTENING) {
                if !self.contains(inode) {
                    return false;
                }
                is_own = true;
            }
        }
        is_own
    }

    /// Whether a confined command has bound a Unix socket to this name.
    pub(super) fn has_name(&self, caller: Caller, name: &str) -> bool {
        table(caller, "unix").lines().any(|row| {
            let fields = row.strip_suffix(name).and_then(|rest| rest.strip_suffix(' '));
            let fields: Vec<_> = fields.unwrap_or("").split_whitespace().collect();
            matches!(fields[..], [_, _, _, _, _, _, inode] if self.contains(inode))
        })
    }

    fn contains(&self, inode: &str) -> bool {
        inode.parse().is_ok_and(|inode| lock(&self.0).contains(&inode))
    }
}

/// A table of the sockets in the caller's network namespace. It is empty if the kernel has none.
fn table(caller: Caller, name: &str) -> String {
    let bytes = fs::read(caller.proc_file("net").join(name)).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}
