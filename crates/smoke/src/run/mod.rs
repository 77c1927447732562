//! A run from end to end: recover, prove, checkpoint, run the cases, clean up, reset, compare.

mod cases;
mod cleanup;
mod daemons;
mod find;
mod fixtures;
mod follow;
mod inventory;
mod journal;
mod outcome;
mod plan;
mod proof;
mod step_runner;
mod stray_files;
mod verdict;

use std::fs;
use std::path::Path;
use std::time::Instant;

pub use cleanup::forget;
pub use daemons::end_daemons;
pub use journal::awaits_reset;
pub use plan::Selection;
pub(crate) use step_runner::{Bindings, StepRunner};

use self::cases::Cases;
use self::cleanup::Cleaner;
use self::daemons::Daemons;
use self::inventory::Inventory;
use self::journal::Journal;
use self::plan::{Row, RunPlan};
use self::proof::{Proof, prove};
use self::stray_files::Snapshot;
use crate::cancel::StopAt;
use crate::variables::Environment;
use crate::{Category, Error, Event, LeakCause, Phase, Place, Report, Smoke};

/// Finishes the clean-up of any earlier run, then runs the selected cases, if there is a selection.
pub(crate) fn run(
    smoke: &Smoke<'_>,
    state_dir: &Path,
    selection: Option<&Selection>,
) -> Result<Report, Error> {
    let started = Instant::now();
    let matrix = smoke.matrix;
    let blocking: Vec<_> =
        matrix.findings.iter().filter(|f| f.kind.blocks_a_run()).cloned().collect();
    if !blocking.is_empty() {
        return Err(Error::Invalid { findings: blocking });
    }
    let plan = selection.map(|selection| plan::plan(matrix, selection)).transpose()?;
    let mut environment = Environment::resolve(matrix, &smoke.variables);
    if let Some(error) = environment.unset.take() {
        return Err(error);
    }

    let journal = Journal::open(state_dir)?;
    let daemons = Daemons::of(state_dir)?;
    if matches!(matrix.place(), Place::Host | Place::Remote) {
        environment.passed.extend([daemons.variable()]);
    }
    let scratch = state_dir.join("generated");
    let runner = StepRunner::new(smoke, &environment, &scratch);
    let run = Run { runner: &runner, journal: &journal, daemons: &daemons };
    let mut report = Report::new(runner.run.clone(), plan.is_none());
    let mut files = None;
    let ended = run.recover(&mut report).and_then(|()| {
        let Some(RunPlan { rows, manual }) = plan else { return Ok(()) };
        report.manual = manual;
        files = smoke.repository.as_deref().map(Snapshot::take);
        run.cases(&rows, &mut report)
    });
    // However the run ended. Even the inventory after a reset may have started one.
    report.leaks.extend(daemons.end_as_leaks(&runner));
    // The folder exists only if a case made a file. If it stays, the next run removes it.
    let _ = fs::remove_dir_all(&scratch);
    ended?;
    // After the reset, which takes away the files that are a service's data.
    report.leaks.extend(files.iter().flat_map(|before| before.leaks(&runner)));

    // Some steps may fail without failing a case, as a `find` does.
    let mut unreported = runner.refused();
    for address in
        report.results.iter().flat_map(|result| &result.call).flat_map(|call| &call.refused)
    {
        unreported.remove(address);
    }
    let problem = |address| format!("a step was refused a connection to {address}");
    report.problems.extend(unreported.iter().map(problem));

    report
        .results
        .sort_by(|a, b| (&a.command, a.at.line, &a.label).cmp(&(&b.command, b.at.line, &b.label)));
    report.interrupted = smoke.cancel.is_triggered();
    report.duration = started.elapsed();
    Ok(report)
}

struct Run<'a> {
    runner: &'a StepRunner<'a>,
    journal: &'a Journal,
    daemons: &'a Daemons,
}

impl Run<'_> {
    /// Finishes what an earlier run left in the journal.
    fn recover(&self, report: &mut Report) -> Result<(), Error> {
        let Self { runner, journal, daemons } = *self;
        let state = journal.state().clone();
        if state.is_empty() {
            return Ok(());
        }
        runner.emit(Event::Phase(Phase::Recovering));
        let names: Vec<String> = state.records.iter().map(|record| record.name().into()).collect();
        let proof = (!names.is_empty()).then(|| prove(runner)).transpose()?;
        if state.checkpoint.is_some() {
            let preserved = runner.smoke.sandbox.preserve();
            preserved.map_err(|cause| Error::Sandbox { action: "save a copy of", cause })?;
        }

        let cleanup =
            proof.map(|proof| Cleaner { runner, journal, proof: &proof }.clean_up(&names));
        let mut leaks = cleanup.unwrap_or_default().leaks;
        report.leaks = daemons.end_as_leaks(runner);
        if let Some(run) = &state.checkpoint {
            self.reset(run)?;
            leaks.retain(|leak| !leak.name.as_ref().is_some_and(|name| name.ends_with(run)));
        }
        report.recovered = names.len() - leaks.len();
        report.leaks.extend(leaks);
        Ok(())
    }

    /// Runs the rows between a checkpoint and a reset, and compares the inventory.
    fn cases(&self, rows: &[Row<'_>], report: &mut Report) -> Result<(), Error> {
        let Self { runner, journal, daemons } = *self;
        runner.emit(Event::Planned { cases: rows.len() });
        let writes = rows.iter().any(|row| row.runs() && row.category != Category::Safe);
        let proof = self.proof_for(rows, writes)?;
        let proof = proof.as_ref().map_err(Clone::clone);
        if !rows.iter().any(Row::runs) {
            Cases::new(runner, journal, proof, report).run(rows);
            return Ok(());
        }

        let before = Inventory::baseline(runner)?;
        // A reset would cost the user what they write meanwhile, and reads leave nothing to undo.
        let has_checkpoint = writes && self.checkpoint()?;
        let earlier_leaks = report.leaks.len();
        Cases::new(runner, journal, proof, report).run(rows);

        // From here on a failure must not cost the user the results, so it becomes a problem.
        match Inventory::take(runner).map(|after| after.changes_since(&before)) {
            Ok(None) => {}
            Ok(Some(changes)) => {
                let undeclared = changes.undeclared(&report.leaks[earlier_leaks..], runner);
                report.leaks.extend(undeclared);
            }
            Err(error) => report.problems.push(error.to_string()),
        }
        if has_checkpoint {
            // No sooner, as a `remove` may need a daemon, or be what stops it.
            let ended = daemons.end_as_leaks(runner);
            match self.reset_to(&before) {
                Ok(()) => {
                    for leak in &mut report.leaks[earlier_leaks..] {
                        leak.erased = true;
                    }
                }
                Err(problem) => report.problems.push(problem),
            }
            report.leaks.extend(ended);
        }
        report.leaks.sort_by_key(|leak| leak.cause != LeakCause::CleanupFailed);
        Ok(())
    }

    /// Proves the target if any row needs that. Where reads may go on without a proof, the inner
    /// `Err` is the reason to give those that need a resource.
    fn proof_for(&self, rows: &[Row<'_>], writes: bool) -> Result<Result<Proof, String>, Error> {
        let smoke = self.runner.smoke;
        let reads_need_proof = match smoke.matrix.place() {
            Place::Host => !smoke.sandbox.is_confined(),
            // There, `localhost` and the names of services are the sandbox's already.
            Place::Service(_) | Place::Agent => smoke.matrix.target.declares_proof(),
            Place::Remote => false,
        };
        let is_required = writes || (reads_need_proof && rows.iter().any(Row::runs));
        if !is_required && rows.iter().all(|row| row.needs().is_empty()) {
            return Ok(Err("none was asked for".into()));
        }
        match prove(self.runner) {
            Err(Error::Unproven { reason, .. }) if !is_required => Ok(Err(reason)),
            proof => proof.map(Ok),
        }
    }

    /// Takes a checkpoint, and returns whether there is one to reset to.
    fn checkpoint(&self) -> Result<bool, Error> {
        let smoke = self.runner.smoke;
        if smoke.cancel.is_triggered() {
            return Err(Error::Cancelled);
        }
        if !smoke.reset {
            return Ok(false);
        }
        self.runner.emit(Event::Phase(Phase::Checkpointing));
        let taken = smoke.sandbox.checkpoint();
        let taken = taken.map_err(|cause| Error::Sandbox { action: "checkpoint", cause })?;
        // Recorded afterwards: a crash in between must not make the next run restore an older one.
        if taken {
            self.journal.update(|state| state.checkpoint = Some(self.runner.run.clone()))?;
        }
        Ok(taken)
    }

    /// Restores the checkpoint of `run`.
    fn reset(&self, run: &str) -> Result<(), Error> {
        self.runner.emit(Event::Phase(Phase::Resetting));
        // Drop the records first: after a reset, their ids may be given to someone else's data.
        self.journal.update(|state| state.records.retain(|record| record.run != run))?;
        let reset = self.runner.smoke.sandbox.reset();
        reset.map_err(|cause| Error::Sandbox { action: "reset", cause })?;
        self.journal.update(|state| state.checkpoint = None)
    }

    /// Resets the sandbox, and checks that its inventory is as it was `before`.
    fn reset_to(&self, before: &Inventory) -> Result<(), String> {
        if self.runner.smoke.cancel.stops(StopAt::SecondTrigger) {
            return Err("the sandbox was not reset; `berth smoke run --cleanup` does it".into());
        }
        let after = self.reset(&self.runner.run).and_then(|()| Inventory::take(self.runner));
        let after = after.map_err(|error| self.runner.excerpt(&error.to_string()))?;
        if let Some(changes) = after.changes_since(before) {
            let problem = format!("even after the reset, the inventory has {changes}");
            return Err(self.runner.excerpt(&problem));
        }
        Ok(())
    }
}
