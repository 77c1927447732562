//! Queries about refs and commits.

use std::time::{Duration, SystemTime};

use super::command::Git;
use crate::model::Result;

/// An entry of a branch's reflog.
pub(super) struct Move {
    /// Where the branch was afterwards.
    pub(super) commit: String,
    pub(super) message: String,
}

impl Git<'_> {
    /// The local branches, and the remotes' without the remote's name.
    pub(crate) fn branch_names(&self) -> Result<Vec<String>> {
        let mut names = self.formatted_refs("%(refname:lstrip=3)", &["refs/remotes"])?;
        names.retain(|name| name != "HEAD");
        names.extend(self.formatted_refs("%(refname:lstrip=2)", &["refs/heads"])?);
        Ok(names)
    }

    /// The local branches, the remotes' branches and the tags.
    pub(crate) fn revision_names(&self) -> Result<Vec<String>> {
        self.formatted_refs("%(refname:lstrip=2)", &["refs/heads", "refs/remotes", "refs/tags"])
    }

    /// The full names of the refs that match `patterns`, or lie below one.
    pub(super) fn refs(&self, patterns: &[&str]) -> Result<Vec<String>> {
        self.lines(&[&["for-each-ref", "--format=%(refname)"], patterns].concat())
    }

    /// Whether a ref with this full name exists.
    pub(super) fn has_ref(&self, full_name: &str) -> Result<bool> {
        Ok(self.ask(&["show-ref", "--verify", "--quiet", full_name])?.is_some())
    }

    /// The id of the object that a revision names.
    pub(super) fn object(&self, revision: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", revision])
    }

    /// The id of the commit that is checked out. `None` before the first commit.
    pub(crate) fn head_commit(&self) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--verify", "--quiet", "HEAD"])
    }

    /// The ids of the commits that `git rev-list` selects with these arguments.
    pub(super) fn commits(&self, range: &[&str]) -> Result<Vec<String>> {
        self.lines(&[&["rev-list"], range, &["--"]].concat())
    }

    /// Text that changes with what `git describe` says of the commit, and with the branch.
    pub(crate) fn revision_fingerprint(&self) -> Result<String> {
        let listed = self.ask(&["rev-parse", "HEAD", "--tags", "--symbolic-full-name", "HEAD"])?;
        Ok(listed.unwrap_or_default())
    }

    /// The commit that is checked out, and each tag with its name.
    pub(crate) fn commit_and_tags(&self) -> Result<String> {
        Ok(self.ask(&["show-ref", "--head", "--tags"])?.unwrap_or_default())
    }

    /// When the commit that is checked out was made.
    pub(crate) fn commit_time(&self) -> Result<Option<SystemTime>> {
        let query =
            ["log", "-1", "--ignore-missing", "--no-show-signature", "--format=%ct", "HEAD", "--"];
        let seconds = self.ask(&query)?.and_then(|text| text.trim().parse().ok());
        Ok(seconds.and_then(|it| SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(it))))
    }

    /// The messages of the branch's reflog, latest first.
    pub(super) fn reflog(&self, branch: &str) -> Result<Vec<String>> {
        Ok(self.moves_of(branch)?.into_iter().map(|each| each.message).collect())
    }

    /// The entries of the branch's reflog, latest first.
    pub(super) fn moves_of(&self, branch: &str) -> Result<Vec<Move>> {
        let branch = format!("refs/heads/{branch}");
        let query =
            ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", &branch, "--"];
        let read = |line: &str| {
            let (commit, message) = line.split_once(' ').unwrap_or((line, ""));
            Move { commit: commit.to_owned(), message: message.to_owned() }
        };
        Ok(self.ask(&query)?.unwrap_or_default().lines().map(read).collect())
    }

    fn formatted_refs(&self, format: &str, under: &[&str]) -> Result<Vec<String>> {
        self.lines(&[&["for-each-ref", "--format", format], under].concat())
    }
}

/// The branch's name in a ref's full name, or `None` for a ref that is not a local branch.
pub(super) fn branch_name(reference: &str) -> Option<String> {
    reference.strip_prefix("refs/heads/").map(str::to_owned)
}
