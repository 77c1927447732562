//! Stops a stack gracefully, dependents first.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};

use crate::engine::CHANGE_TIMEOUT;
use crate::error::none_if_missing;
use crate::labels::{COMPOSE_PROJECT, COMPOSE_SERVICE};
use crate::{Container, ContainerState, Engine, ExecSpec, Labels, Result};

/// What [`Engine::stop_with`] stops, and how. The default is everything, with no hooks.
#[derive(Debug, Clone, Default)]
pub struct StopOptions {
    services: BTreeSet<String>,
    hooks: BTreeMap<String, Vec<ExecSpec>>,
    hook_timeout: Option<Duration>,
    kill: bool,
}

impl StopOptions {
    /// Stops only these services; every container if there are none.
    #[must_use]
    pub fn services(self, services: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { services: services.into_iter().map(Into::into).collect(), ..self }
    }

    /// Adds a command to run in each container of `service`, just before that is stopped.
    #[must_use]
    pub fn pre_stop(mut self, service: impl Into<String>, hook: ExecSpec) -> Self {
        self.hooks.entry(service.into()).or_default().push(hook);
        self
    }

    /// How long the hooks of one container may take. By default there is no limit.
    #[must_use]
    pub fn hook_timeout(self, timeout: Duration) -> Self {
        Self { hook_timeout: Some(timeout), ..self }
    }

    /// Gives the containers no grace period.
    #[must_use]
    pub fn kill(self, kill: bool) -> Self {
        Self { kill, ..self }
    }

    fn selects(&self, container: &Container) -> bool {
        let is_named = compose_name(container).is_some_and(|name| self.services.contains(name));
        self.services.is_empty() || (is_named && !container.one_off)
    }

    fn hooks_of(&self, container: &Container) -> &[ExecSpec] {
        let service = container.service.as_ref().filter(|_| !container.one_off);
        service.and_then(|name| self.hooks.get(name)).map_or(&[], Vec::as_slice)
    }
}

/// What a stop did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StopReport {
    /// The services that were running.
    pub stopped: BTreeSet<String>,
    /// The hooks that failed. Their containers were stopped all the same.
    pub failed_hooks: Vec<FailedHook>,
}

/// A `pre_stop` hook that failed. It displays as a sentence.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FailedHook {
    /// Its service.
    pub service: String,
    /// What happened, as the end of a sentence about the hook.
    pub reason: String,
}

impl fmt::Display for FailedHook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the pre_stop hook of `{}` {}", self.service, self.reason)
    }
}

impl Engine {
    /// Stops the containers that carry `labels`, each with its own stop signal and grace period.
    /// A service stops after those that depend on it, and side by side with the others.
    ///
    /// If one cannot be stopped, the rest are stopped all the same, and the first error is
    /// returned.
    pub async fn stop(&self, labels: &Labels) -> Result<()> {
        self.stop_with(labels, &StopOptions::default()).await.map(drop)
    }

    /// Stops some of the containers that carry `labels` as [`stop`](Self::stop) does, and runs
    /// their hooks.
    pub async fn stop_with(&self, labels: &Labels, options: &StopOptions) -> Result<StopReport> {
        labels.require_non_empty("stop containers")?;
        let all = self.containers(labels).await?;
        let mut up: Vec<_> =
            all.iter().filter(|each| each.state.is_active() && options.selects(each)).collect();
        let mut waiting = up.clone();
        let mut stopping = FuturesUnordered::new();
        let mut report = StopReport::default();
        let mut outcome = Ok(());

        while !up.is_empty() {
            let is_free =
                |container: &Container| !up.iter().any(|other| needs(other, container, &all));
            // Labels written at different times can form a cycle, which has no right order.
            let stuck = stopping.is_empty() && !waiting.iter().any(|each| is_free(each));
            for container in waiting.extract_if(.., |each| stuck || is_free(each)) {
                stopping.push(async move {
                    let failed_hook = self.run_hooks(container, options).await;
                    (container, failed_hook, self.stop_container(container, options.kill).await)
                });
            }

            let Some((stopped, failed_hook, result)) = stopping.next().await else { break };
            up.retain(|each| each.id != stopped.id);
            report.stopped.extend(stopped.service.clone().filter(|_| !stopped.one_off));
            report.failed_hooks.extend(failed_hook);
            outcome = outcome.and(result);
        }
        outcome.map(|()| report)
    }

    /// Runs a container's hooks until one fails, and returns that one.
    async fn run_hooks(&self, container: &Container, options: &StopOptions) -> Option<FailedHook> {
        let hooks = options.hooks_of(container);
        if hooks.is_empty() || container.state == ContainerState::Restarting {
            return None;
        }
        let id = &container.id;
        let run = async {
            if container.state == ContainerState::Paused {
                self.unpause_container("unpause the container", id).await?;
            }
            for hook in hooks {
                let (exit, line) = self.exec(id, hook).await?.finish_with_last_line().await?;
                if let Some(code) = exit.code().filter(|code| *code != 0) {
                    let reason = format!("exited with code {code}: {line}");
                    return Ok(Some(reason.trim_end_matches(": ").to_owned()));
                }
            }
            Result::<_>::Ok(None)
        };

        let limit = options.hook_timeout.unwrap_or(Duration::MAX);
        let reason = match tokio::time::timeout(limit, run).await {
            Ok(Ok(reason)) => reason?,
            // The container has ended by itself.
            Ok(Err(error)) if error.is_conflict() || error.is_not_found() => return None,
            Ok(Err(error)) => format!("failed: {error}"),
            Err(_) => format!("did not end within {} s", limit.as_secs()),
        };
        Some(FailedHook { service: container.service.clone()?, reason })
    }

    /// Stops a container, and waits for as long as its grace period allows. `kill` skips that
    /// period.
    async fn stop_container(&self, container: &Container, kill: bool) -> Result<()> {
        let Some(details) = self.inspect(&container.id).await? else { return Ok(()) };
        let grace = details.config.and_then(|config| config.stop_timeout).unwrap_or_default();
        // A negative grace period means no limit.
        let grace = u64::try_from(grace).map_or(Duration::MAX, Duration::from_secs);
        let operation = format!("stop container {}", container.name);
        let deadline = grace.saturating_add(CHANGE_TIMEOUT);
        let stop =
            self.stop_container_within(&operation, deadline, &container.id, kill.then_some(0));
        none_if_missing(stop.await)?;
        Ok(())
    }
}

/// Whether `dependent` depends on `dependency`, directly or through other services, which may have
/// ended.
fn needs(dependent: &Container, dependency: &Container, all: &[Container]) -> bool {
    let project = dependent.labels.get(COMPOSE_PROJECT);
    if dependency.labels.get(COMPOSE_PROJECT) != project {
        return false;
    }

    let mut reached: Vec<&str> = dependencies(dependent).collect();
    let mut next = 0;
    while let Some(&service) = reached.get(next) {
        let of_service = |each: &&Container| {
            each.service.as_deref() == Some(service) && each.labels.get(COMPOSE_PROJECT) == project
        };
        for further in all.iter().filter(of_service).flat_map(dependencies) {
            if !reached.contains(&further) {
                reached.push(further);
            }
        }
        next += 1;
    }
    compose_name(dependency).is_some_and(|service| reached.contains(&service))
}

/// The container's service as Compose sees it, for which a relay can be one too.
fn compose_name(container: &Container) -> Option<&str> {
    container.labels.get(COMPOSE_SERVICE)
}

fn dependencies(container: &Container) -> impl Iterator<Item = &str> {
    container.dependencies().map(|(service, _)| service)
}
