//! Bringing a local branch up to its remote's, without ever dropping a commit that was made here.

use super::checkout::Checkout;
use super::command::Git;
use super::remotes::Remotes;
use super::upstream::Upstream;
use crate::model::Result;

/// The start of a branch's first reflog entry. For a branch that berth made, a full commit id
/// follows.
pub(super) const CREATED: &str = "branch: Created from ";

/// How a local branch compares with its upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BranchState {
    /// It has all of the upstream's commits.
    Current,
    /// It differs, and has no commit of its own.
    Outdated,
    /// Each has commits that the other lacks.
    Diverged,
}

impl Remotes<'_> {
    /// Compares a local branch with `upstream` as it was last fetched.
    pub(crate) fn compare_with_upstream(
        &self,
        branch: &str,
        upstream: &Upstream,
    ) -> Result<BranchState> {
        let local = format!("refs/heads/{branch}");
        let remote = upstream.tracking_ref();
        if !self.git.has_ref(&remote)? {
            return Ok(BranchState::Current);
        }

        let is_behind = !self.git.commits(&["-1", &remote, "--not", &local])?.is_empty();
        let is_ahead = !self.git.commits(&["-1", &local, "--not", &remote])?.is_empty();
        let is_outdated = if is_ahead { self.has_no_work(branch, upstream)? } else { is_behind };

        if is_outdated {
            Ok(BranchState::Outdated)
        } else if is_behind {
            Ok(BranchState::Diverged)
        } else {
            Ok(BranchState::Current)
        }
    }

    /// Whether berth made the branch because no remote had it, and nothing has moved it since.
    pub(crate) fn is_placeholder(&self, branch: &str) -> Result<bool> {
        if self.upstream_of(branch).is_some() {
            return Ok(false);
        }

        let is_commit =
            |text: &str| text.len() >= 40 && text.chars().all(|c| c.is_ascii_hexdigit());
        let reflog = self.git.reflog(branch)?;
        Ok(matches!(&reflog[..], [only] if only.strip_prefix(CREATED).is_some_and(is_commit)))
    }

    /// Whether the branch can be moved without losing work: nobody has committed on it, and its tip
    /// either came from the upstream before a forced push, or is on another branch too.
    fn has_no_work(&self, branch: &str, upstream: &Upstream) -> Result<bool> {
        let reflog = self.git.reflog(branch)?;
        let Some(latest) = reflog.first() else { return Ok(false) };
        if !reflog.iter().all(|entry| entry.starts_with("branch: ")) {
            return Ok(false);
        }

        let source = latest.rsplit(' ').next().unwrap_or_default();
        if source == upstream.tracking_ref() || source == upstream.to_string() {
            return Ok(true);
        }

        let local = format!("refs/heads/{branch}");
        let skip_itself = format!("--exclude={branch}");
        let only_here = ["-1", &local, "--not", &skip_itself, "--branches", "--remotes", "--tags"];
        Ok(latest.starts_with(CREATED) && self.git.commits(&only_here)?.is_empty())
    }

    /// Moves the branch to its upstream, and with it the files of the `worktree` that has it.
    /// Uncommitted changes stay, or git refuses.
    pub(crate) fn move_to_upstream(
        &self,
        branch: &str,
        upstream: &Upstream,
        worktree: Option<&Checkout>,
    ) -> Result<()> {
        let target = upstream.tracking_ref();
        let Some(checkout) = worktree else {
            return self.git.run(&["branch", "--force", "--no-track", branch, &target]).map(drop);
        };

        let git = Git::new(self.git.env, &checkout.root).online().without_hooks();
        let before = git.object("HEAD")?.unwrap_or_default();
        let options = ["--quiet", "--no-track", "--no-overwrite-ignore", "--no-recurse-submodules"];
        git.run(&[&["checkout"], &options[..], &["-B", branch, &target]].concat())?;
        git.follow_submodules(&before, checkout.main_checkout())
    }

    /// Makes the branch track `upstream`, unless it tracks something already.
    pub(crate) fn track_if_untracked(&self, branch: &str, upstream: &Upstream) -> Result<()> {
        match self.upstream_of(branch) {
            Some(_) => Ok(()),
            None => self.git.track(branch, upstream),
        }
    }
}
