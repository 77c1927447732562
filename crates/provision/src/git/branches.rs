//! Choosing the local branch for a new worktree, and where it starts.

use super::catch_up::BranchState;
use super::command::Git;
use super::remotes::{BranchRequest, Remotes};
use super::upstream::Upstream;
use crate::model::{Problem, Result};

/// The fewest digits to which git abbreviates a commit id.
const SHORTEST_COMMIT: usize = 7;

/// The local branch that a request means.
#[derive(Debug)]
pub(crate) struct Branch {
    pub(crate) name: String,
    pub(crate) start: BranchStart,
    /// What the commit of [`BranchStart::New`] is known as: `HEAD`, a tag, or the base that was given.
    pub(crate) base: String,
    /// For a branch that exists, the remote's branch that it may have to catch up with.
    pub(crate) upstream: Option<Upstream>,
}

/// Where a new worktree's branch comes from.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum BranchStart {
    /// The branch exists.
    Local,
    /// Only a remote has it.
    Remote(Upstream),
    /// The branch is made at this commit.
    New(String),
}

impl Branch {
    fn new(name: String, start: BranchStart, upstream: Option<Upstream>) -> Self {
        Self { name, start, base: String::new(), upstream }
    }
}

/// Fails for a name that git would not give a branch.
pub(crate) fn check_branch_name(name: &str) -> Result<()> {
    let is_reserved = name == "@" || name.ends_with("/HEAD");
    if is_reserved || !git2::Branch::name_is_valid(name).unwrap_or(false) {
        return Err(Problem::new(format!("`{name}` is not a valid branch name")).invalid());
    }
    Ok(())
}

impl Remotes<'_> {
    /// Chooses the branch of the request's name: the local one, else a remote's, else a new one. A
    /// new one starts at the request's base, at the tag or commit of that name, or at `HEAD`.
    pub(crate) fn branch_named(&self, request: &BranchRequest) -> Result<Branch> {
        let name = request.name.clone();
        let local = format!("refs/heads/{name}");
        let tag = format!("refs/tags/{name}");
        let refs = self.git.refs(&[&local, &tag, &format!("refs/remotes/*/{name}")])?;
        let on_remotes = refs.iter().filter_map(|full| {
            let (remote, branch) = full.strip_prefix("refs/remotes/")?.split_once('/')?;
            (branch == name).then(|| Upstream::branch(remote, branch))
        });
        let on_remotes: Vec<_> = on_remotes.collect();
        let upstream = self.choose_upstream(&name, &on_remotes);

        if refs.contains(&local) {
            return Ok(Branch::new(name, BranchStart::Local, upstream));
        }
        if let Some(base) = &request.base {
            return self.git.new_branch(name, base.clone());
        }
        if let Some(upstream) = upstream
            && on_remotes.contains(&upstream)
        {
            return Ok(Branch::new(name, BranchStart::Remote(upstream), None));
        }
        if on_remotes.len() > 1 {
            let names: Vec<_> = on_remotes.iter().map(Upstream::to_string).collect();
            return Err(Problem::new(format!("several remotes have a branch `{name}`"))
                .hint(format!("name one of them: {}", names.join(", ")))
                .invalid());
        }

        let names_a_commit = refs.contains(&tag) || self.git.is_commit_id(&name)?;
        let base = if names_a_commit {
            name.clone()
        } else if request.starts_at_default_branch
            && let Some(default_branch) = self.default_branch()?
        {
            default_branch
        } else {
            "HEAD".to_owned()
        };
        self.git.new_branch(name, base)
    }

    /// Chooses the local branch for a remote's branch or a pull request. It gets a longer name if
    /// the usual one belongs to another branch, or is `main_branch`, that of the main checkout,
    /// which berth never changes.
    pub(crate) fn branch_for(
        &self,
        upstream: Upstream,
        main_branch: Option<&str>,
    ) -> Result<Branch> {
        let mut name = upstream.local_name();
        let longer = format!("{}-{name}", upstream.remote);
        for attempt in 1.. {
            if !self.git.has_ref(&format!("refs/heads/{name}"))? {
                return Ok(Branch::new(name, BranchStart::Remote(upstream), None));
            }

            let is_same_branch = match self.upstream_of(&name) {
                Some(own) if own.local_name() == upstream.local_name() => own == upstream,
                _ => self.compare_with_upstream(&name, &upstream)? != BranchState::Diverged,
            };
            if is_same_branch && main_branch != Some(&name) {
                break;
            }
            name = if attempt == 1 { longer.clone() } else { format!("{longer}-{attempt}") };
        }
        Ok(Branch::new(name, BranchStart::Local, Some(upstream)))
    }

    /// The upstream of the branch `name`: the one that it tracks, else `origin`'s, else that of the
    /// only remote that has one. Tracking a branch of another name, such as `main`, does not count.
    fn choose_upstream(&self, name: &str, on_remotes: &[Upstream]) -> Option<Upstream> {
        if let Some(tracked) = self.upstream_of(name)
            && (!tracked.is_branch() || on_remotes.contains(&tracked))
        {
            return Some(tracked);
        }
        match on_remotes {
            [only] => Some(only.clone()),
            _ => on_remotes.iter().find(|upstream| upstream.remote == "origin").cloned(),
        }
    }
}

impl Git<'_> {
    /// Whether `name` is the id of a commit, in full or abbreviated.
    fn is_commit_id(&self, name: &str) -> Result<bool> {
        let is_hex = name.len() >= SHORTEST_COMMIT && name.chars().all(|c| c.is_ascii_hexdigit());
        Ok(is_hex && self.object(&format!("{name}^{{commit}}"))?.is_some())
    }

    /// Describes a branch that is yet to be made at `base`. It fails if that names no commit.
    fn new_branch(&self, name: String, base: String) -> Result<Branch> {
        match self.object(&format!("{base}^{{commit}}"))? {
            Some(commit) => {
                Ok(Branch { name, start: BranchStart::New(commit), base, upstream: None })
            }
            None if base == "HEAD" => Err(Problem::new("there is no commit to branch from yet")
                .hint("commit the project first")
                .invalid()),
            None => Err(Problem::new(format!("`{base}` names no commit")).invalid()),
        }
    }

    /// Makes `git pull` on the branch bring `upstream`. It writes the settings itself, since
    /// `--track` refuses a ref that no refspec covers.
    pub(super) fn track(&self, branch: &str, upstream: &Upstream) -> Result<()> {
        self.run(&["config", &format!("branch.{branch}.remote"), &upstream.remote])?;
        self.run(&["config", &format!("branch.{branch}.merge"), &upstream.reference])?;
        if upstream.is_branch() && self.object(&format!("{branch}@{{upstream}}"))?.is_none() {
            // With a pattern, `git fetch` goes on working once the remote has deleted the branch.
            let pattern = format!("{}*", upstream.short_name());
            self.ask(&["remote", "set-branches", "--add", "--", &upstream.remote, &pattern])?;
        }
        Ok(())
    }

    /// Fetches from every remote.
    pub(crate) fn fetch_all(&self) -> Result<()> {
        self.online().run(&["fetch", "--all", "--quiet"]).map(drop)
    }

    /// Deletes a local branch, merged or not.
    pub(crate) fn delete_branch(&self, branch: &str) -> Result<()> {
        self.run(&["branch", "--quiet", "-D", branch]).map(drop)
    }
}
