//! The progress of every service of one start, which the others wait on.

use std::mem::discriminant;
use std::sync::{Mutex, PoisonError};

use tokio::sync::watch;
use tokio::time::Instant;

use super::plan::Dependency;
use super::{Condition, Failure, Phase, ServicePlan, StartEvent, StartPlan};

/// The caller's callback for the events of a start.
pub(super) type OnEvent<'a> = Box<dyn FnMut(StartEvent) + Send + 'a>;

/// The phase of each service. It reports changes to the caller, and wakes the services that wait.
pub(super) struct Progress<'a> {
    services: watch::Sender<Vec<ServiceProgress>>,
    began: Instant,
    on_event: Mutex<OnEvent<'a>>,
}

/// How far one service has come.
#[derive(Default)]
struct ServiceProgress {
    service: String,
    phase: Option<Phase>,
    /// Whether this start had to start it.
    launched: bool,
    /// Whether it has been running at some point.
    started: bool,
    health: HealthProgress,
    has_closed_ports: bool,
}

/// Whether a service's health check has passed during the start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum HealthProgress {
    #[default]
    Awaited,
    Passed,
    NoCheck,
}

/// Whether a dependency meets its condition.
enum ConditionStatus {
    Met,
    NotYet,
    Never(Failure),
}

/// A required dependency that can no longer meet its condition.
pub(super) struct FailedDependency {
    pub(super) service: String,
    pub(super) cause: Failure,
}

impl ServiceProgress {
    /// Whether the service is ready, has completed or has failed.
    fn is_settled(&self) -> bool {
        matches!(self.phase, Some(Phase::Ready | Phase::Completed | Phase::Failed(_)))
    }

    /// Whether this service meets the condition of `dependency`, which names it.
    fn condition_status(&self, dependency: &Dependency) -> ConditionStatus {
        match (dependency.condition, &self.phase) {
            (Condition::Started, _) if self.started => ConditionStatus::Met,
            (Condition::Healthy, _) if self.health == HealthProgress::Passed => {
                ConditionStatus::Met
            }
            (Condition::Healthy, _) if self.health == HealthProgress::NoCheck => {
                ConditionStatus::Never(Failure::NoHealthCheck)
            }
            (_, Some(Phase::Completed)) => ConditionStatus::Met,
            (_, Some(Phase::Failed(cause))) => ConditionStatus::Never(cause.clone()),
            // Compose goes on without an optional dependency as soon as that is unhealthy.
            (Condition::Healthy, Some(Phase::Recovering(cause))) if !dependency.required => {
                ConditionStatus::Never(cause.clone())
            }
            _ => ConditionStatus::NotYet,
        }
    }
}

impl<'a> Progress<'a> {
    pub(super) fn new(plan: &StartPlan, on_event: OnEvent<'a>) -> Self {
        let entry = |service: &ServicePlan| ServiceProgress {
            service: service.name.clone(),
            ..ServiceProgress::default()
        };
        Self {
            services: watch::Sender::new(plan.services.iter().map(entry).collect()),
            began: Instant::now(),
            on_event: Mutex::new(on_event),
        }
    }

    /// Records the phase of `service`, and reports it if it has changed.
    pub(super) fn set_phase(&self, service: &str, phase: Phase) {
        let before = self.phase(service);
        if before.as_ref() == Some(&phase) {
            return;
        }
        self.update(service, |entry| {
            entry.launched |= phase == Phase::Starting;
            entry.started |= matches!(phase, Phase::Probing | Phase::Recovering(_) | Phase::Ready);
            entry.phase = Some(phase.clone());
        });
        // One more restart, or other output from a failing check, is not worth an event.
        if let (Some(Phase::Recovering(old)), Phase::Recovering(new)) = (&before, &phase)
            && discriminant(old) == discriminant(new)
        {
            return;
        }
        let has_closed_ports = phase == Phase::Ready
            && self.services.borrow().iter().any(|it| it.service == service && it.has_closed_ports);
        let event = StartEvent::new(service, phase, self.began.elapsed());
        let event = StartEvent { has_closed_ports, ..event };
        self.on_event.lock().unwrap_or_else(PoisonError::into_inner)(event);
    }

    pub(super) fn record_closed_ports(&self, service: &str) {
        self.update(service, |entry| entry.has_closed_ports = true);
    }

    pub(super) fn record_health(&self, service: &str, health: HealthProgress) {
        let has_changed =
            |entry: &ServiceProgress| entry.service == service && entry.health != health;
        if self.services.borrow().iter().any(has_changed) {
            self.update(service, |entry| entry.health = health);
        }
    }

    fn update(&self, service: &str, change: impl FnOnce(&mut ServiceProgress)) {
        self.services.send_modify(|services| {
            if let Some(entry) = services.iter_mut().find(|entry| entry.service == service) {
                change(entry);
            }
        });
    }

    pub(super) fn phase(&self, service: &str) -> Option<Phase> {
        self.services.borrow().iter().find(|entry| entry.service == service)?.phase.clone()
    }

    /// Returns once each dependency of `service` meets its condition, or is optional and never
    /// will.
    pub(super) async fn wait_for_dependencies(
        &self,
        service: &ServicePlan,
    ) -> Result<(), FailedDependency> {
        let mut changes = self.services.subscribe();
        loop {
            let unmet = self.unmet_dependencies(service)?;
            if unmet.is_empty() {
                return Ok(());
            }
            self.set_phase(&service.name, Phase::Waiting(unmet));
            // The sender is `self.rows`, so the channel cannot close.
            let _ = changes.changed().await;
        }
    }

    /// The services that `service` still has to wait for.
    fn unmet_dependencies(&self, service: &ServicePlan) -> Result<Vec<String>, FailedDependency> {
        let services = self.services.borrow();
        let mut unmet = Vec::new();
        for dependency in &service.dependencies {
            let Some(entry) = services.iter().find(|entry| entry.service == dependency.service)
            else {
                continue;
            };
            match entry.condition_status(dependency) {
                ConditionStatus::NotYet => unmet.push(entry.service.clone()),
                ConditionStatus::Never(cause) if dependency.required => {
                    return Err(FailedDependency { service: entry.service.clone(), cause });
                }
                ConditionStatus::Met | ConditionStatus::Never(_) => {}
            }
        }
        Ok(unmet)
    }

    /// Returns once every service is ready, has completed or has failed.
    pub(super) async fn wait_until_settled(&self) {
        let _ = self
            .services
            .subscribe()
            .wait_for(|services| services.iter().all(ServiceProgress::is_settled))
            .await;
    }

    /// Whether every service is ready, has completed or has failed.
    pub(super) fn is_settled(&self) -> bool {
        self.services.borrow().iter().all(ServiceProgress::is_settled)
    }

    /// Whether some service is still starting. One that keeps crashing may be waiting for it.
    pub(super) fn is_any_starting(&self) -> bool {
        self.services.borrow().iter().any(|entry| match &entry.phase {
            Some(Phase::Starting | Phase::Probing) => true,
            Some(Phase::Recovering(cause)) => !matches!(cause, Failure::CrashLoop { .. }),
            _ => false,
        })
    }

    /// Whether this start had to start one of the dependencies of `service`.
    pub(super) fn dependency_launched(&self, service: &ServicePlan) -> bool {
        let launched = self.launched();
        service.dependencies.iter().any(|dependency| launched.contains(&dependency.service))
    }

    /// The services that this start had to start.
    pub(super) fn launched(&self) -> Vec<String> {
        let services = self.services.borrow();
        services.iter().filter(|entry| entry.launched).map(|entry| entry.service.clone()).collect()
    }
}
