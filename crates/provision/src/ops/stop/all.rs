//! `stop --all` and `stop --idle`.

use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::idle::{LastUse, UseSign, last_use};
use super::{stop_locked, stop_services};
use crate::base::names::{ProjectName, SandboxName};
use crate::model::{Error, Observer, Result, Scope, Status};
use crate::ops::AT_ONCE;
use crate::ops::parked::Parked;
use crate::ops::status::containers_of;
use crate::processes::active_processes;
use crate::state::{Host, Slot, list_slots, try_acquire_lock};

/// One sandbox that was running when [`Berth::stop_all`](crate::Berth::stop_all) began.
#[derive(Debug)]
#[non_exhaustive]
pub struct Stopped {
    /// The sandbox.
    pub name: SandboxName,
    /// Its Compose project.
    pub project: ProjectName,
    /// What became of it.
    pub outcome: StopOutcome,
}

/// What became of a running sandbox.
#[derive(Debug)]
#[non_exhaustive]
pub enum StopOutcome {
    /// It was stopped.
    Stopped(Box<Status>),
    /// It is not idle, and runs on.
    InUse(LastUse),
    /// It could not be stopped.
    Failed(Error),
}

/// Stops the running sandboxes in `scope`. With `idle`, it stops only those whose [`LastUse`] is at
/// least that long ago.
pub(crate) async fn stop_all(
    host: &Host,
    scope: Scope<'_>,
    idle: Option<Duration>,
    observer: Observer<'_>,
) -> Result<Vec<Stopped>> {
    stop_running(host, list_slots(host, scope)?, idle, observer).await
}

/// Stops those of `slots` that are running and, with `idle`, have not been used for so long.
pub(super) async fn stop_running(
    host: &Host,
    mut slots: Vec<Slot>,
    idle: Option<Duration>,
    observer: Observer<'_>,
) -> Result<Vec<Stopped>> {
    let containers = containers_of(host, &slots).await?;
    let is_running = |slot: &Slot| {
        let labels = slot.labels();
        containers.iter().any(|each| each.state.is_active() && each.labels.contains(&labels))
            || !active_processes(&slot.dir).is_empty()
    };
    let down: Vec<_> = slots.extract_if(.., |slot| !is_running(slot)).collect();
    // Or else an open tab would start a parked one again.
    let parked = down.into_iter().filter(|slot| idle.is_none() && slot.dir.parked_file().exists());
    let running = slots.len();
    slots.extend(parked);

    let stops = stream::iter(slots).map(|slot| async move {
        let outcome = match idle {
            Some(idle) => stop_if_idle(host, &slot, idle, observer).await,
            None => stop_services(host, &slot, &[], observer)
                .await
                .map(|status| StopOutcome::Stopped(Box::new(status))),
        };
        Stopped {
            name: slot.name().clone(),
            project: slot.project().clone(),
            outcome: outcome.unwrap_or_else(StopOutcome::Failed),
        }
    });
    let mut all: Vec<_> = stops.buffered(AT_ONCE).collect().await;
    let of_parked = all.split_off(running).into_iter();
    all.extend(of_parked.filter(|each| matches!(each.outcome, StopOutcome::Failed(_))));
    Ok(all)
}

async fn stop_if_idle(
    host: &Host,
    slot: &Slot,
    idle: Duration,
    observer: Observer<'_>,
) -> Result<StopOutcome> {
    let Some(_lock) = try_acquire_lock(host, slot.worktree(), "stop")? else {
        return Ok(StopOutcome::InUse(LastUse::now(UseSign::Command)));
    };
    if let Some(last) = last_use(host, slot).await?
        && (last.ago < idle || last.ago.is_zero())
    {
        return Ok(StopOutcome::InUse(last));
    }

    Parked::record_running(host, slot).await?;
    let status = stop_locked(host, slot, &[], observer).await?;
    Ok(StopOutcome::Stopped(Box::new(status)))
}
