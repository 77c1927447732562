//! The tables in Linux's `/proc/net`. Where those are missing, each function returns `None`.

use std::fs;
use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;

use super::Connection;

/// The state of a listening socket.
const LISTENING: &str = "0A";
/// The state of a closed one, whose timer counts down from [`TIME_WAIT_LENGTH`].
const TIME_WAIT: &str = "06";
const TIME_WAIT_LENGTH: Duration = Duration::from_secs(60);

pub(super) fn routes() -> Option<Vec<IpNet>> {
    Some(fs::read_to_string("/proc/net/route").ok()?.lines().filter_map(parse_route).collect())
}

pub(super) fn connections() -> Option<Vec<Connection>> {
    let ipv4 = fs::read_to_string("/proc/net/tcp").ok()?;
    let ipv6 = fs::read_to_string("/proc/net/tcp6").unwrap_or_default();
    Some(ipv4.lines().chain(ipv6.lines()).filter_map(parse_connection).collect())
}

fn parse_route(line: &str) -> Option<IpNet> {
    let fields: Vec<_> = line.split_whitespace().collect();
    let address = |index: usize| {
        let number = u32::from_str_radix(fields.get(index)?, 16).ok()?;
        Some(IpAddr::from(number.to_ne_bytes()))
    };
    let destination = address(1)?;
    let mask = address(7)?;
    IpNet::with_netmask(destination, mask).ok()
}

fn parse_connection(line: &str) -> Option<Connection> {
    let fields: Vec<_> = line.split_whitespace().take(6).collect();
    let [_, local, remote, state, _, timer] = fields[..] else { return None };
    let (local_address, local_port) = local.split_once(':')?;
    let (remote_address, remote_port) = remote.split_once(':')?;
    let ago = match state {
        LISTENING => return None,
        TIME_WAIT => {
            let hundredths = u32::from_str_radix(timer.split_once(':')?.1, 16).ok()?;
            TIME_WAIT_LENGTH.saturating_sub(Duration::from_millis(10) * hundredths)
        }
        _ => Duration::ZERO,
    };

    let mut ports = vec![u16::from_str_radix(local_port, 16).ok()?];
    if remote_address == local_address {
        ports.push(u16::from_str_radix(remote_port, 16).ok()?);
    }
    Some(Connection { ports, ago })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_endian = "little")]
    fn the_kernels_routes_are_read() {
        let route = parse_route("tun0\t0000080A\t00000000\t0001\t0\t0\t0\t0000FFFF\t0\t0\t0");
        assert_eq!(route, "10.8.0.0/16".parse().ok());
        assert_eq!(parse_route("Iface\tDestination\tGateway"), None);
    }

    #[test]
    fn only_connections_to_this_machine_count() {
        let parse = |line| parse_connection(line).map(|each| (each.ports, each.ago.as_secs()));
        let closed = "1: 0100007F:9C40 0100007F:2710 06 0:0 03:00001388";
        assert_eq!(parse(closed), Some((vec![40000, 10000], 10)));
        assert_eq!(parse("2: 0200000A:9C40 0300000A:2710 01 0:0 02:05"), Some((vec![40000], 0)));
        assert_eq!(parse("3: 00000000:2710 00000000:0000 0A 0:0 00:00"), None);
        assert_eq!(parse("sl local_address rem_address st tx_queue rx_queue"), None);
    }
}
