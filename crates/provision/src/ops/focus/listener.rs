//! The forwarder's hold on the original ports, which follows the sandbox as `up` changes it.

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::task::Poll;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};

use super::in_the_way;
use super::launch::ForwarderCall;
use super::ports::OriginalPorts;
use crate::model::{Focus, LeftReason, Problem, Result, Target};
use crate::ops::end_focus::end_focus;
use crate::ops::parked::Parked;
use crate::state::{AddressMap, FocusLock, FocusRecord, Host, Slot, find_slot};

/// How often it looks whether the sandbox has new ports, or is gone. That opens no file.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// The pause after a connection could not be accepted, as when there are too many open files.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Listens on a sandbox's original ports. The sandbox has the focus for as long as this lives.
#[derive(Debug)]
pub struct FocusListener {
    host: Host,
    slot: Slot,
    map: AddressMap,
    ports: OriginalPorts,
    skipped: BTreeSet<u16>,
    focus: Focus,
    sockets: BTreeMap<u16, Vec<TcpListener>>,
    lock: FocusLock,
}

/// A connection to an original port.
#[derive(Debug)]
#[non_exhaustive]
pub struct FocusConnection {
    /// The client.
    pub client: TcpStream,
    /// The sandbox's own address for that port.
    pub address: SocketAddr,
    /// Whether the sandbox must be [woken](crate::Sandbox::wake) first.
    pub is_parked: bool,
}

/// Ends the forwarders that are in the way, and takes the ports at once.
pub(crate) async fn listen_for(host: &Host, call: &ForwarderCall) -> Result<FocusListener> {
    let slot = find_slot(host, &Target::at("/").named(call.project.to_string()))?;
    let map = AddressMap::read(slot.dir.path())?;
    let ports = OriginalPorts::of(host, &slot)?;
    let holders = in_the_way(host, &slot, &ports, &call.skipped)?;

    // This also clears what a killed forwarder has left.
    end_focus(&slot).await?;
    let lock = FocusLock::create(&slot.dir)?;
    for holder in holders.iter().filter(|holder| holder.slot.project() != slot.project()) {
        end_focus(&holder.slot).await?;
    }

    let mut listener = FocusListener {
        host: host.clone(),
        slot,
        map,
        ports,
        skipped: call.skipped.clone(),
        focus: Focus::default(),
        sockets: BTreeMap::new(),
        lock,
    };
    listener.take_ports()?;
    Ok(listener)
}

impl FocusListener {
    /// Waits for the next connection. `None` once the focus has been ended.
    ///
    /// After an error it is not known where the ports lead, so the caller must let go of them.
    pub async fn accept(&mut self) -> Result<Option<FocusConnection>> {
        loop {
            let accepted = tokio::time::timeout(CHECK_INTERVAL, self.next_client()).await;
            if self.lock.is_removed() {
                return Ok(None);
            }
            if !self.map.is_current() {
                self.map.refresh()?;
                self.slot = self.slot.reloaded(&self.host)?;
                self.ports = OriginalPorts::of(&self.host, &self.slot)?;
                self.take_ports()?;
            }
            match accepted {
                Ok(Ok(client)) => {
                    if let Some(connection) = self.connection(client) {
                        return Ok(Some(connection));
                    }
                }
                Ok(Err(_)) => tokio::time::sleep(ACCEPT_PAUSE).await,
                Err(_elapsed) => {}
            }
        }
    }

    async fn next_client(&self) -> io::Result<TcpStream> {
        poll_fn(|context| {
            let mut polls = self.sockets.values().flatten().map(|each| each.poll_accept(context));
            polls.find(Poll::is_ready).unwrap_or(Poll::Pending).map_ok(|(client, _)| client)
        })
        .await
    }

    fn connection(&self, client: TcpStream) -> Option<FocusConnection> {
        let original = client.local_addr().ok()?;
        let is_parked = self.ports.service_at(original.port()).is_some_and(|service| {
            Parked::load(&self.slot.dir).is_ok_and(|parked| parked.has(service))
        });
        // A server on the host that has only IPv6 is found from its IPv4 address, but not the reverse.
        let asked = SocketAddr::from((Ipv4Addr::LOCALHOST, original.port()));
        let address = self.map.for_client(asked)?;
        Some(FocusConnection { client, address, is_parked })
    }

    /// Listens on the ports that the project has gained, lets go of those that it has lost, and
    /// records the outcome. A port that was in use is not tried again, as its server may only be
    /// restarting.
    fn take_ports(&mut self) -> Result<()> {
        let Self { ports, sockets, skipped, .. } = self;
        let in_use = self.focus.left_as(LeftReason::InUse);
        sockets.retain(|port, _| ports.tcp().contains(port));

        self.focus = ports.sort_out(|port| {
            if sockets.contains_key(&port) {
                return Ok(None);
            } else if skipped.contains(&port) {
                return Ok(Some(LeftReason::Skipped));
            } else if in_use.contains(&port) {
                return Ok(Some(LeftReason::InUse));
            }
            match ports.listen(port)? {
                Ok(bound) => sockets.insert(port, into_async(port, bound)?),
                Err(reason) => return Ok(Some(reason)),
            };
            Ok(None)
        })?;
        let record = FocusRecord { forwarder: std::process::id(), focus: self.focus.clone() };
        Ok(record.save(&self.slot.dir)?)
    }
}

fn into_async(port: u16, sockets: Vec<std::net::TcpListener>) -> Result<Vec<TcpListener>> {
    let convert = |socket: std::net::TcpListener| {
        socket.set_nonblocking(true).and_then(|()| TcpListener::from_std(socket))
    };
    let converted: io::Result<_> = sockets.into_iter().map(convert).collect();
    converted
        .map_err(|error| Problem::new(format!("cannot listen on port {port}: {error}")).refused())
}
