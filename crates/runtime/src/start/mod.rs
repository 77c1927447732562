//! Starts a created stack, each service the moment that its dependencies allow.

mod event;
mod health_check;
mod listening;
mod observation;
mod plan;
mod processes;
mod progress;
mod readiness;
mod service;
mod startup;
mod wait_until_ready;
mod workload;

use futures_util::future::try_join_all;

pub use event::{FailedService, Failure, Phase, StartEvent, StartReport};
pub use plan::{Condition, ServicePlan, StartPlan};

use self::progress::{OnEvent, Progress};
use self::service::ServiceStart;
use crate::{Container, ContainerDetails, Engine, Health, Result};

/// How many of the last lines of a failed service's log are reported.
const LOG_LINES: u32 = 20;

impl Engine {
    /// Starts the services of `plan`, and returns when each is ready, has completed or has failed.
    ///
    /// A service with a health check is ready when that passes. The check is run early, without
    /// using up its retries, from the moment that a declared port listens beyond loopback. A
    /// service without one is ready from that moment, or once its command and its processes show
    /// that it will not listen. One that is unhealthy or keeps crashing is given time to recover.
    ///
    /// What runs is left alone, and what is paused is unpaused. A finished one-shot runs again only
    /// if it is [named](ServicePlan::named), if a dependency had to be started, or if the whole
    /// stack was down.
    ///
    /// Where `compose up -d` would fail, because a service cannot be started or a required
    /// dependency has failed, this ends at once with
    /// [`Error::ServiceFailed`](crate::Error::ServiceFailed). Any other failure leaves the rest of
    /// the stack to come up, and is in [`StartReport::failed`].
    pub async fn start(
        &self,
        plan: &StartPlan,
        on_event: impl FnMut(StartEvent) + Send,
    ) -> Result<StartReport> {
        // Boxed, so that the rest is compiled once, not for each caller.
        self.start_services(plan, Box::new(on_event)).await
    }

    async fn start_services(&self, plan: &StartPlan, on_event: OnEvent<'_>) -> Result<StartReport> {
        plan.validate()?;
        let mut containers = self.containers(&plan.labels).await?;
        containers.retain(|container| container.service.is_some() && !container.one_off);
        // Before Engine 28.3, one that has just been stopped can still be listed as running.
        let active = containers.iter_mut().filter(|container| container.state.is_active());
        try_join_all(active.map(|container| self.complete(container))).await?;
        // One service may be scaled to nothing. If all are, the stack was never created.
        if containers.is_empty()
            && let Some(first) = plan.services.iter().find(|service| !service.by_compose)
        {
            let missing = describe_failure(self, &[], first.name.clone(), Failure::Missing);
            return Err(missing.await.into());
        }

        let progress = Progress::new(plan, on_event);
        let services: Vec<_> = plan
            .services
            .iter()
            .map(|service| ServiceStart::new(self, plan, service, &containers, &progress))
            .collect();
        let all = try_join_all(services.iter().map(ServiceStart::bring_up));
        if let Ok(result) = tokio::time::timeout(plan.timeout, all).await {
            result?;
        }

        let mut failed = Vec::new();
        for ServicePlan { name, .. } in &plan.services {
            let cause = match progress.phase(name) {
                Some(Phase::Ready | Phase::Completed) => continue,
                Some(Phase::Failed(cause) | Phase::Recovering(cause)) => cause,
                Some(Phase::Waiting(others)) => Failure::Dependency(others.join("`, `")),
                _ => Failure::TimedOut(plan.timeout),
            };
            progress.set_phase(name, Phase::Failed(cause.clone()));
            failed.push(describe_failure(self, &containers, name.clone(), cause).await);
        }
        Ok(StartReport { started: progress.launched(), failed })
    }
}

/// Adds the end of a failed service's log to its cause.
async fn describe_failure(
    engine: &Engine,
    stack: &[Container],
    service: String,
    cause: Failure,
) -> FailedService {
    let mut logs = Vec::new();
    let has_run = !matches!(
        cause,
        Failure::Dependency(_)
            | Failure::NetworkGone
            | Failure::NotStarted(_)
            | Failure::PortTaken { .. }
    );
    if has_run && let Some(replica) = worst_replica(engine, stack, &service).await {
        logs = engine.last_lines(replica, LOG_LINES).await;
    }
    FailedService { service, cause, logs }
}

/// The id of the first container of `service` that is down or unhealthy, or else of its first.
async fn worst_replica<'a>(
    engine: &Engine,
    stack: &'a [Container],
    service: &str,
) -> Option<&'a str> {
    let replicas: Vec<_> =
        stack.iter().filter(|each| each.service.as_deref() == Some(service)).collect();
    for replica in &replicas {
        let now = ContainerDetails::read(&engine.inspect(&replica.id).await.ok()??);
        if now.exit_code.is_some_and(|code| code != 0) || now.health == Some(Health::Unhealthy) {
            return Some(&replica.id);
        }
    }
    replicas.first().map(|replica| replica.id.as_str())
}
