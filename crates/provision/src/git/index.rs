//! Asking the index which files are tracked, and where the submodules are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::command::{Git, path, records};
use crate::base::paths;
use crate::model::Result;

/// The mode of a submodule in the index.
const GITLINK: &[u8] = b"160000 ";
/// How deep submodules are searched, so that one that links to its parent cannot keep the search
/// going.
const DEEPEST_SUBMODULE: usize = 16;

impl Git<'_> {
    /// The folder of every submodule, nested ones too. They are taken from the index, as `git
    /// status` does, and not from `.gitmodules`, which need not list them.
    pub(crate) fn submodule_folders(&self) -> Result<Vec<PathBuf>> {
        let mut all = self.gitlinks()?;
        let mut searched = 0;
        for _ in 1..DEEPEST_SUBMODULE {
            let mut inner = Vec::new();
            for dir in all.iter().skip(searched) {
                let is_checked_out = paths::resolve(dir) == *dir && dir.join(".git").exists();
                if is_checked_out {
                    inner.extend(Git { dir, ..*self }.gitlinks().unwrap_or_default());
                }
            }
            searched = all.len();
            all.extend(inner);
        }
        Ok(all)
    }

    /// Every path in the index, relative to the worktree.
    pub(crate) fn tracked_files(&self) -> Result<Vec<PathBuf>> {
        Ok(records(&self.run(&["ls-files", "-z"])?).map(path).collect())
    }

    /// The files in the index that git would ignore if they were not.
    pub(crate) fn tracked_though_ignored(&self) -> Result<BTreeSet<PathBuf>> {
        let query = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
        Ok(records(&self.run(&query)?).map(path).collect())
    }

    /// Whether the index has this file. Outside a worktree, nothing is tracked.
    pub(super) fn tracks(&self, file: &Path) -> Result<bool> {
        let file = file.to_string_lossy();
        let query = ["--literal-pathspecs", "ls-files", "--error-unmatch", "--", &file];
        Ok(self.ask(&query)?.is_some())
    }

    /// The folders of this repository's own submodules.
    fn gitlinks(&self) -> Result<Vec<PathBuf>> {
        let listed = self.run(&["ls-files", "--stage", "-z"])?;
        let links = records(&listed).filter(|record| record.starts_with(GITLINK));
        let names = links.filter_map(|record| record.splitn(2, |byte| *byte == b'\t').nth(1));
        Ok(names.map(|name| self.dir.join(path(name))).collect())
    }
}
