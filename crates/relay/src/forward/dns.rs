//! Asks the engine's name server for a container's IPv4 address.
//!
//! The C library cannot do it: in a static program, older ones load libraries that the image does
//! not have. It would also try the host's search domains, and wait for many seconds.

use std::fs;
use std::net::{Ipv4Addr, UdpSocket};
use std::time::Duration;

/// How long to wait for an answer to each try, in milliseconds.
const TRIES: [u64; 3] = [250, 750, 2000];
/// The start of a query: an id, the wish for recursion, and one question. The id can be fixed, as
/// each query has a socket of its own.
const HEADER: [u8; 12] = [0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
/// The type and class of a record that holds an IPv4 address.
const ADDRESS_RECORD: [u8; 4] = [0, 1, 0, 1];
/// The most bytes between two dots of a name.
const LONGEST_LABEL: u8 = 63;

/// The first address of `name`, if it has any.
pub(super) fn look_up(name: &str) -> Option<Ipv4Addr> {
    let query = query(name)?;
    let settings = fs::read_to_string("/etc/resolv.conf").ok()?;
    // Podman lists its own server beside the one that the container was given, in any order.
    let reply = settings
        .lines()
        .filter_map(|line| line.strip_prefix("nameserver")?.trim().parse().ok())
        .find_map(|server| ask(server, &query))?;
    // A reply repeats the query, and goes on with the answers.
    first_address(reply.get(query.len()..)?)
}

fn ask(server: Ipv4Addr, query: &[u8]) -> Option<Vec<u8>> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).ok()?;
    socket.connect((server, 53)).ok()?;
    let mut reply = [0; 512];
    let length = TRIES.into_iter().find_map(|wait| {
        socket.set_read_timeout(Some(Duration::from_millis(wait))).ok()?;
        socket.send(query).ok()?;
        socket.recv(&mut reply).ok()
    })?;
    reply.get(..length).map(<[u8]>::to_vec)
}

fn query(name: &str) -> Option<Vec<u8>> {
    let mut query = HEADER.to_vec();
    for label in name.split('.').chain([""]) {
        query.push(u8::try_from(label.len()).ok().filter(|length| *length <= LONGEST_LABEL)?);
        query.extend(label.as_bytes());
    }
    query.extend(ADDRESS_RECORD);
    Some(query)
}

/// The address in the first of `answers`, if that is an address record.
fn first_address(answers: &[u8]) -> Option<Ipv4Addr> {
    let record = skip_name(answers)?.strip_prefix(&ADDRESS_RECORD)?;
    let (_time_to_live, data) = record.split_first_chunk::<4>()?;
    let address = data.strip_prefix(&[0, 4])?.first_chunk::<4>()?;
    Some(Ipv4Addr::from(*address))
}

/// What follows a name, which ends in an empty label or in a pointer of two bytes.
fn skip_name(mut bytes: &[u8]) -> Option<&[u8]> {
    loop {
        let (&length, rest) = bytes.split_first()?;
        match length {
            0 => return Some(rest),
            1..=LONGEST_LABEL => bytes = rest.get(usize::from(length)..)?,
            _ => return rest.get(1..),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_names_its_host_in_full_or_by_pointer() {
        let record = b"\0\x01\0\x01\0\0\x02\x58\0\x04\x0a\0\0\x07";
        for name in [&b"\x02db\x01x\0"[..], b"\xc0\x0c"] {
            let answer = [name, record].concat();
            assert_eq!(first_address(&answer), Some(Ipv4Addr::new(10, 0, 0, 7)));
            assert!((0..answer.len()).all(|length| first_address(&answer[..length]).is_none()));
        }
    }

    #[test]
    fn a_label_that_is_too_long_makes_no_query() {
        assert!(query("db.x").unwrap().ends_with(b"\x02db\x01x\0\0\x01\0\x01"));
        assert_eq!(query(&"a".repeat(64)), None);
    }
}
