//! `new`: a branch, its worktree, and a running sandbox.

use std::path::{Path, PathBuf};

use super::Status;
use super::up::{Site, UpOptions};
use crate::berth::Berth;
use crate::config::Config;
use crate::error::{Error, Problem, Result, shell_path};
use crate::event::{Event, Notice, Observer, Step};
use crate::git::{Adding, Checkout, Git, Repository, Start};
use crate::names::{first_unused, slug};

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
        Self { branch: branch.into(), base: None, fetch: false, up: UpOptions::default() }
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
        let here = match self.checkout_at(dir) {
            Err(Error::NoWorktree { .. }) => None,
            checkout => Some(checkout?),
        };
        let repository = self.repository_at(dir)?;
        let root = here.as_ref().map(|checkout| checkout.root.as_path());
        let git = Git::new(self.env(), root.unwrap_or(&repository.common_dir));
        git.check_branch_name(&options.branch)?;
        let config = Config::first_in(root.into_iter().chain(repository.main.as_deref()))?;
        self.preflight(&options.up).await?;
        let asked_in = root.map(|root| Site::relative(root, dir)).unwrap_or_default();
        if let Some(source) = &options.up.data.from {
            self.check_source(source, &repository, (&asked_in, &config)).await?;
        }

        observer(Event::Step(Step::Worktree));
        if options.fetch {
            git.fetch()?;
        }
        let added = {
            // git's own locks make a second change to the worktrees fail instead of wait.
            let _turn = self.turn(&repository.common_dir, "new", observer).await?;
            add_worktree(git, &repository, &config, options, observer)?
        };

        let checkout = Checkout::discover(self.env(), &added.root)?;
        let mut up = options.up.clone();
        up.data.in_new_worktree = added.start.is_some() && self.sandbox_of(&checkout)?.is_none();
        let outcome = self.bring_up(Site { checkout, asked_in }, &up, observer).await;
        if let (Err(error), Some(start)) = (&outcome, &added.start)
            && error.is_no_compose_file()
        {
            // Nothing here can ever be started, so the worktree would only be litter.
            let _turn = self.turn(&repository.common_dir, "new", observer).await?;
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
        observer(Event::Notice(Notice::WorktreeReused { branch, path: root.clone() }));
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
            observer(Event::Notice(Notice::BranchTracked { branch, upstream: upstream.clone() }));
        }
        Start::New(commit) => {
            let base = format!("{} ({commit:.7})", options.base.as_deref().unwrap_or("HEAD"));
            observer(Event::Notice(Notice::BranchCreated { branch, base }));
        }
    }
    Ok(Added { root, start: Some(start) })
}
