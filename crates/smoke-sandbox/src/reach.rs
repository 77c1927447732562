//! What a confined program on the host may connect to.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, iter};

use provision::AddressMap;
use redirect::{Call, Policy};
use smoke::{Endpoint, Matrix};

const DNS_PORT: u16 = 53;

/// The policy of a run: the sandbox's ports, what the matrix lists, and the system's name servers.
/// The default, for reading help, allows nothing.
#[derive(Default)]
pub(crate) struct Reach {
    original_ports: Option<AddressMap>,
    /// It grows as the listed names turn out to have more addresses.
    addresses: Mutex<BTreeSet<SocketAddr>>,
    hosts: Vec<(String, u16)>,
    sockets: Vec<PathBuf>,
}

impl Reach {
    pub(crate) fn new(
        original_ports: AddressMap,
        sandbox: impl Iterator<Item = SocketAddr>,
        matrix: &Matrix,
    ) -> Self {
        let mut hosts = Vec::new();
        let mut sockets = Vec::new();
        for endpoint in matrix.allowed() {
            match endpoint {
                Endpoint::Port(host, port) => hosts.push((host.clone(), *port)),
                Endpoint::Socket(name) => {
                    sockets.extend([name.clone(), matrix.dir().join(name)]);
                }
                _ => {}
            }
        }
        // A look-up changes nothing, and without it a refusal could not name the address.
        let resolv_conf = fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
        let addresses = Mutex::new(sandbox.chain(name_servers(&resolv_conf)).collect());
        Self { original_ports: Some(original_ports), addresses, hosts, sockets }
    }

    /// The address by which this one's server is allowed, if `address` is one of those that
    /// `localhost` can mean. Clients try one after the other.
    fn same_on_loopback(&self, address: SocketAddr) -> Option<SocketAddr> {
        let localhost: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        if !localhost.contains(&address.ip()) && !address.ip().is_unspecified() {
            return None;
        }
        let others = localhost.map(|ip| SocketAddr::new(ip, address.port()));
        // An IPv4 socket cannot be led to an IPv6 address.
        let others = others.into_iter().filter(|other| other.is_ipv4() || address.is_ipv6());
        iter::once(address).chain(others).find(|candidate| self.allows(*candidate))
    }

    fn addresses(&self) -> MutexGuard<'_, BTreeSet<SocketAddr>> {
        self.addresses.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Policy for Reach {
    fn moved(&self, call: Call, address: SocketAddr) -> Option<SocketAddr> {
        let original_ports = self.original_ports.as_ref()?;
        let target = match call {
            Call::Bind => original_ports.for_server(address),
            Call::Connect => {
                original_ports.for_client(address).or_else(|| self.same_on_loopback(address))
            }
        };
        target.filter(|target| *target != address)
    }

    fn allows(&self, address: SocketAddr) -> bool {
        if self.addresses().contains(&address) {
            return true;
        }
        // Names are looked up only now, just after the program has, as their addresses may change.
        for (host, port) in self.hosts.iter().filter(|(_, port)| *port == address.port()) {
            let found = (host.as_str(), *port).to_socket_addrs();
            self.addresses().extend(found.into_iter().flatten());
        }
        self.addresses().contains(&address)
    }

    fn allows_socket(&self, path: &Path) -> bool {
        let is_it = |listed: &PathBuf| listed.canonicalize().as_ref().unwrap_or(listed) == path;
        self.sockets.iter().any(is_it)
    }
}

fn name_servers(resolv_conf: &str) -> impl Iterator<Item = SocketAddr> {
    let servers = resolv_conf.lines().filter_map(|line| line.strip_prefix("nameserver"));
    let ips = servers.filter_map(|rest| rest.trim().split([' ', '\t', '%']).next()?.parse().ok());
    ips.map(|ip| SocketAddr::new(ip, DNS_PORT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_servers_are_those_of_resolv_conf() {
        let text = "# nameserver 192.0.2.9\nnameserver\t192.0.2.1 # a\nnameserver fe80::1%eth0\n";
        let servers: Vec<_> = name_servers(text).map(|server| server.to_string()).collect();
        assert_eq!(servers, ["192.0.2.1:53", "[fe80::1]:53"]);
    }
}
