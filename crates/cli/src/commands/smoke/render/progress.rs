//! Live progress: one line that changes in a terminal, and a line for each result anywhere else.

use std::fmt::Display;
use std::time::Duration;

use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use smoke::{CaseResult, Event, Phase, Status};
use smoke_sandbox::CheckpointEvent;

use super::indented;
use crate::ui;

const TICK: Duration = Duration::from_millis(100);

/// The progress line of a smoke command. Clones share the line, which is cleared with the last one.
#[derive(Clone, Debug)]
pub(crate) struct SmokeProgress {
    bar: ProgressBar,
    verbose: bool,
}

impl SmokeProgress {
    pub(crate) fn new(verbose: bool) -> Self {
        let look = ProgressStyle::with_template("{spinner:.cyan} {prefix:.dim}{wide_msg}");
        let look = look.unwrap_or_else(|_| ProgressStyle::default_spinner());
        Self { bar: ui::BARS.add(ProgressBar::new_spinner().with_style(look)), verbose }
    }

    pub(crate) fn show(&self, event: Event<'_>) {
        match event {
            Event::Planned { cases, .. } => self.bar.set_length(cases as u64),
            Event::Phase(phase) if self.bar.is_hidden() => ui::say(describe(phase)),
            Event::Phase(phase) => self.set_message(describe(phase)),
            Event::Started { title, .. } => self.set_message(title),
            Event::Called(call) if self.verbose => {
                self.print_line(style(indented(call)).dim().for_stderr());
            }
            Event::Finished(result) => self.finished(result),
            Event::Note(note) => self.print_line(format!("note: {note}")),
            _ => {}
        }
    }

    /// Shows waits, warnings and saved snapshots. The steps of a copy are left out.
    pub(crate) fn show_checkpoint(&self, event: CheckpointEvent) {
        match event {
            CheckpointEvent::Progress(provision::Event::Waiting { holder, .. }) => {
                self.print_line(format!("waiting for {holder} to finish"));
            }
            CheckpointEvent::Progress(provision::Event::Warning(problem)) => {
                self.print_line(ui::diagnostic::warning(&problem));
            }
            CheckpointEvent::Progress(_) => {}
            CheckpointEvent::SnapshotSaved { snapshot, sandbox } => {
                let sandbox = ui::shell_quoted(sandbox.as_str());
                let restore = format!("berth snapshot restore {snapshot} --sandbox {sandbox}");
                self.print_line(
                    "the data goes back to how it was before that run, so a snapshot was saved",
                );
                self.print_line(ui::diagnostic::hint(&format!(
                    "if you have added data since: {restore}"
                )));
            }
        }
    }

    /// Says what happens after `count` presses of Ctrl-C.
    pub(crate) fn interrupted(&self, count: usize) {
        // Reading help plans no cases, and has nothing to clean up.
        let has_cases = self.bar.length().is_some();
        if !has_cases {
            return;
        }
        if count == 1 {
            self.print_line("stopping and cleaning up; Ctrl-C again leaves that for later");
        } else {
            self.print_line("stopping; the next run, or --cleanup, finishes the clean-up");
        }
    }

    /// Sets the text of the line that changes.
    pub(crate) fn set_message(&self, text: &str) {
        self.bar.set_message(text.to_owned());
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(TICK);
        }
    }

    /// Prints a line that stays.
    fn print_line(&self, text: impl Display) {
        self.bar.suspend(|| ui::say(text));
    }

    pub(crate) fn clear(&self) {
        self.bar.finish_and_clear();
    }

    fn finished(&self, result: &CaseResult) {
        self.bar.inc(1);
        let count = format!("{}/{} ", self.bar.position(), self.bar.length().unwrap_or(0));
        if self.bar.is_hidden() || self.verbose || result.status == Status::Fail {
            let status = super::results::coloured(result.status).for_stderr();
            self.print_line(format!("{count}{status} {}", result.title()));
        }
        self.bar.set_prefix(count);
    }
}

fn describe(phase: Phase) -> &'static str {
    match phase {
        Phase::Recovering => "finishing the clean-up of an earlier run",
        Phase::Proving => "proving that the target is a sandbox",
        Phase::Checkpointing => "taking a checkpoint",
        Phase::Running => "running cases",
        Phase::CleaningUp => "cleaning up",
        Phase::Resetting => "resetting the sandbox to the checkpoint",
        _ => "working",
    }
}
