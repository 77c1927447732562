//! What the tests of `[processes]` share, with and without an engine.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::Value;

use crate::world::World;

pub(crate) const SERVER: (&str, &str) = ("server.pl", include_str!("server.pl"));

/// A port for the project to name, which nothing else on this machine uses. It lies above those
/// that Linux gives out, and that berth does, so that no other test gets it meanwhile.
pub(crate) fn unused_port() -> u16 {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let start = std::process::id().wrapping_mul(20) + CALLS.fetch_add(1, Ordering::Relaxed);
    let mut ports = (61_000..=u16::MAX).cycle().skip(start as usize % 4500);
    // A listener would live on in a child that another test forks just then.
    ports.find(|port| TcpStream::connect(("127.0.0.1", *port)).is_err()).unwrap()
}

/// The body of the answer to a request for `path`. It is empty if there is none.
pub(crate) fn get(port: u16, path: &str) -> String {
    let mut answer = String::new();
    if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", port)) {
        let _ = write!(stream, "GET {path} HTTP/1.0\r\n\r\n");
        let _ = stream.read_to_string(&mut answer);
    }
    answer.split_once("\r\n\r\n").unwrap_or_default().1.to_owned()
}

/// The entry of a service or a process in `berth status`.
pub(crate) fn entry(world: &World, dir: &Path, name: &str) -> Value {
    let status = world.berth(dir, "status --json").ok().json();
    let mut services = status["services"].as_array().unwrap().iter();
    services.find(|service| service["name"] == name).cloned().unwrap_or_default()
}

#[track_caller]
pub(crate) fn wait_until(mut holds: impl FnMut() -> bool) {
    let has_held = (0..1200).any(|_| {
        std::thread::sleep(Duration::from_millis(50));
        holds()
    });
    assert!(has_held, "it never happened");
}
