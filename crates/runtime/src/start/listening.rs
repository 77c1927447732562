//! Finds out whether a container listens where other containers can reach it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::observation::Observation;
use crate::traffic::read_local_tables;
use crate::{Engine, ExecSpec, Result, blocking};

/// The state of a listening socket in `/proc/net/tcp`.
const LISTEN_STATE: &str = "0A";
/// The flags of a Unix socket that accepts connections.
const UNIX_LISTEN_FLAGS: &str = "00010000";
/// Docker's own resolver listens here, in every container.
const RESOLVER: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 11);

/// Where a container listens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Listening {
    /// A declared port listens beyond loopback.
    Yes,
    /// None does, but something listens on loopback or on a Unix socket.
    Locally,
    /// No declared port listens, and nothing listens locally.
    NotYet,
    /// It declares no port, shares the host's, or has no `cat` to show its sockets with.
    Unknown,
}

/// Whether one of the container's declared ports listens on an address other than loopback.
pub(super) async fn listening(engine: &Engine, observation: &Observation) -> Listening {
    if observation.program.ports.is_empty() || observation.details.network_mode == "host" {
        return Listening::Unknown;
    }
    let pid = observation.pid;
    let id = observation.details.id.clone();
    // The kernel walks all its sockets for each table, which takes milliseconds.
    let from_host = move || read_local_tables(pid, &id, &["net/tcp", "net/tcp6", "net/unix"]);
    let tables = match blocking::run(from_host).await.ok().flatten() {
        Some(tables) => tables,
        None => match tables_from_inside(engine, observation).await {
            Ok(tables) => tables,
            // A busy engine, or a container that has just ended, must not pass for a ready one.
            Err(_) => return Listening::NotYet,
        },
    };
    classify(&tables, &observation.program.ports)
}

/// Reads a container's socket tables with an exec.
async fn tables_from_inside(engine: &Engine, observation: &Observation) -> Result<String> {
    // The exit code says nothing: a kernel without IPv6 lacks the second file.
    let cat = ExecSpec::new(["cat", "/proc/net/tcp", "/proc/net/tcp6", "/proc/net/unix"]);
    engine.capture(&observation.details.id, &cat).await.map(|(_, tables)| tables)
}

/// Where the socket tables `tables` show a container to listen. `ports` are those that it declares.
fn classify(tables: &str, ports: &[u16]) -> Listening {
    let listeners = tables.lines().filter_map(listener).filter(|(ip, _)| *ip != RESOLVER);
    let (local, reachable): (Vec<_>, Vec<_>) =
        listeners.partition(|(ip, _)| ip.to_canonical().is_loopback());
    let is_unix_listener = |line: &str| line.split_whitespace().nth(3) == Some(UNIX_LISTEN_FLAGS);
    if reachable.iter().any(|(_, port)| ports.contains(port)) {
        Listening::Yes
    } else if !local.is_empty() || tables.lines().any(is_unix_listener) {
        Listening::Locally
    } else if tables.contains("local_address") {
        Listening::NotYet
    } else {
        Listening::Unknown
    }
}

/// Reads a line such as `0: 0100007F:1538 00000000:0000 0A …`.
fn listener(line: &str) -> Option<(IpAddr, u16)> {
    let mut fields = line.split_whitespace();
    let (address, port) = fields.nth(1)?.split_once(':')?;
    fields.nth(1).filter(|state| *state == LISTEN_STATE)?;
    // The kernel prints an address as 32-bit words in its own byte order.
    let mut bytes = Vec::new();
    for start in (0..address.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(address.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let ip = match <[u8; 4]>::try_from(bytes.as_slice()) {
        Ok(v4) => Ipv4Addr::from(v4).into(),
        Err(_) => Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?).into(),
    };
    Some((ip, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(socket: &str, state: &str) -> Listening {
        classify(
            &format!("  sl  local_address rem_address st\n 0: {socket} 0:0 {state} 0"),
            &[5432],
        )
    }

    #[test]
    fn only_a_declared_port_beyond_loopback_counts() {
        for reachable in ["00000000", "020012AC", "00000000000000000000000000000000"] {
            assert_eq!(check(&format!("{reachable}:1538"), "0A"), Listening::Yes);
        }
        for loopback in
            ["0100007F", "00000000000000000000000001000000", "0000000000000000FFFF00000100007F"]
        {
            assert_eq!(check(&format!("{loopback}:1538"), "0A"), Listening::Locally);
        }
        assert_eq!(check("0B00007F:1538", "0A"), Listening::NotYet);
        assert_eq!(check("00000000:1F90", "0A"), Listening::NotYet);
        assert_eq!(check("020012AC:1538", "01"), Listening::NotYet);
    }

    #[test]
    fn a_unix_socket_is_local() {
        let socket = "0000000000000000: 00000002 00000000 00010000 0001 01 4711 /run/mysqld.sock";
        assert_eq!(classify(socket, &[3306]), Listening::Locally);
    }

    #[test]
    fn an_error_message_is_no_table() {
        assert_eq!(classify("exec: \"cat\": executable file not found", &[80]), Listening::Unknown);
    }
}
