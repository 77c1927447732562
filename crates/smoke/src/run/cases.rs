//! Runs the planned rows: the shared resources, then the reads, then the writes.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::cleanup::{Cleaner, Cleanup};
use super::fixtures::Fixtures;
use super::inventory::Inventory;
use super::journal::{Change, Journal};
use super::outcome::Outcome;
use super::plan::{Row, Work};
use super::proof::Proof;
use super::step_runner::{Bindings, StepRunner};
use crate::command::shell_line;
use crate::matrix::Case;
use crate::printable::printable;
use crate::report::title;
use crate::{CaseResult, Category, Error, Event, Phase, Report, parallel};

/// Runs the rows of a plan, and adds their results to the report.
pub(super) struct Cases<'a> {
    runner: &'a StepRunner<'a>,
    journal: &'a Journal,
    cleaner: Option<Cleaner<'a>>,
    fixtures: Fixtures<'a>,
    report: Mutex<&'a mut Report>,
}

impl<'a> Cases<'a> {
    pub(super) fn new(
        runner: &'a StepRunner<'a>,
        journal: &'a Journal,
        proof: Result<&'a Proof, String>,
        report: &'a mut Report,
    ) -> Self {
        let cleaner = proof.as_ref().ok().map(|proof| Cleaner { runner, journal, proof });
        let fixtures = Fixtures::new(runner, journal, proof);
        Self { runner, journal, cleaner, fixtures, report: Mutex::new(report) }
    }

    /// Gives every row a result and cleans up, whatever fails on the way.
    pub(super) fn run(self, rows: &[Row<'_>]) {
        self.runner.emit(Event::Phase(Phase::Running));
        let jobs = self.runner.smoke.jobs.unwrap_or(1);
        // Everything that the reads need is created first, so that nothing writes while the
        // inventory is compared around them.
        parallel::map(rows, jobs, |row| self.prepare(row));
        self.run_reads(&cases_in(Category::Safe, rows), jobs);
        self.in_parallel(&cases_in(Category::WriteSandbox, rows), jobs, |row, case| {
            self.finish(row, self.run_case(row, case));
        });

        self.runner.emit(Event::Phase(Phase::CleaningUp));
        let cleanup = self.clean_up(&self.shared_instance_names());
        for row in rows {
            if let Work::Remove(resource) = row.work {
                self.finish(row, self.removal(row, resource, &cleanup));
            }
        }
    }

    /// The names of the shared instances that the journal lists, oldest first.
    fn shared_instance_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for record in &self.journal.state().records {
            let shared = self.fixtures.shared_instance(&record.resource);
            if shared.is_some_and(|creation| creation.instance.name == record.name()) {
                names.push(record.name().to_owned());
            }
        }
        names
    }

    /// Creates the shared resources that `row` needs, and finishes it if that is all it does.
    fn prepare(&self, row: &Row<'_>) {
        match row.work {
            Work::Skip(reason) | Work::Nothing(reason) => {
                self.finish(row, Outcome::not_covered(printable(reason)));
            }
            Work::Case(_) if row.category == Category::WriteSandbox => {}
            Work::Case(_) | Work::Remove(_) => {
                self.fixtures.provide(row.needs(), Category::Safe);
            }
            Work::Create(resource) => {
                self.start(row);
                let failure = self.fixtures.provide(row.needs(), Category::Safe).failure;
                let own = self
                    .fixtures
                    .shared_instance(resource)
                    .map(|creation| creation.outcome.clone());
                self.finish(
                    row,
                    own.or(failure).unwrap_or_else(|| Outcome::not_covered("was not run")),
                );
            }
        }
    }

    /// Runs the `SAFE` cases, and fails any that changes the inventory.
    fn run_reads(&self, cases: &[(&Row<'_>, &Case)], jobs: usize) {
        if cases.is_empty() || self.runner.smoke.matrix.target.inventory.is_none() {
            self.in_parallel(cases, jobs, |row, case| self.finish(row, self.run_case(row, case)));
            return;
        }
        let mut known = Inventory::take(self.runner);
        let mut changes = || {
            if self.runner.smoke.cancel.is_triggered() {
                return None;
            }
            let before = known.as_ref().ok()?.clone();
            known = Inventory::take(self.runner);
            Some(self.runner.excerpt(&known.as_ref().ok()?.changes_since(&before)?.to_string()))
        };

        // In parallel first. Only if something wrote are they run one at a time, to name it.
        let mut unexplained = None;
        if jobs > 1 {
            let outcomes = self.in_parallel(cases, jobs, |row, case| self.run_case(row, case));
            unexplained = changes();
            if unexplained.is_none() {
                for (row, outcome) in outcomes {
                    self.finish(row, outcome);
                }
                return self.add_problem(known.err());
            }
        }
        for (row, case) in cases {
            let mut outcome = self.run_case(row, case);
            if let Some(changes) = changes() {
                outcome = Outcome::failed(
                    format!("is SAFE but wrote: the inventory {changes}"),
                    outcome.call,
                );
                unexplained = None;
            }
            self.finish(row, outcome);
        }
        self.report().problems.extend(unexplained.map(|changes| {
            format!("a SAFE command wrote: the inventory {changes}; one job at a time can name it")
        }));
        self.add_problem(known.err());
    }

    /// Runs `work` on the cases in parallel, and then one by one on those that must be `alone`.
    fn in_parallel<'r, R: Send>(
        &self,
        cases: &[(&'r Row<'r>, &Case)],
        jobs: usize,
        work: impl Fn(&Row<'_>, &Case) -> R + Sync,
    ) -> Vec<(&'r Row<'r>, R)> {
        let (alone, together): (Vec<_>, Vec<_>) =
            cases.iter().copied().partition(|(_, case)| case.alone);
        let run = |(row, case): &(&'r Row<'r>, &Case)| (*row, work(row, case));
        let mut results = parallel::map(&together, jobs, run);
        results.extend(alone.iter().map(run));
        results
    }

    /// Creates the resources of a case, runs it, and removes those that were its own.
    fn run_case(&self, row: &Row<'_>, case: &Case) -> Outcome {
        if self.runner.smoke.cancel.is_triggered() {
            return Outcome::not_covered("was interrupted");
        }
        if row.category != Category::Safe && self.cleaner.is_none() {
            return Outcome::failed("was refused: the target is not proven", None);
        }
        self.start(row);
        let provided = self.fixtures.provide(&case.needs, row.category);
        let outcome = provided.failure.unwrap_or_else(|| {
            let bindings = Bindings {
                resources: provided.instances,
                ..Bindings::named(self.runner.unique_name())
            };
            self.run_steps(case, &bindings)
        });
        self.clean_up(&provided.private);
        outcome
    }

    /// Runs the step of a case, and its read-backs.
    fn run_steps(&self, case: &Case, bindings: &Bindings) -> Outcome {
        let to_remove =
            || case.removes.iter().filter_map(|resource| bindings.resources.get(resource));
        // From here on their clean-up may find them gone.
        for instance in to_remove() {
            self.add_problem(self.journal.append(Change::Removing(instance.name.clone())).err());
        }
        let call = self.runner.call_case(case, bindings);
        let outcome = Outcome::from(call).read_back(&case.then, bindings, self.runner);
        for instance in to_remove().filter(|_| outcome.passed()) {
            self.add_problem(self.journal.append(Change::Drop(instance.name.clone())).err());
        }
        outcome
    }

    /// The outcome of a row that tests the `remove` step of `resource`.
    fn removal(&self, row: &Row<'_>, resource: &str, cleanup: &Cleanup) -> Outcome {
        let shared = self.fixtures.shared_instance(resource);
        let removed = shared.and_then(|creation| cleanup.removals.get(&creation.instance.name));
        // The shared instance has been tried by now, so asking again creates nothing.
        let failure = || self.fixtures.provide(row.needs(), Category::Safe).failure;
        removed
            .cloned()
            .or_else(failure)
            .unwrap_or_else(|| Outcome::not_covered("had nothing to remove"))
    }

    fn clean_up(&self, names: &[String]) -> Cleanup {
        let mut cleanup =
            self.cleaner.as_ref().map(|cleaner| cleaner.clean_up(names)).unwrap_or_default();
        self.report().leaks.append(&mut cleanup.leaks);
        cleanup
    }

    fn start(&self, row: &Row<'_>) {
        self.runner.emit(Event::Started { title: &title(row.command, row.label.as_deref()) });
    }

    fn finish(&self, row: &Row<'_>, outcome: Outcome) {
        let smoke = self.runner.smoke;
        let result = CaseResult {
            command: row.command.clone(),
            label: row.label.clone(),
            category: row.category,
            status: outcome.status,
            reason: outcome.reason,
            skipped: matches!(row.work, Work::Skip(_)),
            at: smoke.matrix.at(row.line),
            repeat: shell_line(&[&smoke.repeat[..], &[row.command.to_string()]].concat()),
            call: outcome.call,
        };
        self.runner.emit(Event::Finished(&result));
        self.report().results.push(result);
    }

    /// Adds `error`, if there is one, to the report's problems.
    fn add_problem(&self, error: Option<Error>) {
        self.report().problems.extend(error.map(|error| error.to_string()));
    }

    fn report(&self) -> MutexGuard<'_, &'a mut Report> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The rows of `category` that run a case, each with its case.
fn cases_in<'r>(category: Category, rows: &'r [Row<'r>]) -> Vec<(&'r Row<'r>, &'r Case)> {
    let mut cases = Vec::new();
    for row in rows.iter().filter(|row| row.category == category) {
        if let Work::Case(case) = row.work {
            cases.push((row, case));
        }
    }
    cases
}
