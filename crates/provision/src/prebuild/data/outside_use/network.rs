//! Notices the connections that others make to a sandbox's containers.
//!
//! Where only this machine can reach a container, its sockets show every connection, and those of
//! a step by their [`STEP_ADDRESS`]. For any other container, its own kernel must show that it has
//! accepted none, or has exchanged no packet with the outside.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ipnet::IpNet;
use runtime::{ContainerDetails, Engine, Labels, Network, Protocol, Traffic};
use tokio::task::JoinSet;

use super::host_sockets::HostSockets;
use super::{Socket, used};
use crate::model::Error;
use crate::prebuild::data::draft::Unfit;
use crate::state::STEP_ADDRESS;

/// A kernel may forget a neighbour after a minute.
const POLL_INTERVAL: Duration = Duration::from_secs(20);
/// Linux gives a client this port or a higher one.
const FIRST_CLIENT_PORT: u16 = 32768;

/// The neighbours that each container has had, by its id.
type Neighbours = Arc<Mutex<BTreeMap<String, BTreeSet<IpAddr>>>>;

pub(super) struct NetworkWatch {
    engine: Engine,
    labels: Labels,
    /// `None` on a system that does not tell of them.
    sockets: Option<HostSockets>,
    ways_in: WaysIn,
    /// Whether a step on the host has had its turn. An early one must not reach the databases.
    admits_steps: bool,
    neighbours: Neighbours,
    _poller: JoinSet<()>,
}

/// The addresses at which this machine has been able to reach the containers.
#[derive(Default)]
struct WaysIn {
    published: BTreeSet<SocketAddr>,
    subnets: BTreeSet<IpNet>,
    exposed: BTreeSet<u16>,
}

impl NetworkWatch {
    pub(super) fn begin(engine: &Engine, labels: Labels) -> Self {
        let neighbours = Neighbours::default();
        let mut poller = JoinSet::new();
        poller.spawn(poll(engine.clone(), labels.clone(), neighbours.clone()));
        let sockets = HostSockets::begin();
        let sockets = sockets.inspect_err(|error| tracing::debug!(%error, "sockets are not seen"));
        Self {
            engine: engine.clone(),
            labels,
            sockets: sockets.ok(),
            ways_in: WaysIn::default(),
            admits_steps: false,
            neighbours,
            _poller: poller,
        }
    }

    /// Fails if somebody else has connected to one of `containers`, or may have.
    pub(super) async fn require_none(
        &mut self,
        containers: &[ContainerDetails],
        is_after_host_step: bool,
    ) -> Result<(), Unfit> {
        self.admits_steps |= is_after_host_step;
        let networks = self.engine.networks(&self.labels).await.map_err(Error::from)?;
        self.ways_in.add(containers, &networks);
        if let Some(sockets) = &mut self.sockets {
            let sockets = sockets.all().map_err(|_| unknown("the sandbox"))?;
            if let Some(way) = self.ways_in.taken_by_others(&sockets, self.admits_steps) {
                return Err(used(&format!(", through {way}")));
            }
        }

        for container in containers.iter().filter(|each| each.state.is_active()) {
            let is_shared = !has_only(container, &networks);
            if container.ports.is_empty() && !is_shared {
                continue;
            }
            let traffic = self.engine.traffic(&container.id).await.ok();
            let is_seen = |traffic: &Traffic| {
                traffic.is_local
                    && self.sockets.is_some()
                    && !is_shared
                    && is_on_loopback(container)
            };
            if !traffic.is_some_and(|each| is_seen(&each) || self.was_alone(container, each)) {
                let name = container.service.as_ref().unwrap_or(&container.name);
                return Err(unknown(&format!("`{name}`")));
            }
        }
        Ok(())
    }

    /// Whether the container's own kernel shows that it has had no client from outside.
    fn was_alone(&self, container: &ContainerDetails, traffic: Traffic) -> bool {
        let subnets = &self.ways_in.subnets;
        let is_outside = |neighbour: &IpAddr| {
            traffic.gateways.contains(neighbour)
                || !subnets.iter().any(|net| net.contains(neighbour))
        };
        let all = self.neighbours.lock().unwrap_or_else(PoisonError::into_inner);
        let mut neighbours =
            all.get(&container.id).into_iter().flatten().chain(&traffic.neighbours);
        let has_met_outside = !traffic.shows_all_neighbours || neighbours.any(is_outside);
        let may_have_served = traffic.accepted > 0
            || container.ports.iter().any(|port| port.protocol != Protocol::Tcp);
        // A restart sets the counts back.
        container.restarts == 0 && !(has_met_outside && may_have_served)
    }
}

impl WaysIn {
    fn add(&mut self, containers: &[ContainerDetails], networks: &[Network]) {
        self.subnets.extend(networks.iter().flat_map(|network| &network.subnets));
        for container in containers {
            self.exposed.extend(container.exposed.iter().map(|(port, _)| port));
            let published = container.ports.iter().filter_map(|port| {
                Some(SocketAddr::new(port.host_ip?, port.live_port.or(port.host_port)?))
            });
            self.published.extend(published);
        }
    }

    /// A way that one of `sockets` has taken, and that was not a step's.
    fn taken_by_others(&self, sockets: &[Socket], admits_steps: bool) -> Option<String> {
        // The engine's proxy makes one connection to a container for each that it accepts.
        let (mut accepted, mut to_containers) = (0, 0);
        for &Socket { local, remote } in sockets {
            let is_accepted = self.published.contains(&local) && remote.port() != 0;
            let (client, server) = if is_accepted { (remote, local) } else { (local, remote) };
            if self.published.contains(&server) {
                if !(admits_steps && client.ip() == STEP_ADDRESS) {
                    return Some(format!("its port {}", server.port()));
                }
                accepted += usize::from(is_accepted);
            } else if self.is_in_container(server) && client.ip() != server.ip() {
                to_containers += 1;
            }
        }
        (to_containers > accepted).then(|| "a container's own address".to_owned())
    }

    /// Whether `address` is of a server in a container, as opposed to a client there.
    fn is_in_container(&self, address: SocketAddr) -> bool {
        self.subnets.iter().any(|subnet| subnet.contains(&address.ip()))
            && (address.port() < FIRST_CLIENT_PORT || self.exposed.contains(&address.port()))
    }
}

/// Notes the neighbours of the containers that carry `labels`, before their kernels forget them.
async fn poll(engine: Engine, labels: Labels, neighbours: Neighbours) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let containers = engine.containers(&labels).await.unwrap_or_default();
        for container in containers.into_iter().filter(|each| each.state.is_active()) {
            if let Ok(traffic) = engine.traffic(&container.id).await {
                let mut all = neighbours.lock().unwrap_or_else(PoisonError::into_inner);
                all.entry(container.id).or_default().extend(traffic.neighbours);
            }
        }
    }
}

/// Whether the container is on no network but `networks`.
fn has_only(container: &ContainerDetails, networks: &[Network]) -> bool {
    let is_own = |name: &String| name == "none" || networks.iter().any(|own| own.name == *name);
    container.networks.iter().all(is_own)
}

/// Whether all that the container publishes is TCP on loopback.
fn is_on_loopback(container: &ContainerDetails) -> bool {
    let mut ports = container.ports.iter();
    ports.all(|port| {
        port.protocol == Protocol::Tcp && port.host_ip.is_some_and(|ip| ip.is_loopback())
    })
}

fn unknown(what: &str) -> Unfit {
    Unfit::ThisTime(format!("berth cannot tell who has connected to {what}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A step's connection through the engine's proxy, as the three sockets of this machine.
    const OF_STEP: &str = "STEP:40000>127.0.0.1:29000 127.0.0.1:29000>STEP:40000 \
                           10.9.0.1:40002>10.9.0.2:5432";

    fn way(sockets: &str, admits_steps: bool) -> Option<String> {
        let ways_in = WaysIn {
            published: ["127.0.0.1:29000".parse().unwrap()].into(),
            subnets: ["10.9.0.0/24".parse().unwrap()].into(),
            exposed: [5432, 50051].into(),
        };
        let sockets = sockets.replace("STEP", &STEP_ADDRESS.to_string());
        let ends = sockets.split_whitespace().map(|socket| socket.split_once('>').unwrap());
        let sockets =
            ends.map(|(a, b)| Socket { local: a.parse().unwrap(), remote: b.parse().unwrap() });
        ways_in.taken_by_others(&Vec::from_iter(sockets), admits_steps)
    }

    #[test]
    fn a_connection_beside_a_steps_is_told_from_it() {
        let (port, address) = (Some("its port 29000"), Some("a container's own address"));
        for (other, expected) in [
            ("", None),
            ("127.0.0.1:40004>127.0.0.1:29000", port),
            ("127.0.0.1:29000>127.0.0.1:40004", port),
            ("10.9.0.1:40004>10.9.0.2:5432", address),
            ("10.9.0.1:40004>10.9.0.2:50051", address),
            ("0.0.0.0:40004>10.9.0.2:0", address),
            // A listener, a refused try, a service that calls the host, and the host's own server.
            ("127.0.0.1:29000>0.0.0.0:0", None),
            ("[::1]:40004>[::1]:29000", None),
            ("10.9.0.1:8000>10.9.0.2:40004", None),
            ("10.9.0.1:40004>10.9.0.1:8000", None),
        ] {
            assert_eq!(way(&format!("{OF_STEP} {other}"), true).as_deref(), expected, "{other}");
        }
        assert_eq!(way(OF_STEP, false).as_deref(), port);
    }
}
