//! `stop --all` and `stop --idle`.

use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::idle::{LastUse, UseSign, last_use};
use super::{stop_locked, stop_services};
use crate::base::names::{ProjectName, SandboxName};
use crate::model::{Error, Observer, Result, Scope, Status};
use crate::ops::AT_ONCE;
use crate::ops::observe::{Observed, observe};
use crate::ops::parked::Parked;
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

impl Stopped {
    fn new(slot: &Slot, outcome: StopOutcome) -> Self {
        Self { name: slot.name().clone(), project: slot.project().clone(), outcome }
    }
}

/// What became of a running sandbox.
#[derive(Debug)]
#[non_exhaustive]
pub enum StopOutcome {
    /// It was stopped.
    Stopped(Box<Status>),
    /// It is not idle, and runs on.
    InUse(LastUse),
    /// It could not be stopped, or its engine cannot be asked whether it runs.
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
    slots: Vec<Slot>,
    idle: Option<Duration>,
    observer: Observer<'_>,
) -> Result<Vec<Stopped>> {
    let mut unknown = Vec::new();
    let (mut running, mut parked) = (Vec::new(), Vec::new());
    for Observed { slot, containers, .. } in observe(host, slots).await? {
        match containers {
            Err(error) => unknown.push(Stopped::new(&slot, StopOutcome::Failed(error))),
            Ok(containers)
                if containers.iter().any(|each| each.state.is_active())
                    || !active_processes(&slot.dir).is_empty() =>
            {
                running.push(slot);
            }
            // Or else an open tab would start a parked one again.
            Ok(_) if idle.is_none() && slot.dir.parked_file().exists() => parked.push(slot),
            Ok(_) => {}
        }
    }
    let count = running.len();

    let stops = stream::iter(running.into_iter().chain(parked)).map(|slot| async move {
        let host = &slot.host(host);
        let outcome = match idle {
            Some(idle) => stop_if_idle(host, &slot, idle, observer).await,
            None => stop_services(host, &slot, &[], observer)
                .await
                .map(|status| StopOutcome::Stopped(Box::new(status))),
        };
        Stopped::new(&slot, outcome.unwrap_or_else(StopOutcome::Failed))
    });
    let mut all: Vec<_> = stops.buffered(AT_ONCE).collect().await;
    let of_parked = all.split_off(count).into_iter();
    all.extend(of_parked.filter(|each| matches!(each.outcome, StopOutcome::Failed(_))));
    all.extend(unknown);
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
