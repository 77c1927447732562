//! What may be deleted from a removed worktree: files that git or the main checkout has too, the
//! stack's data folders, and what a build or a step makes again. All else stays in the trash.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use walkdir::{DirEntry, WalkDir};

use super::caches::{TrackedFolders, caches_in, is_rebuilt};
use crate::base::disk::is_unreadable_folder;
use crate::base::environment::Environment;
use crate::base::paths;
use crate::base::tree::was_touched_after;
use crate::git::WorktreeFiles;
use crate::model::Result;
use crate::project::files::{Ledger, holds_only_the_block};
use crate::state::{SetupRecord, Slot};

/// How deep in a data folder or a cache a git repository is looked for.
const REPOSITORY_DEPTH: usize = 3;
/// The clock that stamps files lags the system's by up to a scheduler tick.
const CLOCK_LAG: Duration = Duration::from_millis(20);

/// What a worktree's sandboxes have put into it. Paths are relative to the worktree.
#[derive(Clone, Default)]
pub(super) struct SandboxFiles {
    pub(super) ledger: Ledger,
    pub(super) data_folders: BTreeSet<PathBuf>,
    /// The outputs of the early steps, each with the time at which its step passed.
    outputs: BTreeMap<PathBuf, Duration>,
}

impl SandboxFiles {
    pub(super) fn of<'a>(slots: impl IntoIterator<Item = &'a Slot>) -> Result<Self> {
        let mut written = Self::default();
        for slot in slots {
            written.ledger.merge(Ledger::load(&slot.dir)?);
            written.data_folders.extend(slot.dir.stack()?.unwrap_or_default().disposable_folders);
            let SetupRecord { local, data, .. } = SetupRecord::load(&slot.dir)?.unwrap_or_default();
            // What the other steps make may depend on the data, or be a part of it.
            for (_, pass) in local.into_iter().filter(|(name, _)| !data.passed.contains_key(name)) {
                written.outputs.extend(pass.outputs.into_iter().map(|output| (output, pass.at)));
            }
        }
        Ok(written)
    }

    /// The output folders that are as their steps left them, but for Python's compiled files.
    fn untouched_outputs(&self, root: &Path) -> Vec<PathBuf> {
        let is_untouched = |(output, passed): &(&PathBuf, &Duration)| {
            let path = root.join(output);
            let entries = WalkDir::new(&path).follow_root_links(false).into_iter();
            let mut entries = entries.filter_entry(|entry| !entry.path().ends_with("__pycache__"));
            let is_as_left = |entry: Result<DirEntry, walkdir::Error>| {
                entry.is_ok_and(|entry| {
                    entry.file_type().is_dir() || !was_touched_after(entry.path(), **passed)
                })
            };
            path.is_dir() && paths::resolve(&path) == path && entries.all(is_as_left)
        };
        self.outputs.iter().filter(is_untouched).map(|(output, _)| output.clone()).collect()
    }
}

/// The git-ignored files and folders that would stay in the trash.
pub(super) fn worth_keeping(
    root: &Path,
    files: &WorktreeFiles,
    written: &SandboxFiles,
) -> Vec<PathBuf> {
    let tracked = TrackedFolders::of(files);
    let outputs = written.untouched_outputs(root);
    let is_disposable = |relative: &Path| {
        is_rebuilt(root, relative, &tracked)
            || written
                .data_folders
                .iter()
                .chain(&outputs)
                .any(|folder| relative.starts_with(folder))
            || written.ledger.is_untouched(root, relative)
            || holds_only_the_block(&root.join(relative))
    };
    let holds_more = |ignored: &&PathBuf| {
        // No link is followed, not even one at the top.
        let entries = WalkDir::new(root.join(ignored)).follow_root_links(false).into_iter();
        let kept = entries.filter_entry(|entry| {
            !is_disposable(entry.path().strip_prefix(root).unwrap_or(Path::new("")))
        });
        kept.flatten().any(|it| !it.file_type().is_dir() || is_unreadable_folder(it.path()))
    };
    files.ignored.iter().filter(holds_more).cloned().collect()
}

/// Deletes the disposable files of the worktree at `root`, as `files` listed them at `listed_at`.
/// Returns the disposable folders, which a container may have filled as root.
///
/// What cannot be deleted stays in the trash, and is no error.
pub(super) fn delete_files(
    env: &Environment,
    root: &Path,
    files: &WorktreeFiles,
    listed_at: SystemTime,
    written: &SandboxFiles,
) -> Result<Vec<PathBuf>> {
    let filtered = files.filtered(env, root)?;
    let unsaved = [&files.uncommitted, &files.hidden, &files.untracked, &files.unreadable];
    let mut kept: HashSet<_> = unsaved.into_iter().flatten().chain(&filtered).collect();
    kept.retain(|relative| root.join(relative).symlink_metadata().is_ok());

    let mut deleted = Vec::new();
    for relative in &files.tracked {
        if changed_since(&root.join(relative), listed_at - CLOCK_LAG) {
            kept.insert(relative);
        } else if !kept.contains(relative) {
            deleted.push(relative.clone());
        }
    }
    deleted.extend(files.repositories.iter().map(|repository| repository.path.join(".git")));
    deleted.extend(written.ledger.untouched(root).cloned());
    delete_with_empty_parents(root, &deleted);

    // What is kept should read as it did before berth aimed it at this sandbox.
    let _ = written.ledger.restore_all(root);
    for relative in &files.ignored {
        let path = root.join(relative);
        if holds_only_the_block(&path) {
            let _ = fs::remove_file(path);
        }
    }

    Ok(disposable_folders(root, files, written, &kept))
}

/// Deletes the files at these relative `paths`, and the folders that this leaves empty.
fn delete_with_empty_parents(root: &Path, paths: &[PathBuf]) {
    let parents: BTreeSet<_> = paths.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    // With a link in place of a folder, a path would lead out of the worktree.
    let links: Vec<_> = parents.iter().filter(|folder| root.join(folder).is_symlink()).collect();
    let is_inside = |path: &Path| !links.iter().any(|link| path.starts_with(link));

    for relative in paths.iter().filter(|path| is_inside(path)) {
        let _ = fs::remove_file(root.join(relative));
    }
    for folder in parents.iter().rev() {
        let is_root = folder.parent().is_none();
        if !is_root && is_inside(folder) {
            let _ = fs::remove_dir(root.join(folder));
        }
    }
}

/// The data folders and untouched outputs that hold no `kept` file, and the caches.
fn disposable_folders(
    root: &Path,
    files: &WorktreeFiles,
    written: &SandboxFiles,
    kept: &HashSet<&PathBuf>,
) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let tracked = TrackedFolders::of(files);
    let outputs = written.untouched_outputs(root);
    for relative in written.data_folders.iter().chain(&outputs) {
        let path = root.join(relative);
        let holds_kept_file = kept.iter().any(|file| file.starts_with(relative));
        if !holds_kept_file && path.is_dir() && paths::resolve(&path) == path {
            folders.push(path);
        }
    }

    let mut caches = Vec::new();
    for entry in &files.ignored {
        if is_rebuilt(root, entry, &tracked) {
            caches.push(root.join(entry));
        } else {
            caches.extend(caches_in(&root.join(entry), &folders));
        }
    }

    caches.retain(|cache| !folders.iter().any(|folder| cache.starts_with(folder)));
    folders.append(&mut caches);
    folders.retain(|folder| !holds_a_repository(folder));
    folders
}

/// Whether there is a git repository in `folder`. A mounted folder or a package can be another
/// project's checkout, with work in it.
fn holds_a_repository(folder: &Path) -> bool {
    let walk = WalkDir::new(folder).follow_root_links(false).max_depth(REPOSITORY_DEPTH);
    walk.into_iter().flatten().any(|entry| entry.file_name() == ".git")
}

fn changed_since(file: &Path, time: SystemTime) -> bool {
    let Ok(file) = file.symlink_metadata() else { return false };
    let seconds = u64::try_from(file.ctime()).unwrap_or_default();
    let nanoseconds = u32::try_from(file.ctime_nsec()).unwrap_or_default();
    Duration::new(seconds, nanoseconds) >= time.duration_since(UNIX_EPOCH).unwrap_or_default()
}
