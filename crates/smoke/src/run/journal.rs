//! The journal of what is still to be cleaned up. Each entry is saved before the step that needs
//! it, so that the next run can finish after a kill.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::step_runner::Bindings;
use crate::Error;

const VERSION: u64 = 1;
const FILE: &str = "journal.json";

/// The content of the journal file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct State {
    version: u64,
    /// The run whose checkpoint has not been restored yet.
    pub(super) checkpoint: Option<String>,
    /// In order of creation.
    pub(super) records: Vec<Record>,
}

/// A resource that may exist. It holds values and no command, so a corrected `remove` applies to
/// it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) run: String,
    pub(super) resource: String,
    pub(super) address: Option<String>,
    pub(super) stage: Stage,
    pub(super) bindings: Bindings,
}

/// How far a resource is known to have got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// Its creation began, with no success seen.
    Creating,
    Created,
    /// Its removal began, with no end seen.
    Removing,
}

impl Record {
    pub(super) fn name(&self) -> &str {
        &self.bindings.own.name
    }
}

impl State {
    /// Adds `record`, or replaces the one with its name.
    pub(super) fn put(&mut self, record: &Record) {
        match self.records.iter_mut().find(|old| old.name() == record.name()) {
            Some(old) => old.clone_from(record),
            None => self.records.push(record.clone()),
        }
    }

    /// Notes that the resource is being removed, and so may already be gone.
    pub(super) fn mark_removing(&mut self, name: &str) {
        for record in self.records.iter_mut().filter(|record| record.name() == name) {
            record.stage = Stage::Removing;
        }
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.records.retain(|record| record.name() != name);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.checkpoint.is_none()
    }
}

/// The journal of one state folder, locked for this process.
pub(super) struct Journal {
    dir: PathBuf,
    state: Mutex<State>,
    lock: File,
}

impl Journal {
    /// Takes the journal in `dir` for this process alone, until it is dropped or the process dies.
    pub(super) fn open(dir: &Path) -> Result<Self, Error> {
        fs::create_dir_all(dir).map_err(Error::io(dir))?;
        let lock_path = dir.join("journal.lock");
        let lock = File::create(&lock_path).map_err(Error::io(&lock_path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Busy { state_dir: dir.to_owned() },
            TryLockError::Error(error) => Error::io(&lock_path)(error),
        })?;
        let path = dir.join(FILE);
        let state = match fs::read(&path) {
            Ok(bytes) => decode(&bytes).map_err(|reason| Error::Journal { path, reason })?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                State { version: VERSION, checkpoint: None, records: Vec::new() }
            }
            Err(error) => return Err(Error::io(&path)(error)),
        };
        Ok(Self { dir: dir.to_owned(), state: Mutex::new(state), lock })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn record(&self, name: &str) -> Option<Record> {
        self.state().records.iter().find(|record| record.name() == name).cloned()
    }

    /// Makes a change, and returns once it would survive a power cut. If it cannot be saved, this
    /// process still knows of it and can clean up.
    pub(super) fn update(&self, change: impl FnOnce(&mut State)) -> Result<(), Error> {
        let mut state = self.state();
        change(&mut state);
        let path = self.dir.join(FILE);
        self.save(&state, &path).map_err(Error::io(&path))
    }

    fn save(&self, state: &State, path: &Path) -> io::Result<()> {
        // Readable by the owner alone, as an id may be a credential.
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(&serde_json::to_vec_pretty(state)?)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(&self.dir)?.sync_all()
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread is starting has the file too.
        let _ = self.lock.unlock();
    }
}

/// Whether a reset is all that the journal in `state_dir` has left of a run. The run may have been
/// killed during that reset, and so have left the sandbox unable to run anything.
///
/// # Errors
///
/// If the journal is in use, damaged, or cannot be read.
pub fn awaits_reset(state_dir: impl AsRef<Path>) -> Result<bool, Error> {
    let journal = Journal::open(state_dir.as_ref())?;
    let State { checkpoint, records, .. } = &*journal.state();
    Ok(checkpoint.as_ref().is_some_and(|run| records.iter().all(|record| record.run != *run)))
}

fn decode(bytes: &[u8]) -> Result<State, String> {
    let value: serde_json::Value = serde_json::from_slice(bytes).map_err(|e| e.to_string())?;
    match value["version"].as_u64() {
        Some(version) if version > VERSION => {
            Err(format!("it has version {version}; upgrade berth"))
        }
        _ => serde_json::from_value(value).map_err(|error| error.to_string()),
    }
}
