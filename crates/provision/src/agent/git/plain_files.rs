//! The files of a git folder that say which paths and commits git leaves out, and which it filters.

use std::path::{Path, PathBuf};

use super::config::STAND_IN_FILTER;
use super::folder::UntrustedFolder;
use super::{Withheld, sparse};
use crate::base::disk;
use crate::git::{Git, with_filter_for, with_rules_for};
use crate::model::Result;

const IGNORE_RULES: &str = "info/exclude";
const ATTRIBUTES: &str = "info/attributes";

#[derive(Debug)]
pub(super) struct PlainFiles {
    ignore_rules: Vec<u8>,
    attributes: Vec<u8>,
    shallow: Option<Vec<u8>>,
    sparse_patterns: Option<Vec<u8>>,
    sparse_settings: Option<Vec<u8>>,
}

impl PlainFiles {
    pub(super) fn read(git_dir: &Path, common_dir: &Path) -> Result<Self> {
        let shared = |name| disk::read(&common_dir.join(name));
        Ok(Self {
            ignore_rules: shared(IGNORE_RULES)?.unwrap_or_default(),
            attributes: shared(ATTRIBUTES)?.unwrap_or_default(),
            shallow: shared("shallow")?,
            sparse_patterns: disk::read(&git_dir.join(sparse::PATTERNS))?,
            sparse_settings: None,
        })
    }

    /// These files for an agent that commits, whose git must neither write nor store what is
    /// `withheld`.
    pub(super) fn for_commits(
        mut self,
        git: Git<'_>,
        withheld: &Withheld,
        has_marks_by_hand: bool,
    ) -> Result<Self> {
        self.attributes = with_filter_for(&self.attributes, STAND_IN_FILTER, &withheld.paths);
        // `sparse-checkout disable` leaves the patterns.
        if self.sparse_patterns.is_some() && !git.is_sparse()? {
            self.sparse_patterns = None;
        }
        // A sparse checkout drops the user's own marks, or else deletes their files with any edits.
        if withheld.needs_sparse_checkout && !has_marks_by_hand {
            self.sparse_patterns = Some(sparse::patterns(self.sparse_patterns, &withheld.paths));
            self.sparse_settings = Some(sparse::settings());
        }
        Ok(self)
    }

    /// Gives them to `folder`. The `unstaged` files, which only the host's index has, are ignored
    /// there too: `git clean` would take them for untracked.
    pub(super) fn write(&self, folder: &UntrustedFolder, unstaged: &[PathBuf]) -> Result<()> {
        folder.write(IGNORE_RULES, &with_rules_for(&self.ignore_rules, unstaged))?;
        folder.write(ATTRIBUTES, &self.attributes)?;
        if self.sparse_settings.is_some() {
            folder.remove(sparse::AGENTS_SETTINGS)?;
        }
        for (name, bytes) in [
            ("shallow", &self.shallow),
            (sparse::PATTERNS, &self.sparse_patterns),
            (sparse::SETTINGS, &self.sparse_settings),
        ] {
            match bytes {
                Some(bytes) => folder.write(name, bytes)?,
                None => folder.remove(name)?,
            }
        }
        Ok(())
    }
}
