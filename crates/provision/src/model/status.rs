//! How a sandbox is doing.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::focus::Focus;
use super::host_names::HostNames;
use super::isolation::{Isolation, PublishedPort, TrackedAddress};
use super::setup::SetupStatus;
use crate::base::names::{ProjectName, SandboxName, SlotId};

/// A sandbox at one moment. It serializes to the JSON of `berth status`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The sandbox's name.
    pub name: SandboxName,
    /// Its number in the registry.
    pub slot: SlotId,
    /// Its Compose project.
    pub project: ProjectName,
    /// The branch that its worktree is on now. `None` if it is detached or gone.
    pub branch: Option<String>,
    /// Its repository's common git folder.
    pub repository: PathBuf,
    /// Its worktree.
    pub worktree: PathBuf,
    /// Whether the worktree is no longer where git or berth last knew it.
    pub worktree_missing: bool,
    /// The folder with its override, variables and secrets.
    pub slot_dir: PathBuf,
    /// The `infra.toml` that it uses.
    pub config: Option<PathBuf>,
    /// When it was made, in seconds since 1970.
    pub created: u64,
    /// The address of its engine, if that is not the selected one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<String>,
    /// How it is doing as a whole.
    pub state: State,
    /// Why its state is [`State::Unknown`], and what to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
    /// Whether it was stopped for being idle, so that a request through `berth serve` starts it.
    pub parked: bool,
    /// The services that should be up, and any others that are.
    pub services: Vec<ServiceStatus>,
    /// The steps of `[[setup]]`, in their order.
    pub steps: Vec<SetupStatus>,
    /// The published ports of every profile.
    pub ports: Vec<PublishedPort>,
    /// The names under which `berth serve` offers those of them that speak HTTP.
    pub names: HostNames,
    /// The port of `berth serve`, while that runs.
    pub serve_port: Option<u16>,
    /// The original ports that lead to it, while it has the focus.
    pub focus: Option<Focus>,
    /// What was rewritten, and what stays shared.
    #[serde(flatten)]
    pub isolation: Isolation,
    /// The original ports that tracked files name. Only a start and [`Sandbox::status`] search for
    /// them, and it is `None` if the worktree cannot be searched.
    ///
    /// [`Sandbox::status`]: crate::Sandbox::status
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracked_addresses: Option<Vec<TrackedAddress>>,
}

impl Status {
    /// The URL of `port` by its host name, if it has one and `berth serve` runs.
    pub fn named_url(&self, port: &PublishedPort) -> Option<String> {
        let serve_port = self.serve_port?;
        Some(format!("http://{}:{serve_port}", self.names.of(port)?))
    }
}

/// How a sandbox is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// Its provisioning or its first start was not finished. `up` finishes it.
    Incomplete,
    /// It is provisioned, and has no containers.
    Provisioned,
    /// Every service is up, has done its work, or was stopped on purpose.
    Running,
    /// Some services run, and something is wrong.
    Degraded,
    /// No service runs.
    Stopped,
    /// No service runs, and the last start failed.
    Failed,
    /// Its removal has begun; `done` will finish it.
    Removing,
    /// Its engine cannot be asked. Only a list of sandboxes has this state.
    Unknown,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One service or process of a [`Status`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ServiceStatus {
    /// The service.
    pub name: String,
    /// The state of its container, or of the worst of its replicas.
    pub state: ServiceState,
    /// How that container ended, if it has.
    pub exit_code: Option<i64>,
    /// What more is known of an entry of `[processes]`. `None` for a service of the Compose file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<ProcessDetails>,
}

/// What a [`ServiceStatus`] says only of a process on the host.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProcessDetails {
    /// The process id of its supervisor, while that runs.
    pub supervisor: Option<u32>,
    /// How often it has been started again after a crash.
    pub restarts: u32,
    /// The services of the Compose file that it stands in for.
    pub replaces: Vec<String>,
}

/// How a service is doing, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ServiceState {
    /// It has done its work and exited with 0.
    Completed,
    /// It was stopped on purpose.
    Stopped,
    /// It runs, and its health check passes.
    Healthy,
    /// It runs, and the engine has no verdict on its health.
    Running,
    /// It is a process that is not ready yet.
    Starting,
    /// It is paused.
    Paused,
    /// It runs, and its health check fails.
    Unhealthy,
    /// It keeps ending and being started again.
    Restarting,
    /// It has a container that has never run.
    Created,
    /// It has ended.
    Exited,
    /// It has no container.
    Missing,
    /// It is a process that was not started, as the worktree's code needs the user's trust.
    Untrusted,
}

impl ServiceState {
    /// Whether anything of it runs, or is about to.
    pub(crate) fn is_active(self) -> bool {
        (Self::Healthy..=Self::Restarting).contains(&self)
    }
}

impl fmt::Display for ServiceState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
