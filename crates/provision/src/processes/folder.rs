//! The folder that a slot has for each process, and the files in it.
//!
//! Commands write the [`Run`] and the markers, under the worktree's lock. The supervisor writes the
//! [`Report`] and the log.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::tag::Tag;
use crate::base::disk::{self, Stored};
use crate::base::random::{LETTERS_AND_DIGITS, random_text};
use crate::base::rotating_log::RotatingLog;
use crate::model::Result;
use crate::state::SlotDir;

/// How many characters a run's id has.
const ID_LENGTH: usize = 16;

/// One process's private folder, which need not exist.
#[derive(Clone, Debug)]
pub(crate) struct ProcessFolder {
    name: String,
    path: PathBuf,
}

/// `run.json`: what was started. It is saved before the start, and removed after the end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    /// A digest of all that it was started with.
    pub(crate) fingerprint: String,
    /// The program and its arguments.
    pub(crate) words: Vec<String>,
    /// The folder that it runs in.
    pub(crate) dir: PathBuf,
    /// The sandbox's port that it is to listen on.
    pub(crate) port: Option<u16>,
}

impl Stored for Run {
    const VERSION: u32 = 1;
}

/// `report.json`: how a run is going, as its supervisor last saw it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Report {
    pub(super) supervisor: u32,
    pub(super) phase: Phase,
    /// How it last ended, if it has. A signal counts as 128 and its number.
    pub(super) exit_code: Option<i64>,
    pub(super) restarts: u32,
}

impl Stored for Report {
    const VERSION: u32 = 1;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    Starting,
    Running,
    /// It has crashed, and is not ready again yet.
    Restarting,
    /// It is a worker, and has exited with 0.
    Completed,
    /// It has ended, and is not started again.
    Exited,
}

impl ProcessFolder {
    pub(crate) fn new(slot: &SlotDir, name: &str) -> Self {
        Self { name: name.to_owned(), path: slot.processes_folder().join(name) }
    }

    /// The folders that the slot has, also those of processes that have left `infra.toml`.
    pub(crate) fn all(slot: &SlotDir) -> Vec<Self> {
        let mut names = disk::stored_files_in(&slot.processes_folder());
        names.sort();
        names.iter().map(|name| Self::new(slot, name)).collect()
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn tag(&self) -> Tag {
        Tag::of(&self.path)
    }

    pub(super) fn log(&self) -> RotatingLog {
        RotatingLog::at(self.path.join("log"))
    }

    /// What was started, unless that has been stopped since.
    pub(crate) fn run(&self) -> Result<Option<Run>> {
        Ok(disk::load(&self.run_file())?)
    }

    /// Saves `run`, and returns the id under which a supervisor may carry it out.
    pub(super) fn begin_run(&self, run: &Run) -> Result<String> {
        let id = random_text(LETTERS_AND_DIGITS, ID_LENGTH)?;
        disk::create_private_dir(&self.path)?;
        disk::remove_file(&self.report_file())?;
        disk::save(&self.run_file(), run)?;
        disk::write_private(&self.wanted_file(), id.as_bytes())?;
        disk::remove_file(&self.untrusted_file())?;
        Ok(id)
    }

    /// The id of the run that is to go on, if one is.
    pub(super) fn wanted_run(&self) -> Option<String> {
        disk::read_text(&self.wanted_file()).ok().flatten()
    }

    /// Keeps the supervisor from starting anything more. It needs no room on the disk.
    pub(super) fn cancel_run(&self) -> Result<()> {
        Ok(disk::remove_file(&self.wanted_file())?)
    }

    /// Forgets a run of which no process is left.
    pub(super) fn end_run(&self) -> Result<()> {
        for file in [self.untrusted_file(), self.report_file(), self.run_file()] {
            disk::remove_file(&file)?;
        }
        Ok(())
    }

    pub(super) fn report(&self) -> Result<Option<Report>> {
        Ok(disk::load(&self.report_file())?)
    }

    pub(super) fn save_report(&self, report: &Report) -> Result<()> {
        Ok(disk::save(&self.report_file(), report)?)
    }

    /// Notes that it is down because the worktree's code needs trust.
    pub(crate) fn mark_untrusted(&self) -> Result<()> {
        disk::create_private_dir(&self.path)?;
        Ok(disk::write_private(&self.untrusted_file(), b"")?)
    }

    pub(crate) fn is_untrusted(&self) -> bool {
        self.untrusted_file().exists()
    }

    fn run_file(&self) -> PathBuf {
        self.path.join("run.json")
    }

    fn report_file(&self) -> PathBuf {
        self.path.join("report.json")
    }

    fn wanted_file(&self) -> PathBuf {
        self.path.join("wanted")
    }

    fn untrusted_file(&self) -> PathBuf {
        self.path.join("untrusted")
    }
}
