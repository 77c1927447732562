//! The crate's error type, and what a caller can ask of it.

use std::path::PathBuf;

use detect::Location;
use runtime::data::DataError;

use super::problem::Problem;
use super::start_failure::StartFailure;
use super::status::Status;
use super::unsaved::Unsaved;
use crate::base::file_error::FileError;
use crate::base::names::SandboxName;
use crate::base::random::NoRandomness;

/// The result of anything that this crate does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. No variant holds a secret. [`Error::hints`] says what to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A folder is in no git repository.
    #[error("{} is not in a git repository", dir.display())]
    #[non_exhaustive]
    NoRepository {
        /// The folder.
        dir: PathBuf,
    },
    /// A folder is a bare repository.
    #[error("{} is a bare repository, not a worktree", dir.display())]
    #[non_exhaustive]
    NoWorktree {
        /// The repository.
        dir: PathBuf,
    },
    /// The `git` program failed.
    #[error("`git {command}` failed: {message}")]
    #[non_exhaustive]
    Git {
        /// Its arguments.
        command: String,
        /// What it said.
        message: String,
    },
    /// A worktree has no sandbox.
    #[error("the worktree {} has no sandbox", worktree.display())]
    #[non_exhaustive]
    NoSandbox {
        /// The worktree.
        worktree: PathBuf,
    },
    /// No sandbox has the given name.
    #[error("there is no sandbox named `{name}`")]
    #[non_exhaustive]
    UnknownSandbox {
        /// The name.
        name: String,
        /// The one that was probably meant.
        similar: Option<String>,
    },
    /// Several sandboxes have the given name.
    #[error("`{name}` could mean several sandboxes")]
    #[non_exhaustive]
    AmbiguousSandbox {
        /// The name.
        name: String,
        /// The Compose project of each sandbox that has it.
        projects: Vec<String>,
    },
    /// The request or the configuration is wrong.
    #[error("{}", .0.message)]
    Invalid(Box<Problem>),
    /// The request is valid, but cannot be carried out in the present state.
    #[error("{}", .0.message)]
    Refused(Box<Problem>),
    /// A sandbox lacks files, secrets or settings. Its slot is kept.
    #[error("`{name}` lacks what it needs to start")]
    #[non_exhaustive]
    Provisioning {
        /// The sandbox.
        name: SandboxName,
        /// Its worktree.
        worktree: PathBuf,
        /// All that is wrong.
        problems: Vec<Problem>,
    },
    /// What Compose created reaches beyond the sandbox.
    #[error("the stack that Compose created is not isolated, so nothing was started")]
    #[non_exhaustive]
    Audit {
        /// Each way in which it does.
        problems: Vec<Problem>,
    },

    /// Creating or starting the stack failed.
    #[error("{}", .0.description.message)]
    Start(Box<StartFailure>),
    /// Removing a worktree would lose work.
    #[error("`{name}` has work that would be lost, so nothing was removed")]
    #[non_exhaustive]
    UnsavedWork {
        /// The sandbox.
        name: SandboxName,
        /// What would be lost.
        work: Vec<Unsaved>,
        /// For each edited git-ignored file, how to take it to the main checkout.
        ways_to_keep: Vec<String>,
    },
    /// Edits wait for the user's consent: see
    /// [`Berth::review_trust`](crate::Berth::review_trust).
    #[error("the files of `{name}` ask for access to the host that you have not trusted")]
    #[non_exhaustive]
    Untrusted {
        /// The sandbox.
        name: SandboxName,
        /// Its worktree.
        worktree: PathBuf,
        /// What asks for access.
        changes: Vec<Problem>,
    },
    /// A sandbox has no volume and no data folder.
    #[error("`{name}` has no data to save")]
    #[non_exhaustive]
    NoData {
        /// The sandbox.
        name: SandboxName,
    },
    /// The ports that berth gives out are used up.
    #[error("no {count} ports in a row are free between 1024 and 32767")]
    #[non_exhaustive]
    OutOfPorts {
        /// How many in a row were needed.
        count: usize,
    },
    /// Something else has original ports that a focus needs.
    #[error("`{name}` did not get the focus, as not all of its original ports are free")]
    #[non_exhaustive]
    PortsInUse {
        /// The sandbox.
        name: SandboxName,
        /// Who has which.
        holders: Vec<Problem>,
        /// The Compose project of the main stack, if that is among them.
        main_stack: Option<String>,
        /// The ports without which the rest can be had. It is empty if there is no rest.
        to_skip: Vec<u16>,
    },
    /// The subnets that berth gives out are used up.
    #[error("no private /{prefix} subnet is free of the host's routes and the engine's networks")]
    #[non_exhaustive]
    OutOfSubnets {
        /// The prefix length that was needed.
        prefix: u8,
    },

    /// The registry file is missing, though slot folders exist.
    #[error("{} is missing, but there are slots beside it", path.display())]
    #[non_exhaustive]
    RegistryLost {
        /// Where it should be.
        path: PathBuf,
    },

    /// A file or folder cannot be used.
    #[error(transparent)]
    File(#[from] FileError),
    /// An operation got no thread, or was called outside a tokio runtime.
    #[error("cannot start a thread: {0}")]
    Thread(#[source] std::io::Error),
    /// The Compose project cannot be read.
    #[error(transparent)]
    Detect(#[from] detect::Error),
    /// The engine or Compose failed.
    #[error(transparent)]
    Runtime(#[from] runtime::Error),
}

/// Exit-code classes of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The command or the configuration has to change.
    Usage,
    /// The operation failed.
    Failure,
}

impl Error {
    /// Whether the request was wrong or the operation failed.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NoRepository { .. }
            | Self::NoWorktree { .. }
            | Self::UnknownSandbox { .. }
            | Self::AmbiguousSandbox { .. }
            | Self::Invalid(_)
            | Self::Detect(_) => ErrorKind::Usage,
            _ => ErrorKind::Failure,
        }
    }

    /// Whether the project has no Compose file.
    pub(crate) fn is_no_compose_file(&self) -> bool {
        use detect::ErrorKind::NoComposeFile;
        matches!(self, Self::Detect(error) if matches!(error.kind(), NoComposeFile { .. }))
    }

    /// The sandbox's status, if it started only in part. The services that are up can be used.
    pub fn degraded(&self) -> Option<&Status> {
        match self {
            Self::Start(failure) => failure.status.as_ref(),
            _ => None,
        }
    }

    /// The place in a file that the error is about.
    pub fn location(&self) -> Option<&Location> {
        match self {
            Self::Invalid(problem) | Self::Refused(problem) => problem.at.as_ref(),
            Self::Start(failure) => failure.description.at.as_ref(),
            Self::Detect(error) => error.location(),
            _ => None,
        }
    }

    /// The separate findings, where the error stands for several.
    pub fn problems(&self) -> &[Problem] {
        match self {
            Self::Provisioning { problems, .. }
            | Self::Audit { problems }
            | Self::PortsInUse { holders: problems, .. }
            | Self::Untrusted { changes: problems, .. } => problems,
            Self::Start(failure) => failure.cause.problems(),
            _ => &[],
        }
    }
}

impl From<DataError> for Error {
    fn from(error: DataError) -> Self {
        match error {
            DataError::Engine(error) => error.into(),
            other => Problem { hint: other.hint(), ..Problem::new(other.to_string()) }.refused(),
        }
    }
}

impl From<NoRandomness> for Error {
    fn from(error: NoRandomness) -> Self {
        Problem::new(error.to_string()).refused()
    }
}

impl Problem {
    /// Makes this an [`Error::Invalid`]: the request or the configuration has to change.
    pub(crate) fn invalid(self) -> Error {
        Error::Invalid(Box::new(self))
    }

    /// Makes this an [`Error::Refused`]: the request is valid, but cannot be carried out now.
    pub(crate) fn refused(self) -> Error {
        Error::Refused(Box::new(self))
    }
}
