//! Whether a sandbox has the focus: the record of its forwarder, and the lock that this holds.
//!
//! The record counts only while the lock is held, so neither a kill nor a reboot leaves a mark.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::lock_file::is_still_at;
use super::slot_dir::SlotDir;
use crate::base::disk::{self, Stored};
use crate::base::file_error::{FileResult, IoContext};
use crate::model::Focus;

/// The content of `focus.json`, which only the forwarder writes.
#[derive(Serialize, Deserialize)]
pub(crate) struct FocusRecord {
    /// The forwarder's process id.
    pub(crate) forwarder: u32,
    pub(crate) focus: Focus,
}

impl Stored for FocusRecord {
    const VERSION: u32 = 1;
}

impl FocusRecord {
    /// The record of the sandbox's forwarder, if that runs and listens.
    pub(crate) fn current(dir: &SlotDir) -> FileResult<Option<Self>> {
        if FocusLock::open(dir).is_some_and(|lock| lock.is_held_by_another()) {
            return Self::load(dir);
        }
        Ok(None)
    }

    /// The record, whether or not its forwarder still runs.
    pub(crate) fn load(dir: &SlotDir) -> FileResult<Option<Self>> {
        disk::load(&dir.focus_file())
    }

    pub(crate) fn save(&self, dir: &SlotDir) -> FileResult<()> {
        disk::save(&dir.focus_file(), self)
    }
}

/// The open lock file of one forwarder. Each makes a new one, and ends once that is removed.
#[derive(Debug)]
pub(crate) struct FocusLock {
    file: File,
    path: PathBuf,
}

impl FocusLock {
    /// Makes the file, which must not exist, and locks it for as long as this value lives.
    pub(crate) fn create(dir: &SlotDir) -> FileResult<Self> {
        let path = dir.focus_lock_file();
        let file = File::create_new(&path).on("create", &path)?;
        // Only a command that asks whether it is held can have it, and only for a moment.
        file.lock().on("lock", &path)?;
        Ok(Self { file, path })
    }

    /// Opens the file that a forwarder has made, if there is one.
    pub(crate) fn open(dir: &SlotDir) -> Option<Self> {
        let path = dir.focus_lock_file();
        Some(Self { file: File::open(&path).ok()?, path })
    }

    pub(crate) fn is_held_by_another(&self) -> bool {
        matches!(self.file.try_lock_shared(), Err(TryLockError::WouldBlock))
    }

    pub(crate) fn is_removed(&self) -> bool {
        !is_still_at(&self.file, &self.path)
    }
}
