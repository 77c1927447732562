//! Every TCP socket that this machine has had since some time, as Linux tells any user through
//! `sock_diag(7)`: it lists those that are open, and announces each that is closed.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{io, thread};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::netlink::{SOCK_DIAG, SocketAddrNetlink};
use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, socket_with, sockopt};

use super::Socket;

/// The groups that get the closed TCP sockets of IPv4 and of IPv6.
const CLOSED_TCP_GROUPS: u32 = 0b101;
/// The room for announcements that wait to be read. The system may allow less.
const QUEUE_BYTES: usize = 4 << 20;
const ANNOUNCEMENT_TIMEOUT: Duration = Duration::from_secs(5);

const HEADER_LENGTH: usize = 16;
/// The types of message: the end of a list, and a request for sockets or one of them.
const DONE: u16 = 3;
const BY_FAMILY: u16 = 20;
/// The flags of a request for a whole list.
const LIST_FLAGS: u16 = 0x301;
const TCP: u8 = 6;
/// A bit for each state but `TIME_WAIT`, whose socket has been announced, and `LISTEN`.
const OPEN_STATES: u32 = 0xfff & !(1 << 6 | 1 << 10);

/// The number by which the kernel tells a socket from all others, past and future.
type Cookie = u64;

pub(super) struct HostSockets {
    /// Its sender is dropped once an announcement is lost.
    closed: Receiver<(Cookie, Socket)>,
    seen: BTreeMap<Cookie, Socket>,
    /// Those that were open at the beginning.
    earlier: BTreeSet<Cookie>,
    _waker: Waker,
}

/// A socket that is closed after the receiver, so that the reading thread wakes up and ends.
struct Waker {
    _socket: OwnedFd,
}

impl HostSockets {
    pub(super) fn begin() -> io::Result<Self> {
        let listener = diagnostics()?;
        sockopt::set_socket_recv_buffer_size(&listener, QUEUE_BYTES)?;
        bind(&listener, &SocketAddrNetlink::new(0, CLOSED_TCP_GROUPS))?;
        let waker = Waker { _socket: unused_socket()? };
        let (sender, closed) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            receive(&listener, |cookie, ends| sender.send((cookie, ends)).is_ok())
        })?;

        let earlier = open_sockets()?.into_keys().collect();
        let mut sockets = Self { closed, seen: BTreeMap::new(), earlier, _waker: waker };
        sockets.catch_up()?;
        Ok(sockets)
    }

    /// The sockets since the beginning. It fails if one may be missing.
    pub(super) fn all(&mut self) -> io::Result<Vec<Socket>> {
        self.seen.append(&mut open_sockets()?);
        self.catch_up()?;
        self.seen.retain(|cookie, _| !self.earlier.contains(cookie));
        Ok(self.seen.values().copied().collect())
    }

    /// Closes a socket, and takes in the announcements up to that one's.
    fn catch_up(&mut self) -> io::Result<()> {
        let last = sockopt::socket_cookie(unused_socket()?)?;
        loop {
            let (cookie, socket) =
                self.closed.recv_timeout(ANNOUNCEMENT_TIMEOUT).map_err(io::Error::other)?;
            if cookie == last {
                return Ok(());
            }
            self.seen.entry(cookie).or_insert(socket);
        }
    }
}

fn diagnostics() -> io::Result<OwnedFd> {
    let family = AddressFamily::NETLINK;
    Ok(socket_with(family, SocketType::DGRAM, SocketFlags::CLOEXEC, Some(SOCK_DIAG))?)
}

fn unused_socket() -> io::Result<OwnedFd> {
    Ok(socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None)?)
}

fn open_sockets() -> io::Result<BTreeMap<Cookie, Socket>> {
    let kernel = diagnostics()?;
    let mut sockets = BTreeMap::new();
    for family in [AddressFamily::INET, AddressFamily::INET6] {
        // A `nlmsghdr`, and an `inet_diag_req_v2`.
        let mut request = [0; 72];
        request[..4].copy_from_slice(&72u32.to_ne_bytes());
        request[4..6].copy_from_slice(&BY_FAMILY.to_ne_bytes());
        request[6..8].copy_from_slice(&LIST_FLAGS.to_ne_bytes());
        request[16..18].copy_from_slice(&[family.as_raw() as u8, TCP]);
        request[20..24].copy_from_slice(&OPEN_STATES.to_ne_bytes());
        rustix::io::write(&kernel, &request)?;
        receive(&kernel, |cookie, socket| {
            sockets.insert(cookie, socket);
            true
        })?;
    }
    Ok(sockets)
}

/// Hands each socket to `take`, up to the end of a list or until that returns `false`.
fn receive(kernel: &OwnedFd, mut take: impl FnMut(Cookie, Socket) -> bool) -> io::Result<()> {
    let mut buffer = vec![0; 32 << 10];
    loop {
        let length = retry_on_intr(|| rustix::io::read(kernel, &mut buffer[..]))?;
        let mut rest = &buffer[..length];
        while let (Some(length), Some(kind)) = (field(rest, 0), field(rest, 4)) {
            let (cookie, socket) = match u16::from_ne_bytes(kind) {
                DONE => return Ok(()),
                BY_FAMILY => rest.get(HEADER_LENGTH..).and_then(parse).ok_or(Errno::BADMSG)?,
                _ => return Err(Errno::BADMSG.into()),
            };
            if !take(cookie, socket) {
                return Ok(());
            }
            let length = (u32::from_ne_bytes(length) as usize).max(HEADER_LENGTH);
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

/// Reads an `inet_diag_msg`.
fn parse(message: &[u8]) -> Option<(Cookie, Socket)> {
    let is_ipv4 = u16::from(*message.first()?) == AddressFamily::INET.as_raw();
    let end = |port_at, address_at| {
        let ip = if is_ipv4 {
            IpAddr::from(field::<4>(message, address_at)?)
        } else {
            IpAddr::from(field::<16>(message, address_at)?).to_canonical()
        };
        Some(SocketAddr::new(ip, u16::from_be_bytes(field(message, port_at)?)))
    };
    let word = |at| Some(u64::from(u32::from_ne_bytes(field(message, at)?)));
    Some((word(44)? | word(48)? << 32, Socket { local: end(4, 8)?, remote: end(6, 24)? }))
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn each_connection_since_the_beginning_is_there_once_however_it_has_ended() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap();
        let connect = || (TcpStream::connect(address).unwrap(), server.accept().unwrap().0);
        let earlier = connect();
        let mut sockets = HostSockets::begin().unwrap();
        let accepted = |sockets: &mut HostSockets| {
            sockets.all().unwrap().iter().filter(|socket| socket.local == address).count()
        };

        let [open, closed, reset] = [connect(), connect(), connect()];
        sockopt::set_socket_linger(&reset.0, Some(Duration::ZERO)).unwrap();
        drop((earlier, closed, reset));
        // Each processor announces its own.
        while accepted(&mut sockets) < 3 {}
        drop(open);
        assert_eq!(accepted(&mut sockets), 3);
    }
}
