//! Starting each service through the Engine API, the moment its dependencies are ready.

use std::collections::BTreeSet;
use std::time::Duration;

use detect::{Condition, FileSource, Project, Service};
use runtime::{CreateOptions, FailedService, Phase, ServicePlan, StartPlan};

use super::one_shots::jobs;
use super::options::UpOptions;
use super::provision::Provisioned;
use crate::agent::update_agent_localhost;
use crate::isolate::filter_service;
use crate::model::{Event, Observer, Result, Step};
use crate::project::compose_settings::compose_project;
use crate::relay::{open_tunnel, reopen_relayed_ports};
use crate::state::{Host, Stack};

/// The attributes that Compose itself acts on as it starts a service.
const COMPOSE_STEPS: [&str; 5] =
    ["models", "post_start", "pre_start", "provider", "use_api_socket"];

/// Which services a start is for.
pub(super) struct StartScope {
    /// They include all that they depend on.
    pub(super) services: BTreeSet<String>,
    /// Those that run again if they have finished.
    pub(super) named: Vec<String>,
    pub(super) timeout: Option<Duration>,
    /// Those that have failed just now, and are not tried again.
    pub(super) failed: Vec<FailedService>,
    /// Those that may fail, besides the ones that the config calls optional.
    pub(super) optional: BTreeSet<String>,
}

impl StartScope {
    /// Every enabled service that need not wait for a process.
    pub(super) fn all(provisioned: &Provisioned, options: &UpOptions) -> Self {
        let seconds = provisioned.config.sandbox().start_timeout;
        Self {
            services: &provisioned.enabled - &provisioned.after_processes,
            named: options.services.clone(),
            timeout: seconds.map(|seconds| Duration::from_secs(seconds.into())),
            failed: Vec::new(),
            optional: BTreeSet::new(),
        }
    }
}

/// Starts the services of `scope`, and leads the relays to them. Those that did not come up are
/// returned, and are no error, where `compose up -d` would have succeeded.
pub(super) async fn start_services(
    host: &Host,
    provisioned: &mut Provisioned,
    scope: &StartScope,
    observer: Observer<'_>,
) -> Result<Vec<FailedService>> {
    warn_of_unknown_optional_services(provisioned, observer);
    let outcome = start_containers(host, provisioned, scope, observer).await;
    let Provisioned { slot, stack, .. } = &*provisioned;
    update_agent_localhost(host, slot, stack, observer).await;
    reopen_relayed_ports(host, slot, stack, observer).await?;
    outcome
}

/// Starts the services of `scope`, and leaves the relays as they are.
pub(super) async fn start_containers(
    host: &Host,
    provisioned: &mut Provisioned,
    scope: &StartScope,
    observer: Observer<'_>,
) -> Result<Vec<FailedService>> {
    observer(Event::Step(Step::Start));
    if !provisioned.stack.has_project() {
        return Ok(Vec::new());
    }
    if provisioned.plan.relay_image.is_some() {
        let filters: Vec<_> = provisioned.enabled.iter().map(|name| filter_service(name)).collect();
        host.engine().await?.start_relays(&provisioned.slot.labels(), &filters).await?;
    }

    let plan = start_plan(host, provisioned, scope)?;
    let Stack { one_shots, processes, .. } = &mut provisioned.stack;
    let report = |event: runtime::StartEvent| {
        if event.phase == Phase::Completed {
            one_shots.insert(event.service.clone());
        }
        // A stand-in is of no interest: its process reports for it.
        if processes.process_for(&event.service).is_none() {
            observer(Event::Service(event));
        }
    };
    let started = host.engine().await?.start(&plan, report).await;
    let opened = open_tunnel(host, &provisioned.slot, observer).await;
    let failed = started?.failed;
    opened.map(|()| failed)
}

/// How to start the services of `scope`. They no longer count as stopped.
pub(super) fn start_plan(
    host: &Host,
    provisioned: &mut Provisioned,
    scope: &StartScope,
) -> Result<StartPlan> {
    let project = compose_project(host, &provisioned.slot, &provisioned.stack)?;
    let mut plan = StartPlan::new(provisioned.slot.labels()).compose(&host.compose()?, &project);
    if let Some(timeout) = scope.timeout {
        plan = plan.timeout(timeout);
    }
    for name in &scope.services {
        let Some(service) = provisioned.project.services.get(name) else { continue };
        let mut own = service_plan(&provisioned.project, service);
        // A worker that was stopped may have exited with 0, like a one-shot that is done.
        let was_stopped = provisioned.stack.stopped.remove(&service.name);
        if was_stopped || scope.named.contains(&service.name) {
            own = own.named();
        }
        if provisioned.config.is_optional(name) || scope.optional.contains(name) {
            own = own.optional();
        }
        if let Some(earlier) = scope.failed.iter().find(|each| each.service == *name) {
            own = own.failed(earlier.cause.clone());
        }
        // The runtime would take a stack that is all scaled to nothing for one never created.
        if provisioned.enabled.is_subset(&provisioned.stack.containerless) {
            own = own.by_compose();
        }
        plan = plan.service(own);
    }
    Ok(plan)
}

fn warn_of_unknown_optional_services(provisioned: &Provisioned, observer: Observer<'_>) {
    for name in &provisioned.config.sandbox().optional {
        if provisioned.stack.check_services(&[name.get_ref().clone()]).is_err() {
            let message = format!("`optional` names `{name}`, which is no service");
            observer(Event::Warning(provisioned.config.problem(name, message)));
        }
    }
}

/// Has Compose replace the containers that are down, because their network has been removed. They
/// keep their volumes.
pub(super) async fn recreate_stopped(host: &Host, provisioned: &Provisioned) -> Result<()> {
    let containers = host.engine().await?.containers(&provisioned.slot.labels()).await?;
    let down = containers.into_iter().filter(|each| !each.one_off && !each.state.is_active());
    let services: BTreeSet<_> = down.filter_map(|container| container.service).collect();
    let options = CreateOptions::default().services(services.intersection(&provisioned.enabled));
    let project = compose_project(host, &provisioned.slot, &provisioned.stack)?;
    Ok(host.compose()?.create(&project, &options.recreate(true), |_| {}).await?)
}

/// How to start `service`, as far as the Compose file says.
fn service_plan(project: &Project, service: &Service) -> ServicePlan {
    let mut plan = ServicePlan::new(&service.name);
    for dependency in &service.depends_on {
        let condition = match dependency.condition {
            Condition::Healthy => runtime::Condition::Healthy,
            Condition::Completed => runtime::Condition::Completed,
            _ => runtime::Condition::Started,
        };
        plan = if dependency.required {
            plan.after(&dependency.service, condition)
        } else {
            plan.after_optional(&dependency.service, condition)
        };
    }

    // The service that waits for a job may not be among those that are started.
    if jobs(project).any(|job| job == service.name) {
        plan = plan.job();
    }
    if needs_compose_to_start(project, service) {
        plan = plan.by_compose();
    }
    plan
}

/// Whether Compose does more than start the container, such as writing a secret's file into it.
pub(super) fn needs_compose_to_start(project: &Project, service: &Service) -> bool {
    let secrets = service.secrets.iter().filter_map(|key| project.secrets.get(key));
    let configs = service.configs.iter().filter_map(|key| project.configs.get(key));
    let has_inline_file = secrets
        .chain(configs)
        .any(|object| matches!(object.source, FileSource::Environment(_) | FileSource::Content));
    has_inline_file || COMPOSE_STEPS.iter().any(|step| service.attributes.get(step).is_some())
}
