//! `status` and `ls`: comparing what was planned with what the engine says now.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use runtime::{Container, ContainerState, Health, PortBinding};

use super::observe::{Observed, observe};
use crate::git::Git;
use crate::isolate::tracked_addresses;
use crate::model::{Result, Scope, ServiceState, ServiceStatus, State, Status};
use crate::processes::process_statuses;
use crate::setup::step_statuses;
use crate::state::{Host, Slot, Stack, UpOutcome, is_serving, list_slots, serve_port};

/// The status of each sandbox in `scope`, from one request to each engine.
pub(crate) async fn list_statuses(host: &Host, scope: Scope<'_>) -> Result<Vec<Status>> {
    try_join_all(observe(host, list_slots(host, scope)?).await?.iter().map(observed_status)).await
}

/// The status of a sandbox whose engine may not have answered.
pub(super) async fn observed_status(observed: &Observed) -> Result<Status> {
    let Observed { host, slot, containers } = observed;
    let mut status = status_from(host, slot, containers.as_deref().unwrap_or_default()).await?;
    if let Err(error) = containers {
        let hint = error.hints().pop().map(|hint| format!("; {hint}")).unwrap_or_default();
        status.unknown = Some(format!("{error}{hint}"));
        status.state = State::Unknown;
        status.parked = false;
        status.services.retain(|service| service.process.is_some());
    }
    Ok(status)
}

/// One sandbox's status, with the addresses in its tracked files.
pub(crate) async fn full_status(host: &Host, slot: &Slot) -> Result<Status> {
    let status = slot_status(host, slot).await?;
    Ok(Status { tracked_addresses: tracked_addresses(host, slot).ok(), ..status })
}

/// One sandbox's status, with the ports that the engine has picked.
pub(crate) async fn slot_status(host: &Host, slot: &Slot) -> Result<Status> {
    let Some(engine) = slot.engine(host).await? else { return status_from(host, slot, &[]).await };
    let labels = slot.labels();
    let containers = engine.containers(&labels).await?;
    if containers.is_empty() {
        slot.confirm_engine(host).await?;
    }
    let mut status = status_from(host, slot, &containers).await?;
    if status.ports.iter().all(|port| port.published.is_some()) {
        return Ok(status);
    }

    let containers = engine.inventory(&labels).await?.containers;
    let planned: Vec<_> = status.ports.iter().filter_map(|port| port.published).collect();
    for port in status.ports.iter_mut().filter(|port| port.published.is_none()) {
        // Podman shows the number that it has picked as if it had been asked for.
        let is_picked = |binding: &&PortBinding| {
            binding.target == port.target
                && binding.host_port.is_none_or(|number| !planned.contains(&number))
        };
        port.published = containers
            .iter()
            .filter(|container| container.service.as_ref() == Some(&port.service))
            .flat_map(|container| &container.ports)
            .filter(is_picked)
            .find_map(|binding| binding.live_port);
    }
    Ok(status)
}

/// The status that follows from `containers`. Those of other sandboxes are ignored.
pub(super) async fn status_from(
    host: &Host,
    slot: &Slot,
    containers: &[Container],
) -> Result<Status> {
    let record = &slot.record;
    let labels = slot.labels();
    let is_own = |each: &&Container| {
        each.service.is_some() && !each.one_off && each.labels.contains(&labels)
    };
    let containers: Vec<_> = containers.iter().filter(is_own).collect();

    let stack = slot.dir.stack()?.unwrap_or_default();
    let mut services = service_statuses(&stack, &containers);
    services.extend(process_statuses(&slot.dir, &stack)?);
    services.sort_by(|a, b| a.name.cmp(&b.name));
    let steps = step_statuses(host, slot, &containers).await?;
    let state = if record.phase.is_removing() {
        State::Removing
    } else if slot.dir.first_start_file().exists() {
        State::Incomplete
    } else {
        match sandbox_state(&stack, &services, &containers) {
            State::Running if steps.iter().any(|step| step.state.is_failure()) => State::Degraded,
            state => state,
        }
    };

    Ok(Status {
        name: record.name.clone(),
        slot: record.slot,
        project: record.project.clone(),
        branch: Git::new(host.env(), &record.git_dir).branch_of_git_dir(),
        repository: record.repository.clone(),
        worktree: record.worktree.clone(),
        worktree_missing: !record.worktree.join(".git").exists(),
        slot_dir: slot.dir.path().to_owned(),
        config: stack.config.clone(),
        created: record.created,
        engine: record
            .engine
            .as_ref()
            .filter(|_| host.is_aimed_elsewhere())
            .map(|it| it.address.clone()),
        state,
        unknown: None,
        parked: state == State::Stopped && slot.dir.parked_file().exists(),
        services,
        steps,
        ports: stack.all_ports(record),
        names: stack.host_names(record),
        serve_port: is_serving(host).then(|| serve_port(host.home())),
        focus: slot.focus()?,
        isolation: stack.isolation,
        tracked_addresses: None,
    })
}

/// The status of each service that should be up, or is, and that no process replaces.
fn service_statuses(stack: &Stack, containers: &[&Container]) -> Vec<ServiceStatus> {
    let active = containers.iter().filter(|container| container.state.is_active());
    let mut names: BTreeSet<_> = active.filter_map(|each| each.service.as_ref()).collect();
    names.extend(&stack.wanted);
    names.retain(|name| stack.processes.process_for(name).is_none());
    names.into_iter().map(|name| service_status(stack, name, containers)).collect()
}

/// A service with several containers has the state of the worst.
fn service_status(stack: &Stack, name: &str, containers: &[&Container]) -> ServiceStatus {
    let worst = containers
        .iter()
        .filter(|container| container.service.as_deref() == Some(name))
        .map(|container| (service_state(stack, name, container), container.exit_code))
        .max();
    let (state, exit_code) = worst.unwrap_or((state_without_container(stack, name), None));
    ServiceStatus { name: name.to_owned(), state, exit_code, process: None }
}

fn service_state(stack: &Stack, name: &str, container: &Container) -> ServiceState {
    match (container.state, container.health) {
        (ContainerState::Running, Some(Health::Healthy)) => ServiceState::Healthy,
        (ContainerState::Running, Some(Health::Unhealthy)) => ServiceState::Unhealthy,
        (ContainerState::Running, _) => ServiceState::Running,
        (ContainerState::Paused, _) => ServiceState::Paused,
        (ContainerState::Restarting, _) => ServiceState::Restarting,
        _ if stack.stopped.contains(name) => ServiceState::Stopped,
        (ContainerState::Created, _) => ServiceState::Created,
        _ if stack.one_shots.contains(name) && container.exit_code == Some(0) => {
            ServiceState::Completed
        }
        _ => ServiceState::Exited,
    }
}

/// A provider, or a service scaled to nothing, completes without a container.
fn state_without_container(stack: &Stack, name: &str) -> ServiceState {
    let was_started = stack.outcome == UpOutcome::Ready && !stack.failed.contains(name);
    if !was_started || !stack.containerless.contains(name) {
        ServiceState::Missing
    } else if stack.stopped.contains(name) {
        ServiceState::Stopped
    } else {
        ServiceState::Completed
    }
}

fn sandbox_state(stack: &Stack, services: &[ServiceStatus], containers: &[&Container]) -> State {
    // That a failed service runs proves nothing: it may be between two crashes, or never listen.
    let is_well = |service: &ServiceStatus| match service.state {
        ServiceState::Running => service.process.is_some() || !stack.failed.contains(&service.name),
        state => state < ServiceState::Running,
    };
    let processes = || services.iter().filter(|service| service.process.is_some());
    // The relay in a replaced service's container serves nothing without its process.
    let serves = |container: &&Container| {
        let is_replaced = |name: &String| stack.processes.process_for(name).is_some();
        container.state.is_active() && !container.service.as_ref().is_some_and(is_replaced)
    };
    if containers.iter().any(serves) || processes().any(|process| process.state.is_active()) {
        let all_is_well = stack.outcome != UpOutcome::StartFailed && services.iter().all(is_well);
        return if all_is_well { State::Running } else { State::Degraded };
    }

    match stack.outcome {
        UpOutcome::ProvisioningFailed => State::Incomplete,
        UpOutcome::StartFailed => State::Failed,
        _ if containers.is_empty()
            && processes().all(|each| each.state == ServiceState::Missing) =>
        {
            State::Provisioned
        }
        _ if !stack.failed.is_empty() && stack.stopped.is_empty() => State::Failed,
        _ => State::Stopped,
    }
}
