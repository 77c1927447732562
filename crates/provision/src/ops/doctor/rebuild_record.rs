//! Working a sandbox's record out again, when its slot has lost the copy too.

use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use crate::base::labels::{COMPOSE_FOLDER, COMPOSE_NETWORK};
use crate::base::names::{InstallationId, ProjectName, SandboxName, SlotId};
use crate::git::Checkout;
use crate::isolate::written_network_key;
use crate::ops::docker_objects::DockerObjects;
use crate::state::{Host, Phase, Record, SlotDir, SubnetClaim};

/// Works out the record from the slot's folder and the engine's objects. `None` unless those lead
/// to a worktree that still bears this sandbox's mark. Ports and subnets that cannot be told are
/// claimed anew by the next `up`.
pub(super) fn rebuild_record(
    host: &Host,
    installation: &InstallationId,
    project: &ProjectName,
    objects: &DockerObjects,
) -> Option<Record> {
    let stack = SlotDir::new(host.home(), project).stack().ok().flatten().unwrap_or_default();
    let ports = stack.ports.iter().filter_map(|port| port.original.zip(port.published));
    let subnets = objects.networks.iter().filter_map(|network| {
        let subnet = *network.subnets.iter().find(|net| net.addr().is_ipv4())?;
        let network = written_network_key(network.labels.get(COMPOSE_NETWORK)?).to_owned();
        Some(SubnetClaim { network, replaces: None, subnet })
    });
    let record_in = |checkout: Checkout| Record {
        slot: SlotId(1),
        name: SandboxName(checkout.display_name()),
        project: project.clone(),
        created: made_at(&checkout).unwrap_or_default(),
        repository: checkout.repository.common_dir,
        worktree: checkout.root,
        git_dir: checkout.git_dir,
        project_folder: checkout.asked_in,
        // It may have data, which a failed start of a sandbox that never ran would delete.
        phase: Phase::Live,
        engine: None,
        ports: ports.clone().collect(),
        former_ports: Default::default(),
        relayed: Default::default(),
        subnets: subnets.clone().collect(),
    };

    let labelled = objects.containers.iter().filter_map(|each| each.labels.get(COMPOSE_FOLDER));
    let dirs = labelled.map(PathBuf::from).chain([stack.dir.clone()]);
    let checkouts = dirs.filter_map(|dir| Checkout::discover(host.env(), &dir).ok());
    checkouts.map(record_in).find(|record| record.is_marked_in(&record.git_dir, installation))
}

/// When the worktree was made, in seconds since the epoch.
fn made_at(checkout: &Checkout) -> Option<u64> {
    let time = checkout.root.join(".git").metadata().and_then(|file| file.modified()).ok()?;
    Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs())
}
