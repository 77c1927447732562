//! The record of what was running when a sandbox was stopped for being idle.
//!
//! A request through `berth serve` may start that again, and nothing else. Whatever the user starts
//! or stops afterwards leaves the record.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::base::disk::{self, Stored};
use crate::model::{Problem, Result};
use crate::processes::{Run, active_processes};
use crate::state::{Host, Slot, SlotDir};

/// The content of `parked.json`. A sandbox that is not parked has no such file.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Parked {
    pub(super) services: BTreeSet<String>,
    pub(super) processes: BTreeMap<String, Run>,
    /// The ids of the services' containers. One that was made since may not have been audited.
    pub(super) containers: BTreeSet<String>,
}

impl Stored for Parked {
    const VERSION: u32 = 1;
}

/// What to tell someone who wants to use the sandbox, if it is parked.
pub(crate) fn parked_notice(slot: &Slot) -> Option<Problem> {
    let message = format!("`{}` is parked, as it was idle", slot.name());
    slot.dir.parked_file().exists().then(|| Problem::new(message).hint("wake it: berth up"))
}

impl Parked {
    pub(super) fn load(dir: &SlotDir) -> Result<Self> {
        Ok(disk::load(&dir.parked_file())?.unwrap_or_default())
    }

    /// Adds what runs now to the record. The caller holds the worktree's lock, and stops it next.
    pub(super) async fn record_running(host: &Host, slot: &Slot) -> Result<()> {
        let mut parked = Self::load(&slot.dir).unwrap_or_default();
        if let Some(engine) = slot.engine(host).await? {
            for container in engine.containers(&slot.labels()).await? {
                if container.state.is_active() && !container.one_off {
                    parked.services.extend(container.service);
                    parked.containers.insert(container.id);
                }
            }
        }
        // A provider has no container to show that it is up.
        let stack = slot.dir.stack()?.unwrap_or_default();
        parked.services.extend(&(&stack.containerless & &stack.wanted) - &stack.stopped);
        for folder in active_processes(&slot.dir) {
            parked.processes.extend(folder.run()?.map(|run| (folder.name().to_owned(), run)));
        }
        parked.save(&slot.dir)
    }

    /// Takes the services and processes for which `is_meant` holds out of the record.
    pub(super) fn forget(dir: &SlotDir, is_meant: impl Fn(&String) -> bool) -> Result<()> {
        // A damaged record must not hold up `up` or `stop`, which make it needless.
        let mut parked = Self::load(dir).unwrap_or_default();
        parked.services.retain(|name| !is_meant(name));
        parked.processes.retain(|name, _| !is_meant(name));
        parked.save(dir)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.services.contains(name) || self.processes.contains_key(name)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.services.is_empty() && self.processes.is_empty()
    }

    fn save(&self, dir: &SlotDir) -> Result<()> {
        if self.is_empty() {
            return Ok(disk::remove_file(&dir.parked_file())?);
        }
        Ok(disk::save(&dir.parked_file(), self)?)
    }
}
