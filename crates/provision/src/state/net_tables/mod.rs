//! This machine's routes and TCP connections: from `/proc` on Linux, and from `netstat` elsewhere.

mod netstat;
mod proc;

use std::time::Duration;

use ipnet::IpNet;

/// A TCP connection that is open, or was closed in the last minute.
#[derive(Debug)]
struct Connection {
    /// Its ports on this machine. A client's socket has two, and is the only one when the kernel
    /// itself forwards the port.
    ports: Vec<u16>,
    /// How long ago it was closed. Zero if it is open.
    ago: Duration,
}

/// The destinations of the IPv4 routes.
pub(super) fn routes() -> Vec<IpNet> {
    proc::routes().unwrap_or_else(netstat::routes)
}

/// How long ago one of `ports` last had a connection. Zero if one has one now.
pub(crate) fn last_connection(ports: &[u16]) -> Option<Duration> {
    let all = proc::connections().unwrap_or_else(netstat::connections).into_iter();
    all.filter(|each| each.ports.iter().any(|port| ports.contains(port))).map(|each| each.ago).min()
}
