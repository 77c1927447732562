//! What a container's kernel knows of who has talked to it.

use std::fs;
use std::net::IpAddr;

use crate::{Engine, Error, ExecSpec, Result};

const TABLES: [&str; 2] = ["net/snmp", "net/arp"];

/// A running container's traffic since its start. From [`Engine::traffic`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Whether it runs on this machine's kernel, as opposed to a virtual or remote machine's.
    pub is_local: bool,
    /// How many TCP connections it has accepted, from anywhere.
    pub accepted: u64,
    /// The addresses on its networks that it has lately exchanged packets with.
    pub neighbours: Vec<IpAddr>,
    /// Those through which all packets of the host and of other networks come.
    pub gateways: Vec<IpAddr>,
    /// Whether every client shows among `neighbours`. One over IPv6 does not, and nor does one of a
    /// port that Podman forwards from inside the container.
    pub shows_all_neighbours: bool,
}

impl Engine {
    /// Reads a running container's traffic. Unless it is local, that needs `cat` in its image.
    pub async fn traffic(&self, container: &str) -> Result<Traffic> {
        let unknown = || Error::Invalid(format!("cannot read the traffic of {container:.12}"));
        let raw = self.inspect(container).await?.ok_or_else(unknown)?;
        let pid = raw.state.and_then(|state| state.pid).unwrap_or_default();
        let local = read_local_tables(pid, &raw.id.unwrap_or_default(), &TABLES);
        let is_local = local.is_some();
        let tables = match local {
            Some(tables) => tables,
            None => {
                let paths = TABLES.map(|table| format!("/proc/{table}"));
                let cat = ExecSpec::new(["cat".to_owned()].into_iter().chain(paths));
                self.capture(container, &cat).await?.1
            }
        };
        let (accepted, neighbours) = parse(&tables).ok_or_else(unknown)?;

        let networks = raw.network_settings.and_then(|all| all.networks).unwrap_or_default();
        let gateways = networks.values().filter_map(|each| each.gateway.as_ref()?.parse().ok());
        let mut ipv6 = networks.values().filter_map(|each| each.global_ipv6_address.as_ref());
        Ok(Traffic {
            is_local,
            accepted,
            neighbours,
            gateways: gateways.collect(),
            shows_all_neighbours: !self.is_podman() && ipv6.all(String::is_empty),
        })
    }
}

/// Reads those `tables` of a container that exist from this machine's `/proc`, which is cheaper than
/// an exec. `None` unless the engine shares this kernel, and the first table is there.
pub(crate) fn read_local_tables(pid: i64, container: &str, tables: &[&str]) -> Option<String> {
    let read = |file: &&str| fs::read_to_string(format!("/proc/{pid}/{file}")).ok();
    // With an engine in a virtual machine, that number belongs to some other process here.
    read(&"cgroup").filter(|groups| groups.contains(container))?;
    let (first, others) = tables.split_first()?;
    Some(read(first)? + &others.iter().filter_map(read).collect::<String>())
}

/// The count of accepted connections, and the neighbours.
fn parse(tables: &str) -> Option<(u64, Vec<IpAddr>)> {
    let (counters, neighbours) = tables.split_once("IP address")?;
    let mut tcp = counters.lines().filter(|line| line.starts_with("Tcp:"));
    let mut pairs = tcp.next()?.split_whitespace().zip(tcp.next()?.split_whitespace());
    let (_, accepted) = pairs.find(|(name, _)| *name == "PassiveOpens")?;
    let address = |line: &str| line.split_whitespace().next()?.parse().ok();
    Some((accepted.parse().ok()?, neighbours.lines().filter_map(address).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_tables_must_be_there() {
        let counters = "Tcp: MaxConn ActiveOpens PassiveOpens\nTcp: -1 2 3\n";
        let neighbours = "IP address  HW type  Device\n10.9.0.1  0x1  eth0\n";
        let both = parse(&format!("{counters}{neighbours}"));
        assert_eq!(both, Some((3, vec![IpAddr::from([10, 9, 0, 1])])));
        assert_eq!([parse(counters), parse(neighbours)], [None, None]);
    }
}
