//! `stop`: ending services and processes gracefully. The slot, its ports and its data stay.
//!
//! This file stops one sandbox. [`all`] stops many, and asks [`idle`] when each was last used.
//! [`watch`] does that over and over.

mod all;
mod idle;
mod watch;

pub(crate) use self::all::stop_all;
pub use self::all::{StopOutcome, Stopped};
pub use self::idle::{LastUse, UseSign};
pub(crate) use self::watch::{park_idle, stop_when_idle};
use super::parked::Parked;
use super::status::slot_status;
use super::stop_hooks::StopHooks;
use crate::agent::update_agent_localhost;
use crate::model::{Event, Observer, Result, Status, Step};
use crate::processes::{ProcessFolder, stop_every_process, stop_processes};
use crate::state::{Host, Slot, lock_slot};

/// Stops `services` and leaves the others running, or stops all if there are none.
pub(crate) async fn stop_services(
    host: &Host,
    slot: &Slot,
    services: &[String],
    observer: Observer<'_>,
) -> Result<Status> {
    let (_lock, slot) = lock_slot(host, slot, "stop", observer).await?;
    observer(Event::Step(Step::Stop));
    Parked::forget(&slot.dir, |name| services.is_empty() || services.contains(name))?;
    stop_locked(host, &slot, services, observer).await
}

/// Stops `services`, or all if there are none, for a caller that holds the worktree's lock.
pub(super) async fn stop_locked(
    host: &Host,
    slot: &Slot,
    services: &[String],
    observer: Observer<'_>,
) -> Result<Status> {
    if !services.is_empty() {
        slot.stack()?.check_services(services)?;
    }

    // Processes go first, as they may need the services to end well.
    let mut services = services.to_vec();
    if services.is_empty() {
        stop_every_process(&slot.dir).await?;
    } else {
        let plan = slot.stack()?.processes;
        let names = plan.named(&services);
        let folders: Vec<_> =
            names.iter().map(|name| ProcessFolder::new(&slot.dir, name)).collect();
        stop_processes(&folders).await?;
        services.extend(plan.replaced_by(&names));
    }
    if slot.engine(host).await?.is_none() {
        return slot_status(host, slot).await;
    }

    let stopped = StopHooks::load(slot, observer).stop(host, slot, &services, observer).await?;
    if let Some(mut stack) = slot.dir.stack()? {
        stack.stopped.extend(stopped.into_iter().chain(services.iter().cloned()));
        slot.dir.save_stack(&stack)?;
        if !services.is_empty() {
            update_agent_localhost(host, slot, &stack, observer).await;
        }
    }
    slot_status(host, slot).await
}
