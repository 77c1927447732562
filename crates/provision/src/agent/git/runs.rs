//! Keeping the container's git folders in step during a run, and after one whose berth was killed.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use runtime::agent::{Outcome, Run, Warning};
use tempfile::NamedTempFile;

use super::AgentGit;
use super::changes::fingerprint;
use super::exchange::exchange;
use super::repository::AgentRepository;
use crate::base::disk;
use crate::base::file_error::IoContext;
use crate::model::{Event, Observer, Result, Scope};
use crate::state::{Host, list_slots};

/// How often both sides are looked at for changes during a run.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How often the last exchange is tried, as an editor on the host may hold git's lock for a moment.
const LAST_ATTEMPTS: usize = 3;

/// The git folders of a run that is about to start.
#[derive(Debug)]
pub(in crate::agent) struct GitRun {
    git: AgentGit,
    /// A file that says that there may be work to import. It is named after the sandbox's project,
    /// and locked while this berth lives.
    marker: Option<NamedTempFile>,
}

impl AgentGit {
    /// Notes that a run is about to start.
    pub(in crate::agent) fn begin_run(&self) -> Result<GitRun> {
        let mut marker = None;
        if self.repository.is_some() {
            let folder = markers_folder(&self.host);
            disk::create_private_dir(&folder)?;
            let prefix = format!("{}.", self.slot.project());
            let mut builder = tempfile::Builder::new();
            let file = builder.prefix(&prefix).disable_cleanup(true).tempfile_in(&folder);
            let file = file.on("create", &folder)?;
            file.as_file().lock().on("lock", file.path())?;
            marker = Some(file);
        }
        Ok(GitRun { git: self.clone(), marker })
    }
}

impl GitRun {
    /// Keeps both sides in step while `run` lasts. Its exit is reported once its work is imported.
    pub(in crate::agent) fn follow(self, run: Run) -> Run {
        let (ended, has_ended) = mpsc::channel();
        let following = tokio::task::spawn_blocking(move || {
            let (events, received) = mpsc::channel();
            let observer = |event| drop(events.send(event));
            self.poll_until(&has_ended, &observer);
            self.finish(&observer);

            let warnings = received.try_iter().filter_map(|event| match event {
                Event::Warning(problem) => Some(Warning::new(problem.message, problem.hint)),
                _ => None,
            });
            warnings.collect()
        });
        run.before_exit(async move |outcome| {
            drop(ended);
            let warnings: Vec<_> = following.await.unwrap_or_default();
            if outcome != Outcome::Exposed || warnings.is_empty() {
                return warnings;
            }
            // They quote names that the command chose.
            let message = "not all of the command's work in git is on its branch".to_owned();
            vec![Warning::new(message, Some("see `git for-each-ref refs/berth`".to_owned()))]
        })
    }

    /// What fails here is tried again after the next change, and at the end.
    fn poll_until(&self, has_ended: &Receiver<()>, observer: Observer<'_>) {
        let record = &self.git.slot.record;
        let mut seen = None;
        while has_ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let _ = self.git.update_mirrors();
            let Some(repository) = &self.git.repository else { continue };
            let now = fingerprint(&[repository.folder.path(), &record.git_dir, &record.repository]);
            if now.is_none() || now != seen {
                seen = now;
                let _ = exchange(repository, observer);
            }
        }
    }

    fn finish(self, observer: Observer<'_>) {
        let Some(repository) = &self.git.repository else { return };
        let mut outcome = exchange(repository, observer);
        for _ in 1..LAST_ATTEMPTS {
            if outcome.is_err() {
                std::thread::sleep(POLL_INTERVAL);
                outcome = exchange(repository, observer);
            }
        }
        let outcome = outcome.and_then(|()| repository.warn_of_files_behind(observer));
        match outcome.and_then(|()| repository.warn_if_unsettled(observer)) {
            Ok(()) => drop(self.marker.map(NamedTempFile::close)),
            // A forced removal takes the repository from under its runs.
            Err(_) if !repository.folder.path().exists() => {}
            Err(error) => observer(repository.failure(&error)),
        }
    }
}

/// Imports the work of each run that ended without doing so. What fails is tried again by the next
/// command, and reported by `run` and `done`.
pub(crate) fn import_after_killed_runs(host: &Host, observer: Observer<'_>) {
    for marker in disk::readable_entries(&markers_folder(host)) {
        let Ok(file) = File::open(marker.path()) else { continue };
        if file.try_lock().is_err() {
            continue;
        }
        let Ok(slots) = list_slots(host, Scope::All) else { return };
        let name = PathBuf::from(marker.file_name());
        let slot =
            slots.iter().find(|slot| name.file_stem() == Some(slot.project().as_str().as_ref()));
        let repository = slot.map(|slot| AgentRepository::of(host, slot));
        if repository.is_none_or(|repository| exchange(&repository, observer).is_ok()) {
            let _ = fs::remove_file(marker.path());
        }
    }
}

fn markers_folder(host: &Host) -> PathBuf {
    host.home().join("agent-git")
}
