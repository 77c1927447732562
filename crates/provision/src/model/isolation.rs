//! The outcome of isolating a stack: its ports, what was rewritten, and what stays shared.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Container ports that speak something other than HTTP, with their URL scheme.
const SCHEMES: [(u16, &str); 19] = [
    (22, "ssh"),
    (25, "smtp"),
    (53, "dns"),
    (443, "https"),
    (1025, "smtp"),
    (1433, "mssql"),
    (1883, "mqtt"),
    (2181, "tcp"),
    (3306, "mysql"),
    (4222, "nats"),
    (5432, "postgres"),
    (5672, "amqp"),
    (6379, "redis"),
    (7687, "bolt"),
    (8443, "https"),
    (9042, "tcp"),
    (9092, "tcp"),
    (11211, "memcached"),
    (27017, "mongodb"),
];

/// The container ports that a browser is most likely meant for, likeliest first.
const WEB_PORTS: [u16; 7] = [443, 80, 3000, 5173, 4200, 8080, 8000];

const SAMPLE_WORDS: [&str; 5] = ["example", "sample", "template", "tmpl", "tpl"];

/// Whether `port` is that of a well-known protocol other than HTTP.
pub(crate) fn has_known_scheme(port: u16) -> bool {
    SCHEMES.iter().any(|(known, _)| *known == port)
}

/// One port that a service publishes on the host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PublishedPort {
    /// The service.
    pub service: String,
    /// The host's port. `None` where the engine picks one, until the service runs.
    pub published: Option<u16>,
    /// The port in the container.
    pub target: u16,
    /// `tcp`, `udp` or `sctp`.
    pub protocol: String,
    /// The host's address that it is bound to.
    pub host_ip: IpAddr,
    /// The host port that the project's files name for it.
    pub original: Option<u16>,
}

impl PublishedPort {
    /// The address that a client on this machine connects to. `None` while the port is unknown.
    pub fn address(&self) -> Option<SocketAddr> {
        let ip =
            if self.host_ip.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { self.host_ip };
        Some(SocketAddr::new(ip, self.published?))
    }

    /// Whether it speaks plain HTTP, as far as its number tells.
    pub(crate) fn is_http(&self) -> bool {
        self.protocol == "tcp" && !has_known_scheme(self.target)
    }

    /// Lower for a port that a browser is likelier meant for.
    pub fn web_rank(&self) -> usize {
        WEB_PORTS.iter().position(|web| *web == self.target).unwrap_or(WEB_PORTS.len())
    }

    /// The URL that a client on this machine uses. The scheme is guessed from the container's port.
    pub fn url(&self) -> Option<String> {
        let known = SCHEMES.iter().find(|(port, _)| *port == self.target);
        let scheme = match self.protocol.as_str() {
            "tcp" => known.map_or("http", |(_, scheme)| scheme),
            other => other,
        };
        let address = self.address()?;

        if address.ip() == Ipv4Addr::LOCALHOST {
            Some(format!("{scheme}://localhost:{}", address.port()))
        } else {
            Some(format!("{scheme}://{address}"))
        }
    }
}

/// What isolation changed beyond names and ports, and what it could not change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Isolation {
    /// The addresses that were changed because their ports moved.
    pub rewrites: Vec<Rewrite>,
    /// The addresses that were left alone, and perhaps should not have been.
    pub doubts: Vec<Doubt>,
    /// What this sandbox has in common with other stacks.
    pub shared: Vec<Shared>,
}

/// An address in a variable that was changed because its port moved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rewrite {
    /// The service, or the env file's path in the worktree.
    pub place: String,
    /// The variable.
    pub variable: String,
    /// The port that it named.
    pub from: u16,
    /// The port that it names now.
    pub to: u16,
}

/// A variable that may still lead to another stack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Doubt {
    /// The service, or the env file's path in the worktree.
    pub place: String,
    /// The variable.
    pub variable: String,
    /// Why berth did not decide.
    pub reason: String,
    /// What would settle it.
    pub remedy: String,
}

/// A line of a tracked file that names an original port on loopback. berth edits no tracked file,
/// so the address leads to the main stack unless its connections are redirected.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrackedAddress {
    /// The file's path in the worktree.
    pub file: PathBuf,
    /// The line, counted from 1.
    pub line: usize,
    /// The original port.
    pub port: u16,
}

/// Something that this sandbox shares with other stacks or with the host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shared {
    /// The service that uses it, if it is one service's.
    pub service: Option<String>,
    /// What is shared, in words.
    pub what: String,
    /// Why it stays shared.
    pub reason: String,
}

impl TrackedAddress {
    /// Whether its file is a sample for people to copy, such as `.env.example`, which no program
    /// reads.
    pub fn is_in_sample(&self) -> bool {
        let name = self.file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let words: Vec<_> = name.split(['.', '-']).collect();
        let is_env_file = words.contains(&"env");
        // `template.py` is code, and PHPUnit reads `phpunit.xml.dist`.
        let skipped = usize::from(!is_env_file && words.len() < 3);
        let mut words = words.into_iter().skip(skipped);
        words.any(|word| SAMPLE_WORDS.contains(&word) || (is_env_file && word == "dist"))
    }
}

impl fmt::Display for TrackedAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: port {}", self.file.display(), self.line, self.port)
    }
}

impl fmt::Display for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { place, variable, from, to } = self;
        write!(f, "{}, port {from} to {to}", subject(place, variable))
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { place, variable, reason, remedy } = self;
        write!(f, "{} {reason}; {remedy}", subject(place, variable))
    }
}

/// A variable with its place. A file that has no variables has its path as both.
fn subject(place: &str, variable: &str) -> String {
    if place == variable { place.to_owned() } else { format!("{place}: {variable}") }
}

impl fmt::Display for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(service) = &self.service {
            write!(f, "{service}: ")?;
        }
        write!(f, "{} ({})", self.what, self.reason)
    }
}
