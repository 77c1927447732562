//! Whether it is the sandbox that listens on one of its ports.
//!
//! The port of a service that has died is free, and any program may take it. Whoever passes
//! connections on must not send that program the sandbox's requests and cookies.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use runtime::ContainerState::{Paused, Running};
use runtime::{PortBinding, Protocol};
use tokio::net::TcpStream;

use crate::model::Result;
use crate::processes::{Listener, SocketId, process_listeners, server_listeners};
use crate::relay::leads_to_engine;
use crate::state::{Host, Slot};

/// How long a listener is believed where the system cannot tell one socket from the next.
const VALID_FOR: Duration = Duration::from_secs(1);

/// A listening socket that was seen to be a sandbox's own.
#[derive(Clone, Debug)]
pub struct OwnListener {
    address: SocketAddr,
    /// Where it may be instead, if the system does not tell which socket is where.
    other_address: Option<SocketAddr>,
    socket: Option<SocketId>,
    seen_at: Instant,
}

impl OwnListener {
    /// Whether it still listens. This needs no engine, and costs microseconds.
    pub fn is_current(&self) -> bool {
        match self.socket {
            Some(socket) => SocketId::listening_at(self.address) == Some(socket),
            None => self.seen_at.elapsed() < VALID_FOR,
        }
    }

    /// Connects to it. Fails if another socket has taken its place meanwhile.
    pub async fn connect(&self) -> io::Result<TcpStream> {
        let stream = match (TcpStream::connect(self.address).await, self.other_address) {
            (Err(error), Some(other)) => TcpStream::connect(other).await.or(Err(error))?,
            (connected, _) => connected?,
        };
        if self.socket.is_some() && !self.is_current() {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        Ok(stream)
    }

    fn at(address: SocketAddr) -> Self {
        let socket = SocketId::listening_at(address);
        Self { address, other_address: None, socket, seen_at: Instant::now() }
    }

    /// The one of the host's `listeners` that is at `address`, or at the other one of `localhost`.
    fn among(listeners: &[Listener], address: SocketAddr) -> Option<Self> {
        let ipv6 = SocketAddr::from((Ipv6Addr::LOCALHOST, address.port()));
        let ipv6 = (address.ip() == Ipv4Addr::LOCALHOST).then_some(ipv6);
        let all: Vec<_> = [address].into_iter().chain(ipv6).map(Self::at).collect();
        if all.iter().all(|each| each.socket.is_none()) {
            let has_port = listeners.iter().any(|each| each.port == address.port());
            return has_port.then(|| Self { other_address: ipv6, ..Self::at(address) });
        }
        all.into_iter().find(|each| {
            each.socket.is_some() && listeners.iter().any(|own| own.socket == each.socket)
        })
    }
}

/// What listens at `address`, if that is one of the sandbox's processes or containers, or a server
/// that was started in its shell.
pub(crate) async fn own_listener(
    host: &Host,
    slot: &Slot,
    address: SocketAddr,
) -> Result<Option<OwnListener>> {
    if let Some(listener) = OwnListener::among(&process_listeners(&slot.dir), address) {
        return Ok(Some(listener));
    }

    // Read first, so that the engine's answer is not about an earlier socket.
    let listener = OwnListener::at(address);
    if let Some(engine) = slot.engine(host).await? {
        let is_it = |port: &PortBinding| {
            port.protocol == Protocol::Tcp && port.live_port == Some(address.port())
        };
        let containers = engine.container_details(&slot.labels()).await?;
        let mut up = containers.iter().filter(|each| matches!(each.state, Running | Paused));
        if up.any(|each| each.ports.iter().any(is_it))
            && leads_to_engine(engine, slot, address.port())
        {
            return Ok(Some(OwnListener { seen_at: Instant::now(), ..listener }));
        }
    }
    Ok(OwnListener::among(&server_listeners(&slot.dir), address))
}
