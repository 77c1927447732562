//! Live progress: a line for each service in a terminal, and plain lines anywhere else.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use console::style;
use indicatif::{DecimalBytes, MultiProgress, ProgressBar, ProgressStyle};
use provision::data::Copied;
use provision::{Event, Notice, Step, Timings};
use runtime::data::CopyEvent;
use runtime::{Phase, StartEvent};

use super::{diagnostic, say, table};

const TICK: Duration = Duration::from_millis(100);
/// How often a long copy is mentioned where lines cannot change.
const PLAIN_TICK: Duration = Duration::from_secs(5);

/// What Compose says of each container, network and volume on its way to being there.
const ROUTINE: [&str; 10] = [
    "Created",
    "Creating",
    "Recreate",
    "Recreated",
    "Removed",
    "Removing",
    "Running",
    "Stopped",
    "Stopping",
    "Waiting",
];

#[derive(Debug)]
pub(crate) struct Progress {
    bars: MultiProgress,
    /// The lines that are still changing, by service. The step's line has no name.
    lines: Mutex<BTreeMap<String, ProgressBar>>,
    /// The last line of Compose's that was passed on.
    echo: Mutex<String>,
    /// When the copy under way began, and when it was last mentioned.
    copy: Mutex<Option<[Instant; 2]>>,
}

impl Progress {
    pub(crate) fn new() -> Self {
        Self {
            bars: MultiProgress::new(),
            lines: Mutex::default(),
            echo: Mutex::default(),
            copy: Mutex::default(),
        }
    }

    pub(crate) fn show(&self, event: Event) {
        match event {
            Event::Step(step) => {
                *self.copy.lock().unwrap_or_else(PoisonError::into_inner) = None;
                self.live("", describe(step).to_owned());
            }
            Event::Waiting { holder } => self.line(format!("waiting for {holder} to finish")),
            Event::Compose(line) if self.bars.is_hidden() => self.echo(line.trim()),
            Event::Compose(line) => self.live("", line.trim().to_owned()),
            Event::Service(event) => self.service(&event),
            Event::Copy(event) => self.copy(&event),
            Event::Notice(ref notice @ Notice::DataCopied { copied, .. }) => {
                self.line(format!(
                    "{} {notice}: {}",
                    style("✓").green().for_stderr(),
                    figures(copied)
                ));
            }
            Event::Notice(notice) => self.line(style(notice).dim().for_stderr().to_string()),
            Event::Warning(problem) => self.line(diagnostic::warning(&problem)),
            _ => {}
        }
    }

    /// Ends the live lines, and shows where the time went.
    pub(crate) fn conclude(self, timings: &Timings) {
        drop(self);
        let row = |what: String, seconds: f64| [what, format!("{seconds:6.2} s")];
        let mut rows = vec![row("checking Docker and Compose".to_owned(), timings.checks_seconds)];
        for each in &timings.steps {
            rows.push(row(describe(each.step).to_owned(), each.seconds));
            for link in timings.critical_path.iter().filter(|_| each.step == Step::Start) {
                rows.push(row(format!("  → {}", link.service), link.seconds));
            }
        }
        rows.push(row("in all".to_owned(), timings.seconds));
        say(format!("\n{}\n", table(["STEP", "    TIME"], rows)));
    }

    /// Passes on what Compose says of pulls, builds and trouble, once.
    fn echo(&self, line: &str) {
        let mut last = self.echo.lock().unwrap_or_else(PoisonError::into_inner);
        if !line.is_empty() && !is_routine(line) && *last != line {
            say(format!("  {line}"));
            line.clone_into(&mut last);
        }
    }

    fn copy(&self, event: &CopyEvent) {
        let (copied, total) = match event {
            CopyEvent::Progress { copied, total, .. } => (*copied, *total),
            CopyEvent::Paused { containers, .. } if self.bars.is_hidden() => {
                return say(format!("  paused {} container(s) for the copy", containers.len()));
            }
            _ => return,
        };
        let mut clock = self.copy.lock().unwrap_or_else(PoisonError::into_inner);
        let is_first = clock.is_none();
        let [began, mentioned] = clock.get_or_insert([Instant::now(); 2]);
        let of = total.map(|total| format!(" of {}", DecimalBytes(total))).unwrap_or_default();
        let text = format!(
            "copying data: {}{of}, {}",
            DecimalBytes(copied),
            rate(copied, began.elapsed())
        );
        if self.bars.is_hidden() && is_first {
            say("  copying data");
        } else if self.bars.is_hidden() && mentioned.elapsed() >= PLAIN_TICK {
            *mentioned = Instant::now();
            say(format!("  {text}"));
        }
        self.live("", text);
    }

    fn service(&self, StartEvent { service, phase, elapsed, .. }: &StartEvent) {
        let after = format!("{:.1} s", elapsed.as_secs_f32());
        let (mark, outcome) = match phase {
            Phase::Waiting(others) => {
                return self.live(service, format!("{service}: waiting for {}", others.join(", ")));
            }
            Phase::Starting if self.bars.is_hidden() => {
                return say(format!("  {service}: starting"));
            }
            Phase::Ready => (style("✓").green(), format!("ready ({after})")),
            Phase::Completed => (style("✓").green(), format!("completed ({after})")),
            Phase::Failed(cause) => (style("✗").red(), cause.to_string()),
            _ => return self.live(service, format!("{service}: starting")),
        };
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        lines.remove(service).iter().for_each(ProgressBar::finish_and_clear);
        self.line(format!("{} {service}: {outcome}", mark.for_stderr()));
    }

    /// Sets the text of a line that a spinner keeps alive.
    fn live(&self, name: &str, text: String) {
        if self.bars.is_hidden() {
            return;
        }
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = lines.entry(name.to_owned()).or_insert_with(|| {
            let look = ProgressStyle::with_template("{spinner:.cyan} {wide_msg}");
            let bar = self.bars.add(ProgressBar::new_spinner());
            bar.set_style(look.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            bar.enable_steady_tick(TICK);
            bar
        });
        bar.set_message(text);
    }

    /// Prints a line that stays, above those that change.
    fn line(&self, text: String) {
        self.bars.suspend(|| say(text));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        let lines = self.lines.get_mut().unwrap_or_else(PoisonError::into_inner);
        lines.values().for_each(ProgressBar::finish_and_clear);
    }
}

fn is_routine(line: &str) -> bool {
    let words: Vec<_> = line.split_whitespace().collect();
    matches!(words[..], ["Container" | "Network" | "Volume", _, state] if ROUTINE.contains(&state))
}

fn figures(Copied { bytes, elapsed, paused_for, .. }: Copied) -> String {
    let (size, seconds) = (DecimalBytes(bytes), elapsed.as_secs_f32());
    let figures = format!("{size} in {seconds:.1} s, {}", rate(bytes, elapsed));
    match paused_for.is_zero() {
        true => figures,
        false => format!("{figures}, paused for {:.1} s", paused_for.as_secs_f32()),
    }
}

fn rate(bytes: u64, elapsed: Duration) -> String {
    let per_second = bytes as f64 / elapsed.max(TICK).as_secs_f64();
    format!("{}/s", DecimalBytes(per_second as u64))
}

fn describe(step: Step) -> &'static str {
    match step {
        Step::Worktree => "adding the worktree",
        Step::Provision => "provisioning",
        Step::Create => "creating containers",
        Step::Audit => "checking isolation",
        Step::Copy => "copying data",
        Step::Start => "starting services",
        Step::Health => "waiting for the health endpoint",
        Step::Stop => "stopping",
        Step::Remove => "removing",
        _ => "working",
    }
}
