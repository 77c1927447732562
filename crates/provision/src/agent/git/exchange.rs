//! One exchange between the agent's git folder and the host's repository.
//!
//! Each side's changes are found against what both last agreed on. The agent's are imported first,
//! and the host's are exported after that, so an export never overwrites work. An exchange that is
//! cut short is completed by the next.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::folder::UntrustedFolder;
use super::mirror::{SHARED_REFS, copy_index};
use super::repository::AgentRepository;
use super::snapshot::Snapshot;
use super::{ObjectStores, lock_git_folders};
use crate::base::disk::{self, Stored};
use crate::base::file_error::IoContext;
use crate::git::{Checkout, Git, Refs, Staged, is_object_id};
use crate::model::{Event, Observer, Problem, Result};
use crate::trust::own_checkout;

/// What both sides last agreed on, beside the index.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Agreed {
    /// The one ref that the agent can move: its branch, or a detached `HEAD`.
    pub(super) own_ref: String,
    pub(super) refs: Refs,
    /// The copies that the host has of the agent's other refs.
    pub(super) copies: Refs,
    pub(super) index: IndexMarks,
    /// The unseen files that have not followed the branch, each with the commit that it is still at.
    pub(super) files_behind: BTreeMap<PathBuf, String>,
}

/// What went into the agent's index beside its entries. It is made anew when this changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct IndexMarks {
    /// The paths whose files it passes over, as the agent does not see them as they are.
    pub(super) hidden: Vec<PathBuf>,
    /// The new files that are staged on the host, and withheld.
    pub(super) unstaged: Vec<PathBuf>,
    /// A digest of the files that the host's index passes over.
    pub(super) passed_over: String,
    /// Whether the user has marked any of them skip-worktree.
    pub(super) has_marks_by_hand: bool,
}

impl Stored for Agreed {
    const VERSION: u32 = 1;
}

/// The host's side at one moment.
pub(super) struct HostSide {
    /// The ref that a commit in the worktree would move. `None` if the worktree is gone.
    pub(super) head: Option<String>,
    pub(super) refs: Refs,
    pub(super) staged: Staged,
    /// Whether git was at work there, so that the index may be behind the refs.
    pub(super) is_busy: bool,
}

impl HostSide {
    /// The ids that its refs are at, each once.
    pub(super) fn tips(&self) -> Vec<&str> {
        let ids = self.refs.values().map(String::as_str).filter(|id| is_object_id(id));
        Vec::from_iter(ids.collect::<BTreeSet<_>>())
    }
}

pub(super) struct Exchange<'a> {
    pub(super) repository: &'a AgentRepository,
    pub(super) folder: &'a UntrustedFolder,
    pub(super) git: Git<'a>,
    pub(super) checkout: Option<&'a Checkout>,
    pub(super) agent: Snapshot,
    pub(super) agreed: Agreed,
    pub(super) agreed_staged: Staged,
    /// A folder of berth's own, which is empty at the start.
    pub(super) scratch: PathBuf,
    pub(super) stores: ObjectStores,
    observer: Observer<'a>,
}

/// Brings the agent's work to the host, and then the host's changes to the agent.
pub(super) fn exchange(repository: &AgentRepository, observer: Observer<'_>) -> Result<()> {
    let AgentRepository { host, slot, folder } = repository;
    let _lock = lock_git_folders(slot)?;
    let checkout = own_checkout(host, slot);
    let common_dir = &slot.record.repository;
    let git = match &checkout {
        Some(checkout) => Git::for_exchange(host.env(), &checkout.root, &checkout.git_dir),
        None => Git::for_exchange(host.env(), common_dir, common_dir),
    };

    let scratch = repository.file("scratch");
    disk::remove_dir(&scratch)?;
    disk::create_private_dir(&scratch)?;
    let stores = ObjectStores::of(host, slot);
    stores.create()?;
    let mut exchange = Exchange {
        repository,
        folder,
        git,
        checkout: checkout.as_ref(),
        agent: Snapshot::of(folder)?,
        agreed: repository.agreed()?,
        agreed_staged: Staged::parse(&disk::read(&repository.file("staged"))?.unwrap_or_default()),
        scratch: scratch.clone(),
        stores,
        observer,
    };
    let outcome = exchange.run();
    disk::remove_dir(&scratch)?;
    outcome
}

impl Exchange<'_> {
    fn run(&mut self) -> Result<()> {
        // `HEAD` is written last. Without it the folder is new, or the agent has emptied it.
        if !self.folder.has("HEAD")? {
            self.agreed = Agreed::default();
        }
        let mut host = self.read_host()?;
        if !self.is_new() {
            if self.import_own_work(&host)? {
                host = self.read_host()?;
            }
            self.save()?;
            self.import_other_refs(&host)?;
        }
        self.export(&host)
    }

    /// Whether the agent's folder has yet to be filled.
    pub(super) fn is_new(&self) -> bool {
        self.agreed.own_ref.is_empty()
    }

    /// Reads the host's side, and leaves a copy of its index at [`Self::host_index`].
    fn read_host(&self) -> Result<HostSide> {
        let mut refs = self.git.ref_values(&SHARED_REFS)?;
        let Some(checkout) = self.checkout else {
            return Ok(HostSide { head: None, refs, staged: Staged::default(), is_busy: false });
        };
        let head = match self.git.current_branch()? {
            Some(branch) => format!("refs/heads/{branch}"),
            None => {
                refs.extend(self.git.head_commit()?.map(|id| ("HEAD".to_owned(), id)));
                "HEAD".to_owned()
            }
        };

        let is_busy = checkout.git_dir.join("index.lock").exists();
        let index = checkout.git_dir.join("index");
        let copy = self.host_index();
        if index.exists() {
            let mut file = File::create(&copy).on("create", &copy)?;
            copy_index(&index, &mut file).on("copy", &index)?;
        }
        Ok(HostSide { head: Some(head), refs, staged: self.git.staged_in(&copy)?, is_busy })
    }

    pub(super) fn common_dir(&self) -> &Path {
        &self.repository.slot.record.repository
    }

    pub(super) fn host_index(&self) -> PathBuf {
        self.scratch.join("host-index")
    }

    /// What the agent's index holds.
    pub(super) fn agents_staged(&self) -> Result<Option<Staged>> {
        self.copy_agents_index()?.map(|copy| self.git.staged_in(&copy)).transpose()
    }

    /// A copy of the agent's index for git to read, which the agent cannot swap.
    pub(super) fn copy_agents_index(&self) -> Result<Option<PathBuf>> {
        let Some(bytes) = &self.agent.index else { return Ok(None) };
        let copy = self.scratch.join("agent-index");
        fs::write(&copy, bytes).on("write", &copy)?;
        Ok(Some(copy))
    }

    pub(super) fn save(&self) -> Result<()> {
        disk::write_private(&self.repository.file("staged"), &self.agreed_staged.listing())?;
        Ok(disk::save(&self.repository.agreed_file(), &self.agreed)?)
    }

    pub(super) fn warn(&self, problem: Problem) {
        (self.observer)(Event::Warning(problem));
    }
}
