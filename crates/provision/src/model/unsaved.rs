//! The kinds of work that removing a worktree would lose.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

/// Something in a worktree that exists nowhere else. Paths are relative to the worktree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", content = "what", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unsaved {
    /// A tracked file with changes.
    Uncommitted(PathBuf),
    /// A tracked file with changes that `--skip-worktree` or `--assume-unchanged` hides.
    Hidden(PathBuf),
    /// A file that git neither tracks nor ignores.
    Untracked(PathBuf),
    /// A folder that git does not ignore, and that only a container can look into.
    Unreadable(PathBuf),
    /// A git-ignored file that the user or a container has edited since berth copied it.
    Edited(PathBuf),
    /// A commit that no branch or tag holds, such as one made on a detached `HEAD`.
    Commit(String),
    /// A git command that is half done, such as a rebase.
    Operation(&'static str),
    /// A submodule with commits or stashes that were never pushed.
    Submodule(PathBuf),
    /// Another worktree inside this one.
    NestedWorktree(PathBuf),
    /// The worktree is locked in git.
    Locked,
}

impl fmt::Display for Unsaved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uncommitted(path) => write!(f, "uncommitted: {}", path.display()),
            Self::Hidden(path) => write!(f, "edited, but hidden from git: {}", path.display()),
            Self::Operation(command) => write!(f, "an unfinished git {command}"),
            Self::Untracked(path) => write!(f, "untracked: {}", path.display()),
            Self::Unreadable(path) => {
                write!(f, "a folder that only a container can read: {}", path.display())
            }
            Self::Edited(path) => write!(f, "edited since berth copied it: {}", path.display()),
            Self::Commit(id) => write!(f, "a commit that no branch holds: {id:.10}"),
            Self::Submodule(path) => {
                write!(f, "a submodule with commits that were never pushed: {}", path.display())
            }
            Self::NestedWorktree(path) => {
                write!(f, "another worktree inside this one: {}", path.display())
            }
            Self::Locked => write!(f, "the worktree is locked (`git worktree unlock` lifts that)"),
        }
    }
}
