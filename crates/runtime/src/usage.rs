//! How much memory and disk containers use, and whether anyone is working in them.

use std::time::SystemTime;

use bollard::models::{ContainerInspectResponse, ProcessConfig};
use bollard::query_parameters::StatsOptions;
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;

use crate::engine::QUERY_TIMEOUT;
use crate::error::none_if_missing;
use crate::exec::is_watchdog;
use crate::relay::{NESTED_LABEL, RELAY_LABEL, Tunnel};
use crate::{Container, Engine, Labels, Result};

/// The signs that someone is using a set of containers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// When the last of them was started, by the engine's clock.
    pub last_start: Option<SystemTime>,
    /// Whether a command runs in one, by `exec` or `compose run`. Health checks do not count.
    pub runs_command: bool,
}

impl Engine {
    /// The bytes of memory that the containers with `labels` use, less the file cache that the
    /// kernel can drop, as `docker stats` counts them.
    pub async fn memory_bytes(&self, labels: &Labels) -> Result<u64> {
        let containers = self.containers(labels).await?;
        let active = containers.iter().filter(|container| container.state.is_active());
        Ok(try_join_all(active.map(|container| self.memory_of(container))).await?.iter().sum())
    }

    async fn memory_of(&self, container: &Container) -> Result<u64> {
        let options = StatsOptions { stream: false, one_shot: true };
        let operation = format!("read the memory use of {}", container.name);
        let samples = self.call(operation, QUERY_TIMEOUT, |docker| {
            docker.stats(&container.id, Some(options)).try_collect()
        });
        let samples: Vec<_> = none_if_missing(samples.await)?.unwrap_or_default();
        let memory = samples.into_iter().find_map(|sample| sample.memory_stats).unwrap_or_default();
        let counters = memory.stats.unwrap_or_default();
        // The first is cgroup v1's name, and the second v2's.
        let cache = counters.get("total_inactive_file").or(counters.get("inactive_file"));
        Ok(memory.usage.unwrap_or_default().saturating_sub(cache.copied().unwrap_or_default()))
    }

    /// The bytes that the containers with `labels` have written over their images.
    pub async fn written_bytes(&self, labels: &Labels) -> Result<u64> {
        let listed = self.measure_containers(labels);
        Ok(listed.await?.iter().filter_map(|each| u64::try_from(each.size_rw?).ok()).sum())
    }

    /// Looks for signs of use in the active containers that carry `labels`.
    pub async fn activity(&self, labels: &Labels) -> Result<Activity> {
        let mut activity = Activity::default();
        for container in self.containers(labels).await?.iter().filter(|c| c.state.is_active()) {
            if container.labels.get(RELAY_LABEL) == Some(Tunnel::PURPOSE) {
                continue;
            }
            let Some(raw) = self.inspect(&container.id).await? else { continue };
            let started = raw.state.as_ref().and_then(|state| state.started_at.as_deref());
            let started = started.and_then(|time| humantime::parse_rfc3339(time).ok());
            // A service may start containers with nobody there, and leave them running.
            if container.labels.get(NESTED_LABEL).is_none() {
                activity.last_start = activity.last_start.max(started);
                activity.runs_command |= container.one_off;
            }
            activity.runs_command |= self.runs_command(&raw).await?;
        }
        Ok(activity)
    }

    /// Whether an exec other than the health check or a watchdog is running in `container`.
    async fn runs_command(&self, container: &ContainerInspectResponse) -> Result<bool> {
        let check = container.config.as_ref().and_then(|c| c.healthcheck.as_ref()?.test.as_deref());
        for id in container.exec_ids.iter().flatten() {
            let running = self.inspect_exec(id).await?.filter(|exec| exec.running == Some(true));
            let process = running.and_then(|exec| exec.process_config);
            let process =
                process.filter(|it| !is_watchdog(it.arguments.as_deref().unwrap_or_default()));
            if process.is_some_and(|process| !is_check(process, check.unwrap_or_default())) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether `process` is the health check `check`.
///
/// A check is `CMD` or `CMD-SHELL` and then its words, before which the engine may put a shell.
fn is_check(process: ProcessConfig, check: &[String]) -> bool {
    let words: Vec<_> =
        process.entrypoint.into_iter().chain(process.arguments.into_iter().flatten()).collect();
    matches!(check, [_, wanted @ ..] if !wanted.is_empty() && words.ends_with(wanted))
}
