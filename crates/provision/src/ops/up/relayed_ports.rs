//! The steps of `up` for the ports of services that publish none.

use std::collections::BTreeSet;

use runtime::{ContainerDetails, Inventory};

use super::provision::Provisioned;
use crate::model::{Observer, Problem, Result};
use crate::project::unpublished::{AskedPort, asked_ports};
use crate::relay::{
    close_relayed_ports, open_tunnel, plan_relayed_ports, ports_relay, reopen_relayed_ports,
};
use crate::state::{Host, claim_relayed_ports};

/// Removes the relay if it could be in Compose's way.
pub(super) async fn make_way_for_compose(host: &Host, provisioned: &Provisioned) -> Result<()> {
    if has_relay(provisioned) && would_be_in_the_way(provisioned) {
        close_relayed_ports(host, &provisioned.slot).await?;
    }
    Ok(())
}

/// Gets the relay ready for services that Compose itself is about to start, as berth will not be
/// there once they run.
pub(crate) async fn open_ports_for_compose(
    host: &Host,
    provisioned: &Provisioned,
    observer: Observer<'_>,
) -> Result<()> {
    let Provisioned { slot, stack, plan, .. } = provisioned;
    if plan.hazards.is_empty() {
        open_tunnel(host, slot, observer).await?;
    }
    match (has_relay(provisioned), would_be_in_the_way(provisioned)) {
        (true, true) => close_relayed_ports(host, slot).await,
        (false, false) => reopen_relayed_ports(host, slot, stack, observer).await,
        _ => Ok(()),
    }
}

/// Finds the ports of the containers in `inventory`, and gives each a number. It starts nothing.
pub(super) fn plan_and_claim(
    host: &Host,
    provisioned: &mut Provisioned,
    inventory: &Inventory,
    observer: Observer<'_>,
) -> Result<()> {
    let Provisioned { slot, config, project, stack, .. } = provisioned;
    stack.relay.ports.clear();
    if host.relay().is_none() {
        return Ok(());
    }

    let asked = asked_ports(config, project);
    stack.relay.asked = asked.iter().map(AskedPort::name).collect();
    stack.relay.ports =
        plan_relayed_ports(project, inventory, &slot.labels(), &asked).map_err(Problem::invalid)?;
    let names: BTreeSet<_> = stack.relay.ports.iter().map(|port| port.name.clone()).collect();
    claim_relayed_ports(host, slot, &names, |_| false, observer)
}

fn has_relay(provisioned: &Provisioned) -> bool {
    ports_relay(&provisioned.slot, earlier_containers(provisioned)).is_some()
}

/// Whether a relay could keep Compose from its work. It may take the fixed address of a service that
/// is down.
fn would_be_in_the_way(provisioned: &Provisioned) -> bool {
    let active = earlier_containers(provisioned).iter().filter(|each| each.state.is_active());
    let up: BTreeSet<_> = active.filter_map(|container| container.service.as_ref()).collect();
    let down = provisioned.enabled_services().filter(|service| !up.contains(&service.name));
    let mut links = down.flat_map(|service| service.networks.values());

    links.any(|link| link.ipv4_address.is_some())
}

/// The sandbox's containers, as they were when provisioning began.
fn earlier_containers(provisioned: &Provisioned) -> &[ContainerDetails] {
    provisioned.engine_state.as_ref().map_or(&[], |state| &state.own.containers)
}
