//! Telling which files of a worktree have changed since the last look, quickly enough to be asked
//! for each piece of a run's output.
//!
//! New names come from the kernel's `events`, or else from listing each folder whose time has
//! changed. The files that may hold keys are looked at directly, as an event follows its write.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::events::{Change, FileEvents};
use super::files::{Candidates, DEEPEST, Format, MOST_ENTRIES};
use crate::base::disk;
use crate::project::files::{is_foreign_folder, is_in_package};

/// How many levels of a new folder are watched. It is not known yet whether git ignores it.
const DEEPEST_NEW: usize = 6;
/// Two changes within this time may leave a file with the same time.
const TICK: Duration = Duration::from_millis(30);
/// The tick of a file system that keeps only seconds.
const COARSE_TICK: Duration = Duration::from_secs(2);
/// For how long after a change a file of any name is looked at directly.
const FOLLOWED_FOR: Duration = Duration::from_secs(2);

/// The watched part of one worktree. All paths are relative to it.
pub(super) struct Changes {
    root: PathBuf,
    /// The folders that are left out, beside packages and git's own.
    skipped: Vec<PathBuf>,
    /// The folders that git ignores as a whole, until the first listing is done.
    ignored: Option<BTreeSet<PathBuf>>,
    folders: HashMap<PathBuf, Folder>,
    /// The files that are looked at directly, as they were last seen.
    followed: HashMap<PathBuf, Option<Stamp>>,
    /// The files that stay followed, beside those that are named like key files.
    candidates: BTreeSet<PathBuf>,
    events: Option<FileEvents>,
}

struct Folder {
    /// How many levels are watched, with this one. `None` for all.
    levels: Option<usize>,
    stamp: Option<Stamp>,
    /// The inode of each entry.
    entries: HashMap<OsString, u64>,
}

/// What differs after any change of a file or a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: SystemTime,
}

impl Changes {
    /// Begins to watch `root`, in which a search that `began` then has found `candidates`.
    pub(super) fn watch(
        root: &Path,
        candidates: &Candidates,
        skipped: Vec<PathBuf>,
        began: SystemTime,
        events: Option<FileEvents>,
    ) -> Self {
        let mut changes = Self {
            root: root.to_owned(),
            skipped,
            ignored: Some(candidates.ignored_folders.clone()),
            folders: HashMap::new(),
            followed: HashMap::new(),
            candidates: candidates.files.keys().cloned().collect(),
            events,
        };
        for checkout in &candidates.checkouts {
            if !changes.is_skipped(checkout) {
                changes.list(checkout, None, &mut 0, &mut Vec::new());
            }
        }
        changes.ignored = None;

        // The search may have missed what was made while it ran.
        let is_recent = |relative: &Path| {
            let file = root.join(relative).symlink_metadata();
            file.is_ok_and(|file| changed_at(&file) + tick_of(&file) >= began)
        };
        for (relative, folder) in changes.folders.iter().filter(|(it, _)| is_recent(it)) {
            let entries = folder.entries.keys().map(|name| relative.join(name));
            changes.followed.extend(entries.filter(|it| is_recent(it)).map(|it| (it, None)));
        }
        for file in candidates.files.keys() {
            changes.followed.insert(file.clone(), Stamp::at(&root.join(file)));
        }
        changes
    }

    /// What has changed since the last call. A path may come again though it has not.
    pub(super) fn take(&mut self) -> Vec<Change> {
        let mut changes = self.take_events();
        if self.events.is_none() {
            let changed = self.folders.iter().filter(|(relative, folder)| {
                folder.stamp.is_none() || folder.stamp != Stamp::at(&self.root.join(relative))
            });
            for (relative, levels) in Vec::from_iter(changed.map(|(k, v)| (k.clone(), v.levels))) {
                self.list(&relative, levels, &mut 0, &mut changes);
            }
        }
        self.followed.extend(changes.iter().map(|change| (change.relative.clone(), None)));
        changes.retain(|change| change.is_new);

        self.followed.retain(|relative, seen| {
            let file = self.root.join(relative).symlink_metadata().ok();
            let now = file.as_ref().and_then(Stamp::of);
            if now.is_none() || now != *seen {
                changes.push(Change { relative: relative.clone(), is_new: false });
            }
            *seen = now;
            file.filter(Metadata::is_file).is_some_and(|file| {
                age_of(&file) < FOLLOWED_FOR
                    || self.candidates.contains(relative)
                    || (Format::of(relative).is_some() && self.candidates.insert(relative.clone()))
            })
        });
        changes
    }

    /// The files that may hold keys, and those of any name that have changed of late.
    pub(super) fn followed(&self) -> impl Iterator<Item = &PathBuf> {
        self.followed.keys()
    }

    /// The kernel's events, with the entries of each new folder. If some are lost, the folders are
    /// listed from then on.
    fn take_events(&mut self) -> Vec<Change> {
        let mut changes = Vec::new();
        self.events.take_if(|events| !events.take(&mut changes));
        let mut inside = Vec::new();
        for Change { relative, .. } in changes.iter().filter(|change| change.is_new) {
            if self.root.join(relative).symlink_metadata().is_ok_and(|file| file.is_dir()) {
                let parent = relative.parent().and_then(|parent| self.folders.get(parent));
                let levels = parent.and_then(|parent| parent.levels);
                self.enter(relative, levels, &mut 0, &mut inside);
            }
        }
        changes.append(&mut inside);
        changes
    }

    /// Watches a folder, and adds to `new` the entries that it did not have at its last listing.
    /// `listed` counts the entries in folders with limited `levels`.
    fn list(
        &mut self,
        relative: &Path,
        levels: Option<usize>,
        listed: &mut usize,
        new: &mut Vec<Change>,
    ) {
        let path = self.root.join(relative);
        self.events.take_if(|events| !events.watch(&path, relative));
        let before = self.folders.remove(relative).map(|it| it.entries).unwrap_or_default();
        let Ok(folder) = path.symlink_metadata() else { return };

        let mut entries = HashMap::new();
        let most = levels.map_or(usize::MAX, |_| MOST_ENTRIES);
        for entry in disk::readable_entries(&path).take(most) {
            // Each folder in one without limits has its own count.
            *listed = if levels.is_some() { *listed + 1 } else { 0 };
            let name = entry.file_name();
            if before.get(&name) != Some(&entry.ino()) {
                let relative = relative.join(&name);
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) && *listed < MOST_ENTRIES {
                    self.enter(&relative, levels, listed, new);
                }
                new.push(Change { relative, is_new: true });
            }
            entries.insert(name, entry.ino());
        }
        let stamp = Stamp::of(&folder);
        self.folders.insert(relative.to_owned(), Folder { levels, stamp, entries });
    }

    /// Lists a folder that has turned up in one with `outer` levels, if it is to be watched.
    fn enter(
        &mut self,
        relative: &Path,
        outer: Option<usize>,
        listed: &mut usize,
        new: &mut Vec<Change>,
    ) {
        let levels = match (outer, &self.ignored) {
            (Some(outer), _) => Some(outer.saturating_sub(1)),
            (None, Some(ignored)) => ignored.contains(relative).then_some(DEEPEST),
            (None, None) => Some(DEEPEST_NEW),
        };
        // A checkout may be a worktree of this repository.
        let is_foreign = |path: PathBuf| is_foreign_folder(&path) && !path.join(".git").exists();
        let is_left_out = levels == Some(0)
            || self.is_skipped(relative)
            || (levels.is_some() && is_foreign(self.root.join(relative)));
        if !is_left_out {
            self.folders.remove(relative);
            self.list(relative, levels, listed, new);
        }
    }

    fn is_skipped(&self, folder: &Path) -> bool {
        folder.ends_with(".git")
            || is_in_package(folder)
            || self.skipped.iter().any(|skipped| folder.starts_with(skipped))
    }
}

impl Stamp {
    /// `None` if it has changed so lately that one more change might not show.
    fn of(file: &Metadata) -> Option<Self> {
        let stamp = Self { inode: file.ino(), size: file.len(), changed: changed_at(file) };
        (age_of(file) > tick_of(file)).then_some(stamp)
    }

    fn at(path: &Path) -> Option<Self> {
        Self::of(&path.symlink_metadata().ok()?)
    }
}

/// The time of the last change, which unlike that of the last write no program can set.
fn changed_at(file: &Metadata) -> SystemTime {
    let seconds = Duration::from_secs(u32::try_from(file.ctime()).unwrap_or_default().into());
    SystemTime::UNIX_EPOCH + seconds + Duration::from_nanos(file.ctime_nsec().unsigned_abs())
}

fn age_of(file: &Metadata) -> Duration {
    changed_at(file).elapsed().unwrap_or_else(|ahead| ahead.duration())
}

fn tick_of(file: &Metadata) -> Duration {
    if file.ctime_nsec() == 0 { COARSE_TICK } else { TICK }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn each_change_shows_at_the_next_look_with_and_without_events() {
        for has_events in [true, false] {
            let dir = tempfile::tempdir().unwrap();
            let root = dir.path();
            let write = |file: &str, text: &str| {
                fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
                fs::write(root.join(file), text).unwrap();
            };
            for file in [".env", "a/b/c/d/e/f/g/code", "out/a/b/c/deep", "node_modules/a/b"] {
                write(file, "0");
            }
            let candidates = Candidates {
                files: [(".env".into(), Format::Env)].into(),
                checkouts: vec![PathBuf::new()],
                ignored_folders: ["out".into()].into(),
                ..Candidates::default()
            };
            let events = FileEvents::open(root).filter(|_| has_events);
            let skipped = vec!["data".into()];
            let mut changes = Changes::watch(root, &candidates, skipped, SystemTime::now(), events);
            let mut shows = |file: &str| changes.take().iter().any(|it| it.relative == *file);

            // Many of these fall within one tick of the file system's clock.
            for round in 0..50 {
                let cases = [
                    (".env".to_owned(), true),
                    (format!("a/b/c/d/e/f/g/{round}"), true),
                    (format!("out/a/b/{round}"), true),
                    (format!("new-{round}/a/b/c/key"), true),
                    (format!("new-{round}/a/b/c/second"), true),
                    (format!("out/a/b/c/{round}"), false),
                    (format!("node_modules/a/{round}"), false),
                    (format!("data/{round}"), false),
                ];
                for (file, is_watched) in cases {
                    write(&file, &(round % 10).to_string());
                    assert_eq!(shows(&file), is_watched, "{file}, events: {has_events}");
                }
            }
            fs::rename(root.join("new-0"), root.join("a/moved")).unwrap();
            assert!(shows("a/moved/a/b/c/key"));
            write("a/moved/a/third", "");
            assert!(shows("a/moved/a/third"));
        }
    }
}
