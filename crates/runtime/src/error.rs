//! The crate's error type, with a hint for each error that the user can mend.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::{Endpoint, Failure};

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its message names the cause, and [`Error::hint`] says what to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The engine's address is of a kind that cannot be used.
    #[error("cannot use the Docker engine at {address} (from {origin}): {reason}")]
    #[non_exhaustive]
    UnsupportedEndpoint {
        /// The address as it was given.
        address: String,
        /// The variable or context that gave it.
        origin: String,
        /// What is not supported.
        reason: &'static str,
    },
    /// The selected Docker context is not in the context store.
    #[error("the Docker context `{name}` does not exist")]
    #[non_exhaustive]
    UnknownContext {
        /// The context's name.
        name: String,
    },
    /// A file of the Docker CLI cannot be understood.
    #[error("cannot read {}: {reason}", path.display())]
    #[non_exhaustive]
    DockerConfig {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// Nothing that speaks the Engine API answers at the endpoint.
    #[error("no Docker engine answers at {endpoint}: {reason}")]
    #[non_exhaustive]
    NoEngine {
        /// Where it was looked for.
        endpoint: Endpoint,
        /// What happened instead.
        reason: String,
    },
    /// The engine's socket is closed to this user.
    #[error("no permission to use the Docker engine at {endpoint}")]
    #[non_exhaustive]
    NoPermission {
        /// The socket.
        endpoint: Endpoint,
    },
    /// The engine is older than 20.10.
    #[error("Docker Engine {version} is too old: 20.10 or later is needed")]
    #[non_exhaustive]
    EngineTooOld {
        /// The version it reports.
        version: String,
    },
    /// The engine refused a request.
    #[error("cannot {operation}: {message}")]
    #[non_exhaustive]
    Refused {
        /// What was asked.
        operation: String,
        /// The HTTP status of the answer.
        status: u16,
        /// The engine's message.
        message: String,
    },
    /// The connection to the engine failed, or its answer made no sense.
    #[error("cannot {operation}: talking to the Docker engine failed: {reason}")]
    #[non_exhaustive]
    Connection {
        /// What was asked.
        operation: String,
        /// What happened.
        reason: String,
    },
    /// An operation outlasted its deadline.
    #[error("cannot {operation}: no answer within {} s", after.as_secs())]
    #[non_exhaustive]
    Deadline {
        /// What was asked.
        operation: String,
        /// How long was allowed.
        after: Duration,
    },
    /// Compose cannot be run.
    #[error("Docker Compose is not available as `{program}`: {reason}")]
    #[non_exhaustive]
    ComposeMissing {
        /// The command that was tried.
        program: String,
        /// What happened.
        reason: String,
    },
    /// Compose is older than 2.24.4.
    #[error("`{program}` is Compose {version}, and 2.24.4 or later is needed")]
    #[non_exhaustive]
    ComposeTooOld {
        /// The command that was tried.
        program: String,
        /// The version it reports.
        version: String,
    },
    /// Compose ran and failed.
    #[error("`compose {action}` failed{}", indented(output))]
    #[non_exhaustive]
    ComposeFailed {
        /// The subcommand.
        action: &'static str,
        /// The last lines that it printed.
        output: Vec<String>,
    },
    /// A network's subnet is in use. Another subnet may work.
    #[error("a network's subnet overlaps one that the engine already has: {message}")]
    #[non_exhaustive]
    SubnetOverlap {
        /// The engine's message.
        message: String,
    },
    /// A service did not come up.
    #[error("service `{service}` {cause}{}", indented(logs))]
    #[non_exhaustive]
    ServiceFailed {
        /// The service.
        service: String,
        /// What happened to it.
        cause: Failure,
        /// The last lines of its log.
        logs: Vec<String>,
    },
    /// Some objects were still there after they had been removed.
    #[error("some Docker objects could not be removed{}", indented(objects))]
    #[non_exhaustive]
    Leftovers {
        /// Each object, with the reason where the engine gave one.
        objects: Vec<String>,
    },
    /// A command's processes could not be reached inside their container.
    #[error("cannot signal the command in container {container}: {reason}")]
    #[non_exhaustive]
    NotSignalled {
        /// The container.
        container: String,
        /// Why not.
        reason: String,
    },
    /// An image is not on the engine, and could not be pulled.
    #[error("the image {image} is not on the engine, and pulling it failed: {reason}")]
    #[non_exhaustive]
    ImageMissing {
        /// The image's name.
        image: String,
        /// The engine's message.
        reason: String,
    },
    /// An agent container cannot be made ready for a run.
    #[error("cannot run in the agent container: {reason}")]
    #[non_exhaustive]
    AgentUnavailable {
        /// Why not.
        reason: String,
    },
    /// The engine cannot do something, or not with the guarantee that it needs.
    #[error("{reason}")]
    #[non_exhaustive]
    Unsupported {
        /// What it cannot do.
        reason: String,
        /// The way out.
        hint: &'static str,
    },
    /// A relay's container does not run.
    #[error("cannot start the relay: {reason}")]
    #[non_exhaustive]
    RelayFailed {
        /// Why not.
        reason: String,
    },
    /// A container would get an empty folder, or other files, in place of this machine's.
    #[error("the engine at {endpoint} does not see this machine's {}", path.display())]
    #[non_exhaustive]
    NotShared {
        /// The engine.
        endpoint: Endpoint,
        /// The file or folder.
        path: PathBuf,
    },
    /// A value given by the caller cannot be acted on.
    #[error("{0}")]
    Invalid(String),
    /// A file or folder on the host cannot be used.
    #[error("cannot use {}", path.display())]
    #[non_exhaustive]
    Path {
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
}

impl Error {
    /// What the user can do about it, where that is known.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::UnsupportedEndpoint { .. } => {
                "set DOCKER_HOST to a unix://, tcp:// or ssh:// address"
            }
            Self::UnknownContext { .. } => "`docker context ls` shows the contexts there are",
            Self::DockerConfig { .. } => "repair the file, or set DOCKER_HOST",
            Self::NoEngine { endpoint, .. } if !endpoint.is_local() => {
                "check that `docker version` reaches it, with no question about a key or a host"
            }
            Self::NoEngine { .. } => {
                "start Docker (`sudo systemctl start docker`, or Docker Desktop), \
                 or set DOCKER_HOST to where it runs"
            }
            Self::NoPermission { .. } => "run `sudo usermod -aG docker $USER`, then log in again",
            Self::EngineTooOld { .. } => "upgrade Docker: https://docs.docker.com/engine/install/",
            Self::Connection { .. } | Self::Deadline { .. } => {
                "check the engine with `docker info`, then try again"
            }
            Self::ComposeMissing { .. } | Self::ComposeTooOld { .. } => {
                "install a current Compose plugin (https://docs.docker.com/compose/install/)"
            }
            Self::RelayFailed { .. } => {
                "it must be a static Linux program for the engine's processor"
            }
            Self::Unsupported { hint, .. } => hint,
            Self::NotShared { endpoint, .. } => endpoint.how_to_share(),
            Self::Leftovers { .. } => "stop whatever still uses them, then try again",
            Self::ImageMissing { image, .. } => {
                let image = shlex::try_quote(image).ok()?;
                return Some(format!("fetch it with your login: docker pull {image}"));
            }
            _ if self.to_string().contains("no space left on device") => {
                "the engine's disk is full; `docker system df` shows what takes the space"
            }
            _ => return None,
        };
        Some(hint.to_owned())
    }

    /// Makes an [`Error::Path`] of an I/O error, for `map_err`.
    pub(crate) fn path(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Path { path: path.into(), source }
    }

    /// Whether the engine has no such object.
    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: 404, .. })
    }

    /// Whether the name is taken, or the object is in use or in the wrong state.
    pub(crate) fn is_conflict(&self) -> bool {
        matches!(self, Self::Refused { status: 409, .. })
    }
}

/// Turns "no such object" into `None`.
pub(crate) fn none_if_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

/// Whether a message of the engine says that a subnet is taken. The engine has no error code for
/// that.
pub(crate) fn mentions_subnet_overlap(message: &str) -> bool {
    let message = message.to_lowercase();
    ["pool overlaps", "networks have overlapping ip", "is already used on the host"]
        .iter()
        .any(|words| message.contains(words))
}

/// A colon and `lines`, indented, to end a message with. It is empty if there are no lines.
fn indented(lines: &[String]) -> String {
    if lines.is_empty() { String::new() } else { format!(":\n    {}", lines.join("\n    ")) }
}
