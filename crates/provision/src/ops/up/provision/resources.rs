//! Claiming the ports and subnets that a project needs.

use std::collections::BTreeSet;

use detect::Project;
use ipnet::IpNet;
use runtime::{Inventory, Labels, Network};

use crate::base::disk;
use crate::config::Config;
use crate::isolate::{port_needs, subnet_needs};
use crate::model::{NoticeKind, Observer, Result};
use crate::processes::{HeldPorts, held_ports};
use crate::state::{
    Host, KeptSlot, PortMap, Slot, assign_subnets, host_routes, port_is_free, reserve_port,
};

/// What decides which ports and subnets a sandbox gets.
pub(super) struct ResourceNeeds<'a> {
    /// The worktree's project, as plain Compose would read it.
    pub(super) plain: &'a Project,
    /// The main checkout's project. Its stack may be stopped just now, so the ports and subnets
    /// that its files name are avoided even if they are free.
    pub(super) main: Option<&'a Project>,
    pub(super) config: &'a Config,
    pub(super) enabled: &'a BTreeSet<String>,
    /// The original ports of the processes that are about to be started.
    pub(super) process_ports: Vec<u16>,
    /// The ports that the engine has found taken.
    pub(super) taken_ports: &'a [u16],
}

/// What was on the engine when provisioning began.
pub(crate) struct EngineState {
    /// The sandbox's own objects.
    pub(crate) own: Inventory,
    /// Every network, whoever made it.
    networks: Vec<Network>,
}

/// Claims what the project needs. Returns the sandbox's own port for each of the project's, and
/// those that its programs on the host have, which never move.
pub(super) fn claim_resources(
    host: &Host,
    slot: &mut Slot,
    needs: &ResourceNeeds,
    engine_state: Option<&EngineState>,
    observer: Observer<'_>,
) -> Result<(PortMap, HeldPorts)> {
    let ports = port_needs(needs.plain, needs.config);
    let subnets = subnet_needs(needs.plain, needs.config);
    let named_ports = needs.named_ports();
    let idle = idle_ports(slot, needs, engine_state);
    let held = held_ports(slot, &idle);
    let foreign_subnets = engine_state.map(EngineState::foreign_subnets).unwrap_or_default();
    let mut occupied = host_routes();
    occupied.extend(needs.named_subnets());

    // The env files of a worktree whose sandbox was removed still name its ports.
    let kept_slots = KeptSlot::all(host.home());
    let kept_ports = kept_slots.iter().flat_map(|kept| kept.backup.record.own_ports());

    let ports_before = slot.record.ports.clone();
    slot.update(host, |record, registry| {
        let mut taken = named_ports;
        taken.extend(kept_ports.chain(needs.taken_ports.iter().copied()));
        taken.extend(record.relayed.values());
        for other in registry.others(&record.project) {
            taken.extend(other.known_ports());
            occupied.extend(other.subnets.iter().map(|claim| claim.subnet));
        }

        let seed = record.project.seed();
        let is_taken = |port| needs.taken_ports.contains(&port) || !port_is_free(port);
        let is_lost = |port| idle.contains(&port) && !held.contains(port) && is_taken(port);
        let is_free = |port| !taken.contains(&port) && reserve_port(port);
        record.ports = record.ports.assign(&ports, seed, is_lost, is_free)?;
        let has_moved = |(original, own): &(u16, u16)| record.ports.get(*original) != Some(*own);
        let former = ports_before.iter().filter(has_moved).map(|(original, own)| (own, original));
        record.former_ports.extend(former);
        record.subnets =
            assign_subnets(&record.subnets, &subnets, seed, &foreign_subnets, &occupied)?;
        Ok(())
    })?;

    for (original, from) in ports_before.iter() {
        if let Some(to) = slot.record.ports.get(original)
            && to != from
        {
            observer(NoticeKind::PortMoved { from, to }.into());
        }
    }
    Ok((slot.record.ports.for_needs(&ports), held))
}

/// The ports that are about to be published or given to a process, and that no container of this
/// sandbox holds.
///
/// Any other port of `[sandbox.ports]` is never among them: whoever holds it is most likely the
/// server that it is meant for.
fn idle_ports(
    slot: &Slot,
    needs: &ResourceNeeds,
    engine_state: Option<&EngineState>,
) -> BTreeSet<u16> {
    // Without the engine, a busy port may be a container's.
    if engine_state.is_none() && !needs.plain.services.is_empty() {
        return BTreeSet::new();
    }
    let mut held = BTreeSet::new();
    let containers = engine_state.iter().flat_map(|state| &state.own.containers);
    let active = containers.filter(|each| each.state.is_active());
    for binding in active.flat_map(|container| &container.ports) {
        held.extend(binding.live_port);
        held.extend(binding.host_port);
    }

    let services = needs.plain.services.values();
    services
        .filter(|service| needs.enabled.contains(&service.name))
        .flat_map(|service| &service.ports)
        .flat_map(detect::Port::published_numbers)
        .chain(needs.process_ports.iter().copied())
        .filter_map(|original| slot.record.ports.get(original))
        .filter(|port| !held.contains(port))
        .collect()
}

impl ResourceNeeds<'_> {
    fn projects(&self) -> impl Iterator<Item = &Project> {
        std::iter::once(self.plain).chain(self.main)
    }

    /// Every number in the files that could be a port: a `.env` may name some for programs on the
    /// host.
    fn named_ports(&self) -> BTreeSet<u16> {
        let mut named: BTreeSet<u16> = numbers_in(&self.config.text).collect();
        for project in self.projects() {
            named.extend(port_needs(project, self.config).ports());

            let env_files = project.services.values().flat_map(|service| &service.env_files);
            let files: BTreeSet<_> =
                project.sources.iter().chain(env_files.map(|file| &file.path)).collect();
            for file in files {
                if file.is_file()
                    && let Ok(Some(text)) = disk::read_text(file)
                {
                    named.extend(numbers_in(&text));
                }
            }
        }
        named
    }

    fn named_subnets(&self) -> impl Iterator<Item = IpNet> {
        self.projects()
            .flat_map(|project| project.networks.values())
            .flat_map(|network| &network.ipam)
            .filter_map(|pool| pool.subnet.as_ref()?.parse().ok())
    }
}

fn numbers_in(text: &str) -> impl Iterator<Item = u16> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|word| word.parse().ok())
}

impl EngineState {
    /// Asks the engine.
    pub(super) async fn of(host: &Host, slot: &Slot) -> Result<Self> {
        let engine = host.engine().await?;
        let own_labels = slot.labels();
        let any_labels = Labels::new();
        let (own, networks) =
            tokio::try_join!(engine.inventory(&own_labels), engine.networks(&any_labels))?;
        if own.containers.is_empty() {
            slot.confirm_engine(host).await?;
        }
        Ok(Self { own, networks })
    }

    /// The subnets of the networks that are not the sandbox's.
    fn foreign_subnets(&self) -> Vec<IpNet> {
        let is_foreign = |each: &&Network| self.own.networks.iter().all(|own| own.id != each.id);
        let foreign = self.networks.iter().filter(is_foreign);
        foreign.flat_map(|network| network.subnets.iter().copied()).collect()
    }
}
