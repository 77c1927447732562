//! Which socket would take a connection to an address. It costs microseconds, where the tables in
//! `/proc/net` cost milliseconds.

use std::net::SocketAddr;

/// The inode of a socket. A program that takes its port later has another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SocketId(pub(super) u32);

impl SocketId {
    /// `None`, as only Linux tells.
    #[cfg(not(target_os = "linux"))]
    pub(crate) fn listening_at(_: SocketAddr) -> Option<Self> {
        None
    }

    /// The TCP socket that listens at `address`, whoever owns it. `None` if there is none, or the
    /// kernel does not tell. See sock_diag(7).
    #[cfg(target_os = "linux")]
    pub(crate) fn listening_at(address: SocketAddr) -> Option<Self> {
        use std::net::IpAddr;

        use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

        const SOCK_DIAG_BY_FAMILY: [u8; 2] = 20u16.to_ne_bytes();
        const NLM_F_REQUEST: [u8; 2] = 1u16.to_ne_bytes();
        const IPPROTO_TCP: u8 = 6;

        let (family, ip) = match address.ip() {
            IpAddr::V4(ip) => (AddressFamily::INET, ip.octets().to_vec()),
            IpAddr::V6(ip) => (AddressFamily::INET6, ip.octets().to_vec()),
        };
        // An `nlmsghdr`, and an `inet_diag_req_v2` with no remote end and any cookie.
        let mut request = [0; 72];
        request[..4].copy_from_slice(&72u32.to_ne_bytes());
        request[4..6].copy_from_slice(&SOCK_DIAG_BY_FAMILY);
        request[6..8].copy_from_slice(&NLM_F_REQUEST);
        request[16..18].copy_from_slice(&[family.as_raw().try_into().ok()?, IPPROTO_TCP]);
        request[24..26].copy_from_slice(&address.port().to_be_bytes());
        request[28..28 + ip.len()].copy_from_slice(&ip);
        request[64..].fill(0xff);

        let protocol = Some(net::netlink::SOCK_DIAG);
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let kernel =
            net::socket_with(AddressFamily::NETLINK, SocketType::DGRAM, flags, protocol).ok()?;
        net::send(&kernel, &request, SendFlags::empty()).ok()?;

        // An `nlmsghdr`, and an `inet_diag_msg`, which ends with the inode.
        let mut reply = [0; 88];
        net::recv(&kernel, &mut reply, RecvFlags::empty()).ok()?;
        let inode = u32::from_ne_bytes(*reply.last_chunk()?);
        (reply[4..6] == SOCK_DIAG_BY_FAMILY && inode != 0).then_some(Self(inode))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{Ipv4Addr, TcpListener};

    use super::*;

    #[test]
    fn it_is_the_inode_of_the_socket_that_takes_the_connection() {
        for bound in ["127.0.0.1:0", "0.0.0.0:0"] {
            let listener = TcpListener::bind(bound).unwrap();
            let inode = rustix::fs::fstat(&listener).unwrap().st_ino;
            let address = (Ipv4Addr::LOCALHOST, listener.local_addr().unwrap().port()).into();
            assert_eq!(SocketId::listening_at(address), Some(SocketId(inode.try_into().unwrap())));
        }
        assert_eq!(SocketId::listening_at((Ipv4Addr::LOCALHOST, 0).into()), None);
    }
}
