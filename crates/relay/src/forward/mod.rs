//! `relay forward`: listens on ports, and passes what arrives to containers, by name.
//!
//! Each line of its [`Input`] is a whole [`Table`] of routes, which replaces the last. The
//! table's id is printed once its ports are open. Connections that are under way are left alone.
//!
//! A port is open only while its [`Target`] runs. So a stopped service refuses connections as it
//! would on the host, and another program can take its port.
//!
//! One thread waits for all ports and passes datagrams on. Each TCP connection has two more.

mod dns;
mod input;
mod network;
mod table;
mod target;
mod tcp;
mod udp;
mod waker;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::TcpListener;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::input::Request;
pub(crate) use self::input::{Input, tell};
use self::table::{Protocol, Route, Table};
use self::target::Target;
use self::udp::UdpPort;
use self::waker::Waker;

/// How often to try again for a port that another program holds, and to forget idle UDP clients.
const TICK: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };
/// The answer to a line that is no table, as when two writers' lines ran into each other.
const GARBLED: &str = "?";

/// Forwards until `input` ends.
pub(crate) fn run(input: Input) -> io::Result<()> {
    // A range of ports takes thousands of sockets.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

    let waker = Arc::new(Waker::new()?);
    let requests = input.requests(waker.clone())?;
    let mut forwarder = Forwarder { waker, targets: BTreeMap::new(), ports: BTreeMap::new() };
    loop {
        forwarder.open_and_close_ports();
        forwarder.serve_ready_ports()?;
        for request in requests.try_iter() {
            let Some(Request { line, mut answer }) = request else { return Ok(()) };
            let table = Table::parse(&line);
            if let Some(table) = &table {
                forwarder.follow(table);
            }
            // The sender may have gone.
            let _ = writeln!(answer, "{}", table.as_ref().map_or(GARBLED, |table| &table.id));
        }
    }
}

/// The routes in force.
struct Forwarder {
    waker: Arc<Waker>,
    targets: BTreeMap<String, Arc<Target>>,
    ports: BTreeMap<Route, Port>,
}

/// One route's target, and its socket while it has one.
struct Port {
    target: Arc<Target>,
    listener: Option<Listener>,
}

enum Listener {
    Tcp(TcpListener),
    Udp(UdpPort),
}

impl Forwarder {
    /// Puts `table` in force. A route that it shares with the last one keeps its socket.
    fn follow(&mut self, table: &Table) {
        self.ports.retain(|route, _| table.routes.contains(route));
        self.targets.retain(|name, _| table.routes.iter().any(|route| route.host == *name));

        for route in &table.routes {
            let new_target = || Target::new(&route.host, self.waker.clone());
            let target = self.targets.entry(route.host.clone()).or_insert_with(new_target);
            let new_port = || Port { target: target.clone(), listener: None };
            self.ports.entry(route.clone()).or_insert_with(new_port);
        }
        for (name, target) in &self.targets {
            target.set_running(!table.stopped.contains(name));
        }
        self.open_and_close_ports();
    }

    /// Listens on the ports of the targets that run, and on no others.
    fn open_and_close_ports(&mut self) {
        for (route, port) in &mut self.ports {
            if !port.target.is_running() {
                port.listener = None;
            } else if port.listener.is_none() {
                port.listener = Listener::bind(route).ok();
            }
        }
    }

    /// Waits until something arrives or changes, and deals with what has arrived.
    fn serve_ready_ports(&mut self) -> io::Result<()> {
        let mut ready = self.wait()?.into_iter();
        if ready.next() == Some(true) {
            self.waker.reset();
        }

        for (route, Port { target, listener }) in &mut self.ports {
            match listener {
                Some(Listener::Tcp(listener)) => {
                    let has_client = ready.next() == Some(true);
                    if has_client {
                        tcp::accept(listener, target, route.port);
                    }
                }
                Some(Listener::Udp(udp)) => udp.serve(&mut ready, target, route.port),
                None => {}
            }
        }
        Ok(())
    }

    /// Waits, and returns whether the waker and then each listener's sockets can be read.
    fn wait(&self) -> io::Result<Vec<bool>> {
        let listeners = self.ports.values().filter_map(|port| port.listener.as_ref());
        let sockets = [self.waker.as_fd()].into_iter().chain(listeners.flat_map(Listener::sockets));
        let mut polled: Vec<_> =
            sockets.map(|socket| PollFd::from_borrowed_fd(socket, PollFlags::IN)).collect();
        match poll(&mut polled, Some(&TICK)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(polled.iter().map(|socket| !socket.revents().is_empty()).collect())
    }
}

impl Listener {
    fn bind(route: &Route) -> io::Result<Self> {
        match route.protocol {
            Protocol::Tcp => tcp::listen(route.listen).map(Self::Tcp),
            Protocol::Udp => UdpPort::bind(route.listen).map(Self::Udp),
        }
    }

    fn sockets(&self) -> Vec<BorrowedFd<'_>> {
        match self {
            Self::Tcp(listener) => vec![listener.as_fd()],
            Self::Udp(udp) => udp.sockets().collect(),
        }
    }
}
