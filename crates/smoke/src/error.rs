//! The errors that keep a check or a run from giving a report.

use std::io;
use std::path::{Path, PathBuf};

use crate::suggest::hint_for;
use crate::{Finding, Location, SandboxError};

/// Why a matrix could not be read, checked or run. A failing case is a result, not an error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no matrix to read.
    #[error("{} does not exist; draft it with `berth smoke init -- PROGRAM`", path.display())]
    #[non_exhaustive]
    NoMatrix {
        /// The file.
        path: PathBuf,
    },
    /// A draft would replace a file.
    #[error("{} already exists; `berth smoke check` lists what it lacks", path.display())]
    #[non_exhaustive]
    MatrixExists {
        /// The file.
        path: PathBuf,
    },
    /// The matrix cannot be read, or must not be run.
    #[error("{}", findings.iter().map(Finding::to_string).collect::<Vec<_>>().join("\n"))]
    #[non_exhaustive]
    Invalid {
        /// One fault or more, in the file's order.
        findings: Vec<Finding>,
    },
    /// Some text is not a [`CommandPath`](crate::CommandPath).
    #[error("`{text}` is not a command path such as `orders.add`")]
    #[non_exhaustive]
    NotAPath {
        /// The text.
        text: String,
    },
    /// Some text is not a [`Category`](crate::Category).
    #[error("`{text}` is not a category; use SAFE, WRITE_SANDBOX or DANGEROUS")]
    #[non_exhaustive]
    NotACategory {
        /// The text.
        text: String,
    },
    /// A [`Selection`](crate::Selection) names what the matrix does not have.
    #[error("no command in the matrix is `{name}` or below it{}", hint_for(nearest.as_deref()))]
    #[non_exhaustive]
    UnknownSelection {
        /// The command or group.
        name: String,
        /// A command of the matrix with a similar name.
        nearest: Option<String>,
    },
    /// A secret, or a variable that `env` draws on, has no value.
    #[error("{at}: the variable {name} has no value; export it or set it in the env file")]
    #[non_exhaustive]
    UnsetVariable {
        /// Where the matrix asks for it.
        at: Location,
        /// The variable.
        name: String,
    },
    /// The program's commands could not be found out.
    #[error("cannot list the program's commands: `{call}` {reason}")]
    #[non_exhaustive]
    Discovery {
        /// The command line that failed, as a shell takes it.
        call: String,
        /// How it failed.
        reason: String,
    },
    /// The target is not proven to be a sandbox.
    #[error("{at}: refusing to run, as nothing proves that the target is a sandbox: {reason}")]
    #[non_exhaustive]
    Unproven {
        /// The `[target]` table, or its guard.
        at: Location,
        /// Why the proof does not hold.
        reason: String,
    },
    /// The inventory failed, or changes by itself.
    #[error("{at}: the inventory {reason}")]
    #[non_exhaustive]
    Inventory {
        /// Its step.
        at: Location,
        /// What went wrong.
        reason: String,
    },
    /// Another run holds the journal.
    #[error("another smoke run is using {}; wait for it to end", state_dir.display())]
    #[non_exhaustive]
    Busy {
        /// The journal's folder.
        state_dir: PathBuf,
    },
    /// The journal is damaged, or of a newer version.
    #[error("cannot use the clean-up journal {}, which is left as it is: {reason}", path.display())]
    #[non_exhaustive]
    Journal {
        /// Its file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The [`Sandbox`](crate::Sandbox) could not save or restore its data.
    #[error("cannot {action} the sandbox: {cause}")]
    #[non_exhaustive]
    Sandbox {
        /// What it was asked to do, as the words between "cannot" and "the sandbox".
        action: &'static str,
        /// What it returned.
        cause: SandboxError,
    },
    /// A [`Report`](crate::Report) could not be put in a format.
    #[error("cannot write the report: {reason}")]
    #[non_exhaustive]
    Report {
        /// What the serializer said.
        reason: String,
    },
    /// A file or folder could not be used.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A [`Cancel`](crate::Cancel) stopped the work before it had anything to report.
    #[error("interrupted")]
    Cancelled,
}

impl Error {
    /// Whether the user's file or arguments are at fault, which berth reports with exit code 2.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Self::NoMatrix { .. }
                | Self::MatrixExists { .. }
                | Self::Invalid { .. }
                | Self::NotAPath { .. }
                | Self::NotACategory { .. }
                | Self::UnknownSelection { .. }
                | Self::UnsetVariable { .. }
        )
    }

    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}
