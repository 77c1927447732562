//! Brings the ports that containers publish on another machine to this one's loopback.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use bollard::query_parameters::EventsOptions;
use futures_util::{FutureExt, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::sync::mpsc::{Sender, channel};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::dial_line::{Client, DialLine};
use super::{Place, RelayContainer, RelayImage, Table};
use crate::{ContainerDetails, ContainerState, Engine, Error, Labels, Protocol, Result};

/// The time between two looks at the containers, where no event asks for one, doubles from the
/// first of these to the second. A look also shows that the engine still answers.
const LOOKS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(30)];
/// How long to wait after a connection could not be accepted, as when no more files can be opened.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A relay on the engine's machine, through which the TCP ports of some containers are reached.
#[derive(Debug, Clone)]
pub struct Tunnel {
    name: String,
    containers: Labels,
}

/// What has become of the published TCP ports on this machine.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TunnelPorts {
    /// Those that lead to their containers.
    pub open: BTreeSet<u16>,
    /// Those that another program has. They are tried again.
    pub taken: BTreeSet<u16>,
}

impl Tunnel {
    /// The value of [`RELAY_LABEL`](super::RELAY_LABEL) on its relay's container.
    pub const PURPOSE: &str = "tunnel";

    /// The tunnel whose relay is the container `name`, for the containers that carry `containers`.
    pub fn new(name: impl Into<String>, containers: Labels) -> Self {
        Self { name: name.into(), containers }
    }

    /// Starts its relay, unless that runs. Stopping the relay's container ends the tunnel.
    pub async fn start_relay(&self, engine: &Engine, image: &RelayImage) -> Result<()> {
        let name = self.name.clone();
        let relay = RelayContainer { image, name, place: Place::EngineHost, is_required: true };
        relay.forward(engine, &Table::new(&[], &[])).await
    }

    /// Listens on loopback at each TCP port that one of the containers publishes while it runs, and
    /// tells `on_change` which those are. It returns once the relay's container has stopped, and
    /// fails if the engine is lost.
    pub async fn run(&self, engine: &Engine, on_change: impl FnMut(&TunnelPorts)) -> Result<()> {
        self.containers.require_non_empty("forward ports")?;
        if !self.has_relay(engine).await? {
            return Ok(());
        }
        let line = DialLine::open(engine, &self.name).await?;
        let (clients, accepted) = channel(1);
        let clients =
            Listeners { clients, are_needed: !line.is_in_own_network, by_port: [].into() };
        tokio::select! {
            () = line.run(accepted) => {}
            outcome = self.follow(engine, clients, on_change) => outcome?,
        }
        if self.has_relay(engine).await? { Err(line_lost()) } else { Ok(()) }
    }

    async fn has_relay(&self, engine: &Engine) -> Result<bool> {
        let found = engine.inspect(&self.name).await?.as_ref().map(ContainerDetails::read);
        Ok(found.is_some_and(|relay| relay.state == ContainerState::Running))
    }

    /// Keeps `listeners` in line with the containers, until the engine's events end.
    async fn follow(
        &self,
        engine: &Engine,
        mut listeners: Listeners,
        mut on_change: impl FnMut(&TunnelPorts),
    ) -> Result<()> {
        let mut filters = self.containers.filters().unwrap_or_default();
        filters.insert("event".to_owned(), vec!["start".to_owned(), "die".to_owned()]);
        let options = EventsOptions { filters: Some(filters), since: None, until: None };
        let events = engine.stream("watch events", |docker| docker.events(Some(options)).boxed());
        let mut events = events.fuse();

        let [mut pause, longest_pause] = LOOKS;
        let mut told = None;
        loop {
            // One look serves all events so far. The first call also sends the request.
            while let Some(Some(Ok(_))) = events.next().now_or_never() {}
            let containers = engine.container_details(&self.containers).await?;
            let ports = listeners.follow(&published(&containers)).await;
            if told.as_ref() != Some(&ports) {
                on_change(told.insert(ports));
            }
            match timeout(pause, events.next()).await {
                Ok(Some(event)) => drop(event?),
                Ok(None) => return Ok(()),
                Err(_) => pause = longest_pause.min(pause * 2),
            }
        }
    }
}

/// The ports that are open on this machine.
struct Listeners {
    clients: Sender<Client>,
    /// Whether the engine's ports are not this machine's already.
    are_needed: bool,
    /// Each port's address on the engine's machine, and the tasks that accept its connections.
    by_port: BTreeMap<u16, (SocketAddr, JoinSet<()>)>,
}

impl Listeners {
    /// Opens the ports of `wanted`, and closes all others.
    async fn follow(&mut self, wanted: &BTreeMap<u16, SocketAddr>) -> TunnelPorts {
        let is_wanted = |port: &u16, address: &SocketAddr| wanted.get(port) == Some(address);
        for (_, (_, tasks)) in self.by_port.iter_mut().filter(|(port, it)| !is_wanted(port, &it.0))
        {
            tasks.shutdown().await;
        }
        self.by_port.retain(|port, (address, _)| is_wanted(port, address));

        let mut ports = TunnelPorts::default();
        for (&port, &address) in wanted {
            if !self.are_needed || self.by_port.contains_key(&port) || self.open(address).await {
                ports.open.insert(port);
            } else {
                ports.taken.insert(port);
            }
        }
        ports
    }

    /// Listens at the port of `address`, and returns whether that is free here.
    async fn open(&mut self, address: SocketAddr) -> bool {
        let port = address.port();
        let Ok(ipv4) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await else { return false };
        let ipv6 = TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await;
        let mut tasks = JoinSet::new();
        for listener in [ipv4].into_iter().chain(ipv6) {
            tasks.spawn(accept(listener, address, self.clients.clone()));
        }
        self.by_port.insert(port, (address, tasks));
        true
    }
}

async fn accept(listener: TcpListener, address: SocketAddr, clients: Sender<Client>) {
    loop {
        match listener.accept().await {
            Ok((client, _)) => drop(clients.send((client, address)).await),
            Err(_) => sleep(ACCEPT_PAUSE).await,
        }
    }
}

/// The TCP ports that `containers` publish now, each with its address on the engine's machine.
fn published(containers: &[ContainerDetails]) -> BTreeMap<u16, SocketAddr> {
    let active = containers.iter().filter(|each| each.state.is_active());
    let bindings = active.flat_map(|each| &each.ports).filter(|it| it.protocol == Protocol::Tcp);
    let address = |ip: Option<IpAddr>| match ip {
        Some(ip) if !ip.is_unspecified() => ip,
        Some(IpAddr::V6(_)) => Ipv6Addr::LOCALHOST.into(),
        _ => Ipv4Addr::LOCALHOST.into(),
    };
    bindings
        .filter_map(|it| Some((it.live_port?, SocketAddr::new(address(it.host_ip), it.live_port?))))
        .collect()
}

fn line_lost() -> Error {
    let reason = "the line to the relay was cut".to_owned();
    Error::Connection { operation: "forward ports".to_owned(), reason }
}
