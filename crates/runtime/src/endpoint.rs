//! Finds the engine that the Docker CLI would talk to.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs, io, path};

use serde_json::Value;

use crate::digest::sha256_hex;
use crate::{Error, Result};

const DEFAULT_SOCKET: &str = "/var/run/docker.sock";
const DEFAULT_PORT: u16 = 2375;
const DEFAULT_TLS_PORT: u16 = 2376;
/// How many links in a row are followed. More are a loop.
const MOST_LINKS: usize = 40;

/// Where an engine listens. It displays as a value for `DOCKER_HOST`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Endpoint(pub(crate) Address);

/// A unix socket's path, a host and port for plain TCP, or what only the Docker CLI speaks.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Address {
    Unix(String),
    Tcp { host: String, port: u16 },
    ThroughCli(Box<CliAddress>),
}

/// An engine behind ssh or TLS, which is reached through the Docker CLI.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct CliAddress {
    url: String,
    /// The variables with which the CLI picks it.
    variables: Variables,
    /// The `PATH` on which the CLI and `ssh` are found, if it is not this process's.
    pub(crate) search_path: Option<String>,
}

type Variables = BTreeMap<&'static str, String>;

impl Endpoint {
    /// The variables that choose an engine, and say how to speak to it.
    pub const SELECTORS: [&str; 5] =
        ["DOCKER_CERT_PATH", "DOCKER_CONTEXT", "DOCKER_HOST", "DOCKER_TLS", "DOCKER_TLS_VERIFY"];

    /// Picks the engine as the Docker CLI does: `DOCKER_HOST`, then `DOCKER_CONTEXT`, then the
    /// current context in `config.json` (under `DOCKER_CONFIG`, or `.docker` in `HOME`), then the
    /// default socket. `lookup` gives the value of an environment variable.
    pub fn resolve(lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let variable = |name: &str| lookup(name).filter(|value| !value.is_empty());
        let config = variable("DOCKER_CONFIG")
            .map(PathBuf::from)
            .or_else(|| Some(Path::new(&variable("HOME")?).join(".docker")));
        let mut endpoint = match variable("DOCKER_HOST") {
            Some(address) => {
                let mut switches = ["DOCKER_TLS_VERIFY", "DOCKER_TLS"].into_iter();
                let tls = switches.find(|name| variable(name).is_some()).map(|switch| {
                    let folder = variable("DOCKER_CERT_PATH").map(PathBuf::from).or(config.clone());
                    let folder = folder.map(|folder| ("DOCKER_CERT_PATH", absolute(&folder)));
                    [(switch, "1".to_owned())].into_iter().chain(folder).collect()
                });
                Self::parse_from(&address, "DOCKER_HOST", tls)?
            }
            None => Self::of_context(variable("DOCKER_CONTEXT"), config.as_deref())?,
        };
        if let Address::ThroughCli(address) = &mut endpoint.0 {
            address.search_path = variable("PATH");
        }
        Ok(endpoint)
    }

    /// Reads a `unix://`, `ssh://` or plain `tcp://` address.
    pub fn parse(address: &str) -> Result<Self> {
        Self::parse_from(address, "the caller", None)
    }

    /// This endpoint, with the links in a socket's path followed. Installing another engine often
    /// changes where `/var/run/docker.sock` leads.
    #[must_use]
    pub fn canonical(&self) -> Self {
        let Address::Unix(socket) = &self.0 else { return self.clone() };
        let real = follow_links(Path::new(socket));
        Self(Address::Unix(real.to_str().unwrap_or(socket).to_owned()))
    }

    /// The variables with which [`resolve`](Self::resolve) and Docker's programs pick this engine.
    /// Those without a value must not be set.
    pub fn variables(&self) -> BTreeMap<&'static str, Option<String>> {
        let mut all = BTreeMap::from(Self::SELECTORS.map(|name| (name, None)));
        let own = match &self.0 {
            Address::ThroughCli(address) => address.variables.clone(),
            _ => Variables::from([("DOCKER_HOST", self.to_string())]),
        };
        all.extend(own.into_iter().map(|(name, value)| (name, Some(value))));
        all
    }

    /// Whether the engine is on this machine or in a virtual machine of it, and so publishes its
    /// ports here. One behind ssh or TLS never counts as such.
    pub fn is_local(&self) -> bool {
        match &self.0 {
            Address::Unix(_) => true,
            Address::Tcp { host, .. } => {
                let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
                host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback())
            }
            Address::ThroughCli(_) => false,
        }
    }

    /// What to do about a path of this machine that the engine does not see.
    pub fn how_to_share(&self) -> &'static str {
        if self.is_local() {
            "share it with the engine's virtual machine (File sharing in Docker Desktop, `--mount` \
             in Colima), or move it into a folder that is shared"
        } else {
            "mount it at the same path on that machine, run berth there, or select a local engine"
        }
    }

    /// Makes a Docker program use this engine, whatever its other variables say.
    pub(crate) fn select_for(&self, command: &mut Command) {
        for (name, value) in self.variables() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }

    /// The endpoint of the Docker context `name`, or of the current one. `config` is the Docker
    /// CLI's folder.
    fn of_context(name: Option<String>, config: Option<&Path>) -> Result<Self> {
        let name = match (name, config) {
            (None, Some(config)) => read_string(&config.join("config.json"), "/currentContext")?,
            (name, _) => name,
        };
        let Some(name) = name.filter(|name| !name.is_empty() && name != "default") else {
            return Ok(Self(Address::Unix(DEFAULT_SOCKET.to_owned())));
        };
        let Some(config) = config else { return Err(Error::UnknownContext { name }) };
        let id = sha256_hex(name.as_bytes());
        let meta = config.join("contexts/meta").join(&id).join("meta.json");
        let Some(address) = read_string(&meta, "/Endpoints/docker/Host")? else {
            return Err(Error::UnknownContext { name });
        };

        let has_tls = config.join("contexts/tls").join(&id).join("docker").exists()
            || read_value(&meta, "/Endpoints/docker/SkipTLSVerify")? == Some(Value::Bool(true));
        // Variables cannot say all that a context can, such as to trust the system's authorities.
        let by_name = [("DOCKER_CONTEXT", name.clone()), ("DOCKER_CONFIG", absolute(config))];
        let origin = format!("the Docker context `{name}`");
        Self::parse_from(&address, &origin, has_tls.then(|| by_name.into()))
    }

    /// Reads an address. `origin` says where it came from, for the error. If that asks for TLS,
    /// `tls` has the variables that say so.
    fn parse_from(address: &str, origin: &str, tls: Option<Variables>) -> Result<Self> {
        const NO_HOST: &str = "it is not a host and a port";
        let address = address.trim();
        let parsed = match (address.split_once("://").unwrap_or(("tcp", address)), tls) {
            (("unix", ""), _) => Ok(Address::Unix(DEFAULT_SOCKET.to_owned())),
            (("unix", path), _) => Ok(Address::Unix(path.to_owned())),
            (("tcp", authority), None) => parse_tcp(authority, DEFAULT_PORT).ok_or(NO_HOST),
            (("tcp", authority), Some(tls)) => parse_tcp(authority, DEFAULT_TLS_PORT)
                .map(|plain| Address::through_cli(Self(plain).to_string(), tls))
                .ok_or(NO_HOST),
            (("ssh", ""), _) => Err("it names no host"),
            (("ssh", _), _) => Ok(Address::through_cli(address.to_owned(), Variables::new())),
            _ => Err("only unix://, tcp:// and ssh:// are supported"),
        };
        parsed.map(Self).map_err(|reason| Error::UnsupportedEndpoint {
            address: address.to_owned(),
            origin: origin.to_owned(),
            reason,
        })
    }
}

impl Address {
    fn through_cli(url: String, mut variables: Variables) -> Self {
        if !variables.contains_key("DOCKER_CONTEXT") {
            variables.insert("DOCKER_HOST", url.clone());
        }
        Self::ThroughCli(Box::new(CliAddress { url, variables, search_path: None }))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Address::Unix(path) => write!(f, "unix://{path}"),
            Address::Tcp { host, port } => write!(f, "tcp://{host}:{port}"),
            Address::ThroughCli(address) => f.write_str(&address.url),
        }
    }
}

/// Where `path` leads, also while nothing is there, as when an engine has been stopped.
fn follow_links(path: &Path) -> PathBuf {
    let mut path = PathBuf::from(absolute(path));
    for _ in 0..MOST_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
        let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return folder.join(name),
        }
    }
    path
}

fn absolute(folder: &Path) -> String {
    path::absolute(folder).unwrap_or_else(|_| folder.to_owned()).to_string_lossy().into_owned()
}

fn parse_tcp(authority: &str, default_port: u16) -> Option<Address> {
    let authority = authority.trim_end_matches('/');
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port.parse().ok()?),
        _ => (authority, default_port),
    };
    let host = if host.is_empty() { "localhost" } else { host };
    let plain = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c));
    plain.then(|| Address::Tcp { host: host.to_owned(), port })
}

/// The string at `pointer` in a JSON file that may be missing or empty.
fn read_string(path: &Path, pointer: &str) -> Result<Option<String>> {
    Ok(read_value(path, pointer)?.and_then(|value| value.as_str().map(str::to_owned)))
}

fn read_value(path: &Path, pointer: &str) -> Result<Option<Value>> {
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
    Ok(json.pointer(pointer).cloned())
}
