//! The mounts that guard git in the agent's container. Whatever decides which programs the host's
//! git runs stays out of the agent's reach: hooks, configuration, and the pointers to either.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use runtime::agent::{Mount, Workspace};

use super::git::AgentGit;
use crate::base::file_error::IoContext;
use crate::base::paths;
use crate::config::Config;
use crate::config::agent::GitAccess;
use crate::git::{Checkout, Git, Settings};
use crate::model::{Event, Observer, Result};
use crate::state::{Host, Slot};

/// The mounts and variables that let git work in the container, and keep the host's git safe.
#[derive(Debug)]
pub(super) struct GitGuards {
    root: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
    /// The paths in the worktree that the agent cannot change.
    read_only: BTreeSet<PathBuf>,
    variables: Vec<(&'static str, String)>,
    /// What the container has in place of the host's git folder. `None` if it has no git.
    pub(super) git: Option<AgentGit>,
}

impl GitGuards {
    /// Works out the guards for `checkout`, and prepares the container's git folders.
    pub(super) fn of(
        host: &Host,
        slot: &Slot,
        checkout: &Checkout,
        config: &Config,
        submodules: &[PathBuf],
        observer: Observer<'_>,
    ) -> Result<Self> {
        let access = allowed_access(checkout, config, observer);
        let may_commit = access == GitAccess::Commit;
        let git = Git::new(host.env(), &checkout.root);
        let settings = git.settings()?;
        let mut guards = Self {
            root: checkout.root.clone(),
            git_dir: checkout.git_dir.clone(),
            common_dir: checkout.repository.common_dir.clone(),
            read_only: BTreeSet::new(),
            variables: if may_commit { git.identity()? } else { Vec::new() },
            git: None,
        };

        guards.guard_worktree(submodules, &settings)?;
        if access != GitAccess::None {
            guards.git = Some(AgentGit::prepare(host, slot, checkout, &settings, may_commit)?);
            // Docker Desktop shows a mount as root's at times, and git would then refuse to work in
            // it. The container has no other user whose repository could harm this one.
            guards.variables.push(("GIT_CONFIG_PARAMETERS", "'safe.directory=*'".to_owned()));
        }
        Ok(guards)
    }

    /// Makes read-only the parts of git that lie in the worktree itself: `.git`, submodules, other
    /// checkouts, hooks and included configuration.
    fn guard_worktree(&mut self, submodules: &[PathBuf], settings: &Settings) -> Result<()> {
        let mut guarded = vec![self.root.join(".git"), self.common_dir.clone()];
        for folder in submodules {
            // If it is not checked out, guard the empty folder: a repository could be put there.
            let pointer = folder.join(".git");
            guarded.push(if pointer.exists() { pointer } else { folder.clone() });
        }
        let worktrees = entries(&self.common_dir.join("worktrees"));
        let checkouts = worktrees.filter_map(|git_dir| Checkout::root_of(&git_dir));
        guarded.extend(checkouts.filter(|other| *other != self.root));

        let (hooks, included) = settings.hooks_and_includes(&self.common_dir);
        let hooks = paths::resolve(&hooks);
        if self.is_in_worktree(&hooks) && !hooks.starts_with(&self.common_dir) {
            fs::create_dir_all(&hooks).on("create", &hooks)?;
        }
        // A hook may be a link to a script. Husky's, in a folder `_`, run the scripts above it.
        guarded.extend(entries(&hooks).chain(included));
        if hooks.ends_with("_")
            && let Some(scripts) = hooks.parent()
        {
            guarded.push(scripts.to_owned());
        }
        guarded.push(hooks);

        let mut guarded: Vec<_> = guarded.iter().map(|path| paths::resolve(path)).collect();
        guarded.sort();
        for path in guarded {
            let is_covered = path.ancestors().any(|above| self.read_only.contains(above));
            if self.is_in_worktree(&path) && path.exists() && !is_covered {
                self.read_only.insert(path);
            }
        }
        Ok(())
    }

    fn is_in_worktree(&self, path: &Path) -> bool {
        path.starts_with(&self.root) && path != self.root
    }

    /// The variables that git needs in the container.
    pub(super) fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().map(|(name, value)| (*name, value.as_str()))
    }

    /// The guarded path that a second, writable mount of `source` would show without its guard.
    pub(super) fn exposed_by(&self, source: &Path) -> Option<&Path> {
        let mut guarded = self.read_only.iter().chain([&self.common_dir]).map(PathBuf::as_path);
        guarded.find(|path| path.starts_with(source) || source.starts_with(path))
    }

    /// Adds the guards' mounts to `workspace`, and hides git if the agent has no access to it.
    pub(super) fn apply(&self, mut workspace: Workspace) -> Workspace {
        // In the main checkout the git folder is in the worktree, and berth's is mounted over it.
        for path in self.read_only.iter().filter(|path| **path != self.git_dir) {
            workspace = workspace.mount(Mount::read_only(path, path));
        }
        match &self.git {
            Some(git) => git.mounts().iter().cloned().fold(workspace, Workspace::mount),
            None => workspace.hide(".git").hide(&self.common_dir),
        }
    }
}

/// The git access of `[agent]`, lowered to reading in the main checkout, with a warning.
///
/// What is committed there counts as the user's own, and as trusted for every worktree.
fn allowed_access(checkout: &Checkout, config: &Config, observer: Observer<'_>) -> GitAccess {
    let access = config.agent().git();
    if access == GitAccess::Commit
        && checkout.git_dir == checkout.repository.common_dir
        && let Some(entry) = &config.agent().git
    {
        let problem = config.problem(entry, "in the main checkout an agent can only read git");
        observer(Event::Warning(problem.hint("it can commit in a worktree: berth new BRANCH")));
        return GitAccess::Read;
    }
    access
}

/// The paths in `folder`, or none if it cannot be listed.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
