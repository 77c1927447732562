//! Follows a command while it runs: causes its output, waits for that, and then ends it.

use std::time::{Duration, Instant};
use std::{panic, thread};

use super::outcome::step_name;
use super::step_runner::{Bindings, Call, StepRunner};
use super::verdict::{self, Fault, FaultKind};
use crate::cancel::StopAt;
use crate::capture::Captured;
use crate::live::LiveCall;
use crate::matrix::{Meanwhile, Step, Stream};

/// The time between two looks at the output.
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The time before the first round of `meanwhile` steps. It doubles after each.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// How long a command runs on once its output has come, to end its line or to crash.
const SETTLE: Duration = Duration::from_millis(100);

/// Runs `step` with the steps of `meanwhile` beside it, and ends it once what it is run `until`
/// has come.
pub(super) fn follow(
    runner: &StepRunner<'_>,
    step: &Step,
    meanwhile: &Meanwhile,
    bindings: &Bindings,
    stop_at: StopAt,
) -> Call {
    let live = LiveCall::default();
    let mut rounds = Rounds::new(runner, meanwhile, bindings);
    let has_come = |output: &Captured| {
        let render = |text: &_| runner.render(text, bindings);
        step.is_streaming() && verdict::wanted_output(&step.options, output, &render).is_ok()
    };

    let call = thread::scope(|scope| {
        let call = scope.spawn(|| runner.run_step(step, bindings, stop_at, Some(&live)));
        let mut bytes_seen = None;
        let mut is_answered = false;
        while !call.is_finished() {
            let bytes = live.len();
            if bytes_seen.replace(bytes) != Some(bytes) {
                let output = live.output();
                is_answered = has_come(&output);
                rounds.look_for_ready(&output);
            }
            if rounds.is_hopeless() || (is_answered && rounds.has_passed) {
                thread::sleep(SETTLE);
                live.stop();
                break;
            }
            rounds.run_if_due();
            thread::sleep(POLL_INTERVAL);
        }
        call.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    });
    rounds.decide(call)
}

/// The runs of a case's `meanwhile` steps.
///
/// Nothing tells when a silent command has begun to listen, so the steps are repeated. With `ready`
/// the command says so, and they run once.
struct Rounds<'a> {
    runner: &'a StepRunner<'a>,
    meanwhile: &'a Meanwhile,
    bindings: &'a Bindings,
    /// The text of `ready`, until it has been printed.
    awaited: Option<String>,
    next: Option<Instant>,
    pause: Duration,
    /// Whether all the steps have passed in some round.
    has_passed: bool,
    /// The step that failed last, with its call.
    failure: Option<(&'a Step, Call)>,
}

impl<'a> Rounds<'a> {
    fn new(runner: &'a StepRunner<'a>, meanwhile: &'a Meanwhile, bindings: &'a Bindings) -> Self {
        // Where a placeholder has no value, the reason is awaited in vain, and so is reported.
        let awaited = meanwhile.ready.as_ref().map(|text| runner.render(text, bindings));
        let awaited = awaited.map(|text| text.unwrap_or_else(|reason| reason));
        let repeats = awaited.is_none() && !meanwhile.steps().is_empty();
        Self {
            runner,
            meanwhile,
            bindings,
            awaited,
            next: repeats.then(|| Instant::now() + FIRST_PAUSE),
            pause: FIRST_PAUSE,
            has_passed: meanwhile.steps().is_empty(),
            failure: None,
        }
    }

    fn look_for_ready(&mut self, output: &Captured) {
        if self.awaited.take_if(|text| Stream::Both.text(output).contains(&*text)).is_some() {
            self.next = Some(Instant::now());
        }
    }

    fn run_if_due(&mut self) {
        if self.next.take_if(|next| *next <= Instant::now()).is_none() {
            return;
        }
        let call = |step| (step, self.runner.call(step, self.bindings, StopAt::FirstTrigger));
        let mut calls = self.meanwhile.steps().iter().map(call);
        self.failure = calls.find(|(_, call)| call.fault.is_some());
        self.has_passed |= self.failure.is_none();

        // Other faults may pass, as when the command is a server that does not listen yet.
        let fault = self.failure.as_ref().and_then(|(_, call)| call.fault.as_ref());
        let will_recur = fault.is_some_and(|fault| {
            matches!(fault.kind, FaultKind::Rejected | FaultKind::Limited | FaultKind::Unfinished)
        });
        if self.meanwhile.ready.is_none() && !will_recur {
            self.pause *= 2;
            self.next = Some(Instant::now() + self.pause);
        }
    }

    /// Whether the steps have failed, and will not be tried again.
    fn is_hopeless(&self) -> bool {
        !self.has_passed && self.failure.is_some() && self.next.is_none()
    }

    /// The call that decides the case: that of the command, unless its steps never passed.
    fn decide(self, mut own: Call) -> Call {
        let failed_by_itself = own.fault.is_some() && !own.output.was_ended();
        if self.has_passed || failed_by_itself || self.runner.smoke.cancel.is_triggered() {
            return own;
        }

        if let Some((step, mut call)) = self.failure {
            let name = step_name(step, Some(&call.transcript));
            if let Some(fault) = &mut call.fault {
                fault.reason = format!("needed `{name}` meanwhile, which {}", fault.reason);
            }
            return call;
        }
        let reason = match self.awaited {
            Some(text) => format!("never printed `{text}`, so `meanwhile` was not run"),
            None => "ended before `meanwhile` was run".to_owned(),
        };
        own.fault = Some(Fault::new(FaultKind::Unexpected, self.runner.excerpt(&reason)));
        own
    }
}
