//! Starts a created stack, each service the moment that its dependencies allow.

mod board;
mod event;
mod listening;
mod observation;
mod plan;
mod readiness;
mod service;

use futures_util::future::try_join_all;

pub use event::{Failure, Phase, StartEvent, StartReport};
pub use plan::{Condition, ServicePlan, StartPlan};

use self::board::Board;
use self::service::{Halt, Service};
use crate::{Container, Engine, Error, Result};

const LOG_LINES: u32 = 20;

impl Engine {
    /// Starts the services of `plan`, and returns when each is ready or has completed.
    ///
    /// A service with a health check is ready when that passes. The check is run early, without
    /// using up its retries, from the moment that a declared port listens beyond loopback. A
    /// service without one is ready when it has stayed up for a moment.
    ///
    /// What runs is left alone, and what is paused is unpaused. A finished one-shot runs again only
    /// if it is [named](ServicePlan::named), if a dependency had to be started, or if the whole
    /// stack was down.
    ///
    /// The first service to fail gives [`Error::ServiceFailed`]. The others are left as they are.
    pub async fn start(
        &self,
        plan: &StartPlan,
        on_event: impl FnMut(StartEvent) + Send,
    ) -> Result<StartReport> {
        plan.validate()?;
        let mut containers = self.containers(&plan.labels).await?;
        containers.retain(|container| container.service.is_some() && !container.one_off);
        let board = Board::new(plan, on_event);
        let services: Vec<_> = (plan.services.iter())
            .map(|service| Service::new(self, plan, service, &containers, &board))
            .collect();

        // One service may be scaled to nothing. If all are, the stack was never created.
        let outcome = match services.iter().find(|service| !service.spec.by_compose) {
            Some(first) if containers.is_empty() => Err(first.fail(None, Failure::Missing)),
            _ => {
                let all = try_join_all(services.iter().map(Service::bring_up));
                match tokio::time::timeout(plan.timeout, all).await {
                    Ok(outcome) => outcome.map(drop),
                    Err(_) => Err(timed_out(plan, &board, &containers)),
                }
            }
        };
        match outcome {
            Ok(()) => Ok(StartReport { started: board.launched() }),
            Err(Halt::Engine(error)) => Err(error),
            Err(Halt::Service { service, container, cause }) => {
                board.enter(&service, Phase::Failed(cause.clone()));
                let logs = match container {
                    Some(id) => self.last_lines(&id, LOG_LINES).await,
                    None => Vec::new(),
                };
                Err(Error::ServiceFailed { service, cause, logs })
            }
        }
    }
}

fn timed_out(plan: &StartPlan, board: &Board<'_>, containers: &[Container]) -> Halt {
    let Some(service) = board.straggler() else {
        let operation = "start the stack".to_owned();
        return Halt::Engine(Error::Deadline { operation, after: plan.timeout });
    };
    let container = containers.iter().find(|each| each.service.as_ref() == Some(&service));
    let container = container.map(|container| container.id.clone());
    Halt::Service { service, container, cause: Failure::TimedOut(plan.timeout) }
}
