//! The ports and subnets that this machine already uses.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream, UdpSocket};
use std::os::unix::net::UnixDatagram;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use if_addrs::IfAddr;
use ipnet::IpNet;

use super::net_tables;

/// The shortest prefix of a route that occupies its subnet. A VPN takes over the default route with
/// halves such as `0.0.0.0/1`, which occupy none.
const SHORTEST_ROUTE_PREFIX: u8 = 8;

/// How long a connection to this machine may take before it counts as unanswered.
const LOOPBACK_TIMEOUT: Duration = Duration::from_millis(200);

/// How many reservations a process keeps. Each takes a file descriptor.
const MOST_RESERVATIONS: usize = 64;

/// The latest ports that this process has picked.
static RESERVATIONS: Mutex<VecDeque<UnixDatagram>> = Mutex::new(VecDeque::new());

/// Reserves `port` until this process ends, and returns whether it is free to be given out.
///
/// A port is bound only after the builds and the steps. Until then a berth with another registry,
/// such as another user's or a parallel CI job's, would find it free too.
pub(crate) fn reserve_port(port: u16) -> bool {
    match reservation_of(port) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => false,
        _ if !port_is_free(port) => false,
        reservation => {
            let mut held = RESERVATIONS.lock().unwrap_or_else(PoisonError::into_inner);
            held.truncate(MOST_RESERVATIONS - 1);
            reservation.into_iter().for_each(|socket| held.push_front(socket));
            true
        }
    }
}

/// An abstract socket named for `port`. Like a port, it belongs to the network namespace, and is
/// gone with its process.
#[cfg(target_os = "linux")]
fn reservation_of(port: u16) -> io::Result<UnixDatagram> {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;

    UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(format!("berth-port-{port}"))?)
}

#[cfg(not(target_os = "linux"))]
fn reservation_of(_port: u16) -> io::Result<UnixDatagram> {
    Err(ErrorKind::Unsupported.into())
}

/// Whether a server has `port`. One below 1024 cannot be tried by binding it, and so is called.
pub(crate) fn port_is_served(port: u16) -> bool {
    let loopback = (Ipv4Addr::LOCALHOST, port).into();
    !port_is_free(port) || TcpStream::connect_timeout(&loopback, LOOPBACK_TIMEOUT).is_ok()
}

/// Whether nothing holds `port`, for TCP or UDP, in either address family.
pub(crate) fn port_is_free(port: u16) -> bool {
    // The BSDs let a wildcard bind succeed beside a bind to one address, so loopback is tried too.
    let addresses: [IpAddr; 4] = [
        Ipv4Addr::UNSPECIFIED.into(),
        Ipv4Addr::LOCALHOST.into(),
        Ipv6Addr::UNSPECIFIED.into(),
        Ipv6Addr::LOCALHOST.into(),
    ];

    // Any other error, such as a machine without IPv6, says nothing about the port.
    let taken = |bound: io::Result<()>| bound.is_err_and(|e| e.kind() == ErrorKind::AddrInUse);
    !addresses.into_iter().any(|address| {
        taken(TcpListener::bind((address, port)).map(drop))
            || taken(UdpSocket::bind((address, port)).map(drop))
    })
}

/// Listens on `port` at both addresses of `localhost`. Fails if a server has either of them.
pub(crate) fn listen_on_loopback(port: u16) -> io::Result<Vec<TcpListener>> {
    let unless_in_use = |address: IpAddr| match TcpListener::bind((address, port)) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => Err(error),
        // The machine may have no IPv6.
        bound => Ok(bound.ok()),
    };
    // The BSDs would let this take loopback from a server that listens on every address.
    if !cfg!(target_os = "linux") {
        unless_in_use(Ipv4Addr::UNSPECIFIED.into())?;
        unless_in_use(Ipv6Addr::UNSPECIFIED.into())?;
    }
    let ipv4 = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    Ok([ipv4].into_iter().chain(unless_in_use(Ipv6Addr::LOCALHOST.into())?).collect())
}

/// The networks of this machine's interfaces and routes.
pub(crate) fn host_routes() -> Vec<IpNet> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let attached = interfaces.into_iter().filter_map(|interface| match interface.addr {
        IfAddr::V4(v4) => IpNet::new(v4.ip.into(), v4.prefixlen).ok(),
        IfAddr::V6(v6) => IpNet::new(v6.ip.into(), v6.prefixlen).ok(),
    });

    let routes = attached.chain(net_tables::routes());
    routes.filter(|net| net.prefix_len() >= SHORTEST_ROUTE_PREFIX).map(|net| net.trunc()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_held_for_either_protocol_is_not_free() {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        assert!(!port_is_free(tcp.local_addr().unwrap().port()));
        assert!(!port_is_free(udp.local_addr().unwrap().port()));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn two_registries_that_search_from_one_place_get_different_ports() {
        use crate::state::{PortMap, PortNeeds};

        let needs = PortNeeds::new([80..=80]);
        let [first, second] = [(); 2].map(|()| {
            PortMap::default().assign(&needs, 7, |_| false, reserve_port).unwrap().get(80)
        });
        assert_ne!(first, second);
    }
}
