//! The ports on which a sandbox's own programs on the host listen.

use std::collections::{BTreeMap, BTreeSet};

use super::folder::ProcessFolder;
use super::status::observe;
use super::system::{self, Listener};
use super::tree::{Lineage, Tree, is_helper};
use crate::state::{Slot, SlotDir, port_is_free};

/// The sandbox's ports that its own programs on the host have.
#[derive(Debug, Default)]
pub(crate) struct HeldPorts {
    /// Those that its processes have.
    by_processes: BTreeSet<u16>,
    /// Those of other programs with its variables, as in `berth shell`, each with the program's id.
    pub(crate) by_servers: BTreeMap<u16, u32>,
}

impl HeldPorts {
    pub(crate) fn contains(&self, port: u16) -> bool {
        self.by_processes.contains(&port) || self.by_servers.contains_key(&port)
    }
}

/// Which of `ports` the sandbox's own programs have. The machine's processes are searched only if
/// one of them is busy for no known reason.
pub(crate) fn held_ports(slot: &Slot, ports: &BTreeSet<u16>) -> HeldPorts {
    let folders = ProcessFolder::all(&slot.dir);
    let mut held = HeldPorts::default();
    for folder in &folders {
        // It keeps its port between two reloads too.
        if observe(folder).is_ok_and(|now| now.is_ready()) {
            held.by_processes.extend(folder.run().ok().flatten().and_then(|run| run.port));
        }
    }

    let is_unexplained = |port: &u16| !held.contains(*port) && !port_is_free(*port);
    let busy: BTreeSet<u16> = ports.iter().copied().filter(is_unexplained).collect();
    if busy.is_empty() {
        return held;
    }
    held.by_processes.extend(folders.iter().flat_map(listening_ports));
    for Listener { pid, port, .. } in server_listeners(&slot.dir) {
        if busy.contains(&port) && !held.contains(port) {
            held.by_servers.insert(port, pid);
        }
    }
    held
}

/// The ports on which the tree of one process listens.
pub(super) fn listening_ports(folder: &ProcessFolder) -> BTreeSet<u16> {
    tree_listeners(folder).iter().map(|listener| listener.port).collect()
}

/// Where the sandbox's processes listen.
pub(crate) fn process_listeners(slot: &SlotDir) -> Vec<Listener> {
    ProcessFolder::all(slot).iter().flat_map(tree_listeners).collect()
}

/// Where the programs with the sandbox's variables listen, such as a server in `berth shell`.
pub(crate) fn server_listeners(slot: &SlotDir) -> Vec<Listener> {
    system::listeners(&started_in_sandbox(slot))
}

fn tree_listeners(folder: &ProcessFolder) -> Vec<Listener> {
    let members = Tree::new(folder.tag()).members().unwrap_or_default();
    let programs = members.iter().filter(|member| !member.is_helper);
    let pids: Vec<_> = programs.map(|member| member.identity.pid).collect();
    system::listeners(&pids)
}

/// The programs that have the sandbox's variables, and their descendants, as a program can write
/// over its own.
fn started_in_sandbox(slot: &SlotDir) -> Vec<u32> {
    // This is the last part of `COMPOSE_FILE`.
    let sign = slot.override_file().to_string_lossy().into_owned();
    let all = system::all().unwrap_or_default();
    let pids = all.iter().map(|entry| entry.identity.pid);
    let marked: BTreeSet<_> =
        pids.filter(|pid| system::environment_of(*pid).contains(&sign)).collect();

    let lineage = Lineage::of(&all);
    all.iter()
        .filter(|entry| lineage.upwards(entry).any(|each| marked.contains(&each.identity.pid)))
        .map(|entry| entry.identity.pid)
        .filter(|pid| !is_helper(*pid))
        .collect()
}
