//! git in the agent container.
//!
//! The container never has the host's git folder, whose configuration and logs may hold tokens. In
//! its place is one that berth keeps in the slot, with copied objects in [`ObjectStores`]. An agent
//! that reads gets a [`Mirror`], as each submodule does. One that commits gets an
//! [`AgentRepository`], from which berth imports its branch.

mod changes;
mod config;
mod exchange;
mod export;
mod folder;
mod hooks;
mod import;
mod layout;
mod mirror;
mod objects;
mod plain_files;
mod repository;
mod runs;
mod snapshot;
mod sparse;
mod stores;
mod unseen_files;
mod withheld;

use std::fs::File;

use runtime::agent::Mount;

use self::mirror::Mirror;
use self::repository::AgentRepository;
pub(crate) use self::repository::import_before_removal;
pub(super) use self::repository::is_unsettled;
pub(crate) use self::runs::import_after_killed_runs;
pub(super) use self::stores::ObjectStores;
pub(crate) use self::stores::remove_unused_history;
pub(super) use self::withheld::Withheld;
use crate::base::file_error::IoContext;
use crate::git::{Checkout, Git};
use crate::model::{NoticeKind, Observer, Result};
use crate::state::{Host, Slot};

/// Where the container has berth's filter, hooks and settings for git, read-only.
const SUPPORT_INSIDE: &str = "/berth/git";

/// The git folders of one agent container.
#[derive(Clone, Debug)]
pub(super) struct AgentGit {
    host: Host,
    slot: Slot,
    checkout: Checkout,
    mirrors: Vec<Mirror>,
    /// `None` unless the agent may commit.
    repository: Option<AgentRepository>,
    mounts: Vec<Mount>,
    /// The user's own, for all repositories.
    ignore_rules: Vec<u8>,
}

impl AgentGit {
    /// The mounts that bring these folders and their objects into the container.
    pub(super) fn mounts(&self) -> &[Mount] {
        &self.mounts
    }

    /// Brings the folders up to date for a run, without what is `withheld` from it. Returns the mounts
    /// that this run needs besides.
    pub(super) fn fill(
        &self,
        mut withheld: Withheld,
        observer: Observer<'_>,
    ) -> Result<Vec<Mount>> {
        let mut mounts = Vec::new();
        if self.repository.is_some() {
            if is_unsettled(&self.host, &self.slot) {
                mounts = withheld.keep_from(Withheld::load(&self.slot)?, &self.checkout.root);
            }
            withheld.prepare_for_commits(Git::new(self.host.env(), &self.checkout.root))?;
        }
        self.write_ignore_rules(&withheld.paths)?;
        withheld.save(&self.slot)?;
        let stores = ObjectStores::of(&self.host, &self.slot);
        if stores.lacks_large_history(&self.slot.record.repository) {
            observer(NoticeKind::CopyingHistory.into());
        }
        self.update_mirrors()?;
        if let Some(repository) = &self.repository {
            repository.catch_up(&self.checkout, &withheld, observer)?;
        }
        Ok(mounts)
    }

    fn update_mirrors(&self) -> Result<()> {
        let _lock = lock_git_folders(&self.slot)?;
        let withheld = Withheld::load(&self.slot)?;
        self.mirrors.iter().try_for_each(|it| it.update(&self.host, &self.slot, &withheld))
    }
}

/// Waits until no other berth is at work on the slot's git folders.
fn lock_git_folders(slot: &Slot) -> Result<File> {
    let path = slot.dir.agent_git_folder().join("lock");
    let file = File::options().append(true).create(true).open(&path).on("open", &path)?;
    file.lock().on("lock", &path)?;
    Ok(file)
}
