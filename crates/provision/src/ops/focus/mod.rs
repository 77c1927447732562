//! `focus`: giving the project's original ports on `localhost` to one sandbox.
//!
//! 1. [`ports`] works out which ports those are, and whether each can be had.
//! 2. If one is in use, nothing changes, and [`holders`] says who has it.
//! 3. [`launch`] starts the sandbox's forwarder, a process that outlives the command.
//! 4. That ends the forwarders that are in its way, and so their connections, and becomes the
//!    [`listener`] on the ports.

mod holders;
mod launch;
mod listener;
mod ports;

use std::collections::BTreeSet;

use serde::Serialize;

use self::holders::ports_in_use;
pub use self::launch::ForwarderCall;
use self::launch::launch;
pub(crate) use self::listener::listen_for;
pub use self::listener::{FocusConnection, FocusListener};
use self::ports::OriginalPorts;
use super::end_focus::end_focus;
use super::parked::Parked;
use super::status::full_status;
use super::up::wake;
use crate::base::names::{ProjectName, SandboxName};
use crate::model::{Event, Focus, LeftReason, Observer, Problem, Result, Scope, Status};
use crate::state::{Host, Lock, Slot, acquire_lock, list_slots};

/// How [`Sandbox::focus`](crate::Sandbox::focus) goes about it.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct FocusOptions {
    skip: BTreeSet<u16>,
}

impl FocusOptions {
    /// Leaves these original ports alone. A later focus in the same project leaves them too, for as
    /// long as they are in use.
    pub fn skip(self, ports: impl IntoIterator<Item = u16>) -> Self {
        Self { skip: ports.into_iter().collect() }
    }
}

/// A sandbox that has got the focus. It serializes to one object.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Focused {
    /// How it is doing, with its [`focus`](Status::focus).
    #[serde(flatten)]
    pub status: Status,
    /// The sandboxes that have lost the focus to it.
    pub unfocused: Vec<Unfocused>,
}

/// A sandbox that has lost the focus.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Unfocused {
    /// Its name.
    pub name: SandboxName,
    /// Its Compose project.
    pub project: ProjectName,
    /// The original ports that led to it.
    pub ports: BTreeSet<u16>,
}

/// A sandbox whose forwarder runs.
struct Holder {
    slot: Slot,
    focus: Focus,
}

/// Gives the original ports to the sandbox, and wakes it if it is parked.
pub(crate) async fn focus(
    host: &Host,
    slot: &Slot,
    options: &FocusOptions,
    observer: Observer<'_>,
) -> Result<Focused> {
    let lock = lock_focus(host, observer).await?;
    let slot = slot.reloaded(host)?;
    slot.record.refuse_if_removing()?;
    let ports = OriginalPorts::of(host, &slot)?;
    ports.check_skipped(&slot, &options.skip)?;

    let holders = in_the_way(host, &slot, &ports, &options.skip)?;
    let planned = plan(&slot, &ports, &options.skip, &holders)?;
    if !planned.left_as(LeftReason::InUse).is_empty() {
        return Err(ports_in_use(host, &slot, &ports, &planned).await);
    }
    if planned.ports.is_empty() {
        return Err(nothing_to_forward(&slot, &planned).refused());
    }

    // A forwarder that is as it should be keeps its connections.
    let is_own = |holder: &Holder| holder.slot.project() == slot.project();
    if !matches!(holders.as_slice(), [only] if is_own(only) && only.focus == planned) {
        launch(host, &slot, planned.left_as(LeftReason::Skipped))?;
    }
    drop(lock);

    if !Parked::load(&slot.dir)?.is_empty()
        && let Err(error) = wake(host, &slot, observer).await
    {
        let hint = error.hints().into_iter().next();
        observer(Event::Warning(Problem { hint, ..Problem::new(error.to_string()) }));
    }
    let unfocused = holders.into_iter().filter(|each| !is_own(each)).map(Unfocused::from).collect();
    Ok(Focused { status: full_status(host, &slot).await?, unfocused })
}

/// Ends the focus of those of `slots` that have one.
pub(crate) async fn unfocus(
    host: &Host,
    slots: &[Slot],
    observer: Observer<'_>,
) -> Result<Vec<Unfocused>> {
    let _lock = lock_focus(host, observer).await?;
    let mut unfocused = Vec::new();
    for slot in slots {
        let focus = end_focus(slot).await?;
        unfocused.extend(focus.map(|focus| Unfocused::from(Holder { slot: slot.clone(), focus })));
    }
    Ok(unfocused)
}

/// Waits for the other commands that move the focus, in any repository.
async fn lock_focus(host: &Host, observer: Observer<'_>) -> Result<Lock> {
    acquire_lock(host, &host.home().join("focus"), "focus", observer).await
}

/// The sandboxes whose focus ends when `slot` gets one: any of its project, itself included, and
/// those that have one of the ports it wants. Each loses all of its ports, so that `localhost` is
/// never half of one sandbox and half of another.
fn in_the_way(
    host: &Host,
    slot: &Slot,
    ports: &OriginalPorts,
    skipped: &BTreeSet<u16>,
) -> Result<Vec<Holder>> {
    let wanted = ports.tcp() - skipped;
    let mut holders = Vec::new();
    for other in list_slots(host, Scope::All)? {
        if let Some(focus) = other.focus()?
            && (is_same_project(slot, &other) || !focus.ports.is_disjoint(&wanted))
        {
            holders.push(Holder { slot: other, focus });
        }
    }
    Ok(holders)
}

/// The focus that the sandbox would get once `holders` have let go.
fn plan(
    slot: &Slot,
    ports: &OriginalPorts,
    skipped: &BTreeSet<u16>,
    holders: &[Holder],
) -> Result<Focus> {
    let of_project = holders.iter().filter(|holder| is_same_project(slot, &holder.slot));
    let skipped_before: BTreeSet<_> =
        of_project.flat_map(|holder| holder.focus.left_as(LeftReason::Skipped)).collect();

    ports.sort_out(|port| {
        if skipped.contains(&port) {
            return Ok(Some(LeftReason::Skipped));
        }
        if holders.iter().any(|holder| holder.focus.ports.contains(&port)) {
            return Ok(None);
        }
        Ok(match ports.listen(port)?.err() {
            Some(LeftReason::InUse) if skipped_before.contains(&port) => Some(LeftReason::Skipped),
            reason => reason,
        })
    })
}

fn is_same_project(one: &Slot, other: &Slot) -> bool {
    one.record.repository == other.record.repository
        && one.project_folder() == other.project_folder()
}

fn nothing_to_forward(slot: &Slot, planned: &Focus) -> Problem {
    let name = slot.name();
    match planned.left.first() {
        Some(left) => Problem::new(format!(
            "no port of `{name}` can be forwarded (port {}: {})",
            left.port, left.reason
        )),
        None => Problem::new(format!("the project of `{name}` names no port on the host"))
            .hint("publish one under `ports` in the Compose file, or list it in [sandbox.ports]"),
    }
}

impl From<Holder> for Unfocused {
    fn from(Holder { slot, focus }: Holder) -> Self {
        Self { name: slot.name().clone(), project: slot.project().clone(), ports: focus.ports }
    }
}
