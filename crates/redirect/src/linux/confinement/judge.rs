//! What becomes of the calls of a confined command. Whatever is not known to be allowed fails.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use socket2::{Socket, Type};

use super::own_sockets::OwnSockets;
use super::refusals::{Peer, Refusals};
use crate::system::answer::Action;
use crate::system::caller::Memories;
use crate::system::delegation::DELEGATE_FD;
use crate::system::listener::Reply;
use crate::system::nesting::{self, REQUEST_FD};
use crate::system::request::Request;
use crate::system::{lock, socket};
use crate::{Call, Policy};

/// Parts of the paths of sockets that libraries try by themselves, and do without: name services,
/// the system's log, and the desktop. Such a refusal is not worth a mention.
const OPTIONAL_SERVICES: [&str; 9] = [
    "/nscd/",
    "/nslcd/",
    "/sss/pipes/",
    "/winbindd/",
    "/avahi-daemon/",
    "/run/systemd/",
    "/dev/log",
    "/dbus",
    "/.X11-unix/",
];

const REFUSE: Action = Action::Reply(Reply::Fail(libc::ECONNREFUSED));

/// Decides the calls of one command.
pub(super) struct Judge {
    pub(super) policy: Arc<dyn Policy>,
    pub(super) own_sockets: Arc<OwnSockets>,
    pub(super) refusals: Arc<Mutex<Refusals>>,
}

impl Judge {
    pub(super) fn decide(&self, request: &Request, memories: &Memories) -> io::Result<Action> {
        if lock(&self.refusals).is_cut_off {
            return Ok(REFUSE);
        }
        match request.fd {
            // berth, as a part of the command, may ask for other rules or for none. It keeps these.
            REQUEST_FD => return Ok(Action::Reply(nesting::same_tag(request.caller))),
            DELEGATE_FD => return Err(io::Error::from_raw_os_error(libc::EBUSY)),
            fd => self.own_sockets.add(request.caller, fd),
        }
        let bytes = match request.read(memories) {
            Ok(bytes) => bytes,
            Err(_) if request.call == Call::Connect => return Ok(self.refuse(Peer::Unknown)),
            Err(error) => return Err(error),
        };

        if let Some(address) = socket::parse_address(&bytes) {
            return self.decide_address(request, address);
        }
        if request.call == Call::Bind {
            return Ok(Action::GoAhead);
        }
        if let Some(name) = socket::parse_unix_name(&bytes) {
            return self.decide_unix_socket(request, name);
        }
        Ok(match socket::parse_family(&bytes) {
            Some(libc::AF_NETLINK) | None => Action::GoAhead,
            // This undoes a `connect`.
            Some(libc::AF_UNSPEC) if !request.is_send => Action::GoAhead,
            Some(_) => self.refuse(Peer::Unknown),
        })
    }

    fn decide_address(&self, request: &Request, asked: SocketAddr) -> io::Result<Action> {
        let Request { caller, call, is_send, fd, .. } = *request;
        let address = socket::canonical(asked);
        let is_local = socket::is_local(asked)?;
        let may_move = is_local && !is_send && !caller.has_other_network();
        let moved = may_move.then(|| self.policy.moved(call, address)).flatten();
        let copy = || caller.copy_of(fd).map(Socket::from);
        let lead_to =
            |target| Ok(Action::Perform(call, copy()?, socket::in_family_of(asked, target)));

        if call == Call::Bind || self.policy.allows(moved.unwrap_or(address)) {
            return moved.map_or(Ok(Action::GoAhead), lead_to);
        }
        let is_udp = is_send || copy().and_then(|copy| copy.r#type()).ok() == Some(Type::DGRAM);
        if is_local && self.own_sockets.has_port(caller, moved.unwrap_or(address).port(), is_udp) {
            lock(&self.refusals).forgive(&Peer::Address(address));
            return moved.map_or(Ok(Action::GoAhead), lead_to);
        }
        if is_udp && !is_send {
            let sink = lock(&self.refusals).sink_for(address)?;
            return lead_to(sink);
        }
        Ok(self.refuse(Peer::Address(address)))
    }

    /// `name` is a path as the caller gave it, or `@` and an abstract name.
    fn decide_unix_socket(&self, request: &Request, name: PathBuf) -> io::Result<Action> {
        let text = name.to_string_lossy();
        // Where there is no socket, the call fails as it would have.
        let real = if text.starts_with('@') {
            name.clone()
        } else {
            request.caller.proc_file("cwd").join(&name).canonicalize()?
        };
        if self.policy.allows_socket(&real) {
            return Ok(Action::GoAhead);
        }
        if self.own_sockets.has_name(request.caller, &text) {
            lock(&self.refusals).forgive(&Peer::Socket(name));
            return Ok(Action::GoAhead);
        }
        let is_optional = OPTIONAL_SERVICES.iter().any(|part| text.contains(part))
            || (text.starts_with("/run/user/") && text.ends_with("/bus"));
        Ok(if is_optional { REFUSE } else { self.refuse(Peer::Socket(name)) })
    }

    fn refuse(&self, peer: Peer) -> Action {
        lock(&self.refusals).add(peer);
        REFUSE
    }
}
