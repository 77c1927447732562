//! The original ports of a sandbox's project, and listening on one without taking it from anyone.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::net::TcpListener;

use crate::model::{Focus, LeftPort, LeftReason, Problem, Result, Scope};
use crate::project::variables::host_ports;
use crate::state::{Host, Slot, list_slots, listen_on_loopback, port_is_served, serve_port};

/// The host ports that a project's files name, as of the sandbox's last `up`.
#[derive(Debug)]
pub(super) struct OriginalPorts {
    tcp: BTreeSet<u16>,
    not_tcp: BTreeSet<u16>,
    /// The service or process that has each of the TCP ports. A server on the host has no name.
    services: BTreeMap<u16, String>,
    /// The ports that berth has given to something else, in words. That may be down just now, but
    /// its clients would still come there, and the fleet's page with its token.
    reserved: BTreeMap<u16, String>,
}

impl OriginalPorts {
    pub(super) fn of(host: &Host, slot: &Slot) -> Result<Self> {
        let mut services = BTreeMap::new();
        let mut not_tcp = BTreeSet::new();
        for port in slot.stack()?.all_ports(&slot.record) {
            let Some(original) = port.original else { continue };
            if port.protocol == "tcp" {
                services.entry(original).or_insert(port.service);
            } else {
                not_tcp.insert(original);
            }
        }
        let of_servers = host_ports(slot)?;
        let of_servers = slot.record.ports.iter().filter(|(_, own)| of_servers.contains(own));
        let tcp =
            of_servers.map(|(original, _)| original).chain(services.keys().copied()).collect();

        let mut reserved = BTreeMap::from([(serve_port(host.home()), "`berth serve`".to_owned())]);
        for other in list_slots(host, Scope::All)? {
            let owner = format!("the sandbox `{}` ({})", other.name(), other.project());
            reserved.extend(other.record.own_ports().map(|port| (port, owner.clone())));
        }
        Ok(Self { tcp, not_tcp, services, reserved })
    }

    pub(super) fn tcp(&self) -> &BTreeSet<u16> {
        &self.tcp
    }

    pub(super) fn service_at(&self, port: u16) -> Option<&str> {
        self.services.get(&port).map(String::as_str)
    }

    pub(super) fn reserved_for(&self, port: u16) -> Option<&str> {
        self.reserved.get(&port).map(String::as_str)
    }

    /// Refuses to skip a port that the project does not name, as that is likely a slip.
    pub(super) fn check_skipped(&self, slot: &Slot, skipped: &BTreeSet<u16>) -> Result<()> {
        let is_unknown = |port: &&u16| !self.tcp.contains(port) && !self.not_tcp.contains(port);
        let Some(port) = skipped.iter().find(is_unknown) else { return Ok(()) };
        Err(Problem::new(format!("the project of `{}` names no port {port}", slot.name()))
            .hint("give the number that its files have, not the sandbox's own")
            .invalid())
    }

    /// The focus that has each TCP port for which `reason_to_leave` gives none.
    pub(super) fn sort_out(
        &self,
        mut reason_to_leave: impl FnMut(u16) -> Result<Option<LeftReason>>,
    ) -> Result<Focus> {
        let mut focus = Focus::default();
        for &port in &self.tcp {
            match reason_to_leave(port)? {
                Some(reason) => focus.left.push(LeftPort { port, reason }),
                None => focus.ports.extend([port]),
            }
        }
        let reason = LeftReason::NotTcp;
        focus.left.extend(self.not_tcp.iter().map(|&port| LeftPort { port, reason }));
        Ok(focus)
    }

    /// Listens on `port` at both addresses of `localhost`, or says why it must be left.
    pub(super) fn listen(&self, port: u16) -> Result<Result<Vec<TcpListener>, LeftReason>> {
        if self.reserved.contains_key(&port) {
            return Ok(Err(LeftReason::InUse));
        }
        match listen_on_loopback(port) {
            Ok(sockets) => Ok(Ok(sockets)),
            Err(error) => match error.kind() {
                ErrorKind::AddrInUse => Ok(Err(LeftReason::InUse)),
                ErrorKind::PermissionDenied if port_is_served(port) => Ok(Err(LeftReason::InUse)),
                ErrorKind::PermissionDenied => Ok(Err(LeftReason::Privileged)),
                _ => Err(Problem::new(format!("cannot listen on port {port}: {error}")).refused()),
            },
        }
    }
}
