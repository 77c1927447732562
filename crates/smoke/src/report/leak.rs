//! What a run left behind.

use std::fmt;

use serde::Serialize;

use super::Strictness;
use crate::printable::printable;

/// Something that the clean-up did not undo.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Leak {
    /// Which resource of the matrix it is an instance of, if any.
    pub resource: Option<String>,
    /// Its unique name.
    pub name: Option<String>,
    /// Its id, if that was ever seen.
    pub id: Option<String>,
    /// The sort of leak.
    pub cause: LeakCause,
    /// Why it remains.
    pub reason: String,
    /// Whether resetting the sandbox took it away after all.
    pub erased: bool,
}

/// The sorts of [`Leak`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LeakCause {
    /// The matrix says why it cannot be removed.
    Kept,
    /// Its removal failed, which fails the run. Unless it was erased, the next run tries again.
    CleanupFailed,
    /// It may exist, but its id was never seen.
    Unidentified,
    /// The inventory changed in a way that no resource accounts for.
    Undeclared,
    /// A file or folder appeared in the repository. Its id is its path there.
    StrayFile,
    /// A file that git tracks was changed or deleted. Its id is its path in the repository.
    ChangedFile,
    /// A process on this machine was left running, and was killed. Its id is the process's.
    StrayProcess,
    /// It was dropped from the journal by [`forget`](crate::forget).
    Forgotten,
}

impl Leak {
    /// Whether it fails the run.
    pub fn fails(&self, strictness: Strictness) -> bool {
        let is_harmless = self.cause == LeakCause::Kept && self.erased;
        self.cause == LeakCause::CleanupFailed
            || (strictness != Strictness::Lenient && !is_harmless)
    }
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if matches!(
            self.cause,
            LeakCause::StrayFile | LeakCause::ChangedFile | LeakCause::StrayProcess
        ) {
            return f.write_str(&self.reason);
        }
        f.write_str(self.resource.as_deref().unwrap_or("an undeclared change"))?;
        if let Some(id) = &self.id {
            write!(f, " {}", printable(id))?;
        }
        if let Some(name) = &self.name
            && self.name != self.id
        {
            write!(f, " ({name})")?;
        }
        let state = if self.erased { "was left for the reset to erase" } else { "leaked" };
        write!(f, " {state}: {}", self.reason)
    }
}
