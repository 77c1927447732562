//! The description of a relay's container, and the check that the engine made just that.

use std::collections::{BTreeSet, HashMap};

use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig, PortBinding, PortMap};

use super::{Publication, RELAY_LABEL, RelayImage, Route, Tunnel};
use crate::engine::strings;
use crate::{ContainerDetails, Engine, Labels};

/// The network through which a relay publishes its ports. An internal one publishes none.
const DEFAULT_NETWORK: &str = "bridge";
/// Limits that leave room for some thousands of connections, each with two threads.
const MEMORY: i64 = 512 << 20;
const THREADS: i64 = 8192;

/// Everything from which a relay's container is made.
pub(crate) struct RelayContainer<'a> {
    pub(crate) image: &'a RelayImage,
    pub(crate) name: String,
    pub(crate) place: Place<'a>,
    /// Whether it has to run even with no port to forward.
    pub(crate) is_required: bool,
}

/// Where a relay listens.
pub(crate) enum Place<'a> {
    /// In the network of the container with this id. It shares that one's processes too, and so
    /// ends with it.
    Beside(&'a str),
    /// On the host, at the address of each of `routes`. It reaches the services over `networks`.
    Host { routes: &'a [Route], networks: &'a BTreeSet<String> },
    /// Nowhere. It is in the network of the engine's machine, to open connections there.
    EngineHost,
}

impl RelayContainer<'_> {
    /// The request that creates the container. It has yet to join [`Self::service_networks`].
    pub(super) fn create_request(&self, engine: &Engine) -> ContainerCreateBody {
        let ports = self.port_map();
        let mut host = HostConfig {
            auto_remove: Some(true),
            cap_drop: strings(&["ALL"]),
            security_opt: strings(&["no-new-privileges"]),
            readonly_rootfs: Some(true),
            memory: Some(MEMORY),
            pids_limit: Some(THREADS),
            log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
            network_mode: Some(self.network_mode()),
            port_bindings: Some(ports.clone()),
            ..Default::default()
        };
        match self.place {
            Place::Beside(_) => host.pid_mode = Some(self.network_mode()),
            // An engine that remaps users gives its network only to a container that opts out.
            Place::EngineHost => host.userns_mode = Some("host".to_owned()),
            Place::Host { .. } => {
                // The name of a service that has stopped is not for the host's name servers.
                host.dns = strings(&["127.0.0.1"]);
                // It is on an internal network and an outer one, and must be no router between them.
                host.sysctls = Some(HashMap::from([("net.ipv4.ip_forward".into(), "0".into())]));
            }
        }

        ContainerCreateBody {
            image: Some(self.image.name().to_owned()),
            cmd: strings(&[if engine.is_podman() { "forward-when-told" } else { "forward" }]),
            labels: Some(self.labels().to_map()),
            open_stdin: Some(true),
            stop_signal: Some("SIGKILL".to_owned()),
            exposed_ports: Some(ports.into_keys().collect()),
            host_config: Some(host),
            ..Default::default()
        }
    }

    /// The networks to join, besides the one that it is created on.
    pub(super) fn service_networks(&self) -> BTreeSet<&str> {
        match self.place {
            Place::Beside(_) | Place::EngineHost => BTreeSet::new(),
            Place::Host { networks, .. } => networks.iter().map(String::as_str).collect(),
        }
    }

    /// Whether `container` is as described, and reaches nothing more.
    pub(super) fn describes(&self, container: &ContainerDetails) -> bool {
        let networks = container.networks.iter().map(String::as_str);
        let networks: BTreeSet<_> = networks
            .filter(|name| ![DEFAULT_NETWORK, &self.network_mode()].contains(name))
            .collect();
        let ports =
            container.ports.iter().map(|port| (port.protocol, port.host_ip, port.host_port));
        let wanted_ports = self
            .published_routes()
            .map(|route| (route.protocol, Some(route.address.ip()), Some(route.address.port())));

        container.image.ends_with(self.image.name())
            && container.labels.contains(&self.labels())
            && container.network_mode == self.network_mode()
            && networks == self.service_networks()
            && ports.collect::<BTreeSet<_>>() == wanted_ports.collect()
            && container.mounts.is_empty()
            && !container.privileged
    }

    fn labels(&self) -> Labels {
        let purpose = match self.place {
            Place::Beside(_) => "localhost",
            Place::Host { .. } => Publication::PURPOSE,
            Place::EngineHost => Tunnel::PURPOSE,
        };
        self.image.labels().clone().with(RELAY_LABEL, purpose)
    }

    fn network_mode(&self) -> String {
        match self.place {
            Place::Beside(id) => format!("container:{id}"),
            Place::Host { .. } => DEFAULT_NETWORK.to_owned(),
            Place::EngineHost => "host".to_owned(),
        }
    }

    fn published_routes(&self) -> impl Iterator<Item = &Route> {
        let routes = match self.place {
            Place::Beside(_) | Place::EngineHost => &[],
            Place::Host { routes, .. } => routes,
        };
        routes.iter().filter(|route| route.protocol_name().is_some())
    }

    /// The published ports. Each has the same number in the container as on the host.
    fn port_map(&self) -> PortMap {
        let mut ports = PortMap::new();
        for route in self.published_routes() {
            let port = route.address.port();
            let key = format!("{port}/{}", route.protocol_name().unwrap_or_default());
            ports.entry(key).or_default().get_or_insert_default().push(PortBinding {
                host_ip: Some(route.address.ip().to_string()),
                host_port: Some(port.to_string()),
            });
        }
        ports
    }
}
