//! Watching some of a repository's sandboxes, and stopping each once it is idle.

use std::path::Path;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::all::{StopOutcome, Stopped, stop_running};
use super::idle::UseSign;
use crate::base::names::SandboxName;
use crate::model::{Observer, Result, Scope};
use crate::state::{Host, Slot, list_slots, repository_at, try_acquire_lock};

/// The most time between two looks. A connection that has ended shows for this long.
const MAX_INTERVAL: Duration = Duration::from_secs(60);

/// Stops each sandbox of the repository around `dir` that `is_watched`, once it has not been used
/// for `idle`. It returns when there is no such sandbox, when none has run for `idle`, or when
/// another process is watching.
pub(crate) async fn stop_when_idle(
    host: &Host,
    dir: &Path,
    is_watched: fn(&SandboxName) -> bool,
    idle: Duration,
    observer: Observer<'_>,
) -> Result<()> {
    // `dir` may be removed meanwhile.
    let repository = repository_at(host, dir)?.common_dir;
    let interval = idle.min(MAX_INTERVAL);
    let try_lock = || try_acquire_lock(host, &repository.join("stopping when idle"), "stop");
    let mut lock = try_lock()?;
    if lock.is_none() {
        // The other process may have been about to end.
        sleep(interval).await;
        lock = try_lock()?;
    }
    let Some(_lock) = lock else { return Ok(()) };

    let mut last_running = Instant::now();
    loop {
        let mut slots = list_slots(host, Scope::All)?;
        slots.retain(|slot| slot.record.repository == repository && is_watched(slot.name()));
        if slots.is_empty() {
            return Ok(());
        }

        // An engine that does not answer is asked again, as it may be restarting.
        let was_running = |each: &Stopped| !matches!(each.outcome, StopOutcome::Failed(_));
        let seen = stop_idle(host, &slots, idle, observer).await;
        if seen.is_ok_and(|all| all.iter().any(was_running)) {
            last_running = Instant::now();
        } else if last_running.elapsed() >= idle {
            return Ok(());
        }
        sleep(interval).await;
    }
}

/// Takes one look at every sandbox for a caller that looks again and again, and stops the idle ones.
pub(crate) async fn park_idle(
    host: &Host,
    idle: Duration,
    observer: Observer<'_>,
) -> Result<Vec<Stopped>> {
    stop_idle(host, &list_slots(host, Scope::All)?, idle, observer).await
}

/// Stops those of `slots` that are idle, and returns all that were running.
async fn stop_idle(
    host: &Host,
    slots: &[Slot],
    idle: Duration,
    observer: Observer<'_>,
) -> Result<Vec<Stopped>> {
    let running = stop_running(host, slots.to_vec(), Some(idle), observer).await?;
    for each in &running {
        // These leave no trace of their own once they are over.
        if let StopOutcome::InUse(last) = &each.outcome
            && matches!(last.sign, UseSign::Command | UseSign::Connection | UseSign::PastConnection)
            && let Some(slot) = slots.iter().find(|slot| *slot.project() == each.project)
        {
            slot.record_use();
        }
    }
    Ok(running)
}
