//! Reads the files of a worktree that may hold keys.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::KeyInputs;
use super::changes::Changes;
use super::events::FileEvents;
use super::files::{self, Candidates, Format};
use super::new_keys::telling_line;
use super::record::KeyRecord;
use super::replace::Keys;
use super::source::{Source, regular_file, small_file};
use super::unpack::is_archive;
use crate::agent::git::ObjectStores;
use crate::git::Git;
use crate::model::Result;

/// The files of a worktree that may hold keys, as they were at one moment.
pub(in crate::agent) struct Search {
    pub(super) sources: Vec<Source>,
    pub(super) possible_copies: BTreeSet<PathBuf>,
    /// What has changed since.
    pub(super) changes: Changes,
}

impl KeyInputs {
    pub(in crate::agent) fn search(&self) -> Result<Search> {
        let (root, began) = (&self.checkout.root, SystemTime::now());
        let record = KeyRecord::load(&self.slot.dir)?;
        let candidates = self.candidates()?;
        let skipped = self.hidden_paths().chain(self.stack.data_folders.iter().cloned()).collect();
        // The watch begins before the files are read, so that no change falls between the two.
        let changes = Changes::watch(root, &candidates, skipped, began, FileEvents::open(root));
        let Candidates { files, possible_copies, .. } = candidates;
        Ok(Search { sources: self.read_files(files, &record), possible_copies, changes })
    }

    pub(super) fn candidates(&self) -> Result<Candidates> {
        files::find(self.host.env(), &self.checkout, &self.submodules, &self.stack)
    }

    /// Reads `files`, and those that had keys in an earlier run and have not been committed since.
    pub(super) fn read_files(
        &self,
        mut files: BTreeMap<PathBuf, Format>,
        record: &KeyRecord,
    ) -> Vec<Source> {
        let own_hosts = &self.own_hosts();
        let is_due = |file: &PathBuf| files.contains_key(file) || !self.is_committed(file);
        let mut earlier = record.files.clone();
        earlier.retain(|file, _| is_due(file));
        files.extend(earlier);
        let read = |(relative, format): (PathBuf, Format)| {
            let had_keys = record.files.contains_key(&relative);
            Source::read(
                &self.checkout.root.join(&relative),
                &relative,
                format,
                had_keys,
                own_hosts,
            )
        };
        files.into_iter().filter_map(read).collect()
    }

    /// Whether the last commit has this file just as it is, so that it hides nothing.
    pub(super) fn is_committed(&self, relative: &Path) -> bool {
        let root = &self.checkout.root;
        let git = Git::new(self.host.env(), root);
        regular_file(&root.join(relative)).is_some_and(|file| git.head_has(relative, file))
    }

    /// Whether this file is just as some commit has it, as when the agent's rebase has brought it in.
    pub(super) fn is_from_history(&self, relative: &Path) -> bool {
        let history = ObjectStores::of(&self.host, &self.slot).history;
        let root = &self.checkout.root;
        regular_file(&root.join(relative))
            .filter(|file| file.metadata().is_ok_and(|file| file.len() > 0))
            .is_some_and(|file| Git::new(self.host.env(), root).is_blob_in(&history, file))
    }

    /// The tracked files into which one of `keys` may have been put since the last commit.
    pub(super) fn edited_copies(&self, keys: &Keys) -> Result<Vec<PathBuf>> {
        let root = &self.checkout.root;
        let git = Git::new(self.host.env(), root);
        let mut files = if keys.is_empty() { Vec::new() } else { git.maybe_edited()? };
        files.retain(|file| {
            if is_archive(file) {
                return !self.is_committed(file);
            }
            let bytes = small_file(&root.join(file)).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            keys.values().any(|key| text.contains(key) && !git.head_contains(telling_line(key)))
        });
        Ok(files)
    }

    /// Those of `files` that are not among `sources`, and are neither hidden nor given to the agent.
    pub(super) fn in_sight(
        &self,
        mut files: BTreeSet<PathBuf>,
        sources: &[Source],
    ) -> BTreeSet<PathBuf> {
        for source in sources {
            files.remove(&source.relative);
        }
        let hidden = Vec::from_iter(self.hidden_paths());
        files.retain(|file| !self.lists(file) && !hidden.iter().any(|it| file.starts_with(it)));
        files
    }

    /// Reads those of `files` that have one of `keys`.
    pub(super) fn read_copies(&self, mut files: Vec<PathBuf>, keys: &Keys) -> Vec<Source> {
        let root = &self.checkout.root;
        let has_key = |bytes: Vec<u8>| keys.are_in(&String::from_utf8_lossy(&bytes));
        files.retain(|file| !keys.is_empty() && small_file(&root.join(file)).is_some_and(has_key));
        let own_hosts = &self.own_hosts();
        let read = |it: &PathBuf| Source::read(&root.join(it), it, Format::Other, true, own_hosts);
        files.iter().filter_map(read).collect()
    }
}
