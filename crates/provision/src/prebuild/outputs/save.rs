//! Saving the outputs of a step that has just run.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::task::{JoinHandle, spawn_blocking};

use super::draft::{Draft, remove_abandoned};
use super::entry::{Content, Entry, Manifest, SavedOutput, checksum};
use super::key::key_of;
use super::search::{Doubt, Verdict, search};
use super::traces::Traces;
use super::worktree::{changed_paths, is_direct, is_ignored, is_vacant};
use super::{DueStep, result_of};
use crate::base::clock::unix_time;
use crate::base::environment::Environment;
use crate::base::file_error::IoContext;
use crate::base::tree::{copy_entries, was_touched_after};
use crate::git::Git;
use crate::model::{Error, NoticeKind, Observer, Problem, Result};
use crate::prebuild::listing::{MOST_BYTES, prune};
use crate::state::{Host, Lock};

/// The space that must stay free after a copy, so that saving never makes the rest of `new` fail.
const SPARE_BYTES: u64 = 256 << 20;

/// The means to save a step's outputs, made before the step runs.
pub(crate) struct Saver {
    entry: Entry,
    /// Keeps other sandboxes from running the same step meanwhile.
    _lock: Option<Lock>,
    /// The doubts that the step's run in another sandbox raised.
    earlier_doubts: Vec<Doubt>,
    env: Environment,
    worktree: PathBuf,
    /// The main checkout, unless that is the worktree.
    main: Option<PathBuf>,
    outputs: Vec<PathBuf>,
    changed_before: BTreeSet<PathBuf>,
    /// The folders that the stack may fill while the step runs.
    data_folders: BTreeSet<PathBuf>,
}

/// Outputs that are being saved on another thread. If they change meanwhile, they are not kept.
pub(crate) struct Saving {
    step: String,
    outputs: Vec<PathBuf>,
    task: JoinHandle<Result<Content>>,
}

impl Saving {
    /// Whether writing at or below `path` can change the outputs.
    pub(crate) fn overlaps(&self, path: &Path) -> bool {
        self.outputs.iter().any(|output| output.starts_with(path) || path.starts_with(output))
    }

    /// Waits for the end, and says so if the outputs can never be copied.
    pub(crate) async fn finish(self, host: &Host, observer: Observer<'_>) {
        let Self { step, task, .. } = self;
        match result_of(task).await {
            Ok(Content::Refused { reason }) => {
                observer(NoticeKind::OutputsNotCopied { step, reason }.into());
            }
            Ok(_) => {}
            Err(error) => log_failure(&step, &error),
        }
        // What stays is removed by the next save, or by `gc`.
        let _ = prune(host).await;
    }
}

fn log_failure(step: &str, error: &Error) {
    tracing::debug!(step, %error, "the outputs are not saved");
}

impl Saver {
    pub(super) fn new(
        due: DueStep<'_>,
        entry: Entry,
        lock: Option<Lock>,
        earlier_doubts: Vec<Doubt>,
    ) -> Result<Self> {
        let env = due.host.env();
        let worktree = due.slot.worktree();
        Ok(Self {
            entry,
            _lock: lock,
            earlier_doubts,
            env: env.clone(),
            worktree: worktree.to_owned(),
            main: due.slot.checkout(due.host)?.repository.main.filter(|main| main != worktree),
            outputs: due.outputs(),
            changed_before: changed_paths(&Git::new(env, worktree), worktree)?,
            data_folders: due.slot.stack()?.data_folders,
        })
    }

    /// Begins to save the outputs of a step that has just passed. `due` has the digests as they are
    /// now. Once this returns, the rest of the worktree may change.
    pub(crate) fn start(self: Box<Self>, due: DueStep<'_>) -> Option<Saving> {
        let step = due.step.name.clone();
        let outputs = self.outputs.iter().map(|output| self.worktree.join(output)).collect();
        let started = self.try_to_start(due);
        let task = started.inspect_err(|error| log_failure(&step, error)).ok()?;
        Some(Saving { step, outputs, task })
    }

    fn try_to_start(self: Box<Self>, due: DueStep<'_>) -> Result<JoinHandle<Result<Content>>> {
        let ended = unix_time();
        let refusal = self.refusal()?;
        if refusal.is_none() && !self.entry.path().ends_with(key_of(due)?.to_string()) {
            return Err(Problem::new("its inputs changed while it ran").refused());
        }
        let traces = Traces::of(due.slot, due.config)?;
        let repository = due.slot.record.repository.clone();
        let step = due.step.name.clone();

        Ok(spawn_blocking(move || {
            remove_abandoned(self.entry.store());
            let draft = Draft::new(self.entry.store())?;
            let folder = draft.join("entry");
            fs::create_dir(&folder).on("create", &folder)?;

            let content = match refusal {
                Some(reason) => Content::Refused { reason },
                None => self.search_and_copy(&traces, ended, &folder)?,
            };
            let manifest = Manifest { repository, step, created: ended.as_secs(), content };
            self.entry.fill_with(&folder, &manifest)?;
            Ok(manifest.content)
        }))
    }

    /// The outputs that the step has made.
    fn made(&self) -> Vec<PathBuf> {
        let is_made = |output: &&PathBuf| !is_vacant(&self.worktree, output, true);
        self.outputs.iter().filter(is_made).cloned().collect()
    }

    /// Why a copy of the outputs could not stand in for the step, whatever is in them.
    fn refusal(&self) -> Result<Option<String>> {
        let made = self.made();
        if made.is_empty() {
            return Ok(Some("it made none of its outputs".to_owned()));
        }
        let git = Git::new(&self.env, &self.worktree);
        for output in &made {
            let path = self.worktree.join(output);
            if !is_direct(&path) {
                return Ok(Some(format!("{} is reached through a link", output.display())));
            }
            if !is_ignored(&git, output, &path)? {
                return Ok(Some(format!("git does not ignore {}", output.display())));
            }
        }

        let is_expected = |path: &&PathBuf| {
            let mut known = self.outputs.iter().chain(&self.data_folders);
            known.any(|known| path.starts_with(known) || known.starts_with(path))
        };
        let changed = changed_paths(&git, &self.worktree)?;
        let other = changed.difference(&self.changed_before).find(|path| !is_expected(path));
        Ok(other.map(|path| format!("it also wrote {}, which is no output", path.display())))
    }

    /// Copies the outputs into `folder`, unless they have traces of this sandbox.
    fn search_and_copy(&self, traces: &Traces, ended: Duration, folder: &Path) -> Result<Content> {
        let made = self.made();
        let bytes = match search(
            &self.worktree,
            self.main.as_deref(),
            &made,
            traces,
            &self.earlier_doubts,
        )? {
            Verdict::Clean { bytes } => bytes,
            Verdict::Tied(reason) => return Ok(Content::Refused { reason }),
            Verdict::Doubted(doubts) => return Ok(Content::Doubted { doubts }),
        };
        if bytes > MOST_BYTES {
            return Ok(Content::Refused { reason: "its outputs are too large to keep".to_owned() });
        }
        let disk = rustix::fs::statvfs(folder).map_err(Into::into).on("read", folder)?;
        if disk.f_bavail.saturating_mul(disk.f_frsize) < bytes + SPARE_BYTES {
            return Err(Problem::new("the disk is nearly full").refused());
        }

        let mut saved = Vec::new();
        for (number, path) in made.iter().enumerate() {
            let copied = copy_entries(&self.worktree.join(path), &folder.join(number.to_string()))?;
            if copied.iter().any(|entry| was_touched_after(&entry.path, ended)) {
                return Err(Problem::new("an output was changed after the step").refused());
            }
            let bytes = copied.iter().map(|entry| entry.metadata.len()).sum();
            saved.push(SavedOutput { path: path.clone(), bytes, checksum: checksum(&copied) });
        }
        Ok(Content::Saved(saved))
    }
}
