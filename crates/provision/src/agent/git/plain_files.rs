//! The files of a git folder that say which paths and commits git leaves out.

use std::path::{Path, PathBuf};

use super::folder::UntrustedFolder;
use crate::base::disk;
use crate::git::with_rules_for;
use crate::model::Result;

const IGNORE_RULES: &str = "info/exclude";
pub(super) const SPARSE_PATTERNS: &str = "info/sparse-checkout";

#[derive(Debug)]
pub(super) struct PlainFiles {
    ignore_rules: Vec<u8>,
    others: Vec<(&'static str, Option<Vec<u8>>)>,
}

impl PlainFiles {
    pub(super) fn read(git_dir: &Path, common_dir: &Path) -> Result<Self> {
        let shared = ["shallow", "info/attributes"].map(|name| (name, common_dir));
        let mut others = Vec::new();
        for (name, source) in shared.into_iter().chain([(SPARSE_PATTERNS, git_dir)]) {
            others.push((name, disk::read(&source.join(name))?));
        }
        let ignore_rules = disk::read(&common_dir.join(IGNORE_RULES))?.unwrap_or_default();
        Ok(Self { ignore_rules, others })
    }

    /// Gives them to `folder`. The `unstaged` files, which only the host's index has, are ignored
    /// there too: `git clean` would take them for untracked.
    pub(super) fn write(&self, folder: &UntrustedFolder, unstaged: &[PathBuf]) -> Result<()> {
        let unstaged = unstaged.iter().map(PathBuf::as_path);
        folder.write(IGNORE_RULES, &with_rules_for(&self.ignore_rules, unstaged))?;
        for (name, bytes) in &self.others {
            match bytes {
                Some(bytes) => folder.write(name, bytes)?,
                None => folder.remove(name)?,
            }
        }
        Ok(())
    }
}
