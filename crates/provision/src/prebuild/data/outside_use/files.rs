//! Notices a write to the data in the worktree, such as an SQLite file, that no step can have made.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use runtime::data::{Location, Part};
use walkdir::WalkDir;

use super::used;
use crate::config::SetupStep;
use crate::data::{Contents, mount_reaches, part_to_save};
use crate::model::Place;
use crate::prebuild::data::draft::Unfit;

/// Each file and folder of a place, with its length and the time of its last change.
type Fingerprint = BTreeSet<(PathBuf, u64, i64, i64)>;

#[derive(Default)]
pub(super) struct FileWatch {
    /// How the places stood at the last look, if there was one since the stack is up.
    last: Option<BTreeMap<Place, Fingerprint>>,
}

impl FileWatch {
    /// Fails if a place has changed since the last call, unless `step` has run and could write there.
    pub(super) fn require_none(
        &mut self,
        contents: &Contents,
        step: Option<&SetupStep>,
    ) -> Result<(), Unfit> {
        let mut now = BTreeMap::new();
        let mut excused = BTreeSet::new();
        for (place, location) in &contents.places {
            let Location::Folder(folder) = location else { continue };
            // A folder that is mounted by itself is a server's, which writes to it at any time.
            if !contents.mounts_of(place).is_empty() {
                continue;
            }
            // The location of a file is the folder that it is in.
            let paths = match part_to_save(place) {
                Part::Named(names) => names.iter().map(|name| folder.join(name)).collect(),
                _ => vec![folder.clone()],
            };
            now.insert(place.clone(), fingerprint(&paths));
            let reaches =
                |mount| paths.iter().any(|path| mount_reaches(mount, &Location::folder(path)));
            let mut mounts = contents.containers.iter().flat_map(|container| &container.mounts);
            let is_mounted = mounts.any(|mount| mount.writable && reaches(mount));
            if step.is_some_and(|step| step.service.is_none() || is_mounted) {
                excused.insert(place);
            }
        }

        let mut changed = self.last.iter().flat_map(|last| {
            now.keys().filter(|place| last.get(place) != now.get(place) && !excused.contains(place))
        });
        if let Some(place) = changed.next() {
            return Err(used(&format!(", by a write to {place}")));
        }
        self.last = Some(now);
        Ok(())
    }
}

fn fingerprint(paths: &[PathBuf]) -> Fingerprint {
    let entries = paths.iter().flat_map(WalkDir::new).flatten();
    // SQLite's readers write to the `-shm` file, and leave empty journals.
    let entries = entries.filter(|entry| !entry.file_name().as_encoded_bytes().ends_with(b"-shm"));
    let versions = entries.filter_map(|entry| {
        let about = entry.path().symlink_metadata().ok();
        let about = about.filter(|about| about.len() > 0 || entry.depth() > 0)?;
        Some((entry.into_path(), about.len(), about.ctime(), about.ctime_nsec()))
    });
    versions.collect()
}
