use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

/// A line of a `smoke.toml`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Location {
    /// The file, as the caller named it.
    pub file: PathBuf,
    /// Counted from 1.
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

/// Something wrong with a matrix.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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
        write!(f, "{}: {}", self.at, self.message)
    }
}

/// The sorts of [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
    /// A step would run what its place forbids, or put a secret in an argument.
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

/// Each suggestion scans every name, so only this many findings get one and time stays linear.
pub(crate) const SUGGESTION_BUDGET: usize = 20;

/// The end of a message that offers the candidate nearest to `name`, or nothing.
pub(crate) fn did_you_mean<S: AsRef<str>>(
    name: &str,
    candidates: impl IntoIterator<Item = S>,
) -> String {
    let scored = candidates.into_iter().map(|candidate| {
        let (name, other) = (name.trim_start_matches('-'), candidate.as_ref());
        (strsim::jaro(&name.to_lowercase(), other.trim_start_matches('-')), candidate)
    });
    let best = scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, found)| format!("; did you mean `{}`?", found.as_ref())).unwrap_or_default()
}
