//! The tables that `netstat` prints on macOS, on the BSDs and on Linux.

use std::net::{IpAddr, Ipv4Addr};
use std::process::Command;
use std::time::Duration;

use ipnet::{IpNet, Ipv4Net};

use super::Connection;
use crate::base::process::Process;

pub(super) fn routes() -> Vec<IpNet> {
    netstat("-rn").lines().filter_map(parse_route).collect()
}

/// The TCP connections from this machine to itself.
pub(super) fn connections() -> Vec<Connection> {
    netstat("-an").lines().filter_map(parse_connection).collect()
}

/// What `netstat` prints, which is nothing if it cannot be run.
fn netstat(flags: &str) -> String {
    // macOS has it in a folder that a short `PATH` lacks.
    let outputs = ["/usr/sbin/netstat", "netstat"].into_iter().filter_map(|program| {
        let mut command = Command::new(program);
        command.arg(flags);
        Process::new(command).output().ok()
    });
    outputs.take(1).map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).collect()
}

/// Linux gives the mask in the third column. The BSDs leave out an address's last zeros, and the
/// prefix length if it is that of what is left, as in `192.168.1`.
fn parse_route(line: &str) -> Option<IpNet> {
    let fields: Vec<_> = line.split_whitespace().collect();
    let mut destination = fields.first()?.split('/');
    let given = destination.next()?.split('.').map(|number| number.parse().ok());
    let given: Vec<u8> = given.collect::<Option<_>>()?;
    let mut octets = [0; 4];
    octets.get_mut(..given.len())?.copy_from_slice(&given);

    let address = Ipv4Addr::from(octets);
    let route = match (destination.next(), fields.get(2).and_then(|mask| mask.parse().ok())) {
        (Some(length), _) => Ipv4Net::new(address, length.parse().ok()?),
        (None, Some(mask)) => Ipv4Net::with_netmask(address, mask),
        (None, None) => Ipv4Net::new(address, u8::try_from(given.len() * 8).ok()?),
    };
    route.ok().map(IpNet::V4)
}

/// Linux puts a colon before a port, and the BSDs a dot.
fn parse_connection(line: &str) -> Option<Connection> {
    let fields: Vec<_> = line.split_whitespace().take(6).collect();
    let [protocol, _, _, local, remote, state] = fields[..] else { return None };
    let (from, from_port) = local.rsplit_once([':', '.'])?;
    let (to, to_port) = remote.rsplit_once([':', '.'])?;
    let ports = vec![from_port.parse().ok()?, to_port.parse().ok()?];
    // Nothing says when one was closed, so it counts as a second ago.
    let ago = Duration::from_secs((state == "TIME_WAIT").into());

    let is_local = from == to || to.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    (protocol.starts_with("tcp") && is_local).then_some(Connection { ports, ago })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routes_are_read_in_both_styles() {
        let printed = "Destination Gateway Flags Netif Expire
            default 192.168.1.1 UGScg en0
            10.8/16 10.8.0.1 UGSc utun4
            192.168.1 link#11 UCS en0 !
            fe80::%lo0/64 fe80::1%lo0 UcI lo0
            172.17.0.0 0.0.0.0 255.255.240.0 U 0 0 0 docker0
            1.2.3.4.5 link#1 UCS en0";
        let routes =
            Vec::from_iter(printed.lines().filter_map(parse_route).map(|it| it.to_string()));
        assert_eq!(routes, ["10.8.0.0/16", "192.168.1.0/24", "172.17.0.0/20"]);
    }

    #[test]
    fn connections_are_read_in_both_styles() {
        let printed = "Proto Recv-Q Send-Q Local Address Foreign Address (state)
            tcp4 0 0 127.0.0.1.52000 127.0.0.1.14201 ESTABLISHED
            tcp6 0 0 ::1.14202 ::1.52001 TIME_WAIT
            tcp4 0 0 192.168.1.9.52002 192.168.1.7.14201 ESTABLISHED
            tcp46 0 0 *.14201 *.* LISTEN
            tcp 0 0 127.0.0.1:52003 127.0.0.2:14203 ESTABLISHED
            udp 0 0 127.0.0.1:52004 127.0.0.1:53 ESTABLISHED";
        let found = printed.lines().filter_map(parse_connection);
        let found = Vec::from_iter(found.map(|it| (it.ports[0], it.ports[1], it.ago.is_zero())));
        assert_eq!(found, [(52000, 14201, true), (14202, 52001, false), (52003, 14203, true)]);
    }
}
