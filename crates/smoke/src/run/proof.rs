//! Proves that the target is a sandbox, which must happen before anything writes.

use std::net::{Ipv4Addr, TcpListener};

use super::outcome::Outcome;
use super::step_runner::{Bindings, StepRunner};
use crate::cancel::StopAt;
use crate::matrix::Step;
use crate::{Address, Category, Error, Event, Matrix, Phase};

/// Evidence that the target is a sandbox. Code that writes needs one, and only [`prove`] makes one.
#[derive(Debug)]
pub(super) struct Proof {
    address: Option<String>,
}

impl Proof {
    /// Where the target variable led, if there is one.
    pub(super) fn address(&self) -> Option<&String> {
        self.address.as_ref()
    }
}

/// Passes if the program is confined or the matrix declares a proof, and every one that it declares
/// holds.
pub(super) fn prove(runner: &StepRunner<'_>) -> Result<Proof, Error> {
    let matrix = runner.smoke.matrix;
    let target = &matrix.target;
    let is_confined = runner.smoke.sandbox.is_confined();
    let refuse = |line, reason: String| {
        if runner.smoke.cancel.is_triggered() {
            return Error::Cancelled;
        }
        Error::Unproven { at: matrix.at(line), reason: runner.excerpt(&reason) }
    };
    if !target.declares_proof() {
        if is_confined {
            return Ok(Proof { address: None });
        }
        return Err(refuse(target.line, "give [target] a `variable` or a `guard`".into()));
    }

    runner.emit(Event::Phase(Phase::Proving));
    let address = target.variable.as_ref().map(|name| own_address(runner, name)).transpose();
    let address = address.map_err(|reason| refuse(target.line, reason))?;
    if let Some(guard) = &target.guard {
        let outcome = try_step(runner, guard);
        if !outcome.passed() {
            let reason = format!("the guard `{}` {}", outcome.step_name(guard), outcome.reason());
            return Err(refuse(guard.line, reason));
        }
    }
    if !is_confined && let Some(name) = &target.variable {
        test_variable(runner, name).map_err(|reason| refuse(target.line, reason))?;
    }
    Ok(Proof { address })
}

/// The address in the variable `name`, if it is the sandbox's own.
fn own_address(runner: &StepRunner<'_>, name: &str) -> Result<String, String> {
    // The value is never shown: a database URL holds a password, declared or not.
    let value = runner.environment.passed.get(name).ok_or_else(|| {
        format!("{name} is not set; give it in `env` or `env_file` under [program]")
    })?;
    let address =
        Address::parse(value).ok_or_else(|| format!("{name} does not name one address"))?;
    if !runner.smoke.sandbox.owns(&address) {
        return Err(format!("{name} leads to {address}, which is not this sandbox's"));
    }
    Ok(address.to_string())
}

/// Shows that the program goes where the variable `name` leads: some read must fail when that is a
/// dead port, and pass when it is the sandbox.
fn test_variable(runner: &StepRunner<'_>, name: &str) -> Result<(), String> {
    let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|free| free.local_addr());
    let dead_port =
        free.map_err(|error| format!("no port is free to test {name} with: {error}"))?;
    let value = runner.environment.get(name).map_or("", String::as_str);
    let environment = runner.environment.with(name, Address::with_port(value, dead_port.port()));
    let misled = StepRunner::new(runner.smoke, &environment, runner.scratch);

    let mut reason = format!(
        "no read can show that the program uses {name}; add a SAFE case that needs no resource, or \
         use a `guard` instead"
    );
    for step in plain_reads(runner.smoke.matrix) {
        let at_dead_port = try_step(&misled, step);
        let read = at_dead_port.step_name(step);
        if at_dead_port.passed() {
            reason = format!(
                "the program does not seem to use {name}: with that aimed at a dead port, `{read}` \
                 still passes"
            );
            continue;
        }
        let at_sandbox = try_step(runner, step);
        if at_sandbox.passed() {
            return Ok(());
        }
        reason = format!("{name} cannot be tested, as `{read}` {}", at_sandbox.reason());
    }
    Err(reason)
}

/// The steps that only read and need no resource. An `exec` step says nothing about the program.
fn plain_reads(matrix: &Matrix) -> impl Iterator<Item = &Step> {
    let safe = matrix.entries.values().filter(|entry| entry.category == Category::Safe);
    let cases = safe
        .flat_map(|entry| entry.cases())
        .filter(|case| case.needs.is_empty() && case.meanwhile.steps().is_empty());
    let steps = matrix.target.inventory.iter().chain(&matrix.target.guard);
    steps.chain(cases.map(|case| &case.step)).filter(|step| step.command.is_some())
}

fn try_step(runner: &StepRunner<'_>, step: &Step) -> Outcome {
    runner.call(step, &Bindings::named(runner.unique_name()), StopAt::FirstTrigger).into()
}
