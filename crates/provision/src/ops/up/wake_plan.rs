//! What waking needs to know of the project, saved by each `up`, so that it reads no Compose file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use runtime::{ContainerDetails, MountKind};
use serde::{Deserialize, Serialize};

use super::health::HealthGate;
use super::provision::Provisioned;
use super::start::needs_compose_to_start;
use crate::base::disk::{self, Stored};
use crate::base::paths;
use crate::model::Result;
use crate::state::SlotDir;

/// The content of `wake.json`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct WakePlan {
    /// The services that only Compose can start, such as those with a `post_start` hook.
    pub(super) by_compose: BTreeSet<String>,
    pub(super) optional: BTreeSet<String>,
    pub(super) after_processes: BTreeSet<String>,
    pub(super) start_timeout: Option<u32>,
    pub(super) health_gate: Option<HealthGate>,
    /// Where each mounted path that has a link in it led when the containers were audited.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl Stored for WakePlan {
    const VERSION: u32 = 1;
}

impl WakePlan {
    /// Saves the plan of a project whose `containers` have just passed the audit.
    pub(super) fn save(provisioned: &Provisioned, containers: &[ContainerDetails]) -> Result<()> {
        let Provisioned { slot, config, project, enabled, .. } = provisioned;
        let earlier = Self::load(&slot.dir).unwrap_or_default();
        let services = || project.services.values();
        let by_compose = services().filter(|service| needs_compose_to_start(project, service));
        let optional = services().filter(|service| config.is_optional(&service.name));

        // What this command is not about stays as the last one that was has left it.
        let mut links = earlier.links;
        let audited = containers
            .iter()
            .filter(|each| each.service.as_ref().is_none_or(|name| enabled.contains(name)));
        for path in audited.flat_map(mounted_paths) {
            match paths::resolve(&path) {
                real if real == path => links.remove(&path),
                real => links.insert(path, real),
            };
        }
        let plan = Self {
            by_compose: by_compose.map(|service| service.name.clone()).collect(),
            optional: optional.map(|service| service.name.clone()).collect(),
            after_processes: &(&earlier.after_processes - enabled) | &provisioned.after_processes,
            start_timeout: config.sandbox().start_timeout,
            health_gate: provisioned.health_gate.clone(),
            links,
        };
        Ok(disk::save(&slot.dir.wake_plan_file(), &plan)?)
    }

    pub(super) fn load(dir: &SlotDir) -> Result<Self> {
        Ok(disk::load(&dir.wake_plan_file())?.unwrap_or_default())
    }

    /// A path that `container` mounts, and that leads elsewhere than it did. The engine follows
    /// links at each start, so one that was put in the worktree could mount any folder of the host.
    pub(super) fn redirected_mount(&self, container: &ContainerDetails) -> Option<PathBuf> {
        mounted_paths(container)
            .find(|path| paths::resolve(path) != *self.links.get(path).unwrap_or(path))
    }
}

pub(super) fn mounted_paths(container: &ContainerDetails) -> impl Iterator<Item = PathBuf> {
    let binds = container.mounts.iter().filter(|mount| mount.kind == MountKind::Bind);
    binds.map(|mount| PathBuf::from(&mount.source))
}
