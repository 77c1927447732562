//! The hardened container that agents and unreviewed commands run in.
//!
//! [`Sandbox::agent`] prepares a sandbox's own, from `[agent]` in `infra.toml`, and
//! [`Berth::default_agent`] the shared one, which has nothing of the host in it. Either runs any
//! number of commands, also at once. Edits that gain access to the host, an agent's or anyone
//! else's, are refused until they are accepted through [`Berth::review_trust`].
//!
//! ```no_run
//! # async fn example(sandbox: provision::Sandbox) -> provision::Result<()> {
//! use futures_util::StreamExt;
//! use provision::agent::AgentOptions;
//! use runtime::agent::RunRequest;
//!
//! let agent = sandbox.agent(&AgentOptions::default(), &|_| {}).await?;
//! let mut run = agent.run(RunRequest::new(["make", "test"])).await?;
//! while let Some(event) = run.next().await {
//!     println!("{event:?}");
//! }
//! # Ok(())
//! # }
//! ```
//!
//! [`Sandbox::agent`]: crate::Sandbox::agent
//! [`Berth::default_agent`]: crate::Berth::default_agent
//! [`Berth::review_trust`]: crate::Berth::review_trust

mod devcontainer;
mod git;
mod guards;
mod image;
mod keys;
mod like;
mod localhost;
mod network;
mod proxy;
mod proxy_log;
mod shared;
mod workspace;

use std::path::PathBuf;
use std::sync::Arc;

use runtime::agent::{DefaultContainer, Run, RunRequest, Workspace};

pub(crate) use self::devcontainer::devcontainer_image;
use self::git::AgentGit;
pub(crate) use self::git::{
    import_after_killed_runs, import_before_removal, remove_unused_history,
};
pub(crate) use self::image::DEFAULT_IMAGE;
pub(crate) use self::keys::copy_shows_keys;
use self::keys::{Covers, KeyWatch};
use self::network::give_up_agent_subnet;
pub(crate) use self::network::{rejoin_agent_network, update_agent_localhost};
use self::proxy::ProxySettings;
pub(crate) use self::proxy_log::refused_hosts;
pub(crate) use self::shared::{default_agent, remove_default_agent};
pub(crate) use self::workspace::slot_agent;
pub use crate::config::agent::Network;
use crate::config::{Config, SecretReference};
use crate::model::{Error, Problem, Result};
use crate::project::secrets::{SecretResolver, Secrets};
use crate::state::{Host, RunLock, Slot};

/// The caller's own choices, which override `[agent]`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AgentOptions {
    image: Option<String>,
    network: Option<Network>,
    build: bool,
    keep_processes: bool,
}

impl AgentOptions {
    /// Uses this image.
    pub fn image(self, image: impl Into<Option<String>>) -> Self {
        Self { image: image.into(), ..self }
    }

    /// Uses this network.
    pub fn network(self, network: impl Into<Option<Network>>) -> Self {
        Self { network: network.into(), ..self }
    }

    /// Builds the image of `[agent] build` even if its Dockerfile has not changed.
    pub fn build(self, build: bool) -> Self {
        Self { build, ..self }
    }

    /// Leaves the sandbox's processes running, though one that reloads then runs on the host
    /// whatever the agent writes.
    pub fn keep_processes(self, keep_processes: bool) -> Self {
        Self { keep_processes, ..self }
    }
}

/// An agent container, ready for commands. It is made or started by the first of them.
#[derive(Debug)]
pub struct Agent {
    host: Host,
    container: Container,
    /// `None` if the container has no repository.
    git: Option<AgentGit>,
    network: Network,
    /// `None` unless the network is [`Network::Allow`].
    proxy: Option<ProxySettings>,
    config: Arc<Config>,
    /// The variables and secrets of every command.
    env: Secrets,
    /// Where commands run, if not in the worktree or the home.
    workdir: Option<String>,
    /// The folder that relative paths in references to secrets start from.
    secrets_root: PathBuf,
}

/// Which container an [`Agent`] runs its commands in.
#[derive(Debug)]
enum Container {
    /// A sandbox's own container. The locks keep the sandbox from being removed, and its processes
    /// from being started, meanwhile.
    Own {
        workspace: Box<Workspace>,
        slot: Box<Slot>,
        covers: Covers,
        watch: Arc<KeyWatch>,
        _locks: [RunLock; 2],
    },
    /// The installation's default container.
    Shared(Box<DefaultContainer>),
}

impl Agent {
    /// What its commands can reach.
    pub fn network(&self) -> Network {
        self.network
    }

    /// Starts a command. The request's own variables override those of `[agent]`.
    pub async fn run(&self, request: RunRequest) -> Result<Run> {
        let engine = self.host.engine().await?;
        let mut request = request.default_env(self.env.exposed());
        if let Some(workdir) = &self.workdir {
            request = request.default_workdir(workdir);
        }
        if let Some(proxy) = &self.proxy {
            request = request.default_env(proxy.stand_ins()).proxy(proxy.for_run(self.host.env())?);
        }
        if let Container::Own { watch, .. } = &self.container {
            watch.check().await?;
            request = request.guard(watch.clone());
        }
        let git = self.git.as_ref().map(AgentGit::begin_run).transpose()?;
        let run = match &self.container {
            Container::Own { workspace, .. } => engine.run_persistent(workspace, request).await,
            Container::Shared(shared) => engine.run_default(shared, request).await,
        };
        let run = match (run, git) {
            (Ok(run), Some(git)) => git.follow(run),
            (Ok(run), None) => run,
            (Err(error), _) => return Err(self.explain(error)?),
        };
        Ok(match &self.container {
            Container::Own { covers, watch, slot, .. } => {
                covers.follow(watch.follow(run), &self.host, slot)
            }
            Container::Shared(_) => run,
        })
    }

    /// Fetches a secret on the host, for a prompt's token. `reference` is written as in
    /// `[sandbox.secrets]`, but cannot be the secret itself. `None` for an unset `$NAME?`.
    pub async fn secret(&self, reference: &str) -> Result<Option<String>> {
        let reference =
            SecretReference::parse(reference).map_err(|why| Problem::new(why).invalid())?;
        if !reference.reads_the_host() {
            return Err(Problem::new("a token is given by reference, as arguments are public")
                .hint("use env://NAME, file://PATH, dotenv://FILE#KEY, cmd://COMMAND or op://…")
                .invalid());
        }
        let sources =
            SecretResolver::new(self.host.env(), &self.secrets_root, "".as_ref(), &self.config);
        sources.resolve(&reference).await.map_err(Problem::refused)
    }

    /// Adds a hint to an error of starting a command. A subnet that overlaps another is also given
    /// up, so that the next run takes a new one.
    fn explain(&self, error: runtime::Error) -> Result<Error> {
        let hint = match (&error, &self.container) {
            (runtime::Error::SubnetOverlap { .. }, Container::Own { slot, .. }) => {
                give_up_agent_subnet(&self.host, &mut slot.clone())?;
                "run the same command again, and it takes another".to_owned()
            }
            (runtime::Error::ImageMissing { .. }, _) => format!(
                "name another with --image or in infra.toml, or {}",
                error.hint().unwrap_or_default()
            ),
            _ => return Ok(error.into()),
        };
        Ok(Problem::new(error.to_string()).hint(hint).refused())
    }
}
