//! How a case, a creation or a removal went.

use super::step_runner::{Bindings, Call, StepRunner};
use super::verdict::FaultKind;
use crate::cancel::StopAt;
use crate::command::shell_line;
use crate::matrix::Step;
use crate::{Status, Transcript};

/// How one piece of work went. Its texts are redacted.
#[derive(Clone, Debug)]
pub(super) struct Outcome {
    pub(super) status: Status,
    pub(super) reason: Option<String>,
    /// The call that decided it.
    pub(super) call: Option<Transcript>,
}

impl Outcome {
    pub(super) fn not_covered(reason: impl Into<String>) -> Self {
        Self { status: Status::NotCovered, reason: Some(reason.into()), call: None }
    }

    pub(super) fn failed(reason: impl Into<String>, call: Option<Transcript>) -> Self {
        Self { status: Status::Fail, reason: Some(reason.into()), call }
    }

    pub(super) fn passed(&self) -> bool {
        self.status == Status::Pass
    }

    pub(super) fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or("")
    }

    /// This outcome, with `prefix` before its reason.
    pub(super) fn prefixed(&self, prefix: &str) -> Self {
        Self { reason: Some(format!("{prefix} {}", self.reason())), ..self.clone() }
    }

    /// After a pass, reads the effect back with each of `steps`.
    pub(super) fn read_back(
        self,
        steps: &[Step],
        bindings: &Bindings,
        runner: &StepRunner<'_>,
    ) -> Self {
        for step in steps.iter().take_while(|_| self.passed()) {
            let outcome = Self::from(runner.call(step, bindings, StopAt::FirstTrigger));
            if !outcome.passed() {
                return outcome
                    .prefixed(&format!("was read back by `{}`, which", outcome.step_name(step)));
            }
        }
        self
    }

    /// What to call the step that gave this outcome.
    pub(super) fn step_name(&self, step: &Step) -> String {
        step_name(step, self.call.as_ref())
    }
}

/// The command of `step`, or the command line of its `call` if it runs another program.
pub(super) fn step_name(step: &Step, call: Option<&Transcript>) -> String {
    let command_line = || call.map(|call| shell_line(&call.argv)).unwrap_or_default();
    step.command.as_ref().map_or_else(command_line, ToString::to_string)
}

impl From<Call> for Outcome {
    fn from(call: Call) -> Self {
        let status = match call.fault.as_ref().map(|fault| fault.kind) {
            None => Status::Pass,
            Some(FaultKind::Limited) => Status::SandboxLimitation,
            Some(_) => Status::Fail,
        };
        Self { status, reason: call.fault.map(|fault| fault.reason), call: Some(call.transcript) }
    }
}
