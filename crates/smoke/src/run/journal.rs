//! The journal of what is still to be cleaned up. Each entry is saved before the step that needs
//! it, so that the next run can finish after a kill.
//!
//! The file is a [`State`], followed by a line for each later [`Change`]. So a step costs one short
//! write, however many resources there are.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::step_runner::Bindings;
use crate::Error;

const VERSION: u64 = 2;
const FILE: &str = "journal.json";

/// All that the journal knows.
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

/// What has happened to one resource.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Change {
    /// It is about to be created.
    Add(Record),
    /// More is known of it.
    Replace(Record),
    /// The one with this name is being removed, and so may already be gone.
    Removing(String),
    /// The one with this name needs no more clean-up.
    Drop(String),
}

impl State {
    /// Searches from the end, because the newest resource is the first to be removed.
    fn position(&self, name: &str) -> Option<usize> {
        self.records.iter().rposition(|record| record.name() == name)
    }

    fn apply(&mut self, change: Change) {
        let name = match &change {
            Change::Add(record) => return self.records.push(record.clone()),
            Change::Replace(record) => record.name(),
            Change::Removing(name) | Change::Drop(name) => name,
        };
        let Some(index) = self.position(name) else { return };
        match change {
            Change::Add(record) | Change::Replace(record) => self.records[index] = record,
            Change::Removing(_) => self.records[index].stage = Stage::Removing,
            Change::Drop(_) => drop(self.records.remove(index)),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.checkpoint.is_none()
    }
}

/// The journal of one state folder, locked for this process.
pub(super) struct Journal {
    dir: PathBuf,
    state: Mutex<State>,
    /// The file, while it is known to end with a whole line that this process wrote.
    file: Mutex<Option<File>>,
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
        Ok(Self { dir: dir.to_owned(), state: Mutex::new(state), file: Mutex::default(), lock })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn record(&self, name: &str) -> Option<Record> {
        let state = self.state();
        state.records.get(state.position(name)?).cloned()
    }

    /// Makes a change, and returns once it would survive a power cut. If it cannot be saved, this
    /// process still knows of it and can clean up.
    pub(super) fn append(&self, change: Change) -> Result<(), Error> {
        let mut state = self.state();
        let line = json_line(&change);
        state.apply(change);
        self.write(|file| match file {
            Some(mut file) => {
                file.write_all(&line?)?;
                file.sync_data().map(|()| file)
            }
            None => self.replace_file(&state),
        })
    }

    /// Makes any change, as safely as [`append`](Self::append), by writing the whole file again.
    pub(super) fn update(&self, change: impl FnOnce(&mut State)) -> Result<(), Error> {
        let mut state = self.state();
        change(&mut state);
        self.write(|_| self.replace_file(&state))
    }

    /// Hands the open file to `write`, and keeps the one that it returns.
    fn write(&self, write: impl FnOnce(Option<File>) -> io::Result<File>) -> Result<(), Error> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        *file = Some(write(file.take()).map_err(Error::io(&self.dir.join(FILE)))?);
        Ok(())
    }

    fn replace_file(&self, state: &State) -> io::Result<File> {
        // Readable by the owner alone, as an id may be a credential.
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(&json_line(state)?)?;
        file.as_file().sync_all()?;
        let file = file.persist(self.dir.join(FILE))?;
        File::open(&self.dir)?.sync_all()?;
        Ok(file)
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // This drops the ids of what is gone. Without it the file says the same, at more length.
        if self.file.get_mut().is_ok_and(|file| file.is_some()) {
            let _ = self.update(|_| {});
        }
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

fn json_line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

/// Reads a journal. One of version 1 is a state with no changes after it.
fn decode(bytes: &[u8]) -> Result<State, String> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<serde_json::Value>();
    let first = values.next().ok_or("it is empty")?.map_err(|error| error.to_string())?;
    if let Some(version) = first["version"].as_u64().filter(|version| *version > VERSION) {
        return Err(format!("it has version {version}; upgrade berth"));
    }
    let mut state: State = serde_json::from_value(first).map_err(|error| error.to_string())?;
    state.version = VERSION;

    // A line with no end was cut off by a crash, before the step that it announces.
    let lines = bytes[values.byte_offset()..].split_inclusive(|byte| *byte == b'\n');
    for line in lines.filter(|line| line.ends_with(b"\n") && !line.trim_ascii().is_empty()) {
        state.apply(serde_json::from_slice(line).map_err(|error| error.to_string())?);
    }
    Ok(state)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(number: usize) -> Record {
        let bindings = Bindings::named(format!("smoke{number}"));
        let stage = Stage::Creating;
        Record { run: "run".into(), resource: "note".into(), address: None, stage, bindings }
    }

    #[test]
    fn a_change_adds_one_line_and_a_file_that_is_cut_anywhere_after_its_first_opens() {
        let dir = tempfile::tempdir().unwrap();
        let journal = Journal::open(dir.path()).unwrap();
        for number in 0..3 {
            journal.append(Change::Add(record(number))).unwrap();
        }
        journal.append(Change::Removing("smoke0".into())).unwrap();
        journal.append(Change::Drop("smoke2".into())).unwrap();

        let text = fs::read_to_string(dir.path().join(FILE)).unwrap();
        assert_eq!(text.lines().count(), 5);
        let cuts = text.find('\n').unwrap()..=text.len();
        let mut counts: Vec<_> =
            cuts.map(|end| decode(&text.as_bytes()[..end]).unwrap().records.len()).collect();
        counts.dedup();
        assert_eq!(counts, [1, 2, 3, 2]);

        drop(journal);
        assert!(!fs::read_to_string(dir.path().join(FILE)).unwrap().contains("smoke2"));
        let reopened = Journal::open(dir.path()).unwrap();
        assert_eq!(reopened.record("smoke0").unwrap().stage, Stage::Removing);
    }
}
