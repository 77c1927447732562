//! What the fleet's page shows of one sandbox beyond its status. It costs several calls of git.

use std::collections::BTreeSet;

use serde::Serialize;

use super::done::preview_removal;
use super::ls::memory_use;
use crate::agent::refused_hosts;
use crate::git::Git;
use crate::state::{Host, Slot, is_agent_running};
use crate::trust::own_checkout;

/// The work in a sandbox, and what it costs. A figure that cannot be had just now is `None`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Details {
    /// How many of its commits neither the main checkout nor a default branch has.
    pub ahead: Option<usize>,
    /// The work that removing its worktree would lose, in words.
    pub unsaved: Option<Vec<String>>,
    /// The memory that its containers use.
    pub memory_bytes: Option<u64>,
    /// Whether a run is under way in its agent container.
    pub agent_running: bool,
    /// The hosts that its agent has asked for in vain of late.
    pub refused_hosts: BTreeSet<String>,
}

pub(crate) async fn details(host: &Host, slot: &Slot) -> Details {
    let ahead = own_checkout(host, slot).and_then(|checkout| {
        Git::new(host.env(), &checkout.root)
            .commits_beyond(&["HEAD"], &Git::merged_revisions())
            .ok()
    });
    let preview = preview_removal(host, slot).ok();
    Details {
        ahead: ahead.map(|commits| commits.len()),
        unsaved: preview.map(|preview| preview.unsaved.iter().map(ToString::to_string).collect()),
        memory_bytes: memory_use(host, slot).await.ok().flatten(),
        agent_running: is_agent_running(slot),
        refused_hosts: refused_hosts(slot.dir.path()),
    }
}
