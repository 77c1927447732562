//! A run of a matrix, in three steps: lock the sandbox, prepare the program's place, run the cases.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use provision::{Berth, Observer, State, Target};
use sha2::{Digest, Sha256};
use smoke::{Cancel, Event, Leak, Matrix, Place, Report, Selection, Smoke, Variables};

use crate::addresses::Addresses;
use crate::checkpoint::Checkpoint;
use crate::error::means_no_sandbox;
use crate::matrix::{self, EnvFile};
use crate::sandbox::SmokeSandbox;
use crate::{AllowedFolders, CheckpointObserver, Error, Result};

/// A matrix with its clean-up journal and the lock on its sandbox, which need not be running.
pub struct LockedRun {
    berth: Berth,
    target: Target,
    matrix: Matrix,
    journal: PathBuf,
    /// `None` for a matrix whose sandbox is remote.
    local: Option<LocalSandbox>,
}

/// The berth sandbox of a run.
struct LocalSandbox {
    checkpoint: Checkpoint,
    is_running: bool,
}

/// A run that has everything it needs to start.
#[derive(Debug)]
pub struct ReadyRun {
    sandbox: SmokeSandbox,
    matrix: Matrix,
    variables: Variables,
    journal: PathBuf,
}

/// What a run does.
#[derive(Debug)]
pub struct RunOptions {
    /// The cases to run. With `None`, it only finishes the clean-up of an earlier run.
    pub selection: Option<Selection>,
    /// How many cases run side by side.
    pub jobs: usize,
    /// Whether to take a checkpoint and restore it at the end. A remote sandbox never has one.
    pub reset: bool,
    /// Whether to confine a program on the host to the sandbox, where the system can.
    pub redirect: bool,
    /// The command line that the report gives for repeating a case, without the case's name.
    pub repeat_with: Vec<String>,
}

impl LockedRun {
    /// Finds the journal of `matrix` and, unless its sandbox is remote, locks that of `target`.
    pub async fn lock(
        berth: &Berth,
        target: &Target,
        matrix: Matrix,
        observer: CheckpointObserver,
    ) -> Result<Self> {
        let file = matrix.path().canonicalize()?;
        let berth = berth.clone();
        let target = target.clone();
        if *matrix.place() == Place::Remote {
            let journal = make_journal_dir(berth.home(), &file)?;
            return Ok(Self { berth, target, matrix, journal, local: None });
        }

        let sandbox = match berth.find(&target) {
            Err(error) if means_no_sandbox(&error) => return Err(Error::NoSandbox(error)),
            found => found?,
        };
        let status = sandbox.status().await?;
        // In the slot's folder, the journal is removed with the data that it describes. With a
        // relative path as its key, it follows a worktree that is moved.
        let key = file.strip_prefix(sandbox.worktree()).unwrap_or(&file);
        let journal = make_journal_dir(&status.slot_dir, key)?;

        let local = LocalSandbox {
            checkpoint: Checkpoint::lock(sandbox, &status.slot_dir, observer)?,
            is_running: matches!(status.state, State::Running | State::Degraded),
        };
        Ok(Self { berth, target, matrix, journal, local: Some(local) })
    }

    /// Gives up an earlier run's clean-up and its checkpoint. Returns what that run leaves behind.
    pub async fn forget(self) -> Result<Vec<Leak>> {
        if let Some(local) = &self.local {
            local.checkpoint.discard().await?;
        }
        Ok(smoke::forget(&self.journal)?)
    }

    /// Reads the matrix's variables, which may use those of `shell`, and prepares the place where
    /// its program runs. `observer` follows the making of the agent container, if that is the
    /// place.
    pub async fn prepare(
        self,
        mut allowed: AllowedFolders,
        shell: BTreeMap<String, String>,
        observer: Observer<'_>,
    ) -> Result<ReadyRun> {
        let Self { berth, target, matrix, journal, local } = self;
        let variables = matrix::variables(&matrix, EnvFile::Required, &allowed, shell)?;
        let checkpoint = match local {
            Some(local) => Some(local.into_running(&journal).await?),
            None => None,
        };

        let place = matrix.place();
        let mut sandbox =
            SmokeSandbox::open(&berth, &target, place, matrix.dir(), observer).await?;
        if let Some(checkpoint) = checkpoint {
            let addresses = Addresses::find(checkpoint.sandbox(), place).await?;
            // The files that a matrix generates are written beside its journal.
            allowed.add(&journal);
            sandbox = sandbox.for_run(checkpoint, addresses, allowed);
        }

        let variables = sandbox.add_variables(variables);
        Ok(ReadyRun { sandbox, matrix, variables, journal })
    }
}

impl LocalSandbox {
    /// Fails unless the sandbox runs. A reset that was cut short may have stopped any part of it,
    /// so that is finished first.
    async fn into_running(self, journal: &Path) -> Result<Checkpoint> {
        let Self { checkpoint, is_running } = self;
        if checkpoint.sandbox().has_checkpoint() && smoke::awaits_reset(journal)? {
            let journal = journal.to_owned();
            let finish = move || {
                smoke::end_daemons(journal)?;
                checkpoint.save_present_data()?;
                checkpoint.reset()?;
                Ok(checkpoint)
            };
            return tokio::task::spawn_blocking(finish).await?;
        }
        if !is_running {
            return Err(Error::NotRunning { sandbox: checkpoint.sandbox().name().clone() });
        }
        Ok(checkpoint)
    }
}

impl fmt::Debug for LockedRun {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("LockedRun").field("journal", &self.journal).finish_non_exhaustive()
    }
}

impl ReadyRun {
    /// Runs the cases and cleans up. Stop it through `cancel`: dropping the future does not.
    pub async fn run(
        self,
        options: RunOptions,
        cancel: Cancel,
        on_event: impl Fn(Event<'_>) + Send + Sync + 'static,
    ) -> Result<Report> {
        let Self { mut sandbox, matrix, variables, journal } = self;
        if options.redirect {
            sandbox.confine(&matrix)?;
        }
        let dir = matrix.dir().canonicalize()?;
        let run = move |sandbox: &SmokeSandbox| {
            let mut smoke = Smoke::new(&matrix, sandbox)
                .variables(variables)
                .jobs(options.jobs)
                .repeat_with(options.repeat_with)
                .reset(options.reset && *matrix.place() != Place::Remote)
                .cancel(cancel)
                .on_event(on_event);
            if let Some(root) = matrix::worktree_root(&dir) {
                smoke = smoke.repository(root);
            }
            match &options.selection {
                Some(selection) => smoke.run(&journal, selection),
                None => smoke.clean_up(&journal),
            }
        };
        sandbox.run_blocking(run).await
    }
}

/// Makes the folder below `parent` for the journal of the matrix in `file`.
fn make_journal_dir(parent: &Path, file: &Path) -> Result<PathBuf> {
    let digest = Sha256::digest(file.as_os_str().as_encoded_bytes());
    let dir = parent.join("smoke").join(hex::encode(&digest[..8]));
    match DirBuilder::new().recursive(true).mode(0o700).create(&dir) {
        Ok(()) => Ok(dir),
        Err(cause) => Err(Error::JournalFolder { dir, cause }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_is_in_the_folder_where_earlier_releases_left_it() {
        let home = tempfile::tempdir().unwrap();
        let dir = make_journal_dir(home.path(), Path::new("smoke.toml")).unwrap();
        assert_eq!(dir, home.path().join("smoke/fcebdb7879ea2b37"));
    }
}
