//! Listening on both addresses of `localhost`, and on no other.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr};

use tokio::net::TcpListener;

/// The listeners of one port.
#[derive(Debug)]
pub(crate) struct Listeners {
    pub(crate) port: u16,
    pub(crate) sockets: Vec<TcpListener>,
}

/// Listens on `port`, or on a free one if that is 0.
///
/// A program that has the port on IPv6 alone is in the way too: a browser would send it the token.
pub(crate) async fn listen_on_loopback(port: u16) -> io::Result<Listeners> {
    loop {
        let ipv4 = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let bound = ipv4.local_addr()?.port();
        let sockets = match TcpListener::bind((Ipv6Addr::LOCALHOST, bound)).await {
            Ok(ipv6) => vec![ipv4, ipv6],
            Err(error) if error.kind() == ErrorKind::AddrInUse && port == 0 => continue,
            Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(error),
            // The machine has no IPv6.
            Err(_) => vec![ipv4],
        };
        return Ok(Listeners { port: bound, sockets });
    }
}
