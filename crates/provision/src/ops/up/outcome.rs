//! Recording how a start ended, and turning a failure into a [`StartFailure`].

use runtime::{FailedService, Redactor};

use super::first_start::FirstStartCleanup;
use super::launch::Launched;
use super::options::{SetupRequest, UpOptions};
use super::process_dependents::start_dependents;
use super::processes::{is_any_untrusted, start_processes};
use super::provision::Provisioned;
use crate::base::disk;
use crate::data::has_pending_copy;
use crate::model::{
    Aftermath, Error, Event, Observer, Problem, Result, SetupState, SetupStatus, StartCause,
    StartFailure, Status,
};
use crate::ops::status::slot_status;
use crate::state::{Host, Phase, SetupRecord, UpOutcome};

/// The hint for a start that failed before its data was copied.
const STAYS_DOWN: &str = "the stack stays down until `berth up` has copied its data";

/// Ends a start in which every service was tried. The stack stays, whatever has failed.
pub(super) async fn finish_start(
    host: &Host,
    mut provisioned: Provisioned,
    Launched { mut failed, failed_step }: Launched,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Status> {
    // A step's own call of berth comes before the later steps.
    if failed_step.is_none()
        && options.setup != SetupRequest::Nested
        && !provisioned.processes.is_empty()
    {
        record_started(host, &mut provisioned)?;
        failed.extend(Box::pin(start_processes(host, &provisioned, options, observer)).await?);
        let dependents = start_dependents(host, &mut provisioned, &failed, options, observer);
        let failed_dependents = Box::pin(dependents).await?;
        failed.extend(failed_dependents);
    }
    let Provisioned { stack, enabled, processes, .. } = &mut provisioned;
    stack.failed.retain(|name| !enabled.contains(name) && !processes.contains(name));
    stack.stopped.retain(|name| !processes.contains(name));
    provisioned.stack.failed.extend(failed.iter().map(|each| each.service.clone()));
    let (optional, needed): (Vec<_>, Vec<_>) =
        failed.into_iter().partition(|each| provisioned.config.is_optional(&each.service));
    for service in &optional {
        let message = provisioned.redactor.redact(&format!("the optional {service}"));
        observer(Event::Warning(Problem::new(message)));
    }
    record_outcome(host, &mut provisioned, UpOutcome::Ready)?;

    if let Some(failure) = failed_step {
        // They may be sick for lack of the step, or be why it failed.
        for service in &needed {
            observer(Event::Warning(Problem::new(
                provisioned.redactor.redact(&service.to_string()),
            )));
        }
        let cause = StartCause::Setup(failure.step);
        return fail_keeping_stack(host, &provisioned, cause, failure.problem).await;
    }
    if !needed.is_empty() {
        let description = explain_failures(&provisioned, &needed);
        let cause = failed_services(needed, &provisioned.redactor);
        return fail_keeping_stack(host, &provisioned, cause, description).await;
    }
    if let Some(gate) = &provisioned.health_gate
        && (provisioned.enabled.contains(&gate.service)
            || provisioned.processes.contains(&gate.service))
        && !is_any_untrusted(&provisioned.slot, &provisioned.processes)
        && let Err(problem) = gate.wait(observer).await
    {
        record_outcome(host, &mut provisioned, UpOutcome::StartFailed)?;
        return fail_keeping_stack(host, &provisioned, StartCause::HealthGate, problem).await;
    }
    slot_status(host, &provisioned.slot).await
}

/// Ends a start that `error` cut short, and returns the error to report. With a `cleanup`, the
/// sandbox is removed.
pub(super) async fn fail_start(
    host: &Host,
    mut provisioned: Provisioned,
    error: &Error,
    cleanup: Option<FirstStartCleanup>,
    observer: Observer<'_>,
) -> Error {
    let mut cause = cause_of(error, &provisioned.redactor);
    let mut description = Problem::new(provisioned.redactor.redact(&error.to_string()));
    description.hint = error.hints().into_iter().next();

    // The steps have begun, or the stack may lack one that the user can have run.
    let is_lacking =
        |step: &SetupStatus| matches!(step.state, SetupState::Failed | SetupState::Untrusted);
    let record = SetupRecord::load(&provisioned.slot.dir).ok().flatten().unwrap_or_default();
    let must_stay =
        provisioned.slot.record.phase != Phase::Claimed || record.statuses.iter().any(is_lacking);
    let aftermath = if let Some(cleanup) = cleanup.filter(|_| !must_stay) {
        cleanup.run(host, &mut provisioned, observer).await.map(|()| Aftermath::Removed)
    } else {
        record_outcome(host, &mut provisioned, UpOutcome::StartFailed).map(|()| Aftermath::Kept)
    };
    let aftermath = aftermath.unwrap_or_else(|error| {
        observer(Event::Warning(Problem::new(format!("could not tidy up: {error}"))));
        Aftermath::Kept
    });

    if has_pending_copy(host, &provisioned.slot) && cause.problems().is_empty() {
        description.hint = Some(match &description.hint {
            Some(hint) => format!("{hint}; {STAYS_DOWN}"),
            None => STAYS_DOWN.to_owned(),
        });
        cause = StartCause::DataCopy;
    }
    let worktree = provisioned.slot.worktree().to_owned();
    Error::Start(Box::new(StartFailure { cause, description, status: None, aftermath, worktree }))
}

/// Fails with the status of a stack that stays up.
async fn fail_keeping_stack(
    host: &Host,
    provisioned: &Provisioned,
    cause: StartCause,
    description: Problem,
) -> Result<Status> {
    Err(Error::Start(Box::new(StartFailure {
        cause,
        description,
        status: Some(slot_status(host, &provisioned.slot).await?),
        aftermath: Aftermath::Kept,
        worktree: provisioned.slot.worktree().to_owned(),
    })))
}

/// What happened to each service, and the setting that would let them fail.
fn explain_failures(provisioned: &Provisioned, failed: &[FailedService]) -> Problem {
    let causes: Vec<_> = failed.iter().map(ToString::to_string).collect();
    let listed = provisioned.config.sandbox().optional.iter().map(|name| name.get_ref());
    let names = listed.chain(failed.iter().map(|each| &each.service));
    let names: Vec<_> = names.map(|name| format!("{name:?}")).collect();
    Problem::new(provisioned.redactor.redact(&causes.join("\n"))).hint(format!(
        "if the stack can do without, put this under [sandbox] in infra.toml: optional = [{}]",
        names.join(", ")
    ))
}

/// Records that the services are up, before the steps that follow. A first start is over with that.
pub(super) fn record_started(host: &Host, provisioned: &mut Provisioned) -> Result<()> {
    record_outcome(host, provisioned, UpOutcome::Ready)
}

fn record_outcome(host: &Host, provisioned: &mut Provisioned, outcome: UpOutcome) -> Result<()> {
    provisioned.stack.outcome = outcome;
    provisioned.slot.dir.save_stack(&provisioned.stack)?;
    if outcome == UpOutcome::Ready && provisioned.slot.record.phase == Phase::Claimed {
        provisioned.slot.set_phase(host, Phase::Live)?;
    }
    Ok(disk::remove_file(&provisioned.slot.dir.first_start_file())?)
}

/// The cause that an error during a start stands for.
fn cause_of(error: &Error, redactor: &Redactor) -> StartCause {
    use runtime::Error::{ComposeFailed, ComposeMissing, ComposeTooOld};
    match error {
        Error::Audit { problems } => StartCause::NotIsolated(problems.clone()),
        Error::Untrusted { changes, .. } => StartCause::Untrusted(changes.clone()),
        Error::Provisioning { problems, .. } => StartCause::Provisioning(problems.clone()),
        Error::Runtime(ComposeFailed { .. } | ComposeMissing { .. } | ComposeTooOld { .. }) => {
            StartCause::Compose
        }
        Error::Runtime(error) => match error.failed_service() {
            Some(service) => failed_services(vec![service], redactor),
            None => StartCause::Engine,
        },
        _ => StartCause::Host,
    }
}

fn failed_services(failed: Vec<FailedService>, redactor: &Redactor) -> StartCause {
    StartCause::Services(failed.into_iter().map(|service| service.redacted(redactor)).collect())
}
