//! Starts and removes the relay that publishes the ports of services which publish none.
//!
//! It is first started when a program on the host is given those ports, or by an `up` whose
//! `[sandbox.env]` names one. From then on every `up` starts it, as a shell may hold the numbers.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use runtime::relay::{Publication, RELAY_LABEL, Route};
use runtime::{ContainerDetails, Labels, Protocol};

use super::image::relay_image;
use super::tunnel::{open_tunnel, revive_tunnel};
use crate::base::disk;
use crate::model::{Event, Observer, Problem, Result};
use crate::state::{
    Host, PortName, RelayPlan, Slot, Stack, acquire_lock, claim_relayed_ports, port_is_free,
};

/// Why the ports are opened.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    /// A program on the host is given them. That starts no relay for services that are down.
    Use,
    /// The stack is being started.
    Start,
}

/// Makes sure that the relayed ports lead to the services that run, and returns the slot as it is
/// then: a port that something else has taken is moved.
///
/// A failure is a warning, as most programs need none of these ports. If they are open, or the
/// services were stopped, the engine is not asked.
pub(crate) async fn open_relayed_ports(
    host: &Host,
    slot: &Slot,
    observer: Observer<'_>,
) -> Result<Slot> {
    revive_tunnel(host, slot, observer).await;
    let stack = slot.dir.stack()?.unwrap_or_default();
    let ports = &stack.relay.ports;
    if ports.is_empty() {
        return Ok(slot.clone());
    }

    let is_held = |name| slot.record.relayed.get(name).is_some_and(|own| !port_is_free(*own));
    if !slot.dir.relay_marker().exists() {
        // On a full disk, the ports can be opened all the same.
        let _ = mark_as_wanted(slot);
    } else if ports.iter().all(|port| is_held(&port.name)) {
        return Ok(slot.clone());
    }
    if ports.iter().all(|port| stack.stopped.contains(&port.owner)) || host.engine().await.is_err()
    {
        return Ok(slot.clone());
    }

    publish_or_warn(host, slot, &stack.relay, Occasion::Use, observer).await;
    slot.reloaded(host)
}

/// Brings the relay in line with a stack that is being started, if its ports are wanted.
pub(crate) async fn reopen_relayed_ports(
    host: &Host,
    slot: &Slot,
    stack: &Stack,
    observer: Observer<'_>,
) -> Result<()> {
    if !stack.relay.asked.is_empty() {
        mark_as_wanted(slot)?;
    }
    if slot.dir.relay_marker().exists() {
        publish_or_warn(host, slot, &stack.relay, Occasion::Start, observer).await;
    }
    Ok(())
}

/// Removes the relay, which would keep the project's networks from being removed.
pub(crate) async fn close_relayed_ports(host: &Host, slot: &Slot) -> Result<()> {
    Ok(host.engine().await?.remove(&labels(slot)).await?)
}

/// The running relay that publishes ports, among the sandbox's `containers`.
pub(crate) fn ports_relay<'a>(
    slot: &Slot,
    containers: &'a [ContainerDetails],
) -> Option<&'a ContainerDetails> {
    let labels = labels(slot);
    containers.iter().find(|each| each.labels.contains(&labels) && each.state.is_active())
}

/// Whether something other than `relay` holds `port`.
pub(crate) fn is_lost_port(relay: Option<&ContainerDetails>, port: u16) -> bool {
    let mut held = relay.iter().flat_map(|relay| &relay.ports);
    held.all(|binding| binding.host_port != Some(port)) && !port_is_free(port)
}

async fn publish_or_warn(
    host: &Host,
    slot: &Slot,
    plan: &RelayPlan,
    occasion: Occasion,
    observer: Observer<'_>,
) {
    if let Err(error) = Box::pin(publish(host, slot, plan, occasion, observer)).await {
        let message = format!("the services that publish no port cannot be reached: {error}");
        let hint = error.hints().into_iter().next().unwrap_or("run `berth up`".to_owned());
        observer(Event::Warning(Problem::new(message).hint(hint)));
    }
}

async fn publish(
    host: &Host,
    slot: &Slot,
    plan: &RelayPlan,
    occasion: Occasion,
    observer: Observer<'_>,
) -> Result<()> {
    // Without the lock, one command would take a port that another has just opened for a lost one.
    let command = if occasion == Occasion::Start { "up" } else { "env" };
    let _lock = acquire_lock(host, &slot.dir.relay_marker(), command, observer).await?;
    let mut slot = slot.reloaded(host)?;
    slot.record.refuse_if_removing()?;
    if plan.ports.is_empty() {
        return close_relayed_ports(host, &slot).await;
    }

    let engine = host.engine().await?;
    let containers = engine.container_details(&slot.labels()).await?;
    let needs_relay = |each: &ContainerDetails| {
        plan.ports.iter().any(|port| each.service.as_ref() == Some(&port.owner))
            && (each.state.is_active() || occasion == Occasion::Start)
    };
    let relay = ports_relay(&slot, &containers);
    if relay.is_none() && !containers.iter().any(needs_relay) {
        return Ok(());
    }

    // A number that `[sandbox.env]` holds can be moved only by `up`.
    let names: BTreeSet<PortName> = plan.ports.iter().map(|port| port.name.clone()).collect();
    let is_lost = |port| is_lost_port(relay, port);
    claim_relayed_ports(host, &mut slot, &(&names - &plan.asked), is_lost, observer)?;

    let image = relay_image(host, &slot).map_err(Problem::refused)?;
    engine.publish_through_relay(&image, &publication(&slot, plan)).await?;
    // The start has said what there is to warn of.
    open_tunnel(host, &slot, &|_| {}).await
}

fn publication(slot: &Slot, plan: &RelayPlan) -> Publication {
    let mut publication =
        Publication::new(format!("{}-berth-ports", slot.project()), slot.labels());
    for port in &plan.ports {
        let Some(&number) = slot.record.relayed.get(&port.name) else { continue };
        let protocol = if port.is_udp { Protocol::Udp } else { Protocol::Tcp };
        let address = (Ipv4Addr::LOCALHOST, number).into();
        let route = Route::new(protocol, address, &port.owner, port.target);
        publication = publication.route(route, &port.network);
    }
    publication
}

fn mark_as_wanted(slot: &Slot) -> Result<()> {
    Ok(disk::write_private(&slot.dir.relay_marker(), b"")?)
}

fn labels(slot: &Slot) -> Labels {
    slot.labels().with(RELAY_LABEL, Publication::PURPOSE)
}
