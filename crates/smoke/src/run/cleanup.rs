//! Removes what the journal lists, newest first, and reports what remains.

use std::collections::BTreeMap;
use std::path::Path;

use super::find::FindResult;
use super::journal::{Change, Journal, Record, Stage};
use super::outcome::Outcome;
use super::proof::Proof;
use super::step_runner::StepRunner;
use super::verdict::FaultKind;
use crate::cancel::StopAt;
use crate::matrix::{Disposal, Resource, Step};
use crate::pattern::pattern;
use crate::printable::printable;
use crate::{Error, Leak, LeakCause};

/// What a clean-up did.
#[derive(Default)]
pub(super) struct Cleanup {
    /// How each call to `remove` went, by the unique name of what it removed.
    pub(super) removals: BTreeMap<String, Outcome>,
    pub(super) leaks: Vec<Leak>,
}

/// Removes resources from a target that is proven to be a sandbox.
pub(super) struct Cleaner<'a> {
    pub(super) runner: &'a StepRunner<'a>,
    pub(super) journal: &'a Journal,
    pub(super) proof: &'a Proof,
}

/// Why a resource was not removed.
struct NotRemoved {
    cause: LeakCause,
    reason: String,
}

impl Cleaner<'_> {
    /// Cleans up the records with these names, given oldest first. No failure stops it.
    pub(super) fn clean_up(&self, names: &[String]) -> Cleanup {
        let mut cleanup = Cleanup::default();
        for mut record in names.iter().rev().filter_map(|name| self.journal.record(name)) {
            let not_removed = self.dispose(&mut record, &mut cleanup).err();
            // Only a failed removal is worth another try. If this is not saved, the next run
            // tries once more and finds the work done.
            let _ = self.journal.append(match not_removed {
                Some(NotRemoved { cause: LeakCause::CleanupFailed, .. }) => {
                    Change::Replace(record.clone())
                }
                _ => Change::Drop(record.name().into()),
            });
            if let Some(NotRemoved { cause, reason }) = not_removed {
                let mut leak = leak(record, cause, reason);
                leak.id = leak.id.map(|id| self.runner.excerpt(&id));
                cleanup.leaks.push(leak);
            }
        }
        cleanup
    }

    /// Finds the id of a resource if that is needed, and removes it if it can be removed.
    fn dispose(&self, record: &mut Record, cleanup: &mut Cleanup) -> Result<(), NotRemoved> {
        let failed = |reason: &str| {
            Err(NotRemoved { cause: LeakCause::CleanupFailed, reason: reason.to_owned() })
        };
        let Some(resource) = self.runner.smoke.matrix.resources.get(&record.resource) else {
            return failed("the matrix no longer defines this resource");
        };
        if record.address.as_ref().zip(self.proof.address()).is_some_and(|(then, now)| then != now)
        {
            return failed("it was created on another target, where its id means something else");
        }

        if record.bindings.own.id.is_none() {
            match self.find(resource, record) {
                FindResult::Absent => return Ok(()),
                FindResult::Present { id } => {
                    record.bindings.own.id = Some(id);
                    record.stage = Stage::Created;
                }
                FindResult::Unknown if resource.find.is_some() => {
                    return failed("its id was never seen, and `find` did not give it");
                }
                FindResult::Unknown => {}
            }
        }
        if resource.id.is_none() {
            record.bindings.own.id = Some(record.name().to_owned());
        }

        match &resource.disposal {
            Disposal::Keep(reason) => {
                Err(NotRemoved { cause: LeakCause::Kept, reason: printable(reason) })
            }
            Disposal::Remove(step) if step.uses_own_id() && record.bindings.own.id.is_none() => {
                let reason = "its id was never seen; `find` lets a run look it up by name";
                Err(NotRemoved { cause: LeakCause::Unidentified, reason: reason.into() })
            }
            Disposal::Remove(step) => {
                let outcome = self.remove(resource, step, record);
                let reason = format!("`{}` {}", outcome.step_name(step), outcome.reason());
                let is_gone = outcome.passed();
                cleanup.removals.insert(record.name().to_owned(), outcome);
                if is_gone { Ok(()) } else { failed(&reason) }
            }
        }
    }

    /// Runs the `remove` step, and checks with `find` that it worked.
    fn remove(&self, resource: &Resource, step: &Step, record: &mut Record) -> Outcome {
        // A full disk is no reason to leave the resource behind.
        let _ = self.journal.append(Change::Removing(record.name().into()));
        let mut call = self.runner.call(step, &record.bindings, StopAt::SecondTrigger);

        let says_absent = pattern!(r"(?i)not.found|no such|does not exist|\b404\b");
        let is_listed = || matches!(self.find(resource, record), FindResult::Present { .. });
        let may_be_gone = record.stage != Stage::Created
            || (record.run != self.runner.run && resource.find.is_some());
        match call.fault.as_ref().map(|fault| fault.kind) {
            // "Not found" may be a wrong route, so it counts only if there was doubt that the
            // resource exists: after a crash, or once somebody may have removed it by hand.
            Some(FaultKind::Errored) if may_be_gone => {
                let streams = [&call.output.stdout, &call.output.stderr];
                if streams.iter().any(|text| says_absent.is_match(text)) && !is_listed() {
                    call.fault = None;
                }
            }
            Some(FaultKind::Unfinished) => record.stage = Stage::Removing,
            None if is_listed() => {
                return Outcome::failed(
                    "reported success, but `find` still lists it",
                    Some(call.transcript),
                );
            }
            _ => {}
        }
        call.into()
    }
}

fn leak(record: Record, cause: LeakCause, reason: String) -> Leak {
    let own = record.bindings.own;
    Leak {
        resource: Some(record.resource),
        name: Some(own.name),
        id: own.id,
        cause,
        reason,
        erased: false,
    }
}

/// Empties the journal in `state_dir` without running anything, and returns what it listed.
///
/// It is for resources that were removed by hand, and for a checkpoint that is no longer wanted.
///
/// # Errors
///
/// If the journal is in use, damaged, or cannot be written.
pub fn forget(state_dir: impl AsRef<Path>) -> Result<Vec<Leak>, Error> {
    let mut records = Vec::new();
    Journal::open(state_dir.as_ref())?.update(|state| {
        state.checkpoint = None;
        records = std::mem::take(&mut state.records);
    })?;
    let forgotten = |record| leak(record, LeakCause::Forgotten, "dropped from the journal".into());
    Ok(records.into_iter().map(forgotten).collect())
}
