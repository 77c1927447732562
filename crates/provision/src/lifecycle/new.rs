//! `new`: a branch, its worktree, and a running sandbox.

use std::path::{Path, PathBuf};

use super::site::Site;
use super::{Status, UpOptions};
use crate::berth::Berth;
use crate::config::Config;
use crate::error::{Error, Problem, Result, shell_path};
use crate::event::{Event, Observer, Step};
use crate::git::{Adding, Checkout, Git, Repository, Start};
use crate::names::{first_unused, slug};
use crate::notice::Decision;

/// What [`Berth::create`] makes.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewOptions {
    branch: String,
    base: Option<String>,
    fetch: bool,
    up: UpOptions,
}

impl NewOptions {
    /// A sandbox for `branch`: the local one, else a remote's, else a new one at `HEAD`.
    pub fn new(branch: impl Into<String>) -> Self {
        let (branch, up) = (branch.into(), UpOptions::default());
        Self { branch, base: None, fetch: false, up }
    }

    /// Makes the branch at this revision. The branch must not exist.
    pub fn base(self, base: impl Into<Option<String>>) -> Self {
        Self { base: base.into(), ..self }
    }

    /// Fetches the remotes first, to find a branch that was pushed since the last fetch.
    pub fn fetch(self, fetch: bool) -> Self {
        Self { fetch, ..self }
    }

    /// How to bring the sandbox up.
    pub fn up(self, up: UpOptions) -> Self {
        Self { up, ..self }
    }
}

/// What [`Berth::create_worktree`] made.
#[derive(Debug)]
#[non_exhaustive]
pub struct NewWorktree {
    /// The worktree.
    pub path: PathBuf,
    /// What became of its sandbox. `None` for a project that has no Compose file.
    pub sandbox: Option<Result<Status>>,
}

/// Where a new worktree was asked for.
struct Home {
    repository: Repository,
    /// The worktree, or the repository if that is bare.
    dir: PathBuf,
    /// The folder, relative to the worktree.
    asked_in: PathBuf,
    config: Config,
}

/// A branch's worktree, and how it came about if it was made just now.
struct Added {
    root: PathBuf,
    start: Option<Start>,
}

impl Berth {
    /// Gives a branch of the repository around `dir` a worktree and a running sandbox. A worktree
    /// that the branch already has is used, so that the call can be repeated.
    pub async fn create(
        &self,
        dir: &Path,
        options: &NewOptions,
        observer: Observer<'_>,
    ) -> Result<Status> {
        let home = self.home_of(dir, options)?;
        self.preflight(&options.up).await?;
        if let Some(source) = &options.up.data.from {
            self.check_source(source, &home.repository, (&home.asked_in, &home.config)).await?;
        }
        let added = self.add(&home, options, observer).await?;

        let outcome = self.settle_in(&home, &added, options, observer).await;
        if let (Err(error), Some(start)) = (&outcome, &added.start)
            && error.is_no_compose_file()
        {
            // Nothing here can ever be started, so the worktree would only be litter.
            let _turn = self.turn(&home.repository.common_dir, "new", observer).await?;
            let git = Git::new(self.env(), &home.dir);
            git.remove_worktree(&added.root)?;
            if *start != Start::Local {
                git.delete_branch(&options.branch)?;
            }
            let message = format!("no Compose file on the branch `{}`", options.branch);
            let hint = "commit one, or name it in infra.toml: [sandbox] compose_file = \"…\"";
            return Err(Problem::new(message).hint(hint).invalid());
        }
        outcome
    }

    /// As [`Berth::create`], for a caller that needs the worktree more than the stack. It fails
    /// only if there is no worktree.
    pub async fn create_worktree(
        &self,
        dir: &Path,
        options: &NewOptions,
        observer: Observer<'_>,
    ) -> Result<NewWorktree> {
        let home = self.home_of(dir, options)?;
        let added = self.add(&home, options, observer).await?;
        let outcome = self.settle_in(&home, &added, options, observer).await;
        let has_project = !outcome.as_ref().is_err_and(Error::is_no_compose_file);
        Ok(NewWorktree { path: added.root, sandbox: has_project.then_some(outcome) })
    }

    fn home_of(&self, dir: &Path, options: &NewOptions) -> Result<Home> {
        let root = match self.checkout_at(dir) {
            Err(Error::NoWorktree { .. }) => None,
            checkout => Some(checkout?.root),
        };
        let repository = self.repository_at(dir)?;
        let asked_in = root.as_ref().map(|root| Site::relative(root, dir)).unwrap_or_default();
        let dir = root.clone().unwrap_or_else(|| repository.common_dir.clone());
        Git::new(self.env(), &dir).check_branch_name(&options.branch)?;
        let config = Config::first_in(root.iter().chain(&repository.main).map(PathBuf::as_path))?;
        Ok(Home { repository, dir, asked_in, config })
    }

    async fn add(
        &self,
        home: &Home,
        options: &NewOptions,
        observer: Observer<'_>,
    ) -> Result<Added> {
        observer(Event::Step(Step::Worktree));
        let git = Git::new(self.env(), &home.dir);
        if options.fetch {
            git.fetch()?;
        }
        // git's own locks make a second change to the worktrees fail instead of wait.
        let _turn = self.turn(&home.repository.common_dir, "new", observer).await?;
        add_worktree(git, &home.repository, &home.config, options, observer)
    }

    async fn settle_in(
        &self,
        home: &Home,
        added: &Added,
        options: &NewOptions,
        observer: Observer<'_>,
    ) -> Result<Status> {
        let checkout = Checkout::discover(self.env(), &added.root)?;
        let checkout = checkout.asked_in(&added.root.join(&home.asked_in));
        let mut up = options.up.clone();
        up.data.in_new_worktree = added.start.is_some() && self.sandbox_of(&checkout)?.is_none();
        let site = Site { checkout, asked_in: home.asked_in.clone() };
        if self.baseline().is_some() {
            // An agent gets its files without an engine too, and the logs of a failed start.
            self.admit_site(&site, observer).await?;
            up.keep = true;
        }
        self.bring_up(site, &up, observer).await
    }
}

fn add_worktree(
    git: Git,
    repository: &Repository,
    config: &Config,
    options: &NewOptions,
    observer: Observer<'_>,
) -> Result<Added> {
    let branch = options.branch.clone();
    let adding = Adding::begin(git, &repository.common_dir)?;
    let worktrees = git.worktrees()?;
    if let Some(existing) = worktrees.iter().find(|w| w.branch.as_ref() == Some(&branch)) {
        let (path, shown) = (&existing.path, existing.path.display());
        let root = path.canonicalize().map_err(|_| {
            Problem::new(format!("git has `{branch}` checked out in {shown}, which is gone"))
                .hint("if it was moved, run `git worktree repair` there; else `git worktree prune`")
                .refused()
        })?;
        if repository.main.as_ref() == Some(&root) {
            return Err(Problem::new(format!("`{branch}` is checked out in the main checkout"))
                .hint(format!("give that a sandbox: cd {} && berth up", shell_path(&root)))
                .invalid());
        }
        observer(Decision::WorktreeReused { branch, path: root.clone() }.told());
        return Ok(Added { root, start: None });
    }

    let project = &config.settings.project;
    let prefix = project.prefix.as_ref().map(|prefix| prefix.get_ref().clone());
    let prefix = prefix.or(project.name.as_deref().map(slug)).unwrap_or(repository.name());
    let parent = repository.worktree_parent();
    let wanted = [prefix, slug(&branch)].join("-");
    let root = parent.join(first_unused(wanted.trim_start_matches('-'), |name| {
        let path = parent.join(name);
        path.symlink_metadata().is_ok() || worktrees.iter().any(|worktree| worktree.path == path)
    }));

    let start = git.start_of(&branch, options.base.as_deref())?;
    adding.add(&root, &branch, &start)?;
    match &start {
        Start::Local => {}
        Start::Remote(upstream) => {
            observer(Decision::BranchTracked { branch, upstream: upstream.clone() }.told());
        }
        Start::New(commit) => {
            let base = format!("{} ({commit:.7})", options.base.as_deref().unwrap_or("HEAD"));
            observer(Decision::BranchCreated { branch, base }.told());
        }
    }
    Ok(Added { root, start: Some(start) })
}
