//! The machine as one user's berth sees it: the state directory, the environment and the engine.

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use runtime::{Compose, Endpoint, Engine};
use tokio::sync::OnceCell;

use super::connections::Connections;
use super::copy_gate::CopyGate;
use super::engine_record::EngineRecord;
use super::trust_record::Baseline;
use crate::base::environment::Environment;
use crate::base::paths;
use crate::model::{Launcher, Problem, RelayProgram, Result};

/// The state directory, the environment, and the engine and Compose that the environment names.
/// Clones share one connection to each engine.
#[derive(Clone, Debug)]
pub(crate) struct Host(Arc<Inner>);

#[derive(Clone, Debug)]
struct Inner {
    home: PathBuf,
    env: Environment,
    /// The `berth` program, if the caller has named it.
    program: Option<PathBuf>,
    launcher: Option<Launcher>,
    engine: OnceCell<Engine>,
    connections: Arc<Connections>,
    /// Set if the engine is that of a sandbox or a saved copy, whichever is selected.
    aim: Option<Arc<Aim>>,
    copy_gate: Arc<CopyGate>,
    /// What was trusted before an agent began. It is set only for an agent's calls.
    baseline: Option<Baseline>,
    relay: Option<RelayProgram>,
}

/// Why a host has its engine.
#[derive(Debug)]
struct Aim {
    owner: Box<dyn EngineOwner>,
    /// The variables as they were, if they select another engine.
    selected: Option<Environment>,
}

/// Something that is on one engine, such as a sandbox.
pub(super) trait EngineOwner: Debug + Send + Sync {
    /// That engine, if it is known.
    fn record(&self) -> Option<&EngineRecord>;

    /// Connects to it. `host` is aimed at it.
    fn connect<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Engine>>;
}

impl Host {
    /// A host whose state directory is `home`. It does not connect to the engine yet.
    pub(crate) fn new(home: &Path, env: Environment) -> Self {
        let home = paths::resolve(&std::path::absolute(home).unwrap_or_else(|_| home.to_owned()));
        Self(Arc::new(Inner {
            home,
            env,
            program: None,
            launcher: None,
            engine: OnceCell::new(),
            connections: Arc::default(),
            aim: None,
            copy_gate: Arc::default(),
            baseline: None,
            relay: None,
        }))
    }

    /// A copy of this host that has the relay `program`.
    pub(crate) fn with_relay(&self, program: Option<RelayProgram>) -> Self {
        Self(Arc::new(Inner { relay: program, ..Inner::clone(&self.0) }))
    }

    /// The relay, if this build has it.
    pub(crate) fn relay(&self) -> Option<RelayProgram> {
        self.0.relay
    }

    /// A copy of this host for an agent's calls, which are checked against `baseline` and run none
    /// of git's hooks.
    pub(crate) fn for_agent(&self, baseline: Baseline) -> Self {
        let env = self.0.env.without_git_hooks();
        Self(Arc::new(Inner { env, baseline: Some(baseline), ..Inner::clone(&self.0) }))
    }

    /// A copy of this host that knows where the `berth` program is.
    pub(crate) fn with_program(&self, program: PathBuf) -> Self {
        Self(Arc::new(Inner { program: Some(program), ..Inner::clone(&self.0) }))
    }

    /// A copy of this host that can have a program's connections redirected.
    pub(crate) fn with_launcher(&self, launcher: Launcher) -> Self {
        Self(Arc::new(Inner { launcher: Some(launcher), ..Inner::clone(&self.0) }))
    }

    /// How to redirect a program's connections, if the caller has said.
    pub(crate) fn launcher(&self) -> Option<Launcher> {
        self.0.launcher
    }

    /// A copy of this host with other variables, and the same engine.
    pub(crate) fn with_env(&self, env: Environment) -> Self {
        Self(Arc::new(Inner { env, ..Inner::clone(&self.0) }))
    }

    /// A copy of this host whose engine, also for the programs that it runs, is that of `owner`.
    pub(super) fn aimed_at(&self, owner: Box<dyn EngineOwner>) -> Self {
        let host = self.as_selected();
        let is_selected =
            |record: &&EngineRecord| host.endpoint().is_ok_and(|at| record.is_at(&at));
        let (env, selected) = match owner.record().filter(|record| !is_selected(record)) {
            Some(record) => (record.select_in(host.env()), Some(host.env().clone())),
            None => (host.env().clone(), None),
        };
        let aim = Some(Arc::new(Aim { owner, selected }));
        Self(Arc::new(Inner { env, aim, engine: OnceCell::new(), ..Inner::clone(&host.0) }))
    }

    /// A copy of this host with the engine that the user has selected.
    pub(crate) fn as_selected(&self) -> Self {
        let Some(aim) = &self.0.aim else { return self.clone() };
        let mut env = self.env().clone();
        if let Some(selected) = &aim.selected {
            for name in Endpoint::SELECTORS.into_iter().chain(["DOCKER_CONFIG"]) {
                env = selected.get_os(name).map_or(env.without(name), |old| env.with(name, old));
            }
        }
        self.with_engine_named_in(env)
    }

    /// A copy of this host with other variables, and with whichever engine they name.
    pub(crate) fn with_engine_named_in(&self, env: Environment) -> Self {
        Self(Arc::new(Inner { env, aim: None, engine: OnceCell::new(), ..Inner::clone(&self.0) }))
    }

    /// Whether its engine is another than the user has selected.
    pub(crate) fn is_aimed_elsewhere(&self) -> bool {
        self.0.aim.as_ref().is_some_and(|aim| aim.selected.is_some())
    }

    /// The `berth` program, if the caller has named it.
    pub(crate) fn program(&self) -> Option<&Path> {
        self.0.program.as_deref()
    }

    /// What was trusted before the agent began, or `None` if the calls are the user's.
    pub(crate) fn baseline(&self) -> Option<&Baseline> {
        self.0.baseline.as_ref()
    }

    /// The state directory.
    pub(crate) fn home(&self) -> &Path {
        &self.0.home
    }

    pub(crate) fn copy_gate(&self) -> &CopyGate {
        &self.0.copy_gate
    }

    pub(crate) fn env(&self) -> &Environment {
        &self.0.env
    }

    /// The engine, connected on first use.
    pub(crate) async fn engine(&self) -> Result<&Engine> {
        self.0.engine.get_or_try_init(|| self.find_engine()).await
    }

    /// Boxed, as it is part of nearly every future and is run once.
    fn find_engine(&self) -> BoxFuture<'_, Result<Engine>> {
        match &self.0.aim {
            Some(aim) => aim.owner.connect(self),
            None => Box::pin(self.connect()),
        }
    }

    /// Connects to whichever engine is at the address that the variables name.
    pub(super) async fn connect(&self) -> Result<Engine> {
        self.0.connections.to(&self.endpoint()?).await
    }

    /// The record of `engine`, which is asked for its id.
    pub(crate) async fn identify(&self, engine: &Engine) -> Result<EngineRecord> {
        self.0.connections.identify(engine).await
    }

    /// A record of this host's engine, with its id if that is known without asking.
    pub(crate) fn engine_record(&self) -> Option<EngineRecord> {
        let endpoint = self.endpoint().ok()?;
        let recorded = self.0.aim.as_ref().and_then(|aim| aim.owner.record());
        let recorded = recorded.filter(|record| record.is_at(&endpoint)).cloned();
        let known = self.0.connections.identified(&endpoint).or(recorded);
        Some(known.unwrap_or_else(|| EngineRecord::at(&endpoint)))
    }

    /// The engine's address, found without connecting to it.
    pub(crate) fn endpoint(&self) -> Result<Endpoint> {
        match self.0.engine.get() {
            Some(engine) => Ok(engine.endpoint().clone()),
            None => Ok(Endpoint::resolve(|name| self.env().get(name).map(str::to_owned))?),
        }
    }

    /// Whether the engine has been connected to, and is Podman.
    pub(crate) fn is_podman(&self) -> bool {
        self.0.engine.get().is_some_and(Engine::is_podman)
    }

    /// The Compose command for this host's engine. `BERTH_COMPOSE` can name another program, as a
    /// path or as a command line.
    pub(crate) fn compose(&self) -> Result<Compose> {
        let words = match self.env().get("BERTH_COMPOSE").unwrap_or_default() {
            path if Path::new(path).is_file() => vec![path.to_owned()],
            line => shlex::split(line).ok_or_else(|| {
                Problem::new("BERTH_COMPOSE has a quote that is not closed").invalid()
            })?,
        };

        let mut compose = Compose::new(&self.endpoint()?).env(self.env().pairs());
        // Podman has no BuildKit, so buildx would pull an image of that and build elsewhere.
        if self.is_podman() && self.env().get("DOCKER_BUILDKIT").is_none_or(str::is_empty) {
            compose = compose.env([("DOCKER_BUILDKIT", "0")]);
        }
        Ok(match words.split_first() {
            Some((program, leading_args)) => compose.program(program, leading_args),
            None => compose,
        })
    }
}
