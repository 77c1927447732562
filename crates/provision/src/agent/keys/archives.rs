//! Deciding which archives an agent must not see. No stand-in can be put into one, so it is withheld
//! whole.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::files::is_output;
use super::record::KeyRecord;
use super::replace::{Keys, Rules};
use super::unpack::unpack;
use crate::base::digest::digest;
use crate::base::paths;

/// How many bytes of one archive are unpacked before a run.
const MOST_UNPACKED: u64 = 256 << 20;

/// What the search of the worktree's other files has found.
pub(super) struct ArchiveSearch<'a> {
    pub(super) root: &'a Path,
    pub(super) rules: &'a Rules,
    pub(super) keys: &'a Keys,
    pub(super) own_hosts: &'a BTreeSet<String>,
}

impl ArchiveSearch<'_> {
    /// Those of `archives` that must be withheld. `record` spares the next run the others.
    pub(super) fn withheld(&self, archives: Vec<PathBuf>, record: &mut KeyRecord) -> Vec<PathBuf> {
        let harmless_before = std::mem::take(&mut record.harmless_archives);
        let mut withheld = Vec::new();
        for relative in archives {
            let Some(state) = self.state_of(&relative) else { continue };
            if !harmless_before.contains(&state) && self.may_show_keys(&relative) {
                withheld.push(relative);
            } else {
                record.harmless_archives.insert(state);
            }
        }
        record.archives.extend(withheld.iter().cloned());
        withheld
    }

    /// Text that changes with an archive, and with what it is searched for. `None` if it is no file.
    fn state_of(&self, relative: &Path) -> Option<String> {
        let path = self.root.join(relative);
        let file =
            path.metadata().ok().filter(|it| it.is_file() && paths::resolve(&path) == path)?;
        let stamp = (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
        let keys = Vec::from_iter(self.keys.values());
        Some(digest(format!("{:?}", (relative, stamp, keys, &self.rules.given))))
    }

    fn may_show_keys(&self, relative: &Path) -> bool {
        let mut has_keys = false;
        let is_whole = unpack(&self.root.join(relative), MOST_UNPACKED, &mut |file, bytes| {
            has_keys = has_keys || self.has_keys(file, &String::from_utf8_lossy(bytes));
        });
        has_keys || !(is_whole || self.keys.is_empty() || is_output(relative))
    }

    /// As among untracked files, an env file is searched, and any other for the known keys.
    fn has_keys(&self, file: &Path, text: &str) -> bool {
        self.keys.are_in(text) || self.rules.finds_key_in(file, text, self.own_hosts)
    }
}
