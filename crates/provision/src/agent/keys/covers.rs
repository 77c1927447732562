//! The agent's versions of the files that hold keys, which are mounted over those.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use runtime::agent::{Run, Warning, Workspace};

use crate::model::{Event, Observer, Problem, Result};
use crate::project::files::{ContainerWrite, OwnVersion, carry_back, mark_covered};
use crate::state::{Host, Slot, lock_slot, try_acquire_lock};

/// The files that an agent sees with stand-ins.
#[derive(Debug, Default)]
pub(in crate::agent) struct Covers(Vec<Cover>);

#[derive(Debug)]
struct Cover {
    /// The worktree's file.
    path: PathBuf,
    relative: PathBuf,
    version: PathBuf,
    _mark: Option<File>,
}

impl Covers {
    /// Has the agent see `text` in place of the worktree's file.
    pub(super) fn add(&mut self, slot: &Slot, relative: &Path, text: String) -> Result<()> {
        let path = slot.worktree().join(relative);
        let Ok(file) = path.metadata() else { return Ok(()) };
        let version = OwnVersion::write_for_agent(&slot.dir, relative, text, &file)?;
        let _mark = mark_covered(&path);
        self.0.push(Cover { path, relative: relative.to_owned(), version, _mark });
        Ok(())
    }

    /// Each file's path in the worktree, with the agent's version of it.
    pub(in crate::agent) fn versions(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.0.iter().map(|cover| (cover.relative.as_path(), cover.version.as_path()))
    }

    pub(in crate::agent) fn apply(&self, workspace: Workspace) -> Workspace {
        self.0.iter().fold(workspace, |workspace, it| workspace.cover(&it.path, &it.version))
    }

    /// Has `run` end by merging its writes into the worktree's files.
    pub(in crate::agent) fn follow(&self, run: Run, host: &Host, slot: &Slot) -> Run {
        if self.0.is_empty() {
            return run;
        }
        let (host, slot) = (host.clone(), slot.clone());
        run.before_exit(async move |_| {
            let problems = tokio::task::spawn_blocking(move || after_run(&host, &slot));
            let problems = problems.await.unwrap_or_default();
            problems.into_iter().map(|it| Warning::new(it.message, it.hint)).collect()
        })
    }
}

/// Merges the writes, and returns what the user should know. While another command works on the
/// sandbox, they are left for the next.
fn after_run(host: &Host, slot: &Slot) -> Vec<Problem> {
    let (sender, events) = mpsc::channel();
    let merge = || {
        if has_writes(slot)
            && let Some(_lock) = try_acquire_lock(host, slot.worktree(), "run")?
        {
            merge_writes(slot, &|event| drop(sender.send(event)))?;
        }
        Result::<_>::Ok(())
    };
    let failure = merge().err().map(|it| Problem::new(format!("a write is not merged: {it}")));
    let conflicts = events.try_iter().filter_map(|event| match event {
        Event::Warning(problem) => Some(problem),
        _ => None,
    });
    conflicts.chain(failure).collect()
}

/// Merges the writes that an earlier run has left, as one that was killed does.
pub(in crate::agent) async fn carry_back_writes(
    host: &Host,
    slot: &Slot,
    observer: Observer<'_>,
) -> Result<()> {
    if !has_writes(slot) {
        return Ok(());
    }
    let _lock = lock_slot(host, slot, "run", observer).await?;
    merge_writes(slot, observer)
}

fn has_writes(slot: &Slot) -> bool {
    ContainerWrite::all(&slot.dir).next().is_some()
}

fn merge_writes(slot: &Slot, observer: Observer<'_>) -> Result<()> {
    carry_back(&slot.dir, slot.worktree(), &slot.dir.unmerged_folder(), observer)
}
