//! What the registry knows of one sandbox, and how that is tied to a worktree.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::disk;
use crate::error::Result;
use crate::git::Checkout;
use crate::names::{InstallationId, ProjectName, SandboxName, SlotId};
use crate::slot::{PortMap, SubnetClaim};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) slot: SlotId,
    pub(crate) name: SandboxName,
    pub(crate) project: ProjectName,
    /// The repository's common git folder.
    pub(crate) repository: PathBuf,
    pub(crate) worktree: PathBuf,
    /// The worktree's own git folder, which stays where it is when the worktree is moved.
    pub(crate) git_dir: PathBuf,
    /// In seconds since 1970.
    pub(crate) created: u64,
    pub(crate) phase: Phase,
    pub(crate) ports: PortMap,
    pub(crate) subnets: Vec<SubnetClaim>,
}

/// How far a sandbox has come. It is written before the work that it announces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// It has a slot, and has never been ready.
    Claimed,
    /// It has been ready at least once.
    Live,
    /// Its Docker objects are being removed. The worktree is whole.
    Removing,
    /// Its worktree is being removed, so files that are missing there are not the user's doing.
    RemovingWorktree,
}

impl Phase {
    pub(crate) fn is_removing(self) -> bool {
        matches!(self, Self::Removing | Self::RemovingWorktree)
    }
}

impl Record {
    /// Leaves this sandbox's name in the worktree's git folder. git removes that folder with the
    /// worktree, so the mark tells this worktree from a later one at the same path.
    pub(crate) fn mark(&self, installation: &InstallationId) -> Result<()> {
        disk::write_private(&mark_path(&self.git_dir, installation), self.project.0.as_bytes())
    }

    pub(crate) fn unmark(&self, installation: &InstallationId) -> Result<()> {
        if self.is_marked_in(&self.git_dir, installation) {
            disk::remove_file(&mark_path(&self.git_dir, installation))?;
        }
        Ok(())
    }

    pub(crate) fn is_marked_in(&self, git_dir: &Path, installation: &InstallationId) -> bool {
        std::fs::read(mark_path(git_dir, installation))
            .is_ok_and(|mark| mark == self.project.0.as_bytes())
    }

    /// Where the worktree that this sandbox was made for is now, if it is anywhere that git knows.
    pub(crate) fn current_worktree(&self, installation: &InstallationId) -> Option<PathBuf> {
        if !self.is_marked_in(&self.git_dir, installation) {
            return None;
        }
        Checkout::root_of(&self.git_dir)
            .or_else(|| self.worktree.is_dir().then(|| self.worktree.clone()))
    }

    /// Whether `checkout` is this sandbox's worktree at a new path. A copy of a whole repository
    /// bears the mark too, but then the original is still in its place.
    pub(crate) fn moved_to(&self, checkout: &Checkout, installation: &InstallationId) -> bool {
        self.is_marked_in(&checkout.git_dir, installation)
            && self.current_worktree(installation).is_none_or(|root| root == checkout.root)
    }
}

fn mark_path(git_dir: &Path, installation: &InstallationId) -> PathBuf {
    git_dir.join(format!("berth-{installation}"))
}
