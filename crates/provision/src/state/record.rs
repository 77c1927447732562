//! What the registry knows of one sandbox, and how that is tied to a worktree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::engine_record::EngineRecord;
use super::ports::PortMap;
use super::relay_plan::PortName;
use super::subnets::SubnetClaim;
use crate::base::disk;
use crate::base::names::{InstallationId, ProjectName, SandboxName, SlotId};
use crate::base::quote::shell_word;
use crate::git::Checkout;
use crate::model::{Problem, Result};

const MARK_PREFIX: &str = "berth-";

/// One sandbox's entry in the registry.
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
    /// The folder of its Compose project, relative to the worktree, until the slot has a stack.
    #[serde(default, skip_serializing_if = "is_empty")]
    pub(crate) project_folder: PathBuf,
    /// When it was registered, in seconds since 1970.
    pub(crate) created: u64,
    pub(crate) phase: Phase,
    pub(crate) ports: PortMap,
    /// The ports that `up` had to give up, each with its original. A shell may still export one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) former_ports: BTreeMap<u16, u16>,
    /// The ports on which the relay publishes services that publish none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) relayed: BTreeMap<PortName, u16>,
    pub(crate) subnets: Vec<SubnetClaim>,
    /// The engine that it is on. `None` until one has answered, and in a record of release 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) engine: Option<EngineRecord>,
}

/// Where a sandbox is in its life. A phase is saved before the work that it announces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// It has a slot, and has never been ready.
    Claimed,
    /// It has been ready at least once.
    Live,
    /// Its Docker objects are being removed. The worktree stays.
    Removing,
    /// Its worktree is in the trash, and its Docker objects are being removed.
    RemovingWorktree,
}

impl Phase {
    pub(crate) fn is_removing(self) -> bool {
        matches!(self, Self::Removing | Self::RemovingWorktree)
    }
}

impl Record {
    /// The host ports that are this sandbox's.
    pub(crate) fn own_ports(&self) -> impl Iterator<Item = u16> {
        self.ports.iter().map(|(_, own)| own).chain(self.relayed.values().copied())
    }

    /// The sandbox's ports, and the original ones, which its project's main stack uses.
    pub(crate) fn known_ports(&self) -> impl Iterator<Item = u16> {
        self.own_ports().chain(self.ports.iter().map(|(original, _)| original))
    }

    /// Points the record at the worktree and the repository of `checkout`.
    pub(super) fn set_paths(&mut self, checkout: &Checkout) {
        self.repository.clone_from(&checkout.repository.common_dir);
        self.worktree.clone_from(&checkout.root);
        self.git_dir.clone_from(&checkout.git_dir);
    }

    /// Adds this sandbox's project name to a marker file in the worktree's git folder. git removes
    /// that folder with the worktree, so the mark tells this worktree from a later one at its path.
    pub(crate) fn mark(&self, installation: &InstallationId) -> Result<()> {
        if self.is_marked_in(&self.git_dir, installation) {
            return Ok(());
        }
        let path = mark_path(&self.git_dir, installation);
        let others = disk::read_text(&path)?.unwrap_or_default();
        let lines: Vec<_> = others.lines().chain([self.project.as_str()]).collect();
        Ok(disk::write_private(&path, lines.join("\n").as_bytes())?)
    }

    /// Whether `git_dir` has this sandbox's [mark](Self::mark).
    pub(crate) fn is_marked_in(&self, git_dir: &Path, installation: &InstallationId) -> bool {
        let marks = std::fs::read_to_string(mark_path(git_dir, installation));
        marks.is_ok_and(|marks| marks.lines().any(|mark| mark == self.project.as_str()))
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
    pub(super) fn moved_to(&self, checkout: &Checkout, installation: &InstallationId) -> bool {
        self.is_marked_in(&checkout.git_dir, installation)
            && self.current_worktree(installation).is_none_or(|root| root == checkout.root)
    }

    /// Fails if a removal of this sandbox has begun and not finished.
    pub(crate) fn refuse_if_removing(&self) -> Result<()> {
        if !self.phase.is_removing() {
            return Ok(());
        }
        Err(Problem::new(format!("`{}` is half removed", self.name))
            .hint(format!("finish that first: berth done {}", shell_word(self.project.as_str())))
            .refused())
    }
}

fn is_empty(path: &Path) -> bool {
    path.as_os_str().is_empty()
}

fn mark_path(git_dir: &Path, installation: &InstallationId) -> PathBuf {
    git_dir.join(format!("{MARK_PREFIX}{installation}"))
}

/// The ids of the installations that have [marked](Record::mark) the worktree of `git_dir`.
pub(super) fn marking_installations(git_dir: &Path) -> Vec<String> {
    let names =
        disk::readable_entries(git_dir).filter_map(|file| file.file_name().into_string().ok());
    let ids = names.filter_map(|name| name.strip_prefix(MARK_PREFIX).map(str::to_owned));
    ids.filter(|id| InstallationId::could_be(id)).collect()
}
