//! Socket addresses as programs pass them, and the call that the supervisor makes in their place.

use std::ffi::OsStr;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use socket2::{Domain, Socket, Type};

use crate::Call;

/// The lengths that programs give for an IP address: those of its own two structures, and that of
/// the one for any address.
pub(super) const IP_ADDRESS_LENGTHS: [usize; 3] = [
    size_of::<libc::sockaddr_in>(),
    size_of::<libc::sockaddr_in6>(),
    size_of::<libc::sockaddr_storage>(),
];

/// The family in the bytes of a `sockaddr`.
pub(super) fn parse_family(bytes: &[u8]) -> Option<i32> {
    Some(u16::from_ne_bytes(*bytes.first_chunk()?).into())
}

/// The address in the bytes of a `sockaddr`, if it is IPv4 or IPv6.
pub(super) fn parse_address(bytes: &[u8]) -> Option<SocketAddr> {
    fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
        bytes.get(offset..)?.first_chunk().copied()
    }

    let port = u16::from_be_bytes(field(bytes, 2)?);
    match parse_family(bytes)? {
        libc::AF_INET => Some((Ipv4Addr::from(field::<4>(bytes, 4)?), port).into()),
        libc::AF_INET6 => {
            let ip = Ipv6Addr::from(field::<16>(bytes, 8)?);
            let scope = field(bytes, 24).map_or(0, u32::from_ne_bytes);
            Some(SocketAddrV6::new(ip, port, 0, scope).into())
        }
        _ => None,
    }
}

/// The path in the bytes of a `sockaddr`, if it is that of a Unix socket in the file system.
pub(super) fn parse_path(bytes: &[u8]) -> Option<&Path> {
    let path = bytes.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes())?;
    let path = path.split(|byte| *byte == 0).next().filter(|path| !path.is_empty())?;
    Some(Path::new(OsStr::from_bytes(path)))
}

/// The name of a Unix socket as `/proc/net/unix` writes it: its path, or an abstract name with `@`
/// for each NUL.
pub(super) fn parse_unix_name(bytes: &[u8]) -> Option<PathBuf> {
    if let Some(path) = parse_path(bytes) {
        return Some(path.to_owned());
    }
    let name = bytes.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes())?;
    Some(String::from_utf8_lossy(name).replace('\0', "@").into())
}

/// `address`, as IPv4 if it is IPv4-mapped.
pub(super) fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// Whether `address` is this machine's. A published port is also reached by the host's name, and by
/// the address of a Docker bridge.
pub(super) fn is_local(mut address: SocketAddr) -> io::Result<bool> {
    let ip = address.ip().to_canonical();
    if ip.is_loopback() || ip.is_unspecified() {
        return Ok(true);
    }
    if ip.is_multicast() {
        return Ok(false);
    }
    address.set_ip(ip);

    // Connecting a UDP socket sends nothing. Only an own address has a route that starts at itself.
    // IPv4 must be told to start there, or it would take the first address of that subnet.
    let start = if ip.is_ipv4() { ip } else { Ipv6Addr::UNSPECIFIED.into() };
    let probe = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    let source = probe.bind(&SocketAddr::new(start, 0).into()).and_then(|()| {
        probe.connect(&address.into())?;
        probe.local_addr()
    });
    Ok(source.ok().and_then(|source| source.as_socket()).is_some_and(|source| source.ip() == ip))
}

/// `target` in the address family of `asked`, which is that of the socket.
pub(super) fn in_family_of(mut asked: SocketAddr, target: SocketAddr) -> SocketAddr {
    match (asked.ip(), target.ip()) {
        (IpAddr::V4(_), IpAddr::V6(_)) => {}
        (IpAddr::V6(_), IpAddr::V4(ip)) => asked.set_ip(ip.to_ipv6_mapped().into()),
        (_, ip) => asked.set_ip(ip),
    }
    asked.set_port(target.port());
    asked
}

/// Has the socket's connection come from `source`, unless it is bound already.
pub(super) fn set_source(socket: &Socket, source: SocketAddr) {
    if source.is_ipv6() {
        let _ = socket.set_only_v6(false);
    }
    let _ = socket.bind(&source.into());
}

/// Whether the call may have to wait, as `connect` does for a server whose queue is full.
pub(super) fn may_block(call: Call, socket: &Socket) -> bool {
    call == Call::Connect && !socket.nonblocking().unwrap_or(false)
}

/// Makes the call.
///
/// Before Linux 5.19, a signal can make a program repeat a call that has been made for it. So one
/// that fails because the socket is at `address` already has succeeded.
pub(super) fn perform(call: Call, socket: &Socket, address: SocketAddr) -> io::Result<()> {
    let is_the_address = |current: io::Result<socket2::SockAddr>| {
        current.is_ok_and(|current| current.as_socket() == Some(address))
    };
    let has_code = |error: &io::Error, code| error.raw_os_error() == Some(code);

    match call {
        Call::Bind => match socket.bind(&address.into()) {
            Err(e) if has_code(&e, libc::EINVAL) && is_the_address(socket.local_addr()) => Ok(()),
            outcome => outcome,
        },
        Call::Connect => {
            if address.is_ipv6() && address.ip().to_canonical().is_ipv4() {
                // If the socket is bound this fails, and `connect` then says why.
                let _ = socket.set_only_v6(false);
            }
            match socket.connect(&address.into()) {
                Err(e) if has_code(&e, libc::EISCONN) && is_the_address(socket.peer_addr()) => {
                    Ok(())
                }
                outcome => outcome,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_takes_the_family_of_the_socket() {
        for (asked, target, expected) in [
            ("127.0.0.1:80", "127.0.0.2:90", "127.0.0.2:90"),
            ("127.0.0.1:80", "[::1]:90", "127.0.0.1:90"),
            ("[::1]:80", "127.0.0.1:90", "[::ffff:127.0.0.1]:90"),
            ("[fe80::1%2]:80", "[fe80::1]:90", "[fe80::1%2]:90"),
        ] {
            let moved = in_family_of(asked.parse().unwrap(), target.parse().unwrap());
            assert_eq!(moved.to_string(), expected);
        }
    }

    #[test]
    fn an_address_that_is_cut_short_is_none() {
        let mut bytes = (libc::AF_INET6 as u16).to_ne_bytes().to_vec();
        bytes.extend([0, 80, 0, 0, 0, 0]);
        bytes.extend(Ipv6Addr::LOCALHOST.octets());
        assert_eq!(parse_address(&bytes), "[::1]:80".parse().ok());
        assert!((0..bytes.len()).all(|length| parse_address(&bytes[..length]).is_none()));
    }
}
