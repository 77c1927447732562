//! What one confined command was refused.

use std::collections::BTreeSet;
use std::collections::btree_map::{BTreeMap, Entry};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::{io, mem};

use crate::system::socket;

/// What a call tried to reach.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Peer {
    Address(SocketAddr),
    Socket(PathBuf),
    /// The caller's memory cannot be read, or the address is of another family.
    Unknown,
}

#[derive(Debug, Default)]
pub(super) struct Refusals {
    peers: BTreeSet<Peer>,
    sinks: BTreeMap<SocketAddr, UdpSocket>,
    /// Whether the command is refused everything from now on, without a mention.
    pub(super) is_cut_off: bool,
}

impl Refusals {
    pub(super) fn add(&mut self, peer: Peer) {
        self.peers.insert(peer);
    }

    /// Forgets the calls to what has turned out to be the command's own server. They only waited
    /// for it to start.
    pub(super) fn forgive(&mut self, own: &Peer) {
        self.peers.retain(|peer| match (peer, own) {
            (Peer::Address(asked), Peer::Address(own)) => {
                asked.port() != own.port() || !socket::is_local(*asked).unwrap_or(false)
            }
            _ => peer != own,
        });
    }

    /// Where to lead a UDP socket that may not connect to `address`. Resolvers connect one only to
    /// learn the route, so it counts as refused once something is sent.
    pub(super) fn sink_for(&mut self, address: SocketAddr) -> io::Result<SocketAddr> {
        match self.sinks.entry(address) {
            Entry::Occupied(sink) => sink.get().local_addr(),
            Entry::Vacant(place) => {
                let sink = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
                sink.set_nonblocking(true)?;
                place.insert(sink).local_addr()
            }
        }
    }

    /// The names of the peers that were refused since this was last asked.
    pub(super) fn take(&mut self) -> Vec<String> {
        for (address, sink) in &self.sinks {
            while sink.recv(&mut [0]).is_ok() {
                self.peers.insert(Peer::Address(*address));
            }
        }
        let name = |peer| match peer {
            Peer::Address(address) => address.to_string(),
            Peer::Socket(path) => path.display().to_string(),
            Peer::Unknown => "an address that cannot be read".to_owned(),
        };
        mem::take(&mut self.peers).into_iter().map(name).collect()
    }
}
