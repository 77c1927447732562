//! `done --merged`: finding the sandboxes whose branches are merged, and removing them.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::remove::{DoneOptions, Removed, remove_locked};
use super::unsaved::preview_removal;
use crate::git::{Checkout, Git};
use crate::model::{Observer, Problem, Result, Scope, Unsaved};
use crate::state::{Host, Slot, list_slots, lock_slot, repository_at};
use crate::trust::own_checkout;

/// How [`Berth::merged`](crate::Berth::merged) looks. The default is the repository's default
/// branch, here and on `origin` as it was last fetched.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MergedOptions {
    into: Option<String>,
    fetch: bool,
}

impl MergedOptions {
    /// Looks for merges into this branch.
    pub fn into_branch(self, into: Option<String>) -> Self {
        Self { into, ..self }
    }

    /// Fetches from every remote first.
    pub fn fetch(self, fetch: bool) -> Self {
        Self { fetch, ..self }
    }
}

/// A worktree with a sandbox, whose branch has been merged.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Merged {
    /// The branch that the worktree is on.
    pub branch: String,
    /// The commit that it is at.
    pub commit: String,
    /// The branch that has its work, such as `origin/main`.
    pub into: String,
    /// The worktree.
    pub worktree: PathBuf,
    /// The work that removing it would lose. With any, the removal is refused.
    pub unsaved: Vec<Unsaved>,
    #[serde(skip)]
    slot: Slot,
}

/// The merged worktrees of the repository around `dir`.
pub(crate) fn find_merged(host: &Host, dir: &Path, options: &MergedOptions) -> Result<Vec<Merged>> {
    let repository = repository_at(host, dir)?;
    let git = Git::new(host.env(), repository.main.as_ref().unwrap_or(&repository.common_dir));
    if options.fetch {
        git.fetch_all()?;
    }
    let (target_branch, targets) = git.merge_targets(options.into.as_deref())?;

    let mut found: Vec<Merged> = Vec::new();
    for slot in list_slots(host, Scope::Around(dir))? {
        let Some((branch, commit)) = position(host, &slot)? else { continue };
        if branch == target_branch || found.iter().any(|each| each.worktree == slot.worktree()) {
            continue;
        }
        for into in &targets {
            if git.is_merged(&branch, &commit, into)? {
                let unsaved = preview_removal(host, &slot)?.unsaved;
                let worktree = slot.worktree().to_owned();
                found.push(Merged { branch, commit, into: into.clone(), worktree, unsaved, slot });
                break;
            }
        }
    }
    Ok(found)
}

/// Removes the worktree as `done` does, unless it has moved on since it was found.
pub(crate) async fn remove_merged(
    host: &Host,
    merged: &Merged,
    observer: Observer<'_>,
) -> Result<Removed> {
    let (lock, slot) = lock_slot(host, &merged.slot, "done", observer).await?;
    if position(host, &slot)? != Some((merged.branch.clone(), merged.commit.clone())) {
        let message = format!("`{}` has changed since it was listed", merged.branch);
        return Err(Problem::new(message).refused());
    }
    remove_locked(host, &slot, &lock, DoneOptions::default(), observer).await
}

/// The branch and the commit of the sandbox's worktree, if that is a linked one and on a branch.
fn position(host: &Host, slot: &Slot) -> Result<Option<(String, String)>> {
    let Some(checkout) = own_checkout(host, slot).filter(Checkout::is_linked) else {
        return Ok(None);
    };
    let commit = Git::new(host.env(), &checkout.git_dir).head_commit()?;
    Ok(checkout.branch.zip(commit))
}
