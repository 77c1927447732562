//! Where each of a sandbox's host names leads, for `berth serve`.

use super::parked::Parked;
use super::status::slot_status;
use crate::model::{PublishedPort, Result, ServiceState};
use crate::processes::{ProcessFolder, observe};
use crate::state::{Host, Slot};

/// One host name, and the port behind it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Route {
    /// The name, such as `web.shop-search-k3x9q.localhost`.
    pub host: String,
    /// The port.
    pub port: PublishedPort,
    /// Whether it is a process on the host.
    pub is_process: bool,
    /// What a request to it should do.
    pub state: RouteState,
}

/// What a request to a [`Route`] should do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RouteState {
    /// Go to the port. Nothing says that the service is down.
    Open,
    /// [Wake](crate::Sandbox::wake) the sandbox first.
    Parked,
    /// Start nothing: the user has stopped the service, or it is down for another reason.
    Down(ServiceState),
}

/// The sandbox's routes as its files have them, the likeliest front end first.
pub(crate) fn routes(slot: &Slot) -> Result<Vec<Route>> {
    let stack = slot.dir.stack()?.unwrap_or_default();
    let parked = Parked::load(&slot.dir)?;
    let ports = stack.all_ports(&slot.record);
    let names = stack.host_names(&slot.record);

    let mut routes = Vec::new();
    for port in ports {
        let Some(host) = names.of(&port) else { continue };
        let name = &port.service;
        let is_process = stack.processes.get(name).is_some();
        let state = if parked.has(name) {
            RouteState::Parked
        } else if is_process {
            state_of(observe(&ProcessFolder::new(&slot.dir, name))?.state)
        } else if stack.stopped.contains(name) || !stack.wanted.contains(name) {
            RouteState::Down(ServiceState::Stopped)
        } else {
            RouteState::Open
        };
        routes.push(Route { host, port, is_process, state });
    }
    routes.sort_by_key(|route| route.port.web_rank());
    Ok(routes)
}

/// `route` as the engine has it. The files lack a port that the engine picks, and know nothing of a
/// service that plain Docker has started or that has crashed.
pub(crate) async fn confirm_route(host: &Host, slot: &Slot, mut route: Route) -> Result<Route> {
    if route.is_process || route.state == RouteState::Parked {
        return Ok(route);
    }
    let status = slot_status(host, slot).await?;
    let service = status.services.iter().find(|service| service.name == route.port.service);
    route.state = state_of(service.map_or(ServiceState::Missing, |service| service.state));

    let is_same = |port: &&PublishedPort| status.names.of(port).as_ref() == Some(&route.host);
    route.port.published = status.ports.iter().find(is_same).and_then(|port| port.published);
    Ok(route)
}

fn state_of(service: ServiceState) -> RouteState {
    if service.is_active() { RouteState::Open } else { RouteState::Down(service) }
}
