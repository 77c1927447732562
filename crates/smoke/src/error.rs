use std::io;
use std::path::{Path, PathBuf};

use crate::{Finding, Location, SandboxError};

/// Why a matrix could not be read, checked or run. A failing case is a result, not an error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{} does not exist; draft it with `berth smoke init -- PROGRAM`", .0.display())]
    NoMatrix(PathBuf),
    #[error("{} already exists; `berth smoke check` lists what it lacks", .0.display())]
    MatrixExists(PathBuf),
    #[error("{}", .0.iter().map(Finding::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Vec<Finding>),
    #[error("`{0}` is not a command path such as `orders.add`")]
    NotAPath(String),
    #[error("`{0}` is not a category; use SAFE, WRITE_SANDBOX or DANGEROUS")]
    NotACategory(String),
    #[error("no command in the matrix is `{name}` or below it{hint}")]
    UnknownSelection { name: String, hint: String },
    #[error("{at}: the variable {name} has no value; export it or set it in the env file")]
    UnsetVariable { at: Location, name: String },
    #[error("cannot list the program's commands: `{call}` {reason}")]
    Discovery { call: String, reason: String },
    #[error("{at}: refusing to write, as nothing proves that the target is a sandbox: {reason}")]
    Unproven { at: Location, reason: String },
    #[error("{at}: the inventory {reason}")]
    Inventory { at: Location, reason: String },
    #[error("another smoke run is using {}; wait for it to end", .0.display())]
    Busy(PathBuf),
    #[error("cannot use the clean-up journal {}, which is left as it is: {reason}", path.display())]
    Journal { path: PathBuf, reason: String },
    #[error("cannot {action} the sandbox: {source}")]
    Sandbox { action: &'static str, source: SandboxError },
    #[error("cannot write the report: {0}")]
    Report(String),
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("interrupted")]
    Cancelled,
}

impl Error {
    /// Whether the user's file or arguments are at fault, which berth reports with exit code 2.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Self::NoMatrix(_)
                | Self::MatrixExists(_)
                | Self::Invalid(_)
                | Self::NotAPath(_)
                | Self::NotACategory(_)
                | Self::UnknownSelection { .. }
                | Self::UnsetVariable { .. }
        )
    }

    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}
