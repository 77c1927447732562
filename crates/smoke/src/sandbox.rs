use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use crate::Cancel;
use crate::cancel::Patience;

/// Whatever a [`Sandbox`] fails with.
pub type SandboxError = Box<dyn std::error::Error + Send + Sync>;

/// Where the program under test runs.
///
/// Methods block, and [`run`](Self::run) is called from several threads at once. The defaults
/// describe a place that shares this machine's files, owns no address and cannot be reset.
pub trait Sandbox: Sync {
    /// Runs a command to its end. An error means that it did not start, or its end is unknown.
    ///
    /// Past [`Invocation::timeout`], or once [`Invocation::is_cancelled`], kill it with all that it
    /// started and return what it had printed.
    fn run(&self, invocation: &Invocation<'_>) -> Result<Output, SandboxError>;

    /// Whether `address`, dialled from where commands run, leads to this sandbox and nothing else.
    fn owns(&self, _address: &Address) -> bool {
        false
    }

    /// Makes a file of this machine readable by commands, and returns the path that they use.
    /// The file's name must be kept, since programs go by its extension.
    fn share(&self, file: &Path) -> Result<String, SandboxError> {
        Ok(std::path::absolute(file)?.to_string_lossy().into_owned())
    }

    /// Saves the data in place of any earlier checkpoint, in a way that outlives this process.
    /// Returns `false` if this sandbox has no such thing.
    fn checkpoint(&self) -> Result<bool, SandboxError> {
        Ok(false)
    }

    /// Restores the checkpoint, drops it, and returns once the sandbox is ready again.
    /// With no checkpoint it does nothing, so that it can be repeated after a crash.
    fn reset(&self) -> Result<(), SandboxError> {
        Ok(())
    }

    /// Keeps a copy of the data for the user. It comes before an earlier run's clean-up and reset,
    /// which undo whatever has been added since that run. If it fails, neither takes place.
    fn preserve(&self) -> Result<(), SandboxError> {
        Ok(())
    }
}

/// One command for a [`Sandbox`] to run.
#[non_exhaustive]
pub struct Invocation<'a> {
    /// The program and its arguments, for no shell to read.
    pub argv: &'a [String],
    /// Variables to set over the sandbox's own. They may be secret.
    pub env: &'a BTreeMap<String, String>,
    /// All of the standard input.
    pub stdin: &'a [u8],
    /// How long it may take.
    pub timeout: Duration,
    pub(crate) cancel: &'a Cancel,
    pub(crate) patience: Patience,
}

impl Invocation<'_> {
    /// Whether to give up on the command. Ask a few times a second.
    pub fn is_cancelled(&self) -> bool {
        self.cancel.stops(self.patience)
    }
}

impl fmt::Debug for Invocation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Invocation").field("argv", &self.argv).finish_non_exhaustive()
    }
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// By itself, with this code.
    Code(i32),
    /// By this signal, which we did not send.
    Signal(i32),
    /// Killed at its deadline.
    TimedOut,
    /// Killed because the run was cancelled.
    Cancelled,
}

/// What a command printed, up to [`Output::LIMIT`] bytes a stream, and how it ended.
pub struct Output {
    pub(crate) exit: Exit,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
}

impl Output {
    /// A call that prints more than this to one stream fails, so keep no more than one byte past it.
    pub const LIMIT: usize = 16 << 20;

    /// The end of a command and its two streams.
    pub fn new(exit: Exit, stdout: Vec<u8>, stderr: Vec<u8>) -> Self {
        Self { exit, stdout, stderr }
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").field("exit", &self.exit).finish_non_exhaustive()
    }
}

/// Where a target variable points.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Address {
    /// A name or an IP address, in lower case and without brackets. A bare port has `localhost`.
    pub host: String,
    /// The port, if written or implied by `http` or `https`.
    pub port: Option<u16>,
}

impl Address {
    /// Whether the host is `localhost` or a loopback address.
    pub fn is_loopback(&self) -> bool {
        self.host == "localhost"
            || self.host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback())
    }

    /// Reads a URL, `host:port`, a host or a port. What clients could read in two ways is refused.
    pub(crate) fn parse(value: &str) -> Option<Self> {
        if let Ok(port) = value.parse() {
            return Some(Self { host: "localhost".into(), port: Some(port) });
        }
        let (scheme, rest) = value.split_once("://").unwrap_or(("", value));
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        // Database URLs let the query replace the host.
        let redirects =
            |pair: &str| ["host=", "hostaddr=", "port="].iter().any(|k| pair.starts_with(k));
        if !scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-:".contains(c))
            || value.contains(|c: char| c == '\\' || c.is_whitespace())
            || authority.matches('@').count() > 1
            || tail.contains('@')
            || tail.contains("://")
            || tail.split(['?', '&']).any(redirects)
        {
            return None;
        }
        let endpoint = authority.rsplit('@').next()?;
        let (host, port) = match endpoint.strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => endpoint.split_at(endpoint.find(':').unwrap_or(endpoint.len())),
        };
        let port = match (port, scheme) {
            ("", "http") => Some(80),
            ("", "https") => Some(443),
            ("", _) => None,
            _ => Some(port.strip_prefix(':')?.parse().ok()?),
        };
        let is_host = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c));
        (is_host && !host.is_empty()).then(|| Self { host: host.to_lowercase(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]") } else { f.write_str(host) }?;
        port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn an_address_is_read_one_way_or_not_at_all() {
        for (value, expected) in [
            ("8001", Some("localhost:8001")),
            ("api", Some("api")),
            ("http://LocalHost:8001/v1?a=b", Some("localhost:8001")),
            ("https://api", Some("api:443")),
            ("postgres://me:pw@[::1]:5433/shop", Some("[::1]:5433")),
            ("http://localhost:8001@prod.example", Some("prod.example:80")),
            ("http://prod.example\\@localhost:8001", None),
            ("http://localhost:8001#@prod.example", None),
            ("prod.example/?next=http://localhost:8001", None),
            ("postgres://localhost:5433/shop?host=prod.example", None),
            ("localhost:8001,prod.example:8001", None),
            ("http://localhost:8001/,http://prod.example", None),
            ("", None),
        ] {
            let found = Address::parse(value).map(|address| address.to_string());
            assert_eq!(found.as_deref(), expected, "{value}");
        }
    }
}
