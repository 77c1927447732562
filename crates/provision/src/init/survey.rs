//! Reading a project where it lies, without copying or claiming anything.

use std::path::Path;

use detect::Project;

use crate::berth::Berth;
use crate::config::Config;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::files::Ledger;
use crate::git::{Checkout, Repository};
use crate::lifecycle::read::Reader;
use crate::lifecycle::up::Site;
use crate::paths;
use crate::secrets::Secrets;

/// A checkout's config and its stock project. No secret is fetched for it.
#[derive(Debug)]
pub(super) struct Survey {
    pub(super) checkout: Checkout,
    pub(super) config: Config,
    pub(super) project: Project,
}

impl Survey {
    /// The project of the worktree that `dir` is in.
    pub(super) fn in_repository(berth: &Berth, dir: &Path) -> Result<Self> {
        Self::of(berth.env(), berth.checkout_at(dir)?, dir)
    }

    /// The project in `dir`, or else in the nearest folder above it, as Compose would search.
    pub(super) fn outside_git(berth: &Berth, dir: &Path) -> Result<Self> {
        let dir = paths::resolve(dir);
        let at = |root: &Path| {
            let git_dir = root.join(".git");
            let repository = Repository { common_dir: git_dir.clone(), main: Some(root.into()) };
            let checkout = Checkout { repository, root: root.into(), git_dir, branch: None };
            Self::of(berth.env(), checkout, root)
        };
        let is_absent = |found: &Result<Self>| found.as_ref().is_err_and(Error::is_no_compose_file);
        dir.ancestors().map(at).find(|found| !is_absent(found)).unwrap_or_else(|| at(&dir))
    }

    fn of(env: &Environment, checkout: Checkout, dir: &Path) -> Result<Self> {
        let config = Config::of(&checkout)?;
        let mut reader = Reader::new(env, &checkout, &config);
        let project = reader.search(&[&Site::relative(&checkout.root, dir)], stock)?;
        Ok(Self { checkout, config, project })
    }

    /// Whether `infra.toml` gives this variable a value.
    pub(super) fn configures(&self, name: &str) -> bool {
        let sandbox = self.config.sandbox();
        sandbox.ports.contains_key(name)
            || sandbox.env.contains_key(name)
            || sandbox.secrets.contains_key(name)
    }
}

fn stock(reader: &Reader) -> Result<Project> {
    reader.stock(&Secrets::default(), &Ledger::default())
}
