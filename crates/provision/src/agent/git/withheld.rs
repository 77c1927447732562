//! What an agent does not see in the worktree, and so must not find staged.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use runtime::agent::Mount;
use serde::{Deserialize, Serialize};

use crate::agent::keys::staged_may_show_keys;
use crate::base::disk::{self, Stored};
use crate::base::paths;
use crate::git::{Git, StagedFile};
use crate::model::Result;
use crate::state::Slot;

/// The content of `withheld.json`, which is private. The last run's stays in force until the next.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(in crate::agent) struct Withheld {
    /// The worktree's paths that are hidden, or have stand-ins.
    pub(in crate::agent) paths: Vec<PathBuf>,
    /// Those of them that have stand-ins.
    pub(in crate::agent) covered: Vec<PathBuf>,
    /// Whether the agent commits, and git does not ignore all of them. See [`super::sparse`].
    pub(in crate::agent) needs_sparse_checkout: bool,
    /// A line of each key, by which it is known in any file.
    pub(in crate::agent) keys: BTreeSet<String>,
}

impl Stored for Withheld {
    const VERSION: u32 = 1;
}

impl Withheld {
    pub(super) fn load(slot: &Slot) -> Result<Self> {
        Ok(disk::load(&file_of(slot))?.unwrap_or_default())
    }

    pub(super) fn save(&self, slot: &Slot) -> Result<()> {
        Ok(disk::save(&file_of(slot), self)?)
    }

    /// Adds the paths that only the `last` run had, and returns read-only mounts for them. Their files
    /// in the worktree `root` follow an unfinished rebase or merge only once it is over.
    pub(super) fn keep_from(&mut self, mut last: Self, root: &Path) -> Vec<Mount> {
        last.paths.retain(|path| last.needs_sparse_checkout && !self.has(path));
        self.covered.extend(last.covered.into_iter().filter(|path| last.paths.contains(path)));
        let kept = last.paths.iter().map(|path| root.join(path));
        let kept = kept.filter(|path| path.exists() && paths::resolve(path) == *path);
        let mounts = kept.map(|path| Mount::read_only(&path, &path)).collect();
        self.paths.extend(last.paths);
        mounts
    }

    /// Readies it for an agent that commits in the worktree of `git`.
    pub(super) fn prepare_for_commits(&mut self, git: Git<'_>) -> Result<()> {
        let ignored = git.ignored_among(&self.paths).unwrap_or_default();
        self.needs_sparse_checkout = !self.paths.iter().all(|path| ignored.contains(path));
        if self.needs_sparse_checkout {
            // Otherwise the agent would commit half of such a rename: the deletion.
            let mut renames = git.staged_renames()?;
            renames.retain(|(_, new)| self.has(new));
            self.paths.extend(renames.into_iter().map(|(old, _)| old));
        }
        Ok(())
    }

    /// Whether `file` is one of the paths, or lies below one.
    pub(super) fn has(&self, file: &Path) -> bool {
        self.paths.iter().any(|path| file.starts_with(path))
    }

    /// Those of the `staged` files that would show what is withheld. They are of the repository at
    /// `folder` in the worktree, whose index `git` reads.
    pub(super) fn among(
        &self,
        git: Git<'_>,
        folder: &Path,
        mut staged: Vec<StagedFile>,
    ) -> Vec<StagedFile> {
        staged.retain(|file| !file.is_deleted || self.has(&folder.join(&file.path)));
        let paths = Vec::from_iter(staged.iter().map(|file| file.path.as_path()));
        let with_keys = git.staged_with_any(&self.keys, &paths);
        staged.retain(|file| {
            with_keys.contains(&file.path)
                || self.has(&folder.join(&file.path))
                || staged_may_show_keys(git, file, &self.keys)
        });
        staged
    }
}

fn file_of(slot: &Slot) -> PathBuf {
    slot.dir.agent_git_folder().join("withheld.json")
}
