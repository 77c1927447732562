//! Findings: what is wrong with a matrix, and where.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use crate::printable::printable;

/// A line of a `smoke.toml`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Location {
    /// The file, as the caller named it.
    #[serde(serialize_with = "displayed")]
    pub file: PathBuf,
    /// Counted from 1.
    pub line: usize,
}

/// Serializes a path lossily, so that a name that is not UTF-8 cannot fail the report.
fn displayed<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

/// Something wrong with a matrix.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The sort of fault.
    pub kind: FindingKind,
    /// Where to mend it.
    #[serde(flatten)]
    pub at: Location,
    /// The fault, and what to do about it.
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.at, printable(&self.message))
    }
}

/// The sorts of [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// Bad TOML, an unknown key, or a value of the wrong shape.
    Malformed,
    /// The program has a command that the matrix lacks.
    Missing,
    /// The matrix has a command that the program lacks.
    Stale,
    /// A command is classified more than once.
    Duplicate,
    /// A command has a category but nothing to run.
    NoCase,
    /// A guess of `init` that nobody has confirmed.
    Unconfirmed,
    /// Resources need each other.
    Cycle,
    /// A case passes a flag that the command's help does not list.
    UnknownFlag,
    /// A name that stands for no resource, command or file.
    UnknownName,
    /// A step would run a command of the wrong category, or put a secret in an argument.
    Forbidden,
    /// There are writes, and no way to prove where they go.
    NoTarget,
}

impl FindingKind {
    /// Whether running the rest of the matrix would be unsafe or meaningless.
    pub(crate) fn blocks_a_run(self) -> bool {
        !matches!(self, Self::NoCase | Self::Unconfirmed | Self::NoTarget)
    }
}
