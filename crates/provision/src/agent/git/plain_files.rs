//! The files of a git folder that say which paths and commits git leaves out, and which it filters.

use std::path::{Path, PathBuf};

use super::config::STAND_IN_FILTER;
use super::folder::UntrustedFolder;
use crate::base::disk;
use crate::git::{with_filter_for, with_rules_for};
use crate::model::Result;

const IGNORE_RULES: &str = "info/exclude";
const ATTRIBUTES: &str = "info/attributes";
pub(super) const SPARSE_PATTERNS: &str = "info/sparse-checkout";

#[derive(Debug)]
pub(super) struct PlainFiles {
    ignore_rules: Vec<u8>,
    attributes: Vec<u8>,
    others: [(&'static str, Option<Vec<u8>>); 2],
}

impl PlainFiles {
    pub(super) fn read(git_dir: &Path, common_dir: &Path) -> Result<Self> {
        let shared = |name| disk::read(&common_dir.join(name));
        let sparse_patterns = disk::read(&git_dir.join(SPARSE_PATTERNS))?;
        Ok(Self {
            ignore_rules: shared(IGNORE_RULES)?.unwrap_or_default(),
            attributes: shared(ATTRIBUTES)?.unwrap_or_default(),
            others: [("shallow", shared("shallow")?), (SPARSE_PATTERNS, sparse_patterns)],
        })
    }

    /// Gives them to `folder`. The `unstaged` files, which only the host's index has, are ignored
    /// there too: `git clean` would take them for untracked. The `hidden` ones get the filter that
    /// keeps their stand-ins out of commits.
    pub(super) fn write(
        &self,
        folder: &UntrustedFolder,
        unstaged: &[PathBuf],
        hidden: &[PathBuf],
    ) -> Result<()> {
        let unstaged = unstaged.iter().map(PathBuf::as_path);
        folder.write(IGNORE_RULES, &with_rules_for(&self.ignore_rules, unstaged))?;
        folder.write(ATTRIBUTES, &with_filter_for(&self.attributes, STAND_IN_FILTER, hidden))?;
        for (name, bytes) in &self.others {
            match bytes {
                Some(bytes) => folder.write(name, bytes)?,
                None => folder.remove(name)?,
            }
        }
        Ok(())
    }
}
