//! The addresses that lead to one sandbox and to nothing else, as seen from where a program runs.
//!
//! Only running services count, because anything may have taken the port of one that has stopped.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use provision::{AddressMap, Sandbox};
use runtime::relay::RELAY_LABEL;
use runtime::{ContainerDetails, ContainerState, Inventory};
use smoke::{Address, Place};

/// The addresses that belong to a sandbox. The default is none.
#[derive(Debug, Default)]
pub(crate) struct Addresses {
    sockets: BTreeSet<SocketAddr>,
    /// Host names that lead to the sandbox on every port.
    host_names: BTreeSet<String>,
    /// Whether loopback is that of one of the sandbox's containers, and not the host's.
    owns_loopback: bool,
    /// Set where the project's original ports are led to the sandbox's.
    original_ports: Option<AddressMap>,
}

impl Addresses {
    /// Asks the engine how a program in `place` reaches `sandbox`.
    pub(crate) async fn find(sandbox: &Sandbox, place: &Place) -> provision::Result<Self> {
        let inventory = sandbox.engine().await?.inventory(&sandbox.labels()).await?;
        Ok(match place {
            Place::Host => Self::from_host(&inventory).with_host_ports(sandbox.host_ports()?),
            Place::Service(name) => Self::from_service(&inventory, name),
            Place::Agent => Self::from_agent(&inventory),
            _ => Self::default(),
        })
    }

    /// The host reaches the published ports, also those of the relay.
    fn from_host(inventory: &Inventory) -> Self {
        let relays =
            inventory.containers.iter().filter(|each| each.labels.get(RELAY_LABEL).is_some());
        let ports =
            running_services(inventory).chain(relays).flat_map(|container| &container.ports);
        let sockets = ports.filter_map(|port| {
            let ip = port.host_ip.filter(|ip| !ip.is_unspecified());
            Some(SocketAddr::new(ip.unwrap_or(Ipv4Addr::LOCALHOST.into()), port.live_port?))
        });
        Self { sockets: sockets.collect(), ..Self::default() }
    }

    /// Adds the loopback ports that the sandbox reserves for servers on the host.
    fn with_host_ports(mut self, ports: impl IntoIterator<Item = u16>) -> Self {
        for port in ports {
            self.sockets.insert(SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port));
            self.sockets.insert(SocketAddr::new(Ipv6Addr::LOCALHOST.into(), port));
        }
        self
    }

    /// A service reaches itself, and the services that share a network with it.
    fn from_service(inventory: &Inventory, service: &str) -> Self {
        let Some(own) = network_owner(inventory, service) else { return Self::default() };
        if own.network_mode == "host" {
            return Self::from_host(inventory);
        }

        // On a shared network, the same service of another sandbox answers to the same name.
        let is_private = |name: &String| inventory.networks.iter().any(|ours| ours.name == *name);
        let service_names_are_unique = own.networks.iter().all(is_private);

        let mut host_names = BTreeSet::new();
        for peer in running_services(inventory) {
            if peer.networks.iter().any(|network| own.networks.contains(network)) {
                host_names.insert(peer.name.to_lowercase());
                if service_names_are_unique && let Some(name) = &peer.service {
                    host_names.insert(name.to_lowercase());
                }
            }
        }
        Self { host_names, owns_loopback: true, ..Self::default() }
    }

    /// The agent container reaches the services that can join its network.
    fn from_agent(inventory: &Inventory) -> Self {
        let has_own_network = |container: &&ContainerDetails| {
            let mode = container.network_mode.as_str();
            mode != "host" && mode != "none" && !mode.starts_with("container:")
        };
        let containers = running_services(inventory).filter(has_own_network);
        let services = containers.filter_map(|container| container.service.as_deref());
        Self { host_names: services.map(str::to_lowercase).collect(), ..Self::default() }
    }

    /// Counts the original ports of `localhost` as the sandbox's too.
    pub(crate) fn add_original_ports(&mut self, original_ports: AddressMap) {
        self.original_ports = Some(original_ports);
    }

    /// The addresses by which the host reaches the sandbox.
    pub(crate) fn sockets(&self) -> impl Iterator<Item = SocketAddr> {
        self.sockets.iter().copied()
    }

    pub(crate) fn contains(&self, address: &Address) -> bool {
        let moved = || {
            let port = address.port.filter(|_| address.is_loopback())?;
            self.original_ports.as_ref()?.for_client((Ipv4Addr::LOCALHOST, port).into())
        };
        let is_address = |socket: &SocketAddr| {
            let same_host = match address.host.parse::<IpAddr>() {
                Ok(ip) => ip == socket.ip(),
                Err(_) => address.is_loopback() && socket.ip() == Ipv4Addr::LOCALHOST,
            };
            same_host && address.port == Some(socket.port())
        };
        self.host_names.contains(&address.host)
            || (self.owns_loopback && address.is_loopback())
            || self.sockets.iter().any(is_address)
            || moved().is_some_and(|moved| self.sockets.contains(&moved))
    }
}

/// The running container whose network `service` uses: its own, or the one in its `network_mode`.
fn network_owner<'a>(inventory: &'a Inventory, service: &str) -> Option<&'a ContainerDetails> {
    let own = running_services(inventory)
        .find(|container| container.service.as_deref() == Some(service))?;
    match own.network_mode.strip_prefix("container:") {
        Some(id) => running_services(inventory).find(|other| other.id == id),
        None => Some(own),
    }
}

fn running_services(inventory: &Inventory) -> impl Iterator<Item = &ContainerDetails> {
    inventory.containers.iter().filter(|container| {
        let is_service = container.service.is_some() && !container.one_off;
        is_service && container.state == ContainerState::Running
    })
}
