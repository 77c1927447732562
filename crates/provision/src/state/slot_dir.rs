//! A slot's private folder, and the names of the files in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::record::Record;
use super::stack::Stack;
use crate::base::disk;
use crate::base::disk::Stored;
use crate::base::file_error::IoContext;
use crate::base::names::{InstallationId, ProjectName};
use crate::model::{Result, UndoCopy};

/// A slot's private folder. It is named after the project and not the slot's number, which is
/// reused, so that a stale path can never lead to another sandbox.
#[derive(Clone, Debug)]
pub(crate) struct SlotDir(PathBuf);

/// A copy of the slot's entry in the registry, from which a lost registry can be rebuilt.
#[derive(Serialize, Deserialize)]
pub(crate) struct RecordBackup {
    pub(crate) installation: InstallationId,
    pub(crate) record: Record,
}

impl Stored for RecordBackup {
    const VERSION: u32 = 1;
}

impl SlotDir {
    /// The folder that holds every slot's folder.
    pub(crate) fn parent(home: &Path) -> PathBuf {
        home.join("slots")
    }

    pub(crate) fn new(home: &Path, project: &ProjectName) -> Self {
        Self(Self::parent(home).join(project.as_str()))
    }

    /// A slot's folder in another place, such as `kept/`.
    pub(crate) fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// The state directory that it is in.
    pub(crate) fn home(&self) -> &Path {
        self.0.ancestors().nth(2).unwrap_or(&self.0)
    }

    /// The Compose override that isolates the sandbox.
    pub(crate) fn override_file(&self) -> PathBuf {
        self.0.join("override.yml")
    }

    /// Holds the files that the override refers to, such as a Dockerfile with other tags.
    pub(crate) fn generated_folder(&self) -> PathBuf {
        self.0.join("generated")
    }

    /// Holds the edited copies that `done` has refused to lose, without berth's edits.
    pub(crate) fn edited_folder(&self) -> PathBuf {
        self.0.join("edited")
    }

    /// Holds the containers' versions of files that could not be merged.
    pub(crate) fn unmerged_folder(&self) -> PathBuf {
        self.0.join("unmerged")
    }

    /// Holds copies of build contexts while they are built.
    pub(crate) fn staging_folder(&self) -> PathBuf {
        self.0.join("staging")
    }

    /// The Compose file that keeps `down` from removing what is shared on purpose.
    pub(crate) fn keep_shared_file(&self) -> PathBuf {
        self.0.join("keep-shared.yml")
    }

    /// Holds the git folders that the agent container has in place of the host's.
    pub(crate) fn agent_git_folder(&self) -> PathBuf {
        self.0.join("git")
    }

    /// The sandbox's own Chromium profile.
    pub(crate) fn browser_folder(&self) -> PathBuf {
        self.0.join("browser")
    }

    /// What the last browser that was started in the background has printed.
    pub(crate) fn browser_log(&self) -> PathBuf {
        self.0.join("browser.log")
    }

    /// Holds a folder for each process that has been started.
    pub(crate) fn processes_folder(&self) -> PathBuf {
        self.0.join("processes")
    }

    /// Holds the socket through which containers reach a process, and nothing else.
    pub(crate) fn process_socket_folder(&self, process: &str) -> PathBuf {
        self.0.join("sockets").join(process)
    }

    /// The lock of the agent container's runs. It exists from the first of them.
    pub(crate) fn agent_lock_file(&self) -> PathBuf {
        self.0.join("agent.lock")
    }

    /// The env file with the sandbox's variables.
    pub(crate) fn variables_file(&self) -> PathBuf {
        self.0.join(".env.sandbox")
    }

    /// The env file with the sandbox's secrets.
    pub(crate) fn secrets_file(&self) -> PathBuf {
        self.0.join(".env.secrets")
    }

    /// The env file with the values of `generate://` secrets. They belong to the data, and outlast
    /// their line in the config.
    pub(crate) fn generated_secrets_file(&self) -> PathBuf {
        self.0.join(".env.generated")
    }

    /// A marker that exists from the beginning of a first start until that is ready, undone or
    /// reported.
    pub(crate) fn first_start_file(&self) -> PathBuf {
        self.0.join("first-start")
    }

    /// A marker that exists once the ports of services that publish none have been wanted.
    pub(crate) fn relay_marker(&self) -> PathBuf {
        self.0.join("relayed")
    }

    /// Records which reference each stored secret was fetched from.
    pub(crate) fn references_file(&self) -> PathBuf {
        self.0.join("references.json")
    }

    /// The manifest of the sandbox's checkpoint.
    pub(crate) fn checkpoint_file(&self) -> PathBuf {
        self.0.join("checkpoint.json")
    }

    /// The manifest of a copy that is to replace the sandbox's data.
    pub(crate) fn incoming_file(&self) -> PathBuf {
        self.0.join("incoming.json")
    }

    /// The manifest of a copy of the data that is being replaced.
    pub(crate) fn outgoing_file(&self) -> PathBuf {
        self.0.join("outgoing.json")
    }

    /// The manifest of one of the undo copies.
    pub(crate) fn undo_file(&self, copy: UndoCopy) -> PathBuf {
        self.0.join(format!("undo-{copy}.json"))
    }

    /// Lists the anonymous volumes that the sandbox's containers have had.
    pub(crate) fn anonymous_volumes_file(&self) -> PathBuf {
        self.0.join("anonymous-volumes.json")
    }

    /// Where release 0.1.0 held the tracked files of data folders while it replaced those.
    pub(crate) fn set_aside_folder(&self) -> PathBuf {
        self.0.join("set-aside")
    }

    /// Holds the record of the set-up steps, and their logs.
    pub(crate) fn setup_folder(&self) -> PathBuf {
        self.0.join("setup")
    }

    /// The record of the set-up steps.
    pub(crate) fn setup_record_file(&self) -> PathBuf {
        self.setup_folder().join("record.json")
    }

    /// Lists what berth has written into the worktree.
    pub(crate) fn ledger_file(&self) -> PathBuf {
        self.0.join("files.json")
    }

    /// The index of the addresses in the worktree's tracked files.
    pub(crate) fn tracked_addresses_file(&self) -> PathBuf {
        self.0.join("addresses.json")
    }

    /// Lists what was running when the sandbox was stopped for being idle.
    pub(crate) fn parked_file(&self) -> PathBuf {
        self.0.join("parked.json")
    }

    /// Says how to start that again.
    pub(crate) fn wake_plan_file(&self) -> PathBuf {
        self.0.join("wake.json")
    }

    /// Lists the original ports that lead to the sandbox.
    pub(crate) fn focus_file(&self) -> PathBuf {
        self.0.join("focus.json")
    }

    /// Is locked by the process that forwards those.
    pub(crate) fn focus_lock_file(&self) -> PathBuf {
        self.0.join("focus.lock")
    }

    /// The file whose modification time says when `berth serve` last had a request for the sandbox.
    pub(crate) fn last_request_file(&self) -> PathBuf {
        self.0.join("requested")
    }

    /// The variables that chose the engine at the last `up`.
    pub(crate) fn engine_file(&self) -> PathBuf {
        self.0.join("engine.json")
    }

    /// The file of the slot's [`RecordBackup`].
    pub(crate) fn backup_file(&self) -> PathBuf {
        self.0.join("slot.json")
    }

    /// The file of the slot's [`Stack`].
    pub(crate) fn stack_file(&self) -> PathBuf {
        self.0.join("stack.json")
    }

    /// Makes the folder if need be, and keeps a copy of `record` in it.
    pub(crate) fn save_backup(&self, installation: &InstallationId, record: &Record) -> Result<()> {
        disk::create_private_dir(&self.0)?;
        let backup = RecordBackup { installation: installation.clone(), record: record.clone() };
        Ok(disk::save(&self.backup_file(), &backup)?)
    }

    /// What the last `up` worked out, or `None` before the first.
    pub(crate) fn stack(&self) -> Result<Option<Stack>> {
        Ok(disk::load(&self.stack_file())?)
    }

    pub(crate) fn save_stack(&self, stack: &Stack) -> Result<()> {
        Ok(disk::save(&self.stack_file(), stack)?)
    }

    /// The variables in one of this folder's env files; none if it is not there.
    pub(crate) fn read_env(path: &Path) -> Result<BTreeMap<String, String>> {
        if !path.exists() {
            return Ok(BTreeMap::new());
        }
        let entries = detect::dotenv::read(path, |_| None)?;
        Ok(entries.into_iter().map(|entry| (entry.key, entry.value)).collect())
    }

    /// Writes an env file that only its owner can read.
    pub(crate) fn write_env<'a>(
        path: &Path,
        pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<()> {
        let lines = pairs.into_iter().map(|(name, value)| detect::dotenv::line(name, value));
        Ok(disk::write_private(path, lines.collect::<String>().as_bytes())?)
    }
}

/// The projects that have a slot's folder.
pub(crate) fn slot_folders(home: &Path) -> Result<BTreeSet<ProjectName>> {
    let parent = SlotDir::parent(home);
    if disk::is_absent(&parent) {
        return Ok(BTreeSet::new());
    }
    let listing = fs::read_dir(&parent).on("list", &parent)?;
    let entries = listing.collect::<std::io::Result<Vec<_>>>().on("list", &parent)?;
    let folders = entries.into_iter().filter(|entry| entry.path().is_dir());
    Ok(folders.filter_map(|folder| ProjectName::parse(folder.file_name().to_str()?)).collect())
}
