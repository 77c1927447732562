//! The work that removing a worktree would lose.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::disk::{COPY_DRAFT, DRAFT};
use crate::error::Result;
use crate::git::{Checkout, Git};
use crate::sandbox::Sandbox;

/// Something in a worktree that exists nowhere else. Paths are relative to the worktree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(tag = "kind", content = "what", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum Unsaved {
    #[error("uncommitted: {}", .0.display())]
    Uncommitted(PathBuf),
    #[error("untracked: {}", .0.display())]
    Untracked(PathBuf),
    #[error("edited since berth copied it: {}", .0.display())]
    Edited(PathBuf),
    #[error("a commit that no branch holds: {0:.10}")]
    Commit(String),
    #[error("a submodule with commits that were never pushed: {}", .0.display())]
    Submodule(PathBuf),
    #[error("another worktree inside this one: {}", .0.display())]
    NestedWorktree(PathBuf),
    #[error("the worktree is locked (`git worktree unlock` lifts that)")]
    Locked,
}

impl Sandbox {
    /// The work that removing this sandbox's worktree would lose.
    pub fn unsaved_work(&self) -> Result<Vec<Unsaved>> {
        let Some(checkout) = self.own_checkout() else { return Ok(Vec::new()) };
        self.require_trusted_repositories(&checkout)?;
        let (root, git) = (&checkout.root, Git::new(self.berth.env(), &checkout.root));
        let (changes, ledger) = (git.changes()?, self.dir.ledger()?);

        let mut work: Vec<_> = changes.uncommitted.into_iter().map(Unsaved::Uncommitted).collect();
        let is_draft = |name: &OsStr| [DRAFT, COPY_DRAFT].map(OsStr::new).contains(&name);
        let is_ours = |path: &Path| ledger.is_copy(path) || path.iter().any(is_draft);
        let untracked = changes.untracked.into_iter().filter(|path| !is_ours(path));
        work.extend(untracked.map(Unsaved::Untracked));
        work.extend(ledger.edited(root).cloned().map(Unsaved::Edited));
        if checkout.branch.is_none() {
            work.extend(git.stranded_commits()?.into_iter().map(Unsaved::Commit));
        }
        work.extend(
            git.unpushed_submodules(checkout.source())?.into_iter().map(Unsaved::Submodule),
        );
        for worktree in git.worktrees()? {
            match crate::paths::resolve(&worktree.path).strip_prefix(root) {
                Ok(inner) if inner.as_os_str().is_empty() => {
                    work.extend(worktree.locked.then_some(Unsaved::Locked))
                }
                Ok(inner) if worktree.path.exists() => {
                    work.push(Unsaved::NestedWorktree(inner.into()))
                }
                _ => {}
            }
        }
        Ok(work)
    }

    /// `None` if the worktree is gone, or another has taken its path.
    pub(crate) fn own_checkout(&self) -> Option<Checkout> {
        let checkout = self.checkout().ok()?;
        let is_own = self.record.is_marked_in(&checkout.git_dir, &self.installation)
            && self.refuse_redirected(&checkout).is_ok();
        is_own.then_some(checkout)
    }
}
