//! Running and parsing `git status`.

use std::path::PathBuf;

use super::command::{Git, path, records};
use crate::model::Result;

/// The `git status` that lists every changed and untracked file, and what matches an ignore rule.
pub(super) const COMMAND: [&str; 6] =
    ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching"];

/// What `git status` reports. Paths are relative to the worktree.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub(crate) uncommitted: Vec<PathBuf>,
    pub(crate) untracked: Vec<PathBuf>,
    pub(crate) ignored: Vec<PathBuf>,
}

impl Changes {
    /// Reads what [`COMMAND`] prints.
    pub(super) fn parse(output: &[u8]) -> Self {
        let mut changes = Self::default();
        for (code, name) in records(output).filter_map(|record| record.split_at_checked(3)) {
            let name = path(name.strip_suffix(b"/").unwrap_or(name));
            match code {
                b"?? " => changes.untracked.push(name),
                b"!! " => changes.ignored.push(name),
                _ => changes.uncommitted.push(name),
            }
        }
        changes
    }
}

impl Git<'_> {
    /// The worktree's changes, those in submodules included. This runs git inside each submodule,
    /// with that submodule's settings.
    pub(crate) fn changes(&self) -> Result<Changes> {
        self.status("--ignore-submodules=none")
    }

    /// The worktree's changes, without entering any submodule.
    pub(crate) fn changes_without_submodules(&self) -> Result<Changes> {
        self.status("--ignore-submodules=all")
    }

    /// The tracked files that differ from the last commit, and those that git is told not to compare.
    /// If it cannot compare at all, as when a filter fails, that is every tracked file.
    pub(crate) fn maybe_edited(&self) -> Result<Vec<PathBuf>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "-uno", "--ignore-submodules"];
        let Ok(listed) = self.run(&status) else { return self.tracked_files() };
        let mut files = Changes::parse(&listed).uncommitted;
        files.extend(self.passed_over()?.iter().filter_map(|record| record.get(2..)).map(path));
        Ok(files)
    }

    fn status(&self, submodules: &str) -> Result<Changes> {
        Ok(Changes::parse(&self.run(&[&COMMAND[..], &[submodules]].concat())?))
    }
}
