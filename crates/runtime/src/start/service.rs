//! Starts one service: waits for its dependencies, starts its containers, and watches them.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::observation::Observation;
use super::plan::Dependency;
use super::progress::{FailedDependency, HealthProgress, Progress};
use super::readiness::{Awaited, Readiness, ReplicaStatus};
use super::{Condition, Failure, LOG_LINES, Phase, ServicePlan, StartPlan, describe_failure};
use crate::backoff::Backoff;
use crate::labels::{COMPOSE_HOOK, COMPOSE_SERVICE};
use crate::{Container, ContainerState, Engine, Error, Labels, Protocol};

/// The time between inspections of a service that is ready.
const READY_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The time between inspections of a service that is unhealthy or keeps crashing.
const RECOVERY_POLL_INTERVAL: Duration = Duration::from_millis(200);
/// How long a service may go on crashing once no other is still starting.
const CRASH_LOOP_TIMEOUT: Duration = Duration::from_secs(45);
/// How often an optional service may crash once no other is still starting.
const OPTIONAL_RESTART_LIMIT: i64 = 3;

/// Why a service did not come up.
enum StartError {
    /// It was started, and then failed.
    Failed(Failure),
    /// The engine or Compose would not start it.
    Refused(Failure),
    /// A service that it requires has failed.
    Blocked(FailedDependency),
    /// A request to the engine failed.
    Engine(Error),
}

impl From<Error> for StartError {
    fn from(error: Error) -> Self {
        Self::Engine(error)
    }
}

/// The start of one service, with all its replicas.
pub(super) struct ServiceStart<'a, 'b> {
    engine: &'a Engine,
    plan: &'a StartPlan,
    spec: &'a ServicePlan,
    progress: &'a Progress<'b>,
    replicas: Vec<&'a Container>,
    /// The containers of all services, as they were before the start.
    stack: &'a [Container],
}

impl<'a, 'b> ServiceStart<'a, 'b> {
    pub(super) fn new(
        engine: &'a Engine,
        plan: &'a StartPlan,
        spec: &'a ServicePlan,
        stack: &'a [Container],
        progress: &'a Progress<'b>,
    ) -> Self {
        let replicas =
            stack.iter().filter(|each| each.service.as_ref() == Some(&spec.name)).collect();
        Self { engine, plan, spec, progress, replicas, stack }
    }

    /// Starts and watches the service, and records the result as its phase. An error ends the whole
    /// start, and comes only where `compose up -d` fails too.
    pub(super) async fn bring_up(&self) -> Result<(), Error> {
        let cause = match self.start_and_watch().await {
            Ok(()) => return Ok(()),
            Err(StartError::Engine(error)) => return Err(error),
            Err(StartError::Refused(cause)) if !self.may_be_left_out() => {
                self.progress.set_phase(&self.spec.name, Phase::Failed(cause.clone()));
                return Err(Error::ServiceFailed {
                    service: self.spec.name.clone(),
                    cause,
                    logs: Vec::new(),
                });
            }
            Err(StartError::Blocked(FailedDependency { service, cause }))
                if !self.may_be_left_out() =>
            {
                self.progress.set_phase(&service, Phase::Failed(cause.clone()));
                return Err(describe_failure(self.engine, self.stack, service, cause).await.into());
            }
            Err(StartError::Blocked(dependency)) => Failure::Dependency(dependency.service),
            Err(StartError::Failed(cause) | StartError::Refused(cause)) => cause,
        };
        self.progress.set_phase(&self.spec.name, Phase::Failed(cause));
        Ok(())
    }

    /// Whether it is optional, or is depended on with `required: false` only.
    fn may_be_left_out(&self) -> bool {
        let mut dependencies = self.plan.dependencies_on(self.spec).peekable();
        self.spec.optional
            || (dependencies.peek().is_some() && dependencies.all(|each| !each.required))
    }

    async fn start_and_watch(&self) -> Result<(), StartError> {
        if let Some(cause) = &self.spec.failure {
            // Those that only wait for its start go on.
            self.progress.set_phase(&self.spec.name, Phase::Probing);
            return Err(StartError::Failed(cause.clone()));
        }

        let awaited = Awaited {
            healthy: self.is_awaited(Condition::Healthy),
            completed: self.is_awaited(Condition::Completed),
        };
        let is_running = |replica: &&Container| replica.state == ContainerState::Running;
        let mut launched = vec![false; self.replicas.len()];
        if self.replicas.is_empty() || !self.replicas.iter().all(is_running) {
            self.wait_for_dependencies().await.map_err(StartError::Blocked)?;
            let observations =
                try_join_all(self.replicas.iter().map(|each| self.observe(each))).await?;
            launched = observations.iter().map(|each| self.needs_launch(each)).collect();
            let due =
                observations.iter().zip(&launched).filter_map(|(each, due)| due.then_some(each));
            self.launch(due.collect()).await?;
        }

        let replicas = launched.into_iter().map(|is_new| Readiness::new(awaited, is_new)).collect();
        self.watch(replicas).await
    }

    async fn wait_for_dependencies(&self) -> Result<(), FailedDependency> {
        let mut spec = self.spec.clone();
        // Compose checks no condition of a service that is scaled to nothing, but keeps the order.
        if self.replicas.is_empty() && !spec.by_compose {
            for dependency in &mut spec.dependencies {
                dependency.condition = Condition::Started;
                dependency.required = false;
            }
        }
        self.progress.wait_for_dependencies(&spec).await
    }

    /// Whether a container has to be started.
    fn needs_launch(&self, observation: &Observation) -> bool {
        match (observation.details.state, observation.details.exit_code) {
            (ContainerState::Running, _) => false,
            (ContainerState::Exited, Some(0)) if self.is_one_shot(observation) => {
                self.must_run_again()
            }
            _ => true,
        }
    }

    /// Whether the service has to run again if it is a one-shot that has finished.
    fn must_run_again(&self) -> bool {
        let stack_was_down = !self.stack.iter().any(|container| container.state.is_active());
        self.spec.named || stack_was_down || self.progress.dependency_launched(self.spec)
    }

    /// Whether a container that has exited with 0 is a finished job. A server that was stopped
    /// exits with 0 as well, and the engine does not tell the two apart.
    fn is_one_shot(&self, observation: &Observation) -> bool {
        let serves = observation.check.is_some()
            || observation.always_restarts
            || !observation.details.ports.is_empty()
            || (self.is_awaited(Condition::Started) && !observation.program.ports.is_empty());
        self.is_awaited(Condition::Completed) || !serves
    }

    fn is_awaited(&self, condition: Condition) -> bool {
        self.plan.awaits(self.spec, condition)
    }

    /// Starts the containers in `due`, through the engine or through Compose.
    async fn launch(&self, due: Vec<&Observation>) -> Result<(), StartError> {
        let compose = self.plan.compose.as_ref().filter(|_| self.spec.by_compose);
        // A provider has no container that could show whether it is up.
        let is_provider = compose.is_some() && self.replicas.is_empty();
        if due.is_empty() && !(is_provider && self.must_run_again()) {
            return Ok(());
        }

        self.progress.set_phase(&self.spec.name, Phase::Starting);
        let launch = async {
            try_join_all(due.iter().map(|each| self.prepare_to_start(each))).await?;
            match compose {
                Some((compose, project)) => compose.start_service(project, &self.spec.name).await,
                None => {
                    let starts =
                        due.iter().map(|each| self.engine.start_container(&each.details.id));
                    try_join_all(starts).await.map(drop)
                }
            }
        };

        let message = match launch.await {
            Ok(()) => {
                self.progress.set_phase(&self.spec.name, Phase::Probing);
                return Ok(());
            }
            Err(Error::Refused { message, .. }) => message,
            Err(Error::ComposeFailed { mut output, .. }) => {
                let mut hook_log = self.log_of_failed_hook().await;
                hook_log.retain(|line| !output.iter().any(|printed| printed.contains(line)));
                output.extend(hook_log);
                output.join("\n    ")
            }
            Err(error) => return Err(error.into()),
        };
        Err(StartError::Refused(Failure::refused(message)))
    }

    /// The last lines of the service's failed `pre_start` hook, if there is one. Compose keeps its
    /// container, and may not say what it printed.
    async fn log_of_failed_hook(&self) -> Vec<String> {
        let Some((_, project)) = &self.plan.compose else { return Vec::new() };
        let labels = Labels::compose_project(project.name())
            .with(COMPOSE_SERVICE, &self.spec.name)
            .with(COMPOSE_HOOK, "pre_start");
        match self.engine.containers(&labels).await.unwrap_or_default().first() {
            Some(hook) => self.engine.last_lines(&hook.id, LOG_LINES).await,
            None => Vec::new(),
        }
    }

    /// Unpauses a paused container and stops a restarting one, since a start does nothing to
    /// either.
    async fn prepare_to_start(&self, observation: &Observation) -> Result<(), Error> {
        let id = &observation.details.id;
        match observation.details.state {
            ContainerState::Paused => {
                self.engine.unpause_container("unpause the container", id).await
            }
            // Its next try may be a minute away, and what made it crash may be mended by now.
            ContainerState::Restarting => {
                self.engine.stop_container_now("stop the container", id).await
            }
            _ => Ok(()),
        }
    }

    /// Watches the service until every service is ready, has completed or has failed, and then
    /// inspects it once more: a service that was ready can still die while others start.
    async fn watch(&self, mut replicas: Vec<Readiness>) -> Result<(), StartError> {
        let mut crashes = CrashLoop::new();
        let mut backoff = Backoff::millis(20, 50);
        loop {
            let is_last_poll = self.progress.is_settled();
            let pairs = self.replicas.iter().zip(&mut replicas);
            let polls = pairs.map(|(replica, readiness)| self.poll(replica, readiness));
            let statuses = try_join_all(polls).await?;
            if !replicas.is_empty() && replicas.iter().all(|replica| replica.was_healthy) {
                self.progress.record_health(&self.spec.name, HealthProgress::Passed);
            }
            // Compose waits for a job however often it is tried.
            if self.progress.is_any_starting() || self.is_awaited(Condition::Completed) {
                crashes.reset_clock();
            }

            match statuses
                .into_iter()
                .min_by_key(ReplicaStatus::rank)
                .unwrap_or(ReplicaStatus::Completed)
            {
                ReplicaStatus::Completed => {
                    self.progress.set_phase(&self.spec.name, Phase::Completed);
                    return Ok(());
                }
                ReplicaStatus::Recovering(cause) => {
                    if crashes.has_timed_out(&cause) || self.is_not_worth_waiting_for(&cause) {
                        return Err(StartError::Failed(cause));
                    }
                    self.progress.set_phase(&self.spec.name, Phase::Recovering(cause));
                    tokio::time::sleep(RECOVERY_POLL_INTERVAL).await;
                }
                ReplicaStatus::Pending => {
                    self.progress.set_phase(&self.spec.name, Phase::Probing);
                    backoff.sleep().await;
                }
                ReplicaStatus::Ready if is_last_poll => return Ok(()),
                ReplicaStatus::Ready => {
                    self.progress.set_phase(&self.spec.name, Phase::Ready);
                    let _ = tokio::time::timeout(
                        READY_POLL_INTERVAL,
                        self.progress.wait_until_settled(),
                    )
                    .await;
                }
            }
        }
    }

    /// Whether it is optional, holds nothing up, and has had a few tries.
    fn is_not_worth_waiting_for(&self, cause: &Failure) -> bool {
        let has_had_tries = match cause {
            Failure::CrashLoop { restarts } => {
                *restarts >= OPTIONAL_RESTART_LIMIT && !self.progress.is_any_starting()
            }
            _ => true,
        };
        let holds_up = |each: &Dependency| each.required && each.condition != Condition::Started;
        self.spec.optional && has_had_tries && !self.plan.dependencies_on(self.spec).any(holds_up)
    }

    /// Inspects one replica, and returns its status.
    async fn poll(
        &self,
        replica: &Container,
        readiness: &mut Readiness,
    ) -> Result<ReplicaStatus, StartError> {
        let observation = self.observe(replica).await?;
        if observation.check.is_none() {
            self.progress.record_health(&self.spec.name, HealthProgress::NoCheck);
        }
        let status = readiness.update(self.engine, &observation).await;
        if readiness.is_ready_with_closed_ports()
            && observation.details.ports.iter().any(|port| port.protocol == Protocol::Tcp)
        {
            self.progress.record_closed_ports(&self.spec.name);
        }
        match status.map_err(StartError::Failed)? {
            // It had its time to recover before this start.
            ReplicaStatus::Recovering(cause)
                if !readiness.is_new && observation.uptime >= self.plan.timeout =>
            {
                Err(StartError::Failed(cause))
            }
            status => Ok(status),
        }
    }

    async fn observe(&self, replica: &Container) -> Result<Observation, StartError> {
        let raw = self.engine.inspect(&replica.id).await?;
        raw.map(Observation::read).ok_or(StartError::Failed(Failure::Missing))
    }
}

/// Tells a service that crashes until something else is up from one that will always crash.
struct CrashLoop {
    /// When it last had another service to wait for.
    since: Instant,
    restarts: i64,
}

impl CrashLoop {
    fn new() -> Self {
        Self { since: Instant::now(), restarts: 0 }
    }

    /// Restarts the clock, because the service may be waiting for another.
    fn reset_clock(&mut self) {
        self.since = Instant::now();
    }

    /// Whether the service has crashed again after its time was up. Only a new crash counts, as the
    /// engine waits up to a minute before its next try.
    fn has_timed_out(&mut self, cause: &Failure) -> bool {
        let Failure::CrashLoop { restarts } = *cause else { return false };
        let has_crashed_again = std::mem::replace(&mut self.restarts, restarts) < restarts;
        has_crashed_again && self.since.elapsed() >= CRASH_LOOP_TIMEOUT
    }
}
