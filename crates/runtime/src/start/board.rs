//! Where the services of one start see how far the others are.

use std::sync::{Mutex, PoisonError};

use tokio::sync::watch;
use tokio::time::Instant;

use super::plan::Dependency;
use super::{Condition, Phase, ServicePlan, StartEvent, StartPlan};

pub(super) struct Board<'a> {
    rows: watch::Sender<Vec<Row>>,
    began: Instant,
    on_event: Mutex<Box<dyn FnMut(StartEvent) + Send + 'a>>,
}

struct Row {
    service: String,
    phase: Option<Phase>,
    /// Whether this start had to start it.
    launched: bool,
}

impl Row {
    fn is_settled(&self) -> bool {
        matches!(self.phase, Some(Phase::Ready | Phase::Completed))
    }

    fn meets(&self, condition: Condition) -> bool {
        match condition {
            Condition::Started => self.is_settled() || self.phase == Some(Phase::Probing),
            Condition::Healthy => self.is_settled(),
            Condition::Completed => self.phase == Some(Phase::Completed),
        }
    }
}

impl<'a> Board<'a> {
    pub(super) fn new(plan: &StartPlan, on_event: impl FnMut(StartEvent) + Send + 'a) -> Self {
        let row = |s: &ServicePlan| Row { service: s.name.clone(), phase: None, launched: false };
        Self {
            rows: watch::Sender::new(plan.services.iter().map(row).collect()),
            began: Instant::now(),
            on_event: Mutex::new(Box::new(on_event)),
        }
    }

    /// Records and reports the phase of `service`, unless it is in that phase already.
    pub(super) fn enter(&self, service: &str, phase: Phase) {
        let changed = self.rows.send_if_modified(|rows| {
            rows.iter_mut().find(|row| row.service == service).is_some_and(|row| {
                row.launched |= phase == Phase::Starting;
                row.phase.replace(phase.clone()).as_ref() != Some(&phase)
            })
        });
        if changed {
            let event =
                StartEvent { service: service.to_owned(), phase, elapsed: self.began.elapsed() };
            self.on_event.lock().unwrap_or_else(PoisonError::into_inner)(event);
        }
    }

    /// Returns once every condition of `service` holds.
    pub(super) async fn wait_for_dependencies(&self, service: &ServicePlan) {
        let mut changes = self.rows.subscribe();
        loop {
            let unmet = self.dependencies(service, |row, each| !row.meets(each.condition));
            if unmet.is_empty() {
                return;
            }
            self.enter(&service.name, Phase::Waiting(unmet));
            // The sender is `self.rows`, so the channel cannot close.
            let _ = changes.changed().await;
        }
    }

    /// Returns once every service is ready or has completed.
    pub(super) async fn wait_until_settled(&self) {
        let _ = self.rows.subscribe().wait_for(|rows| rows.iter().all(Row::is_settled)).await;
    }

    pub(super) fn is_settled(&self) -> bool {
        self.rows.borrow().iter().all(Row::is_settled)
    }

    pub(super) fn dependencies_settled(&self, service: &ServicePlan) -> bool {
        self.dependencies(service, |row, _| !row.is_settled()).is_empty()
    }

    pub(super) fn dependency_launched(&self, service: &ServicePlan) -> bool {
        !self.dependencies(service, |row, _| row.launched).is_empty()
    }

    pub(super) fn launched(&self) -> Vec<String> {
        let rows = self.rows.borrow();
        rows.iter().filter(|row| row.launched).map(|row| row.service.clone()).collect()
    }

    /// A service that is late by its own fault, not because it waits for another.
    pub(super) fn straggler(&self) -> Option<String> {
        let rows = self.rows.borrow();
        let late = |row: &&Row| !row.is_settled() && !matches!(row.phase, Some(Phase::Waiting(_)));
        rows.iter().find(late).map(|row| row.service.clone())
    }

    fn dependencies(
        &self,
        service: &ServicePlan,
        select: impl Fn(&Row, &Dependency) -> bool,
    ) -> Vec<String> {
        let rows = self.rows.borrow();
        let selected = |each: &&Dependency| {
            rows.iter().any(|row| row.service == each.service && select(row, each))
        };
        service.dependencies.iter().filter(selected).map(|each| each.service.clone()).collect()
    }
}
