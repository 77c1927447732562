//! Decides, look by look, whether one container is ready.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::Failure;
use super::listening::{Listening, listening};
use super::observation::{HealthCheck, Observation};
use crate::backoff::Backoff;
use crate::{ContainerState, Engine, ExecSpec, Health, Protocol};

/// How long a container without a health check must stay up.
const SETTLE: Duration = Duration::from_millis(400);
/// How long it must stay up after a crash, or while its published port does not listen.
const LONG_SETTLE: Duration = Duration::from_secs(2);
/// How long the engine's "healthy" is doubted while no declared port listens.
const DOUBT: Duration = Duration::from_secs(10);
/// An early probe that takes longer than this saves no time, and is not tried again.
const LONGEST_PROBE: Duration = Duration::from_secs(10);
/// So many restarts make a crash loop.
const CRASH_LOOP: i64 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Pending,
    Ready,
    Completed,
}

/// What other services wait for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    Up,
    Healthy,
    Completed,
}

#[derive(Debug)]
pub(super) struct Readiness {
    goal: Goal,
    pub(super) verdict: Verdict,
    /// When its present process began, unless that was before this start.
    since: Option<Instant>,
    restarts: Option<i64>,
    crashes: i64,
    healthy_since: Option<Instant>,
    /// When the next early probe is due, or `None` when no more are to be run.
    next_probe: Option<Instant>,
    backoff: Backoff,
}

impl Readiness {
    pub(super) fn new(goal: Goal, launched: bool) -> Self {
        Self {
            goal,
            verdict: Verdict::Pending,
            since: launched.then(Instant::now),
            restarts: launched.then_some(0),
            crashes: 0,
            healthy_since: None,
            next_probe: Some(Instant::now()),
            backoff: Backoff::millis(50, 2000),
        }
    }

    /// Crashing until a dependency is up is how many services wait for it, so that is not counted.
    pub(super) fn forgive_crashes(&mut self) {
        self.crashes = 0;
    }

    pub(super) async fn update(
        &mut self,
        engine: &Engine,
        seen: &Observation,
    ) -> Result<(), Failure> {
        let restarted =
            seen.restarts - self.restarts.replace(seen.restarts).unwrap_or(seen.restarts);
        if restarted > 0 || seen.details.state == ContainerState::Restarting {
            self.crashes += restarted.max(0);
            self.verdict = Verdict::Pending;
            self.since = Some(Instant::now());
            self.healthy_since = None;
        }
        if self.crashes >= CRASH_LOOP {
            return Err(Failure::CrashLoop { restarts: seen.restarts });
        }
        self.verdict = match (seen.details.state, seen.details.exit_code) {
            (ContainerState::Running, _) => self.judge_running(engine, seen).await?,
            (ContainerState::Exited, Some(0)) if self.goal != Goal::Healthy => Verdict::Completed,
            (ContainerState::Exited, Some(137)) if seen.oom_killed => {
                return Err(Failure::OutOfMemory);
            }
            (ContainerState::Exited, Some(code)) => return Err(Failure::Exited(code)),
            (ContainerState::Removing | ContainerState::Dead, _) => return Err(Failure::Missing),
            _ => Verdict::Pending,
        };
        Ok(())
    }

    async fn judge_running(
        &mut self,
        engine: &Engine,
        seen: &Observation,
    ) -> Result<Verdict, Failure> {
        // A one-shot often inherits the health check of the image that it shares with a server.
        if self.goal == Goal::Completed {
            return Ok(Verdict::Pending);
        }
        if let Some(output) = &seen.failed_check {
            return Err(Failure::Unhealthy { output: output.clone() });
        }
        let ready = match &seen.check {
            _ if self.verdict == Verdict::Ready => true,
            Some(check) => self.is_healthy(engine, seen, check).await,
            None if self.goal == Goal::Healthy => return Err(Failure::NoHealthCheck),
            None => self.has_settled(engine, seen).await,
        };
        Ok(if ready { Verdict::Ready } else { Verdict::Pending })
    }

    async fn has_settled(&self, engine: &Engine, seen: &Observation) -> bool {
        let Some(up) = self.since.map(|since| since.elapsed()) else { return true };
        if up >= LONG_SETTLE {
            return true;
        }
        let published = seen.details.ports.iter().filter(|port| port.protocol == Protocol::Tcp);
        let published: Vec<_> = published.map(|port| port.target).collect();
        up >= SETTLE
            && seen.restarts == 0
            && listening(engine, seen, &published).await != Listening::NotYet
    }

    async fn is_healthy(
        &mut self,
        engine: &Engine,
        seen: &Observation,
        check: &HealthCheck,
    ) -> bool {
        let engine_agrees = seen.details.health == Some(Health::Healthy);
        if engine_agrees {
            // A database that is initialising passes its check on a server that only it can reach,
            // and the engine's own check can fall in that time. That matters if a dependent waits.
            let doubted = self.goal == Goal::Healthy && self.since.is_some();
            let healthy_for = self.healthy_since.get_or_insert_with(Instant::now).elapsed();
            if !doubted || healthy_for >= DOUBT || self.next_probe.is_none() {
                return true;
            }
        }
        if self.next_probe.is_none_or(|due| Instant::now() < due) {
            return false;
        }
        let began = Instant::now();
        let (passed, pause) = match listening(engine, seen, &seen.declared_ports).await {
            Listening::Yes => (probe(engine, seen, check).await, self.backoff.pause()),
            Listening::NotYet => (Some(false), Duration::ZERO),
            Listening::Unknowable if seen.lost_verdict => {
                (probe(engine, seen, check).await, self.backoff.pause())
            }
            Listening::Unknowable => (None, Duration::ZERO),
        };
        // Resting at least as long as the look took leaves the service half of a core.
        self.next_probe = passed.map(|_| Instant::now() + pause.max(began.elapsed()));
        passed.unwrap_or(engine_agrees)
    }
}

/// Runs the health check as a plain command, of which the engine keeps no count.
/// `None` means that it is too slow to be worth running.
async fn probe(engine: &Engine, seen: &Observation, check: &HealthCheck) -> Option<bool> {
    // Whatever keeps it from running shows in the next look at the container.
    let Ok(exec) = engine.exec(&seen.details.id, &ExecSpec::new(&check.command)).await else {
        return Some(false);
    };
    let control = exec.control.clone();
    match timeout(check.timeout.min(LONGEST_PROBE), exec.finish()).await {
        Ok(end) => Some(end.is_ok_and(|(exit, _)| exit.success())),
        Err(_) => {
            let _ = control.kill().await;
            (check.timeout < LONGEST_PROBE).then_some(false)
        }
    }
}
