//! What a command on the host could reach of the main stack, where its ports cannot be redirected.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::disk::{self, Stored};
use crate::isolate::tracked_addresses;
use crate::model::{Result, TrackedAddress};
use crate::state::{Host, Slot, port_is_served};

/// `unredirected.json`: the projects whose user has agreed to run commands without redirection.
#[derive(Default, Serialize, Deserialize)]
struct Accepted {
    projects: BTreeSet<Project>,
}

/// A Compose project, in whichever worktree.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Project {
    repository: PathBuf,
    folder: PathBuf,
}

impl Stored for Accepted {
    const VERSION: u32 = 1;
}

/// The addresses in tracked files, other than samples, at which something else answers now. There
/// are none once the user has accepted that for the project.
pub(crate) fn addresses_at_risk(host: &Host, slot: &Slot) -> Result<Vec<TrackedAddress>> {
    if load(host)?.projects.contains(&Project::of(slot)) {
        return Ok(Vec::new());
    }
    let mut addresses = tracked_addresses(host, slot)?;
    addresses.retain(|address| !address.is_in_sample());

    let mut served: BTreeSet<u16> = addresses.iter().map(|address| address.port).collect();
    let focused = slot.focus()?.unwrap_or_default().ports;
    served.retain(|port| !focused.contains(port) && port_is_served(*port));
    addresses.retain(|address| served.contains(&address.port));
    Ok(addresses)
}

/// Remembers that the user accepts the risk, for every sandbox of the project.
pub(crate) fn accept_addresses_at_risk(host: &Host, slot: &Slot) -> Result<()> {
    let mut accepted = load(host)?;
    accepted.projects.insert(Project::of(slot));
    Ok(disk::save(&file(host), &accepted)?)
}

impl Project {
    fn of(slot: &Slot) -> Self {
        Self { repository: slot.record.repository.clone(), folder: slot.project_folder() }
    }
}

fn load(host: &Host) -> Result<Accepted> {
    Ok(disk::load(&file(host))?.unwrap_or_default())
}

fn file(host: &Host) -> PathBuf {
    host.home().join("unredirected.json")
}
