//! Live progress: a line for each service in a terminal, and plain lines anywhere else.

mod compose;
mod copy;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use provision::{Event, SetupEvent, SetupPhase, Step};
use runtime::data::CopyEvent;
use runtime::{Failure, Phase, StartEvent};

use self::compose::ComposeLines;
use self::copy::CopyProgress;
use super::{diagnostic, say};

const TICK: Duration = Duration::from_millis(100);
/// How often a line of a set-up step is printed where there is no terminal. Its log has them all.
const SETUP_LINE_INTERVAL: Duration = Duration::from_secs(5);
/// The key in `spinners` of the line that shows the current step. No service has this name.
const STEP: &str = "";

/// The key of the line that shows a set-up step or a teardown.
const SETUP: &str = " ";

/// Every spinner is drawn through this, so that any thread can print a line above them all.
pub(crate) static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Shows the events of an operation on a sandbox. Dropping it clears its spinners.
#[derive(Debug)]
pub(crate) struct Progress {
    /// The lines that are still changing: one for each service, and one for the step.
    spinners: Mutex<BTreeMap<String, ProgressBar>>,
    /// The services that were last shown as ready.
    ready: Mutex<BTreeSet<String>>,
    compose_lines: Mutex<ComposeLines>,
    /// The copy under way.
    copy: Mutex<Option<CopyProgress>>,
    /// When a line about a set-up step was last printed.
    last_setup_line: Mutex<Instant>,
}

impl Progress {
    pub(crate) fn new() -> Self {
        Self {
            spinners: Mutex::default(),
            ready: Mutex::default(),
            compose_lines: Mutex::default(),
            copy: Mutex::default(),
            last_setup_line: Mutex::new(Instant::now()),
        }
    }

    pub(crate) fn show(&self, event: Event) {
        if !matches!(event, Event::Compose(_) | Event::Setup(_)) {
            locked(&self.compose_lines).flush();
        }
        match event {
            Event::Step(step) => {
                *locked(&self.copy) = None;
                self.set_spinner(STEP, describe(step).to_owned());
            }
            Event::Waiting { holder, .. } => {
                self.print_line(format!("waiting for {holder} to finish"))
            }
            Event::Compose(line) if BARS.is_hidden() => {
                locked(&self.compose_lines).push(line.trim())
            }
            Event::Compose(line) => self.set_spinner(STEP, line.trim().to_owned()),
            Event::Service(event) => self.show_service(&event),
            Event::Setup(event) => self.show_setup(event),
            Event::Copy(event) => self.show_copy(&event),
            Event::Copied { from, figures, .. } => {
                self.print_line(format!(
                    "{} copied the data of {from}: {}",
                    style("✓").green().for_stderr(),
                    copy::figures(figures)
                ));
            }
            Event::Notice(notice) => self.print_line(style(notice).dim().for_stderr().to_string()),
            Event::Warning(problem) => self.print_line(diagnostic::warning(&problem)),
            _ => {}
        }
    }

    /// Whether this line from Compose has been printed, and is still on the screen.
    pub(crate) fn has_shown(&self, line: &str) -> bool {
        locked(&self.compose_lines).has_shown(line)
    }

    fn show_copy(&self, event: &CopyEvent) {
        match event {
            CopyEvent::Progress { copied, total, .. } => {
                let mut copy = locked(&self.copy);
                let copy = copy.get_or_insert_with(CopyProgress::start);
                if BARS.is_hidden() {
                    copy.print_now_and_then(*copied, *total);
                } else {
                    self.set_spinner(STEP, copy.describe(*copied, *total));
                }
            }
            CopyEvent::Paused { containers, .. } if BARS.is_hidden() => {
                say(format!("  paused {} container(s) for the copy", containers.len()));
            }
            _ => {}
        }
    }

    fn show_service(&self, event: &StartEvent) {
        let StartEvent { service, phase, elapsed, .. } = event;
        // A stack may be started once more after its set-up steps.
        let mut ready = locked(&self.ready);
        if !matches!(phase, Phase::Ready | Phase::Completed) {
            ready.remove(service);
        } else if !ready.insert(service.clone()) {
            return;
        }

        let after = format!("{:.1} s", elapsed.as_secs_f32());
        let (mark, outcome) = match phase {
            Phase::Waiting(others) => {
                return self
                    .set_spinner(service, format!("{service}: waiting for {}", others.join(", ")));
            }
            Phase::Starting if BARS.is_hidden() => {
                return say(format!("  {service}: starting"));
            }
            Phase::Ready if event.has_closed_ports => (
                style("!").yellow(),
                format!("running, but nothing listens on its ports ({after})"),
            ),
            Phase::Ready => (style("✓").green(), format!("ready ({after})")),
            Phase::Completed => (style("✓").green(), format!("completed ({after})")),
            // The error or the warning that follows has the cause.
            Phase::Failed(_) => (style("✗").red(), format!("failed ({after})")),
            Phase::Recovering(cause) => {
                let is_crashing = matches!(cause, Failure::CrashLoop { .. });
                let trouble = if is_crashing { "restarting" } else { "unhealthy" };
                let text = format!("{service}: {trouble}; waiting for it to recover");
                if BARS.is_hidden() {
                    return say(format!("  {text}"));
                }
                return self.set_spinner(service, text);
            }
            _ => return self.set_spinner(service, format!("{service}: starting")),
        };

        self.clear_spinner(service);
        self.print_line(format!("{} {service}: {outcome}", mark.for_stderr()));
    }

    fn show_setup(&self, SetupEvent { name, phase, .. }: SetupEvent) {
        let (mark, outcome, elapsed) = match phase {
            SetupPhase::Started if BARS.is_hidden() => {
                *locked(&self.last_setup_line) = Instant::now();
                return say(format!("  {name}: running"));
            }
            SetupPhase::Started => return self.set_spinner(SETUP, format!("{name}: running")),
            SetupPhase::Output(line) if BARS.is_hidden() => {
                let mut last = locked(&self.last_setup_line);
                if last.elapsed() >= SETUP_LINE_INTERVAL {
                    *last = Instant::now();
                    say(format!("  {name}: {line}"));
                }
                return;
            }
            SetupPhase::Output(line) => return self.set_spinner(SETUP, format!("{name}: {line}")),
            SetupPhase::Passed(elapsed) => (style("✓").green(), "passed", elapsed),
            SetupPhase::Failed(elapsed) => (style("✗").red(), "failed", elapsed),
            _ => return,
        };
        self.clear_spinner(SETUP);
        let seconds = elapsed.as_secs_f32();
        self.print_line(format!("{} {name}: {outcome} ({seconds:.1} s)", mark.for_stderr()));
    }

    fn clear_spinner(&self, name: &str) {
        if let Some(spinner) = locked(&self.spinners).remove(name) {
            spinner.finish_and_clear();
        }
    }

    /// Sets the text of the spinner called `name`, and adds it if it is new.
    fn set_spinner(&self, name: &str, text: String) {
        if BARS.is_hidden() {
            return;
        }
        let mut spinners = locked(&self.spinners);
        let bar = spinners.entry(name.to_owned()).or_insert_with(|| {
            let look = ProgressStyle::with_template("{spinner:.cyan} {wide_msg}");
            let bar = BARS.add(ProgressBar::new_spinner());
            bar.set_style(look.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            bar.enable_steady_tick(TICK);
            bar
        });
        bar.set_message(text);
    }

    /// Prints a line that stays, above those that change.
    fn print_line(&self, text: String) {
        BARS.suspend(|| say(text));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        for spinner in locked(&self.spinners).values() {
            spinner.finish_and_clear();
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn describe(step: Step) -> &'static str {
    match step {
        Step::Worktree => "adding the worktree",
        Step::Provision => "provisioning",
        Step::Create => "creating containers",
        Step::Audit => "checking isolation",
        Step::Copy => "copying data",
        Step::Start => "starting services",
        Step::Setup => "running set-up steps",
        Step::Teardown => "running teardowns",
        Step::Health => "waiting for the health endpoint",
        Step::Stop => "stopping",
        Step::Remove => "removing",
        _ => "working",
    }
}
