//! Listing and removing worktrees, and choosing a new one's branch.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::checkout::branch_name;
use super::command::{Git, path};
use crate::error::{Problem, Result, shell_word};

/// A worktree as `git worktree list` shows it.
#[derive(Debug, Default)]
pub(crate) struct Worktree {
    pub(crate) path: PathBuf,
    pub(crate) branch: Option<String>,
}

/// Where a new worktree's branch comes from.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Start {
    /// The branch exists.
    Local,
    /// Only this remote-tracking branch does.
    Remote(String),
    /// The branch is made at this revision.
    New(String),
}

impl Git<'_> {
    pub(crate) fn worktrees(&self) -> Result<Vec<Worktree>> {
        let output = self.run(&["worktree", "list", "--porcelain"])?;
        let mut worktrees: Vec<Worktree> = Vec::new();
        for line in output.split(|byte| *byte == b'\n') {
            if let Some(name) = line.strip_prefix(b"worktree ") {
                worktrees.push(Worktree { path: path(name), ..Worktree::default() });
            } else if let Some(worktree) = worktrees.last_mut() {
                if let Some(reference) = line.strip_prefix(b"branch ") {
                    worktree.branch = branch_name(&String::from_utf8_lossy(reference));
                }
            }
        }
        Ok(worktrees)
    }

    /// The branch of the worktree whose git folder this runs in. `ls` asks it of every sandbox, so
    /// git is started only for a reftable repository, whose `HEAD` file holds a placeholder.
    pub(crate) fn branch_of_git_dir(&self) -> Option<String> {
        let head = std::fs::read_to_string(self.dir.join("HEAD")).ok()?;
        match head.trim_end().strip_prefix("ref: ")? {
            "refs/heads/.invalid" => branch_name(&self.ask(&["symbolic-ref", "-q", "HEAD"]).ok()??),
            reference => branch_name(reference),
        }
    }

    pub(crate) fn check_branch_name(&self, branch: &str) -> Result<()> {
        let reference = format!("refs/heads/{branch}");
        let reserved = branch.starts_with('-') || ["HEAD", "@"].contains(&branch);
        if reserved || self.ask(&["check-ref-format", &reference])?.is_none() {
            return Err(Problem::new(format!("`{branch}` is not a valid branch name")).invalid());
        }
        Ok(())
    }

    pub(crate) fn fetch(&self) -> Result<()> {
        self.online().run(&["fetch", "--all", "--quiet"]).map(drop)
    }

    /// Decides how `branch` comes about. A `base` asks for a new branch.
    pub(crate) fn start_of(&self, branch: &str, base: Option<&str>) -> Result<Start> {
        let (local, remote) = (format!("refs/heads/{branch}"), format!("refs/remotes/*/{branch}"));
        let listed = self.run(&["for-each-ref", "--format=%(refname)", &local, &remote])?;
        let listed = String::from_utf8_lossy(&listed);
        let upstreams: Vec<_> = listed
            .lines()
            .filter_map(|name| name.strip_prefix("refs/remotes/"))
            .filter(|name| name.split_once('/').is_some_and(|(_, rest)| rest == branch))
            .collect();
        let origin = upstreams.iter().find(|name| name.starts_with("origin/"));

        match (listed.lines().any(|name| name == local), base, upstreams.as_slice(), origin) {
            (true, None, ..) => Ok(Start::Local),
            (true, Some(_), ..) => {
                Err(Problem::new(format!("the branch `{branch}` exists, so it has its base"))
                    .hint(format!("use it as it is: berth new {}", shell_word(branch)))
                    .invalid())
            }
            (false, Some(base), ..) => self.new_branch_at(base),
            (false, None, [], _) => self.new_branch_at("HEAD"),
            (false, None, [upstream], _) | (false, None, _, Some(upstream)) => {
                Ok(Start::Remote((*upstream).to_owned()))
            }
            (false, None, several, None) => {
                Err(Problem::new(format!("several remotes have a branch `{branch}`"))
                    .hint(format!("pick one with --base: {}", several.join(", ")))
                    .invalid())
            }
        }
    }

    fn new_branch_at(&self, base: &str) -> Result<Start> {
        let commit = format!("{base}^{{commit}}");
        match self.ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", &commit])? {
            Some(commit) => Ok(Start::New(commit)),
            None if base == "HEAD" => Err(Problem::new("there is no commit to branch from yet")
                .hint("commit the project first")
                .invalid()),
            None => Err(Problem::new(format!("`{base}` names no commit")).invalid()),
        }
    }

    /// Removes a worktree whatever is in it, and also one whose folder is gone.
    pub(crate) fn remove_worktree(&self, folder: &Path) -> Result<()> {
        let [worktree, remove, force] = ["worktree", "remove", "--force"].map(OsStr::new);
        self.run(&[worktree, remove, force, force, folder.as_os_str()]).map(drop)
    }

    pub(crate) fn delete_branch(&self, branch: &str) -> Result<()> {
        self.run(&["branch", "--quiet", "-D", branch]).map(drop)
    }
}
