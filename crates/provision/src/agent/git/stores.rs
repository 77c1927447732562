//! The object folders that containers have in place of the host's.
//!
//! The host's also holds stashes, and whatever was once staged or amended away, such as an env file.
//! So a container gets copies of only what its refs and its index lead to. Copies are never taken
//! back while a sandbox may build on them.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::base::digest::digest;
use crate::base::disk;
use crate::base::file_error::IoContext;
use crate::git::{Git, ObjectCopy, is_object_id};
use crate::model::{Result, Scope};
use crate::state::{Host, Slot, list_slots};

/// From this size on, the first copy of a history takes long enough to be announced.
const LARGE_HISTORY: u64 = 100 << 20;

#[derive(Clone, Debug)]
pub(in crate::agent) struct ObjectStores {
    /// What the refs of a repository and its submodules lead to. Its sandboxes share it.
    pub(in crate::agent) history: PathBuf,
    /// What is staged in one sandbox's worktree.
    pub(super) staged: PathBuf,
}

impl ObjectStores {
    pub(in crate::agent) fn of(host: &Host, slot: &Slot) -> Self {
        let repository = digest(slot.record.repository.as_os_str().as_encoded_bytes());
        Self {
            history: host.home().join("git-objects").join(repository),
            staged: slot.dir.agent_git_folder().join("staged-objects"),
        }
    }

    /// Makes both folders, for any user of a container to read. Their parents are private.
    pub(super) fn create(&self) -> Result<()> {
        for store in [&self.history, &self.staged] {
            for folder in [store.clone(), store.join("info"), store.join("pack")] {
                disk::create_private_dir(&folder)?;
                fs::set_permissions(&folder, Permissions::from_mode(0o755)).on("open", &folder)?;
            }
        }
        Ok(())
    }

    pub(super) fn has_history(&self) -> bool {
        disk::has_entries(&self.history.join("info"))
    }

    /// Whether the first copy is still to be made, and will take a while.
    pub(super) fn lacks_large_history(&self, common_dir: &Path) -> bool {
        let packs = disk::readable_entries(&common_dir.join("objects/pack"));
        let sizes = packs.filter_map(|file| Some(file.metadata().ok()?.len()));
        !self.has_history() && sizes.sum::<u64>() > LARGE_HISTORY
    }

    /// Adds what `tips` lead to in the repository of `git`. Any that are no ids are passed over.
    pub(super) fn add_history<'a>(
        &self,
        git: Git<'_>,
        common_dir: &Path,
        tips: impl IntoIterator<Item = &'a String>,
    ) -> Result<()> {
        let lock = File::open(&self.history).on("open", &self.history)?;
        lock.lock().on("lock", &self.history)?;
        let copy = ObjectCopy { git, source: &common_dir.join("objects"), store: &self.history };
        copy.fetched_packs()?;

        // A shallow clone that is deepened has more history behind the same tips.
        let shallow = digest(disk::read(&common_dir.join("shallow"))?.unwrap_or_default());
        let record = self.history.join(format!("info/copied-{shallow}"));
        let text = disk::read_text(&record)?.unwrap_or_default();
        let copied = BTreeSet::from_iter(text.lines());
        let ids = tips.into_iter().map(String::as_str).filter(|id| is_object_id(id));
        let new = Vec::from_iter(&ids.collect() - &copied);
        if new.is_empty() {
            return Ok(());
        }

        copy.history(&new, &Vec::from_iter(copied))?;
        Ok(disk::write_private(&record, format!("{text}{}\n", new.join("\n")).as_bytes())?)
    }

    /// Adds what the index file `index` has beyond the commit `head`.
    pub(super) fn add_staged(
        &self,
        git: Git<'_>,
        common_dir: &Path,
        index: &Path,
        head: Option<&str>,
    ) -> Result<()> {
        let source = &common_dir.join("objects");
        ObjectCopy { git, source, store: &self.staged }.staged(index, head)
    }
}

/// Removes the copied history of a removed sandbox's repository, unless that has another sandbox.
pub(crate) fn remove_unused_history(host: &Host, removed: &Slot) -> Result<()> {
    let history = ObjectStores::of(host, removed).history;
    let is_user = |slot: &Slot| slot.record.repository == removed.record.repository;
    if history.exists() && !list_slots(host, Scope::All)?.iter().any(is_user) {
        disk::remove_dir(&history)?;
    }
    Ok(())
}
