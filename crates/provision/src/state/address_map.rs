//! Where each of the project's original ports leads for one sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use super::ports::PortMap;
use super::slot_dir::{RecordBackup, SlotDir};
use super::untouched_mark::{STEP_ADDRESS, UntouchedMark};
use crate::base::disk;
use crate::model::{Problem, PublishedPort, Result};

const DNS_PORT: u16 = 53;

/// A sandbox's ports by the project's original numbers, as its folder has them.
#[derive(Clone, Debug)]
pub struct AddressMap {
    dir: SlotDir,
    /// The versions of the files that it was read from.
    versions: [Option<FileVersion>; 2],
    ports: BTreeMap<u16, OwnPort>,
    /// The sandbox's ports that lead to containers.
    published: BTreeSet<u16>,
    /// Whether it was first read while a template was being made. Whoever but a step reads it then
    /// has used the sandbox, and so ended that.
    is_for_step: bool,
}

/// The sandbox's port in place of an original one.
#[derive(Clone, Debug)]
struct OwnPort {
    number: u16,
    /// The addresses that a service publishes it on. There are none for a server on the host.
    published_on: Vec<IpAddr>,
}

/// A file's inode and time, of which one changes when berth replaces the file.
type FileVersion = (u64, SystemTime);

impl AddressMap {
    /// Reads the map of the sandbox whose folder is [`Sandbox::slot_dir`](crate::Sandbox::slot_dir).
    pub fn read(slot_dir: &Path) -> Result<Self> {
        let dir = SlotDir::at(slot_dir.to_owned());
        // These come first, so that a change during the read is seen by the next refresh.
        let versions = file_versions(&dir);
        let Some(RecordBackup { record, .. }) = disk::load(&dir.backup_file())? else {
            return Err(Problem::new(format!("{} is missing", dir.backup_file().display()))
                .hint("run `berth doctor --repair`")
                .refused());
        };
        let published = dir.stack()?.unwrap_or_default().ports;
        let numbers = published.iter().filter_map(|port| port.published);
        Ok(Self {
            versions,
            ports: own_ports(&record.ports, &published),
            published: numbers.chain(record.relayed.into_values()).collect(),
            is_for_step: UntouchedMark::exists(&dir),
            dir,
        })
    }

    /// Reads the map again if the sandbox's files have changed. If that fails, as it does once the
    /// sandbox is removed, the map stays as it was, and its ports may be another sandbox's.
    pub fn refresh(&mut self) -> Result<()> {
        if !self.is_current() {
            *self = Self { is_for_step: self.is_for_step, ..Self::read(self.dir.path())? };
        }
        Ok(())
    }

    /// Whether the sandbox's files are as they were read.
    pub(crate) fn is_current(&self) -> bool {
        file_versions(&self.dir) == self.versions
    }

    /// Where a server listens that asks for `address`. `None` if that is no original port.
    pub fn for_server(&self, address: SocketAddr) -> Option<SocketAddr> {
        Some(SocketAddr::new(address.ip(), self.own_port(address)?.number))
    }

    /// Where a client connects that asks for `address` on this machine. `None` if that is no
    /// original port.
    pub fn for_client(&self, address: SocketAddr) -> Option<SocketAddr> {
        let port = self.own_port(address)?;
        let listening = || port.published_on.iter().copied();
        let ip = listening()
            .find(|ip| *ip == address.ip())
            .or_else(|| listening().find(IpAddr::is_ipv4))
            .or_else(|| listening().next());
        Some(SocketAddr::new(ip.map_or(address.ip(), loopback_if_unspecified), port.number))
    }

    /// The address that a connection to `target` is to come from, so that it is known as a set-up
    /// step's. `None` unless it leads to a container whose data is to become a template.
    pub fn source_for(&self, target: SocketAddr) -> Option<Ipv4Addr> {
        let is_watched = self.is_for_step
            && matches!(target.ip(), IpAddr::V4(ip) if ip.is_loopback())
            && self.published.contains(&target.port())
            && UntouchedMark::exists(&self.dir);
        is_watched.then_some(STEP_ADDRESS)
    }

    fn own_port(&self, address: SocketAddr) -> Option<&OwnPort> {
        let port = self.ports.get(&address.port())?;
        // A project's name server does not replace the machine's, such as the one on 127.0.0.53.
        let ip = address.ip();
        let is_system_resolver = address.port() == DNS_PORT
            && matches!(ip, IpAddr::V4(ip) if ip.is_loopback() && ip != Ipv4Addr::LOCALHOST)
            && !port.published_on.contains(&ip);
        if is_system_resolver { None } else { Some(port) }
    }
}

fn own_ports(ports: &PortMap, published: &[PublishedPort]) -> BTreeMap<u16, OwnPort> {
    let mut own_ports = BTreeMap::new();
    for (original, number) in ports.iter() {
        own_ports.insert(original, OwnPort { number, published_on: Vec::new() });
    }
    for port in published {
        if let Some(own) = port.original.and_then(|original| own_ports.get_mut(&original)) {
            own.published_on.push(port.host_ip);
        }
    }
    own_ports
}

fn file_versions(dir: &SlotDir) -> [Option<FileVersion>; 2] {
    [dir.backup_file(), dir.stack_file()].map(|path| {
        let file = path.metadata().ok()?;
        Some((file.ino(), file.modified().ok()?))
    })
}

fn loopback_if_unspecified(ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_is_led_to_where_the_port_is_published() {
        let published = [(53, "127.0.0.1"), (80, "0.0.0.0"), (81, "::1"), (81, "127.0.0.1")];
        let published = published.map(|(original, ip)| PublishedPort {
            service: "app".into(),
            published: Some(original + 10_000),
            target: original,
            protocol: "tcp".into(),
            host_ip: ip.parse().unwrap(),
            original: Some(original),
        });
        let ports = [53, 80, 81, 3000].map(|port| (port, port + 10_000)).into_iter().collect();
        let dir = SlotDir::at("unread".into());
        let map = AddressMap {
            dir,
            versions: [None; 2],
            ports: own_ports(&ports, &published),
            published: BTreeSet::new(),
            is_for_step: false,
        };

        for (asked, expected) in [
            ("[::1]:80", Some("127.0.0.1:10080")),
            ("172.17.0.1:80", Some("127.0.0.1:10080")),
            ("[::1]:81", Some("[::1]:10081")),
            ("0.0.0.0:81", Some("127.0.0.1:10081")),
            ("[::1]:3000", Some("[::1]:13000")),
            ("127.0.0.1:53", Some("127.0.0.1:10053")),
            ("127.0.0.53:53", None),
            ("127.0.0.1:10080", None),
        ] {
            let target = map.for_client(asked.parse().unwrap()).map(|target| target.to_string());
            assert_eq!(target.as_deref(), expected, "{asked}");
        }
    }
}
