//! The note of a job that is under way, so that the next command can end it after a kill.
//!
//! Each sandbox has one file for this, and a lock on that file which is held while the job runs.

use std::path::{Path, PathBuf};

use runtime::Labels;
use serde::{Deserialize, Serialize};

use crate::base::disk;
use crate::base::disk::{Stored, stored_files_in};
use crate::base::file_error::{FileError, IoContext};
use crate::base::random::random_text;
use crate::model::{Event, Observer, Problem, Result, Scope};
use crate::processes::end_job_tree;
use crate::state::{Host, Lock, Slot, acquire_lock, list_slots, try_acquire_lock};

/// The variable that holds the mark of a job in a container.
pub(super) const MARK_VARIABLE: &str = "BERTH_STEP_MARK";
/// The label that holds the mark of a job on a container of its own.
pub(crate) const MARK_LABEL: &str = "berth.step";

/// What finds all that a job has started.
#[derive(Serialize, Deserialize)]
struct Note {
    mark: u64,
    #[serde(flatten)]
    place: JobPlace,
}

impl Stored for Note {
    const VERSION: u32 = 1;
}

/// Where a job runs.
#[derive(Serialize, Deserialize)]
#[serde(tag = "place", rename_all = "snake_case")]
pub(super) enum JobPlace {
    Host,
    /// In a container that stays.
    Exec {
        container: String,
    },
    /// In a container of its own.
    OneOff,
}

/// A job's claim to be the one that runs in its sandbox.
pub(super) struct UnderWay {
    file: PathBuf,
    note: Note,
    _lock: Lock,
}

impl UnderWay {
    /// Notes a job that is about to run, after ending the one that a kill may have left.
    pub(super) async fn begin(host: &Host, slot: &Slot, place: JobPlace) -> Result<Self> {
        let file = note_file(host, slot);
        let lock = acquire_lock(host, &file, "setup", &|_| {}).await?;
        end_noted(host, &file).await?;

        let digits = random_text(b"123456789", 18)?;
        let note = Note { mark: digits.parse().unwrap_or(u64::MAX), place };
        disk::create_private_dir(&notes_folder(host))?;
        disk::save(&file, &note)?;
        Ok(Self { file, note, _lock: lock })
    }

    /// The number that tells the job's processes and containers from all others.
    pub(super) fn mark(&self) -> u64 {
        self.note.mark
    }

    /// Ends all that the job has started.
    pub(super) async fn end(&self, host: &Host) -> Result<()> {
        self.note.end(host).await
    }

    /// Drops the note. What the job has started for later, such as a build daemon, stays.
    pub(super) fn finish(&self) -> Result<()> {
        Ok(disk::remove_file(&self.file)?)
    }
}

impl Note {
    async fn end(&self, host: &Host) -> Result<()> {
        if !matches!(self.place, JobPlace::Exec { .. }) {
            end_job_tree(self.mark).await.on("end the step noted in", &notes_folder(host))?;
        }
        match &self.place {
            JobPlace::Host => {}
            JobPlace::Exec { container } => {
                host.engine().await?.kill_marked(container, self.mark).await?;
            }
            JobPlace::OneOff => {
                let labels = Labels::new().with(MARK_LABEL, self.mark.to_string());
                host.engine().await?.remove(&labels).await?;
            }
        }
        Ok(())
    }
}

/// Ends the jobs of commands that were killed, or whose futures were dropped.
pub(crate) async fn end_abandoned_jobs(host: &Host, observer: Observer<'_>) {
    let folder = notes_folder(host);
    for file in stored_files_in(&folder).into_iter().map(|name| folder.join(name)) {
        let Ok(Some(_lock)) = try_acquire_lock(host, &file, "setup") else { continue };
        let slots = list_slots(host, Scope::All).unwrap_or_default();
        let slot = slots.iter().find(|slot| note_file(host, slot) == file);
        let host = &slot.map_or_else(|| host.clone(), |slot| slot.host(host));
        if let Err(error) = end_noted(host, &file).await {
            let message = format!("could not end a step that was cut short: {error}");
            observer(Event::Warning(Problem::new(message)));
        }
    }
}

/// Whether a command is running a job in the sandbox now.
pub(super) fn is_job_under_way(host: &Host, slot: &Slot) -> Result<bool> {
    Ok(try_acquire_lock(host, &note_file(host, slot), "setup")?.is_none())
}

async fn end_noted(host: &Host, file: &Path) -> Result<()> {
    match disk::load::<Note>(file) {
        Ok(None) => return Ok(()),
        Ok(Some(note)) => note.end(host).await?,
        Err(FileError::Damaged { .. }) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(disk::remove_file(file)?)
}

fn notes_folder(host: &Host) -> PathBuf {
    host.home().join("steps")
}

fn note_file(host: &Host, slot: &Slot) -> PathBuf {
    notes_folder(host).join(slot.project().as_str())
}
