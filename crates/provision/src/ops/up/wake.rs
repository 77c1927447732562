//! Waking: starting again the containers and the processes that were [`Parked`].
//!
//! Any web page can cause this, so it applies no change. It reads no Compose file, builds and
//! creates nothing, fetches no secret and runs no step. Where that is not enough, it asks for `up`.

use std::collections::BTreeSet;
use std::time::Duration;

use runtime::{Container, ContainerDetails, FailedService, ServicePlan, StartPlan};

use super::processes::{is_any_untrusted, resume_processes};
use super::shared_paths::{path_to_probe, unshared_paths};
use super::wake_plan::{WakePlan, mounted_paths};
use crate::agent::update_agent_localhost;
use crate::base::quote::shell_word;
use crate::data::has_pending_copy;
use crate::isolate::filter_service;
use crate::model::{Error, Event, Observer, Problem, Result, Step};
use crate::ops::parked::Parked;
use crate::project::compose_settings::compose_project;
use crate::project::secrets::slot_redactor;
use crate::relay::{open_tunnel, reopen_relayed_ports};
use crate::state::{Host, Slot, Stack, lock_slot};

/// Starts what is parked, and returns whether anything was. After an error it still is, and the
/// call can be repeated. A service that is started and does not come up is a warning.
pub(crate) async fn wake(host: &Host, slot: &Slot, observer: Observer<'_>) -> Result<bool> {
    let (_lock, slot) = lock_slot(host, slot, "serve", observer).await?;
    slot.record.refuse_if_removing()?;
    let parked = Parked::load(&slot.dir)?;
    if parked.is_empty() {
        return Ok(false);
    }

    let redactor = slot_redactor(&slot)?;
    let plan = WakePlan::load(&slot.dir)?;
    let waking = Waking { host, slot: &slot, stack: slot.stack()?, parked, plan, observer };
    let failed = waking.run().await.map_err(|error| match error {
        // It quotes the service's log.
        Error::Runtime(error) if error.failed_service().is_some() => {
            needs_up(&slot, &redactor.redact(&error.to_string()))
        }
        error => error,
    })?;
    for service in failed {
        observer(Event::Warning(Problem::new(redactor.redact(&service.to_string()))));
    }
    Ok(true)
}

struct Waking<'a> {
    host: &'a Host,
    slot: &'a Slot,
    stack: Stack,
    parked: Parked,
    plan: WakePlan,
    observer: Observer<'a>,
}

impl Waking<'_> {
    /// Starts everything in the order of `up`, and returns what did not come up.
    async fn run(mut self) -> Result<Vec<FailedService>> {
        let Self { host, slot, observer, .. } = self;
        self.refuse_changes().await?;
        observer(Event::Step(Step::Start));

        let late = &self.parked.services & &self.plan.after_processes;
        let early = &self.parked.services - &late;
        let mut failed = self.start_containers(&early).await?;
        let runs = &self.parked.processes;
        if !runs.is_empty() {
            // A process may call a service by its host name before it is ready itself.
            Parked::forget(&slot.dir, |name| early.contains(name))?;
        }
        failed.extend(resume_processes(host, slot, &self.stack, runs, observer).await?);
        failed.extend(self.start_containers(&late).await?);

        if let Some(gate) = &self.plan.health_gate
            && self.parked.has(&gate.service)
            && failed.is_empty()
            && !is_any_untrusted(slot, self.parked.processes.keys())
            && let Err(problem) = gate.wait(observer).await
        {
            observer(Event::Warning(problem));
        }

        self.stack.failed.retain(|name| !self.parked.has(name));
        self.stack.failed.extend(failed.iter().map(|each| each.service.clone()));
        slot.dir.save_stack(&self.stack)?;
        Parked::forget(&slot.dir, |_| true)?;
        Ok(failed)
    }

    /// Fails unless starting the containers gives what was running.
    async fn refuse_changes(&self) -> Result<()> {
        let Self { host, slot, parked, plan, .. } = self;
        let refuse = |reason: &str| Err(needs_up(slot, reason));
        if has_pending_copy(host, slot) {
            return refuse("it has not received all of its data");
        }
        if parked.services.is_empty() {
            return Ok(());
        }
        if let Some(name) = plan.by_compose.intersection(&parked.services).next()
            && self.stack.is_stale()
        {
            return refuse(&format!("only Compose can start `{name}`, and its files were edited"));
        }

        let engine = host.engine().await?;
        let containers = engine.container_details(&slot.labels()).await?;
        for name in parked.services.difference(&self.stack.containerless) {
            let is_its =
                |each: &&ContainerDetails| each.service.as_ref() == Some(name) && !each.one_off;
            let own: Vec<_> = containers.iter().filter(is_its).collect();
            if !own.iter().any(|each| parked.containers.contains(&each.id)) {
                return refuse(&format!("the container of `{name}` was removed or replaced"));
            }
            if let Some(path) = own.iter().find_map(|each| plan.redirected_mount(each)) {
                let path = path.display();
                return refuse(&format!("`{name}` mounts {path}, which now leads elsewhere"));
            }
        }

        let to_start = containers.iter().filter(|each| parked.containers.contains(&each.id));
        let mounted = to_start.flat_map(mounted_paths).filter_map(|it| path_to_probe(slot, &it));
        match unshared_paths(engine, slot, mounted.collect()).await?.first() {
            Some(path) => refuse(&format!("its engine no longer sees {}", path.display())),
            None => Ok(()),
        }
    }

    /// Starts the containers of `services`, in the order that their labels give.
    async fn start_containers(
        &mut self,
        services: &BTreeSet<String>,
    ) -> Result<Vec<FailedService>> {
        let Self { host, slot, observer, .. } = *self;
        if services.is_empty() {
            return Ok(Vec::new());
        }
        let engine = host.engine().await?;
        let labels = slot.labels();
        let filters: Vec<_> = services.iter().map(|name| filter_service(name)).collect();
        engine.start_relays(&labels, &filters).await?;

        let plan = self.start_plan(services, &engine.containers(&labels).await?)?;
        let report = |event: runtime::StartEvent| {
            if self.stack.processes.process_for(&event.service).is_none() {
                observer(Event::Service(event));
            }
        };
        let failed = engine.start(&plan, report).await?.failed;

        self.stack.stopped.retain(|name| !services.contains(name));
        slot.dir.save_stack(&self.stack)?;
        open_tunnel(host, slot, observer).await?;
        update_agent_localhost(host, slot, &self.stack, observer).await;
        reopen_relayed_ports(host, slot, &self.stack, observer).await?;
        Ok(failed)
    }

    fn start_plan(
        &self,
        services: &BTreeSet<String>,
        containers: &[Container],
    ) -> Result<StartPlan> {
        let Self { host, slot, stack, plan, .. } = self;
        let project = compose_project(host, slot, stack)?;
        let mut start = StartPlan::new(slot.labels()).compose(&host.compose()?, &project);
        if let Some(seconds) = plan.start_timeout {
            start = start.timeout(Duration::from_secs(seconds.into()));
        }
        for name in services {
            let own = containers.iter().filter(|each| each.service.as_ref() == Some(name));
            let service = own.filter_map(ServicePlan::of).next();
            // A worker that was stopped may have exited with 0, like a one-shot that is done.
            let mut service = service.unwrap_or_else(|| ServicePlan::new(name)).named();
            if plan.by_compose.contains(name) {
                service = service.by_compose();
            }
            if plan.optional.contains(name) {
                service = service.optional();
            }
            start = start.service(service);
        }
        Ok(start)
    }
}

fn needs_up(slot: &Slot, reason: &str) -> Error {
    Problem::new(format!("`{}` cannot be woken: {reason}", slot.name()))
        .hint(format!("start it: berth up --sandbox {}", shell_word(slot.project().as_str())))
        .refused()
}
