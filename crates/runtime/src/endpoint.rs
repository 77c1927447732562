//! Finds the engine that the Docker CLI would talk to.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs, io};

use serde_json::Value;

use crate::digest::sha256_hex;
use crate::{Error, Result};

const DEFAULT_SOCKET: &str = "/var/run/docker.sock";
const DEFAULT_PORT: u16 = 2375;
const NO_TLS: &str = "TLS is not supported";

/// Where an engine listens. It displays as a value for `DOCKER_HOST`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint(pub(crate) Address);

/// A unix socket's path, or a host and port for plain TCP.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Address {
    Unix(String),
    Tcp { host: String, port: u16 },
}

impl Endpoint {
    /// Picks the engine as the Docker CLI does: `DOCKER_HOST`, then `DOCKER_CONTEXT`, then the
    /// current context in `config.json` (under `DOCKER_CONFIG`, or `.docker` in `HOME`), then the
    /// default socket. `lookup` gives the value of an environment variable.
    pub fn resolve(lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let variable = |name: &str| lookup(name).filter(|value| !value.is_empty());
        if let Some(address) = variable("DOCKER_HOST") {
            let tls = variable("DOCKER_TLS_VERIFY").or_else(|| variable("DOCKER_TLS")).is_some();
            return Self::parse_from(&address, "DOCKER_HOST", tls);
        }
        let config = variable("DOCKER_CONFIG")
            .map(PathBuf::from)
            .or_else(|| Some(Path::new(&variable("HOME")?).join(".docker")));
        let context = match (variable("DOCKER_CONTEXT"), &config) {
            (Some(name), _) => Some(name),
            (None, Some(config)) => read_string(&config.join("config.json"), "/currentContext")?,
            (None, None) => None,
        };
        match context.filter(|name| !name.is_empty() && name != "default") {
            Some(name) => Self::of_context(name, config.as_deref()),
            None => Ok(Self(Address::Unix(DEFAULT_SOCKET.to_owned()))),
        }
    }

    /// Reads a `unix://` or `tcp://` address.
    pub fn parse(address: &str) -> Result<Self> {
        Self::parse_from(address, "the caller", false)
    }

    /// Whether the engine is on this machine, so that it shares its paths and ports.
    pub fn is_local(&self) -> bool {
        match &self.0 {
            Address::Unix(_) => true,
            Address::Tcp { host, .. } => {
                let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
                host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback())
            }
        }
    }

    /// Makes a Docker program use this engine, whatever its other variables say.
    pub(crate) fn select_for(&self, command: &mut Command) {
        command.env("DOCKER_HOST", self.to_string());
        for overruled in ["DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY"] {
            command.env_remove(overruled);
        }
    }

    /// The endpoint of the Docker context `name`. `config` is the Docker CLI's folder.
    fn of_context(name: String, config: Option<&Path>) -> Result<Self> {
        let Some(store) = config.map(|config| config.join("contexts")) else {
            return Err(Error::UnknownContext { name });
        };
        let id = sha256_hex(name.as_bytes());
        let meta = store.join("meta").join(&id).join("meta.json");
        let Some(address) = read_string(&meta, "/Endpoints/docker/Host")? else {
            return Err(Error::UnknownContext { name });
        };
        let tls = store.join("tls").join(&id).join("docker").exists();
        Self::parse_from(&address, &format!("the Docker context `{name}`"), tls)
    }

    /// Reads an address. `origin` says where it came from, for the error, and `tls` whether that
    /// asks for TLS.
    fn parse_from(address: &str, origin: &str, tls: bool) -> Result<Self> {
        let address = address.trim();
        let parsed = match address.split_once("://").unwrap_or(("tcp", address)) {
            ("unix", "") => Ok(Address::Unix(DEFAULT_SOCKET.to_owned())),
            ("unix", path) => Ok(Address::Unix(path.to_owned())),
            ("tcp", _) if tls => Err(NO_TLS),
            ("tcp", authority) => parse_tcp(authority).ok_or("it is not a host and a port"),
            ("https", _) => Err(NO_TLS),
            _ => Err("only unix:// and tcp:// are supported"),
        };
        parsed.map(Self).map_err(|reason| Error::UnsupportedEndpoint {
            address: address.to_owned(),
            origin: origin.to_owned(),
            reason,
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Address::Unix(path) => write!(f, "unix://{path}"),
            Address::Tcp { host, port } => write!(f, "tcp://{host}:{port}"),
        }
    }
}

fn parse_tcp(authority: &str) -> Option<Address> {
    let authority = authority.trim_end_matches('/');
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port.parse().ok()?),
        _ => (authority, DEFAULT_PORT),
    };
    let host = if host.is_empty() { "localhost" } else { host };
    let plain = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c));
    plain.then(|| Address::Tcp { host: host.to_owned(), port })
}

/// The string at `pointer` in a JSON file that may be missing or empty.
fn read_string(path: &Path, pointer: &str) -> Result<Option<String>> {
    let unreadable = |reason: String| Error::DockerConfig { path: path.to_owned(), reason };
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other.map_err(|error| unreadable(error.to_string()))?,
    };
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.trim().is_empty() {
        return Ok(None);
    }
    let json: Value = serde_json::from_str(&text).map_err(|error| unreadable(error.to_string()))?;
    Ok(json.pointer(pointer).and_then(Value::as_str).map(str::to_owned))
}
