//! Containers as the engine reports them.

mod changes;
mod dependencies;
mod details;
mod mount_source;
mod service;
mod summary;

use serde::Serialize;

pub use details::{ContainerDetails, ContainerMount, MountKind, PortBinding, Protocol};
pub(crate) use details::{DEFAULT_RETRIES, is_generated_name, is_unhealthy_from_pause, read_port};
pub(crate) use mount_source::host_source;
pub use service::ServiceContainer;
pub use summary::Container;

/// A container's state, as `docker ps` shows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ContainerState {
    /// Never started.
    Created,
    /// Its main process runs.
    Running,
    /// Frozen.
    Paused,
    /// Ended, and about to be started again by its restart policy.
    Restarting,
    /// Ended.
    Exited,
    /// Being removed.
    Removing,
    /// Its removal failed half-way.
    Dead,
    /// The engine did not say, or named a state that is not known here.
    Unknown,
}

impl ContainerState {
    /// Whether it has processes, or is about to: whether there is something to stop.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Paused | Self::Restarting)
    }

    pub(crate) fn from_engine(state: Option<impl AsRef<str>>) -> Self {
        match state.as_ref().map(AsRef::as_ref) {
            Some("created") => Self::Created,
            Some("running") => Self::Running,
            Some("paused") => Self::Paused,
            Some("restarting") => Self::Restarting,
            Some("exited") => Self::Exited,
            Some("removing") => Self::Removing,
            Some("dead") => Self::Dead,
            _ => Self::Unknown,
        }
    }
}

/// The health status of a running container that has a health check.
///
/// [`Engine::start`](crate::Engine::start) probes sooner than the engine does, so a service that
/// it found ready can still be `Starting` for one interval of its check.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Health {
    /// The check has neither passed nor used up its retries yet.
    Starting,
    /// The check passes.
    Healthy,
    /// The check failed more often than its `retries` allow.
    Unhealthy,
}
