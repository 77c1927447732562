//! One user's state directory, and finding sandboxes in it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use runtime::{Compose, Endpoint, Engine};
use tokio::sync::OnceCell;

use crate::config::Config;
use crate::environment::Environment;
use crate::error::{Error, Problem, Result, closest};
use crate::git::{Checkout, Repository};
use crate::paths;
use crate::registry::{Record, Registry};
use crate::sandbox::Sandbox;

/// An installation of berth: a state directory, an environment, and the engine that it names.
/// Clones share one connection.
#[derive(Clone, Debug)]
pub struct Berth(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    home: PathBuf,
    env: Environment,
    engine: OnceCell<Engine>,
    checked_compose: OnceCell<Compose>,
}

/// Which sandbox a command is about.
#[derive(Clone, Debug)]
pub struct Target {
    pub(crate) dir: PathBuf,
    pub(crate) name: Option<String>,
}

impl Target {
    /// The sandbox of the worktree that `dir` is in.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), name: None }
    }

    /// The sandbox of exactly this name instead: one of that folder's repository, or of any if the
    /// folder is in none. A Compose project name finds its sandbox from anywhere.
    #[must_use]
    pub fn named(self, name: impl Into<Option<String>>) -> Self {
        Self { name: name.into(), ..self }
    }
}

/// Which sandboxes to list.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Scope<'a> {
    /// Those of the repository that this folder is in; all if it is in none.
    Around(&'a Path),
    /// Those of every repository.
    All,
}

impl Berth {
    /// Keeps its state in `home`. `env` stands for the process's environment: it picks the engine
    /// and Compose, supplies variables and secrets, and is passed to git.
    pub fn new(
        home: impl AsRef<Path>,
        env: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let home = std::path::absolute(&home).unwrap_or_else(|_| home.as_ref().to_owned());
        let (home, env) = (paths::resolve(&home), env.into_iter().collect());
        Self(Arc::new(Inner {
            home,
            env,
            engine: OnceCell::new(),
            checked_compose: OnceCell::new(),
        }))
    }

    /// The state directory.
    pub fn home(&self) -> &Path {
        &self.0.home
    }

    pub(crate) fn env(&self) -> &Environment {
        &self.0.env
    }

    /// The engine, connected on first use.
    pub async fn engine(&self) -> Result<&Engine> {
        let connect = || async { Ok(Engine::connect(&self.endpoint()?).await?) };
        self.0.engine.get_or_try_init(connect).await
    }

    fn endpoint(&self) -> Result<Endpoint> {
        match self.0.engine.get() {
            Some(engine) => Ok(engine.endpoint().clone()),
            None => Ok(Endpoint::resolve(|name| self.env().get(name).map(str::to_owned))?),
        }
    }

    /// Compose, aimed at the same engine.
    pub(crate) fn compose(&self) -> Result<Compose> {
        let program = match self.env().get("BERTH_COMPOSE").filter(|line| !line.trim().is_empty()) {
            Some(path) if Path::new(path).is_file() => Some(vec![path.to_owned()]),
            Some(line) => Some(shlex::split(line).ok_or_else(|| {
                Problem::new("BERTH_COMPOSE has a quote that is not closed").invalid()
            })?),
            None => None,
        };
        let program = program.map(|words| words.into_iter().map(OsString::from).collect());
        Ok(Compose::new(program, &self.endpoint()?))
    }

    /// The same, once it is known to be new enough.
    pub(crate) async fn checked_compose(&self) -> Result<&Compose> {
        let check = || async {
            let compose = self.compose()?;
            compose.check().await?;
            Ok(compose)
        };
        self.0.checked_compose.get_or_try_init(check).await
    }

    /// The sandbox that `target` means.
    pub fn find(&self, target: &Target) -> Result<Sandbox> {
        let Some(name) = &target.name else {
            let checkout = self.checkout_at(&target.dir)?;
            return self.sandbox_of(&checkout)?.ok_or(Error::NoSandbox { worktree: checkout.root });
        };
        let mut all = self.sandboxes(Scope::All)?;
        if let Some(index) = all.iter().position(|sandbox| sandbox.project().as_str() == name) {
            return Ok(all.swap_remove(index));
        }
        let (mut named, others): (Vec<_>, Vec<_>) = (self.sandboxes(Scope::Around(&target.dir))?)
            .into_iter()
            .partition(|sandbox| sandbox.name().as_str() == name);
        if named.len() > 1 {
            let projects = named.iter().map(|sandbox| sandbox.project().to_string()).collect();
            return Err(Error::AmbiguousSandbox { name: name.clone(), projects });
        }
        named.pop().ok_or_else(|| {
            let similar = closest(name, others.iter().map(|sandbox| sandbox.name().as_str()));
            Error::UnknownSandbox { name: name.clone(), similar: similar.map(str::to_owned) }
        })
    }

    /// The sandboxes in `scope`, by slot.
    pub fn sandboxes(&self, scope: Scope<'_>) -> Result<Vec<Sandbox>> {
        let Some(Registry { installation, slots }) = Registry::read(self.home())? else {
            return Ok(Vec::new());
        };
        let repository = match scope {
            Scope::Around(dir) => match self.repository_at(dir) {
                Err(Error::NoRepository { .. }) => None,
                repository => Some(repository?.common_dir),
            },
            Scope::All => None,
        };
        let within = |record: &Record| repository.as_ref().is_none_or(|r| *r == record.repository);
        let sandbox = |record| Sandbox::new(self, &installation, record);
        Ok(slots.into_iter().filter(within).map(sandbox).collect())
    }

    pub(crate) fn sandbox_of(&self, checkout: &Checkout) -> Result<Option<Sandbox>> {
        let Some(registry) = Registry::read(self.home())? else { return Ok(None) };
        let record = registry.record_of(checkout).cloned();
        Ok(record.map(|record| Sandbox::new(self, &registry.installation, record)))
    }

    /// The worktree that a command run in `dir` is about. A submodule is part of the project
    /// around it, unless that has no sandbox and the submodule is a Compose project itself.
    pub(crate) fn checkout_at(&self, dir: &Path) -> Result<Checkout> {
        let mut checkout = Checkout::discover(self.env(), dir)?;
        while let Some(outer) = checkout.superproject(self.env())? {
            let is_project = Config::path_in(&checkout.root).is_some()
                || detect::Loader::new(&checkout.root).ceiling(&checkout.root).load().is_ok();
            if self.sandbox_of(&checkout)?.is_some()
                || is_project && self.sandbox_of(&outer)?.is_none()
            {
                break;
            }
            checkout = outer;
        }
        Ok(checkout)
    }

    pub(crate) fn repository_at(&self, dir: &Path) -> Result<Repository> {
        match self.checkout_at(dir) {
            Err(Error::NoWorktree { .. }) => Repository::discover(self.env(), dir),
            checkout => Ok(checkout?.repository),
        }
    }
}
