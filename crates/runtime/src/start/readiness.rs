//! Decides, from one inspection after another, whether a container is ready.

use std::time::Duration;

use tokio::time::Instant;

use super::Failure;
use super::health_check::{HealthCheck, Probe};
use super::listening::{Listening, listening};
use super::observation::Observation;
use super::startup::Startup;
use crate::backoff::Backoff;
use crate::{ContainerState, Engine, Health};

/// How long a container without a health check must stay up.
const MIN_UPTIME: Duration = Duration::from_millis(400);
/// How long a container without a health check must stay up after a crash.
const MIN_UPTIME_AFTER_CRASH: Duration = Duration::from_secs(2);
/// When a health check is run once even though nothing listens yet, to see whether it can run at
/// all.
const TRIAL_AFTER: Duration = Duration::from_secs(5);

/// How far a container has come.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum ReplicaStatus {
    /// It is unhealthy or keeps crashing, and may yet recover.
    Recovering(Failure),
    Pending,
    Ready,
    Completed,
}

impl ReplicaStatus {
    /// Orders the statuses from the furthest behind to the furthest ahead.
    pub(super) fn rank(&self) -> u8 {
        match self {
            Self::Recovering(_) => 0,
            Self::Pending => 1,
            Self::Ready => 2,
            Self::Completed => 3,
        }
    }
}

/// The conditions for which other services wait on this one.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Awaited {
    pub(super) healthy: bool,
    pub(super) completed: bool,
}

/// What is known of one container's readiness, across its restarts.
#[derive(Debug)]
pub(super) struct Readiness {
    awaited: Awaited,
    /// Whether it was started while it was watched. If not, the engine's "healthy" is believed.
    pub(super) is_new: bool,
    /// Its count of restarts at the last inspection.
    restarts: Option<i64>,
    /// Whether its restart policy has brought it back while it was watched.
    has_crashed: bool,
    /// Whether its health check has passed, in this run or an earlier one.
    pub(super) was_healthy: bool,
    run: Run,
}

/// What is known of the container's present run.
#[derive(Debug)]
struct Run {
    began: Instant,
    is_ready: bool,
    startup: Startup,
    /// When the next early probe is due, or `None` when no more are to be run.
    next_probe: Option<Instant>,
    has_probed: bool,
    backoff: Backoff,
}

impl Run {
    fn new(began: Instant) -> Self {
        Self {
            began,
            is_ready: false,
            startup: Startup::new(began),
            next_probe: Some(began),
            has_probed: false,
            backoff: Backoff::millis(50, 2000),
        }
    }
}

impl Readiness {
    /// Begins to watch a container. `is_new` says that the container has just been started.
    pub(super) fn new(awaited: Awaited, is_new: bool) -> Self {
        let restarts = is_new.then_some(0);
        let run = Run::new(Instant::now());
        Self { awaited, is_new, restarts, has_crashed: false, was_healthy: false, run }
    }

    /// Returns the container's status after another inspection. An error is a failure that waiting
    /// cannot mend.
    pub(super) async fn update(
        &mut self,
        engine: &Engine,
        observation: &Observation,
    ) -> Result<ReplicaStatus, Failure> {
        let before = self.restarts.replace(observation.restarts);
        if before.is_none() {
            self.run = Run::new(observation.started());
        }
        let has_restarted = before.is_some_and(|before| observation.restarts > before);
        if has_restarted || observation.details.state == ContainerState::Restarting {
            self.is_new = true;
            self.has_crashed = true;
            self.run = Run::new(Instant::now());
        }

        let status = match (observation.details.state, observation.details.exit_code) {
            (ContainerState::Running, _) => self.status_while_running(engine, observation).await?,
            (ContainerState::Exited, Some(0)) if self.may_end(observation) => {
                ReplicaStatus::Completed
            }
            (ContainerState::Exited, Some(137)) if observation.oom_killed => {
                return Err(Failure::OutOfMemory);
            }
            (ContainerState::Exited, Some(code)) => return Err(Failure::Exited(code)),
            (ContainerState::Removing | ContainerState::Dead, _) => return Err(Failure::Missing),
            _ => ReplicaStatus::Pending,
        };
        if status == ReplicaStatus::Pending && self.has_crashed {
            return Ok(ReplicaStatus::Recovering(Failure::CrashLoop {
                restarts: observation.restarts,
            }));
        }
        Ok(status)
    }

    /// Whether it counts as ready only because its port has been waited for long enough.
    pub(super) fn is_ready_with_closed_ports(&self) -> bool {
        self.run.is_ready && !self.was_healthy && self.run.startup.has_closed_ports
    }

    /// Whether an exit with 0 counts as completion. It does not if another service still waits for
    /// the health check to pass.
    fn may_end(&self, observation: &Observation) -> bool {
        self.awaited.completed
            || !self.awaited.healthy
            || self.was_healthy
            || observation.check.is_none()
    }

    /// The status of a container that is running.
    async fn status_while_running(
        &mut self,
        engine: &Engine,
        observation: &Observation,
    ) -> Result<ReplicaStatus, Failure> {
        // A one-shot often inherits the health check of the image that it shares with a server.
        if self.awaited.completed {
            if let Some(check) = observation.check.as_ref().filter(|_| self.awaited.healthy) {
                self.was_healthy = self.was_healthy
                    || self.is_healthy(engine, observation, check).await == Ok(true);
            }
            return Ok(ReplicaStatus::Pending);
        }
        if let Some(failure @ Failure::CheckCannotRun { .. }) = &observation.check_failure {
            return Err(failure.clone());
        }
        if !self.run.is_ready {
            self.run.is_ready = match &observation.check {
                Some(check) => self.is_healthy(engine, observation, check).await?,
                None => {
                    self.has_min_uptime() && self.run.startup.is_over(engine, observation).await
                }
            };
        }
        self.was_healthy |= self.run.is_ready && observation.check.is_some();
        // A service is ready only once the engine has stopped calling it unhealthy, as `status` and
        // Compose go by that.
        Ok(match &observation.check_failure {
            Some(failure) => ReplicaStatus::Recovering(failure.clone()),
            None if self.run.is_ready => ReplicaStatus::Ready,
            None => ReplicaStatus::Pending,
        })
    }

    /// Whether the container has stayed up for long enough to be trusted.
    fn has_min_uptime(&self) -> bool {
        let needed = if self.has_crashed { MIN_UPTIME_AFTER_CRASH } else { MIN_UPTIME };
        !self.is_new || self.run.began.elapsed() >= needed
    }

    /// Whether the health check passes, by the engine's result or by an early probe if one is due.
    async fn is_healthy(
        &mut self,
        engine: &Engine,
        observation: &Observation,
        check: &HealthCheck,
    ) -> Result<bool, Failure> {
        let run = &mut self.run;
        if observation.details.health == Some(Health::Healthy) {
            // A database that is initialising passes its check on a server that only it can reach.
            let is_doubted =
                self.is_new && (self.awaited.healthy || observation.program.declares_volume);
            return Ok(!is_doubted || run.startup.is_over(engine, observation).await);
        }

        let now = Instant::now();
        if run.next_probe.is_none_or(|due| now < due) {
            return Ok(false);
        }
        let pass_counts = match listening(engine, observation).await {
            Listening::Yes => true,
            Listening::Unknown => observation.is_unhealthy_from_pause,
            Listening::Locally | Listening::NotYet => false,
        };

        let is_trial_due = !run.has_probed && run.began.elapsed() >= TRIAL_AFTER;
        let mut probe = Probe::Failed;
        let mut pause = Duration::ZERO;
        if pass_counts || is_trial_due {
            run.has_probed = true;
            probe = check.probe(engine, &observation.details.id).await;
            pause = run.backoff.pause();
        }

        // Pausing at least as long as the probe took leaves the service half of a core.
        let due = Instant::now() + pause.max(now.elapsed());
        run.next_probe = (probe != Probe::TooSlow).then_some(due);
        match probe {
            Probe::Broken(failure) => Err(failure),
            probe => Ok(pass_counts && probe == Probe::Passed),
        }
    }
}
