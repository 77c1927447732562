//! Starting the services that depend on one which a process replaces, once that process is up.

use std::collections::BTreeSet;
use std::time::Duration;

use runtime::{FailedService, Failure};

use super::options::UpOptions;
use super::processes::is_any_untrusted;
use super::provision::Provisioned;
use super::setup::is_sickness;
use super::start::{StartScope, start_services};
use crate::model::{Error, Event, Observer, Problem, Result};
use crate::processes::{ProcessFolder, observe};
use crate::state::Host;

/// How long they get when a process is down. They may well need it.
const PATIENCE_WITHOUT_PROCESS: Duration = Duration::from_secs(15);

/// Starts them, and returns those that did not come up. `failed` has those that did not so far.
/// One that needs an untrusted process is started too, and may stay unwell.
pub(super) async fn start_dependents(
    host: &Host,
    provisioned: &mut Provisioned,
    failed: &[FailedService],
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Vec<FailedService>> {
    let dependents = provisioned.after_processes.clone();
    let mut scope = StartScope::all(provisioned, options);
    scope.named.retain(|name| dependents.contains(name));
    scope.services.clear();

    // A service that has failed is not waited for a second time.
    let is_blocking = |name: &&String| {
        provisioned.stack.processes.process_for(name).is_none()
            && !provisioned.config.is_optional(name)
            && failed.iter().any(|each| each.service == **name)
    };
    let mut not_up = Vec::new();
    for name in &dependents {
        let needed = provisioned.project.enabled_services(&[], std::slice::from_ref(name));
        let processes =
            needed.iter().filter_map(|each| provisioned.stack.processes.process_for(each));
        if is_any_untrusted(&provisioned.slot, processes) {
            scope.optional.insert(name.clone());
        }
        match needed.iter().find(is_blocking) {
            Some(other) => {
                not_up.push(FailedService::new(
                    name,
                    Failure::Dependency(other.clone()),
                    Vec::new(),
                ));
            }
            None => scope.services.extend(&needed & &provisioned.enabled),
        }
    }
    if scope.services.is_empty() {
        return Ok(not_up);
    }
    if !are_all_ready(provisioned, &scope.services) {
        scope.timeout = Some(PATIENCE_WITHOUT_PROCESS);
    }

    let only_dependents = |event| match event {
        Event::Service(event) if !dependents.contains(&event.service) => {}
        event => observer(event),
    };
    match start_services(host, provisioned, &scope, &only_dependents).await {
        Err(Error::Runtime(error)) => not_up.push(error.failed_service().ok_or(error)?),
        outcome => not_up.extend(outcome?),
    }
    not_up.retain(|each| failed.iter().all(|known| known.service != each.service));
    let is_expected = |each: &mut FailedService| {
        scope.optional.contains(&each.service)
            && (is_sickness(&each.cause) || matches!(each.cause, Failure::Dependency(_)))
    };
    for FailedService { service, .. } in not_up.extract_if(.., is_expected) {
        let message = format!("`{service}` is not ready, and needs a process that is untrusted");
        observer(Event::Warning(Problem::new(message).hint("run `berth trust`, then `berth up`")));
    }
    Ok(not_up)
}

/// Whether the processes that replace any of `services` are ready.
fn are_all_ready(
    Provisioned { slot, stack, .. }: &Provisioned,
    services: &BTreeSet<String>,
) -> bool {
    let mut names = services.iter().filter_map(|service| stack.processes.process_for(service));
    names.all(|name| observe(&ProcessFolder::new(&slot.dir, name)).is_ok_and(|now| now.is_ready()))
}
