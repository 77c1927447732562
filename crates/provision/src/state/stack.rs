//! What the last `up` worked out, kept so that other commands need not read the project.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::original_names::OriginalNames;
use super::process_plan::ProcessPlan;
use super::record::Record;
use super::relay_plan::RelayPlan;
use super::shell_env_file::ShellEnvFile;
use crate::base::digest::file_digest;
use crate::base::disk::Stored;
use crate::base::spelling::closest;
use crate::model::{HostNames, Isolation, Problem, PublishedPort, Result};

/// The content of `stack.json`: a sandbox's Compose project as the last `up` left it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Stack {
    /// The `infra.toml` that was read, if any.
    pub(crate) config: Option<PathBuf>,
    /// Where Compose would be run, relative to the worktree.
    pub(crate) start_dir: PathBuf,
    /// Compose's project directory.
    pub(crate) dir: PathBuf,
    /// The project's own Compose files, without the override.
    pub(crate) files: Vec<PathBuf>,
    /// The env files, where Compose would not find them from `files` alone.
    pub(crate) env_files: Vec<PathBuf>,
    /// `COMPOSE_ENV_FILES`, for a later command in a shell that does not set it.
    pub(crate) shell_env_files: Vec<ShellEnvFile>,
    pub(crate) profiles: Vec<String>,
    /// The digest of each file that was read, or looked for in vain.
    pub(crate) inputs: BTreeMap<PathBuf, Option<String>>,
    /// The services of every profile.
    pub(crate) services: BTreeSet<String>,
    #[serde(skip_serializing_if = "ProcessPlan::is_empty")]
    pub(crate) processes: ProcessPlan,
    /// The services and processes that should be up.
    pub(crate) wanted: BTreeSet<String>,
    /// The services that were stopped on purpose, and have not been asked for since.
    pub(crate) stopped: BTreeSet<String>,
    /// The services that did not come up when they were last started.
    pub(crate) failed: BTreeSet<String>,
    /// The services whose work is done when they exit with 0.
    pub(crate) one_shots: BTreeSet<String>,
    /// The services that were up without a container.
    pub(crate) containerless: BTreeSet<String>,
    pub(crate) images: BTreeSet<String>,
    /// The fingerprint of what each service's image was last built from.
    pub(crate) built: BTreeMap<String, String>,
    pub(crate) ports: Vec<PublishedPort>,
    /// The variables that `ports` uses, and those of `[sandbox.ports]`.
    pub(crate) port_variables: BTreeSet<String>,
    pub(crate) relay: RelayPlan,
    pub(crate) isolation: Isolation,
    /// `None` in a stack that release 0.1.0 saved.
    pub(crate) original_names: Option<OriginalNames>,
    /// The git-ignored folders that are mounted writable, relative to the worktree.
    pub(crate) data_folders: BTreeSet<PathBuf>,
    /// The data folders that are removed with the stack: a service that was started mounts them,
    /// and `[sandbox.data] exclude` does not list them.
    pub(crate) disposable_folders: BTreeSet<PathBuf>,
    /// Every path of the worktree that is mounted writable, relative to it.
    pub(crate) writable_mounts: BTreeSet<PathBuf>,
    /// The host name that each service had where its data was copied from.
    pub(crate) hostnames: BTreeMap<String, String>,
    /// The source of the sandbox's first data, in words, once its copy has begun.
    pub(crate) copied_from: Option<String>,
    pub(crate) created: Option<CreatedContainers>,
    pub(crate) outcome: UpOutcome,
}

impl Stored for Stack {
    const VERSION: u32 = 1;
}

/// The containers that Compose last created, and a fingerprint of what it created them from. While
/// neither has changed, Compose need not run again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CreatedContainers {
    pub(crate) fingerprint: String,
    pub(crate) containers: BTreeSet<String>,
}

/// How the last `up` ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum UpOutcome {
    #[default]
    ProvisioningFailed,
    Provisioned,
    StartFailed,
    /// A start was tried for every service. Those that did not come up are in [`Stack::failed`].
    Ready,
}

impl Stack {
    /// Whether one of the project's files has changed since the last `up` read it.
    pub(crate) fn is_stale(&self) -> bool {
        self.inputs.iter().any(|(path, digest)| file_digest(path) != *digest)
    }

    /// Refuses a name that is not one of the project's services or processes.
    pub(crate) fn check_services(&self, names: &[String]) -> Result<()> {
        let all: BTreeSet<_> = self.services.iter().chain(self.processes.names()).collect();
        let Some(name) = names.iter().find(|name| !all.contains(name)) else { return Ok(()) };

        let known = || all.iter().map(|name| name.as_str());
        let hint = match closest(name, known()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("the services are: {}", known().collect::<Vec<_>>().join(", ")),
        };
        Err(Problem::new(format!("there is no service `{name}`")).hint(hint).invalid())
    }

    /// The ports of the processes and of the services, in the sandbox of `record`.
    pub(crate) fn all_ports(&self, record: &Record) -> Vec<PublishedPort> {
        [self.processes.ports(&record.ports), self.ports.clone()].concat()
    }

    /// The host names of [`all_ports`](Self::all_ports).
    pub(crate) fn host_names(&self, record: &Record) -> HostNames {
        let all = self.services.iter().chain(self.processes.names()).map(String::as_str);
        HostNames::new(&record.project, &all.collect(), &self.all_ports(record))
    }

    /// The ids of the containers that Compose last made.
    pub(crate) fn containers(&self) -> BTreeSet<String> {
        self.created.clone().map(|created| created.containers).unwrap_or_default()
    }

    /// Whether the sandbox has a Compose project, and is not for processes or an agent alone.
    pub(crate) fn has_project(&self) -> bool {
        !self.files.is_empty()
    }
}
