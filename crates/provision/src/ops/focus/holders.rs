//! Saying who has the ports that a focus cannot take.

use std::collections::BTreeMap;
use std::path::Path;

use runtime::{ContainerDetails, Labels, PortBinding, Protocol};

use super::ports::OriginalPorts;
use crate::base::labels::{COMPOSE_FOLDER, COMPOSE_PROJECT, SANDBOX_LABEL};
use crate::base::paths;
use crate::model::{Error, Focus, LeftReason, Problem};
use crate::processes::programs_on;
use crate::state::{Host, Slot};

/// The error for a `planned` focus of which some ports are in use.
pub(super) async fn ports_in_use(
    host: &Host,
    slot: &Slot,
    ports: &OriginalPorts,
    planned: &Focus,
) -> Error {
    let in_use: Vec<_> = planned.left_as(LeftReason::InUse).into_iter().collect();
    let containers = running_containers(host).await;
    let programs = programs_on(&in_use);

    let mut main_stack = None;
    let mut by_holder: BTreeMap<String, Vec<u16>> = BTreeMap::new();
    for &port in &in_use {
        let has_port =
            |each: &PortBinding| each.protocol == Protocol::Tcp && each.live_port == Some(port);
        let container = containers.iter().find(|each| each.ports.iter().any(has_port));
        let holder = if let Some(owner) = ports.reserved_for(port) {
            format!("kept for {owner}")
        } else if let Some(container) = container {
            let project = main_project_of(host, slot, container);
            let whose = if project.is_some() { "the main stack's" } else { "the" };
            main_stack = main_stack.or(project);
            format!("published by {whose} container `{}`", container.name)
        } else if let Some(program) = programs.get(&port) {
            format!("in use by {program}")
        } else {
            "in use by a program that berth cannot see, such as another user's".to_owned()
        };
        by_holder.entry(holder).or_default().push(port);
    }

    let mut by_holder: Vec<_> = by_holder.into_iter().collect();
    by_holder.sort_by(|(_, one), (_, other)| one.cmp(other));
    let holders = by_holder.iter().map(|(holder, ports)| match ports.as_slice() {
        [port] => Problem::new(format!("port {port} is {holder}")),
        _ => {
            let ports: Vec<_> = ports.iter().map(u16::to_string).collect();
            Problem::new(format!("ports {} are {holder}", ports.join(", ")))
        }
    });

    let to_skip = planned.left_as(LeftReason::Skipped).into_iter().chain(in_use);
    Error::PortsInUse {
        name: slot.name().clone(),
        holders: holders.collect(),
        main_stack,
        to_skip: if planned.ports.is_empty() { Vec::new() } else { to_skip.collect() },
    }
}

/// Without an engine there are none, and the holders are named as programs.
async fn running_containers(host: &Host) -> Vec<ContainerDetails> {
    // The main stack is there, whichever engine the sandbox is on.
    let host = host.as_selected();
    let Ok(engine) = host.engine().await else { return Vec::new() };
    let mut containers = engine.container_details(&Labels::new()).await.unwrap_or_default();
    containers.retain(|container| container.state.is_active());
    containers
}

/// The container's Compose project, if plain Compose has started it in the main checkout.
fn main_project_of(host: &Host, slot: &Slot, container: &ContainerDetails) -> Option<String> {
    let labels = &container.labels;
    let folder = paths::resolve(Path::new(labels.get(COMPOSE_FOLDER)?));
    let main = slot.checkout(host).ok()?.repository.main?;
    let is_main = labels.get(SANDBOX_LABEL).is_none() && folder.starts_with(main);
    labels.get(COMPOSE_PROJECT).filter(|_| is_main).map(str::to_owned)
}
