//! Finding what the argument of `new` names on a remote, and fetching it.

use super::command::Git;
use super::local_config::LocalConfig;
use super::upstream::{PullRequest, Upstream};
use crate::base::quote::shell_word;
use crate::model::{Event, Observer, Problem, Result};

/// What `new` was asked for.
#[derive(Clone, Debug)]
pub(crate) struct BranchRequest {
    /// A branch, a remote's branch such as `origin/review`, or a pull request.
    pub(crate) name: String,
    /// Asks for a new branch at this revision.
    pub(crate) base: Option<String>,
    /// Whether to fetch from every remote first.
    pub(crate) fetch: bool,
    /// Whether a new branch without a base starts at the default branch of `origin`, not at `HEAD`.
    pub(crate) starts_at_default_branch: bool,
    /// Whether `pr-7` means that pull request of `origin`, unless there is such a branch.
    pub(crate) takes_pull_branch_names: bool,
}

/// A repository's remotes.
pub(crate) struct Remotes<'a> {
    pub(super) git: Git<'a>,
    pub(super) config: LocalConfig,
}

impl<'a> Remotes<'a> {
    pub(crate) fn new(git: Git<'a>, config: LocalConfig) -> Self {
        Self { git, config }
    }

    /// Fetches what the request needs. Returns the remote's branch or the pull request, if it names
    /// one. A local branch of exactly that name comes first, as it does in git.
    pub(crate) fn fetch_for(
        &self,
        request: &BranchRequest,
        observer: Observer<'_>,
    ) -> Result<Option<Upstream>> {
        let name = request.name.as_str();
        let on_remote = self.split_remote(name);
        let pull = PullRequest::parse(on_remote.map_or(name, |(_, rest)| rest));
        let names_upstream = (on_remote.is_some() || pull.is_some())
            && request.base.is_none()
            && !self.git.has_ref(&format!("refs/heads/{name}"))?;

        if names_upstream && let Some(pull) = pull {
            let remotes = on_remote.map_or_else(|| self.remote_names(), |(remote, _)| vec![remote]);
            return self.fetch_pull(&pull, &remotes, request, observer).map(Some);
        }
        if request.fetch {
            self.git.fetch_all()?;
            self.fetch_beyond_refspecs(name)?;
            if let Some(base) = &request.base {
                self.fetch_beyond_refspecs(base)?;
            }
        }
        match on_remote {
            Some((remote, branch)) if names_upstream => self.find_branch(remote, branch, name),
            _ => self.fetch_for_new_branch(request, observer),
        }
    }

    /// Fetches what the branch would start at, if it is a new one without a base.
    fn fetch_for_new_branch(
        &self,
        request: &BranchRequest,
        observer: Observer<'_>,
    ) -> Result<Option<Upstream>> {
        let name = &request.name;
        let pull = PullRequest::of_local_name(name).filter(|_| request.takes_pull_branch_names);
        if (pull.is_none() && !request.starts_at_default_branch) || request.base.is_some() {
            return Ok(None);
        }
        let refs = [format!("refs/heads/{name}"), format!("refs/remotes/*/{name}")];
        if !self.has_origin() || !self.git.refs(&[&refs[0], &refs[1]])?.is_empty() {
            return Ok(None);
        }

        if let Some(PullRequest { number, references }) = pull {
            if let Some(upstream) = self.fetch_first("origin", &references)? {
                return Ok(Some(upstream));
            }
            let message =
                format!("origin has no pull request {number}, so `{name}` is a new branch");
            observer(Event::Warning(Problem::new(message)));
        }
        if request.starts_at_default_branch
            && let Err(error) = self.refresh_default_branch()
        {
            let message = format!("`{name}` may lack the latest commits of origin, since {error}");
            observer(Event::Warning(Problem::new(message)));
        }
        Ok(None)
    }

    /// Finds a remote's branch, and fetches it if it is not known yet. `None` if the whole of
    /// `name` is a branch on another remote, as `alice/fix` may be on `origin` beside a remote
    /// `alice`.
    fn find_branch(&self, remote: &str, branch: &str, name: &str) -> Result<Option<Upstream>> {
        let upstream = Upstream::branch(remote, branch);
        if self.git.has_ref(&upstream.tracking_ref())? {
            return Ok(Some(upstream));
        }
        if !self.git.refs(&[&format!("refs/remotes/*/{name}")])?.is_empty() {
            return Ok(None);
        }

        let fetched = self.fetch_first(remote, &[upstream.reference])?;
        fetched.map(Some).ok_or_else(|| {
            Problem::new(format!("the remote `{remote}` has no branch `{branch}`"))
                .hint(new_branch_hint(name))
                .invalid()
        })
    }

    /// Fetches a pull request from the first of `remotes` that has it. No refspec covers pull
    /// requests, so one is fetched whenever it is named. One that has a local branch is taken from
    /// the same remote again, and can be used offline.
    fn fetch_pull(
        &self,
        pull: &PullRequest,
        remotes: &[&str],
        request: &BranchRequest,
        observer: Observer<'_>,
    ) -> Result<Upstream> {
        let known = self.tracked_pull(pull, remotes);
        let remotes = match &known {
            Some(known) => vec![known.remote.as_str()],
            None => remotes.to_vec(),
        };

        let fetch = |remote: &&str| self.fetch_first(remote, &pull.references).transpose();
        match (remotes.iter().find_map(fetch), &known) {
            (Some(Err(error)), Some(known))
                if !request.fetch && self.git.has_ref(&known.tracking_ref())? =>
            {
                let message = format!("using {known} as it was last fetched, since {error}");
                observer(Event::Warning(Problem::new(message)));
                Ok(known.clone())
            }
            (Some(fetched), _) => fetched,
            (None, _) => Err(Problem::new(format!("no remote has a pull request {}", pull.number))
                .hint(new_branch_hint(&request.name))
                .invalid()),
        }
    }

    /// The pull request on one of `remotes`, if a local branch tracks it.
    fn tracked_pull(&self, pull: &PullRequest, remotes: &[&str]) -> Option<Upstream> {
        let branches = self.config.each("branch", "merge").into_iter();
        branches.filter_map(|(branch, _)| self.upstream_of(branch)).find(|upstream| {
            pull.references.contains(&upstream.reference)
                && remotes.contains(&upstream.remote.as_str())
        })
    }

    /// Fetches what `git fetch --all` leaves out: the branch, in a shallow, single-branch or bare
    /// clone, and the pull request that a local branch of that name follows.
    fn fetch_beyond_refspecs(&self, name: &str) -> Result<()> {
        if let Some(pull) = self.upstream_of(name).filter(|upstream| !upstream.is_branch()) {
            return self.fetch_first(&pull.remote, &[pull.reference]).map(drop);
        }

        let refspecs = self.config.each("remote", "fetch");
        for remote in self.remote_names() {
            let everything = format!("refs/heads/*:refs/remotes/{remote}/*");
            if refspecs.iter().any(|(_, refspec)| refspec.ends_with(&everything)) {
                continue;
            }

            let own = self.split_remote(name).filter(|(named, _)| *named == remote);
            let branch = own.map_or(name, |(_, branch)| branch);
            self.fetch_first(remote, &[format!("refs/heads/{branch}")])?;
        }
        Ok(())
    }

    /// Fetches the first of `references` that the remote has.
    fn fetch_first(&self, remote: &str, references: &[String]) -> Result<Option<Upstream>> {
        let git = self.git.online();
        let mut query = vec!["ls-remote", "--", remote];
        query.extend(references.iter().map(String::as_str));
        let listed = git.run(&query)?;
        let listed = String::from_utf8_lossy(&listed);
        let is_listed =
            |name: &&String| listed.lines().any(|line| line.ends_with(&format!("\t{name}")));
        let Some(reference) = references.iter().find(is_listed) else { return Ok(None) };

        let upstream = Upstream { remote: remote.to_owned(), reference: reference.clone() };
        git.fetch(&upstream)?;
        Ok(Some(upstream))
    }

    /// What `git pull` would merge into a local branch.
    pub(super) fn upstream_of(&self, branch: &str) -> Option<Upstream> {
        let remote = self.config.get(&format!("branch.{branch}.remote"))?;
        let reference = self.config.get(&format!("branch.{branch}.merge"))?;
        Some(Upstream { remote: remote.to_owned(), reference: reference.to_owned() })
    }

    /// The remotes in the order in which they are tried. `upstream` comes before `origin`: in a
    /// clone of a fork, the pull requests are there.
    fn remote_names(&self) -> Vec<&str> {
        let urls = self.config.each("remote", "url");
        let mut names: Vec<_> = urls.into_iter().map(|(name, _)| name).collect();
        names.sort_by_key(|name| (*name != "upstream", *name != "origin", *name));
        names.dedup();
        names
    }

    /// Splits `origin/review` into the remote and the rest. It also takes the longer forms, such as
    /// the one that `git branch --all` prints.
    fn split_remote<'n>(&self, name: &'n str) -> Option<(&str, &'n str)> {
        let mut prefixes = ["refs/remotes/", "remotes/"].into_iter();
        let name = prefixes.find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        let mut remotes = self.remote_names().into_iter();
        remotes.find_map(|remote| Some((remote, name.strip_prefix(remote)?.strip_prefix('/')?)))
    }
}

impl Git<'_> {
    /// Brings the local ref of `upstream` up to date, and fetches nothing else.
    pub(super) fn fetch(&self, upstream: &Upstream) -> Result<()> {
        let refspec = format!("+{}:{}", upstream.reference, upstream.tracking_ref());
        let options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--update-shallow"];
        self.run(&[&["fetch"], &options[..], &["--", &upstream.remote, &refspec]].concat())
            .map(drop)
    }
}

fn new_branch_hint(name: &str) -> String {
    format!("to make a new branch of that name: berth new {} --base HEAD", shell_word(name))
}
