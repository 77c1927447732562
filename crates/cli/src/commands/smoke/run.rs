use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;

use smoke::{Category, CommandPath, LeakCause, Report, Selection, Strictness};
use smoke_sandbox::{AllowedFolders, LockedRun, ReadyRun, RunOptions};

use super::cancel::cancel_on_signal;
use super::flags::MatrixFlags;
use super::render::{self, ReportFile, SmokeProgress};
use super::shell_variables;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::{self, Progress};

/// Run the cases, writes included, and put the sandbox back as it was
#[derive(Debug, clap::Args)]
#[command(after_help = "It exits 1 on any FAIL or failed clean-up, or when nothing passed.\n\n\
                        Examples:\n  berth smoke run\n  berth smoke run orders --verbose\n  \
                        berth smoke run --jobs 4 --strict --report smoke.xml")]
pub(super) struct Args {
    /// Only these commands or groups, such as orders.add or orders
    #[arg(value_name = "COMMAND")]
    commands: Vec<CommandPath>,
    /// Only safe, write-sandbox or dangerous commands
    #[arg(short, long)]
    category: Vec<Category>,
    /// How many cases to run side by side
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Also fail on leaks
    #[arg(long)]
    fail_on_leaks: bool,
    /// Also fail on leaks, and on NOT_COVERED other than a `skip`
    #[arg(long)]
    strict: bool,
    /// Write a report: .json, .md or .xml (JUnit)
    #[arg(long, value_name = "FILE")]
    report: Vec<ReportFile>,
    /// Show every call and its output, without secrets
    #[arg(short, long)]
    verbose: bool,
    /// Take no checkpoint; keep what cannot be deleted
    #[arg(long)]
    no_reset: bool,
    /// Let a program on the host connect anywhere; [target] must prove where it goes
    #[arg(long)]
    no_redirect: bool,
    /// Take nothing from the host but files in the worktree
    #[arg(long)]
    confined: bool,
    /// Only finish the clean-up of an earlier run
    #[arg(long, conflicts_with_all = ["commands", "category", "no_reset"])]
    cleanup: bool,
    /// Give up that clean-up, and list what stays
    #[arg(long, conflicts_with_all = ["commands", "category", "no_reset", "cleanup", "report"])]
    forget: bool,
    #[command(flatten)]
    matrix: MatrixFlags,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let allowed = if self.confined {
            AllowedFolders::Only(vec![context.sandbox()?.worktree().to_owned()])
        } else {
            AllowedFolders::All
        };
        let matrix = self.matrix.load(context, &allowed)?;

        let progress = SmokeProgress::new(self.verbose);
        let checkpoint_progress = progress.clone();
        let observer = Arc::new(move |event| checkpoint_progress.show_checkpoint(event));
        let locked = LockedRun::lock(&context.berth, &context.target(), matrix, observer).await?;
        if self.forget {
            return context.report(&locked.forget().await?, |leaks| render::forgotten(leaks));
        }

        let ready = prepare(locked, allowed).await?;
        let case_progress = progress.clone();
        let run = async |cancel| {
            ready.run(self.options(), cancel, move |event| case_progress.show(event)).await
        };
        let finished = cancel_on_signal(&progress, run).await?;

        let outcome = self.present(context, &finished.value);
        match finished.signal {
            Some(signal) => Err(signal.into()),
            None => outcome,
        }
    }

    fn options(&self) -> RunOptions {
        let selection =
            Selection::all().commands(self.commands.clone()).categories(self.category.clone());
        RunOptions {
            selection: if self.cleanup { None } else { Some(selection) },
            jobs: self.jobs.get(),
            reset: !self.no_reset,
            redirect: !self.no_redirect,
            repeat_with: self.matrix.command(if self.no_redirect {
                &["run", "--no-redirect"]
            } else {
                &["run"]
            }),
        }
    }

    /// Writes the report files, prints the result, and gives the exit code.
    fn present(&self, context: &Context, report: &Report) -> Outcome {
        let strictness = if self.strict {
            Strictness::Strict
        } else if self.fail_on_leaks {
            Strictness::NoLeaks
        } else {
            Strictness::Lenient
        };

        // The files come first and their error last, so that they are written even if the pipe is
        // closed, and the result is printed even if a path is bad.
        let saved = self.report.iter().try_for_each(|file| file.write(report, strictness));
        if context.json {
            ui::print(report.to_json(strictness)?)?;
        } else if self.cleanup {
            render::cleaned_up(report, strictness)?;
        } else {
            render::results(report, strictness)?;
        }
        if report.leaks.iter().any(|leak| leak.cause == LeakCause::CleanupFailed && !leak.erased) {
            let retry = self.matrix.shell_command(&["run", "--cleanup"]);
            let forget = self.matrix.shell_command(&["run", "--forget"]);
            ui::say(ui::diagnostic::hint(&format!("try the clean-up again: {retry}")));
            ui::say(ui::diagnostic::hint(&format!("or give it up: {forget}")));
        }
        // After the hints, so that the last line of a log says why the run failed.
        let verdict = render::verdict(report, strictness);
        if !context.json && !self.cleanup {
            ui::print(verdict)?;
        } else if !report.succeeded(strictness) {
            ui::say(console::strip_ansi_codes(&verdict));
        }
        saved?;

        Ok(if report.succeeded(strictness) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// Prepares the run, and shows the progress of making the agent container if it needs that.
async fn prepare(locked: LockedRun, allowed: AllowedFolders) -> Result<ReadyRun, Failure> {
    let progress = Progress::new();
    Ok(locked.prepare(allowed, shell_variables(), &|event| progress.show(event)).await?)
}
