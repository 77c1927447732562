//! The lock that a run holds on its sandbox, so that a removal does not cut it off.

use std::fs::{File, TryLockError};
use std::path::Path;

use runtime::{Labels, StopOptions};

use super::find_by_name::unambiguous_name;
use super::host::Host;
use super::list_slots;
use super::lock_file::open_for_locking;
use super::slot::Slot;
use crate::base::file_error::IoContext;
use crate::base::quote::shell_word;
use crate::model::{Error, Problem, Result, Scope};

/// The label that the runtime gives an agent container.
const AGENT_LABEL: &str = "berth.agent";

/// A lock that marks a run as under way. While it is held,
/// [`Sandbox::remove`](crate::Sandbox::remove) refuses unless it is forced.
#[derive(Debug)]
#[must_use]
pub struct RunLock {
    _file: File,
}

/// Takes the lock in shared mode, so that several runs can hold it. Fails during a removal.
pub(crate) fn lock_for_run(slot: &Slot) -> Result<RunLock> {
    try_run_lock(slot, File::try_lock_shared)?
        .ok_or_else(|| Problem::new(format!("`{}` is being removed", slot.name())).refused())
}

/// Takes the lock exclusively, which keeps new runs out. Fails if a run is under way. Returns
/// `None` if the slot's folder, which holds the lock, is gone.
pub(crate) fn exclude_runs(host: &Host, slot: &Slot) -> Result<Option<RunLock>> {
    if !slot.dir.path().exists() {
        return Ok(None);
    }
    let lock = try_run_lock(slot, File::try_lock)?.ok_or_else(|| run_under_way(host, slot))?;
    Ok(Some(lock))
}

/// Whether a run holds the lock at this moment.
pub(crate) fn is_run_under_way(slot: &Slot) -> Result<bool> {
    Ok(try_run_lock(slot, File::try_lock)?.is_none())
}

/// Fails if a command runs in the agent container. That finds a command whose `berth run` was
/// killed, and so holds no lock.
pub(crate) async fn require_idle_agent(host: &Host, slot: &Slot) -> Result<()> {
    if let Some(engine) = slot.engine(host).await?
        && engine.activity(&agent_labels(slot)).await?.runs_command
    {
        return Err(run_under_way(host, slot));
    }
    Ok(())
}

/// Takes a second shared lock, which tells a run in the agent container from other runs.
pub(crate) fn lock_for_agent(slot: &Slot) -> Result<RunLock> {
    let path = slot.dir.agent_lock_file();
    let file = open_for_locking(&path)?;
    file.lock_shared().on("lock", &path)?;
    Ok(RunLock { _file: file })
}

/// Whether a run in the agent container holds [its lock](lock_for_agent) at this moment.
pub(crate) fn is_agent_running(slot: &Slot) -> bool {
    File::open(slot.dir.agent_lock_file()).is_ok_and(|lock| lock.try_lock().is_err())
}

/// Whether a run is under way in an agent container that has `folder` in its worktree.
pub(crate) fn has_agent_in(host: &Host, folder: &Path) -> Result<bool> {
    let slots = list_slots(host, Scope::All)?;
    Ok(slots.iter().filter(|slot| folder.starts_with(slot.worktree())).any(is_agent_running))
}

/// Ends whatever earlier runs have left running in the agent container, which could go on writing
/// to the worktree. Returns `false`, and ends nothing, while a run is under way there.
pub(crate) async fn stop_agent_if_idle(host: &Host, slot: &Slot) -> Result<bool> {
    let path = slot.dir.agent_lock_file();
    if !path.exists() {
        return Ok(true);
    }
    let lock = open_for_locking(&path)?;
    let engine = host.engine().await?;
    let labels = agent_labels(slot);
    if lock.try_lock().is_err() || engine.activity(&labels).await?.runs_command {
        return Ok(false);
    }
    engine.stop_with(&labels, &StopOptions::default().kill(true)).await?;
    Ok(true)
}

fn agent_labels(slot: &Slot) -> Labels {
    slot.labels().with(AGENT_LABEL, format!("{}-agent", slot.project()))
}

fn try_run_lock(
    slot: &Slot,
    lock: fn(&File) -> Result<(), TryLockError>,
) -> Result<Option<RunLock>> {
    let path = slot.dir.path().join("run.lock");
    let file = open_for_locking(&path)?;
    match lock(&file) {
        Ok(()) => Ok(Some(RunLock { _file: file })),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Ok(Err(error).on("lock", &path)?),
    }
}

fn run_under_way(host: &Host, slot: &Slot) -> Error {
    let name = shell_word(unambiguous_name(host, slot));
    Problem::new(format!("a run is under way in `{}`, so nothing was removed", slot.name()))
        .hint(format!("wait for it to end, or cut it off with: berth done {name} --force"))
        .refused()
}
