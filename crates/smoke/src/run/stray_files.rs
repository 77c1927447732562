//! Finds the files that a run has left, changed or deleted in the repository.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use ignore::WalkBuilder;

use super::step_runner::StepRunner;
use crate::pattern::pattern;
use crate::{Leak, LeakCause};

/// Files that mark their folder as a cache, or as a Python environment.
const CACHE_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

type Stamp = (u64, SystemTime);

/// A repository at one moment. No contents are read, so it is quick to take.
pub(super) struct Snapshot<'a> {
    listing: Listing<'a>,
    /// Only tracked files are watched for changes. Others may be a service's data, or the log that
    /// this run's output goes to.
    tracked: Vec<(PathBuf, Stamp)>,
}

impl<'a> Snapshot<'a> {
    pub(super) fn take(root: &'a Path) -> Self {
        let stamped = |path: PathBuf| stamp(&path).map(|stamp| (path, stamp));
        let tracked = tracked_files(root).into_iter().filter_map(stamped).collect();
        Self { listing: Listing::take(root), tracked }
    }

    /// A leak for each path that has appeared since, and each tracked file that is not as it was.
    pub(super) fn leaks(&self, runner: &StepRunner<'_>) -> Vec<Leak> {
        let root = self.listing.root;
        let mut leaks = Vec::new();
        let mut add = |path: &Path, cause, what: &str| {
            let name = runner.excerpt(&path.strip_prefix(root).unwrap_or(path).to_string_lossy());
            let reason = format!("{name}{what}");
            leaks.push(Leak {
                resource: None,
                name: None,
                id: Some(name),
                cause,
                reason,
                erased: false,
            });
        };
        for path in self.listing.strays() {
            add(
                &path,
                LeakCause::StrayFile,
                " appeared in the repository; have it written to {tmp}",
            );
        }
        for (path, before) in &self.tracked {
            let what = match stamp(path) {
                Some(now) if now == *before => continue,
                Some(_) => ", which git tracks, was changed during the run",
                None => ", which git tracks, was deleted during the run",
            };
            if !path.ancestors().take_while(|part| *part != root).any(is_cache) {
                add(path, LeakCause::ChangedFile, what);
            }
        }
        leaks
    }
}

/// The paths in a repository at one moment.
struct Listing<'a> {
    root: &'a Path,
    paths: HashSet<PathBuf>,
}

impl<'a> Listing<'a> {
    /// Lists all that is directly in a folder that git does not ignore. The others hold packages,
    /// builds and the data of running services, which are large and change by themselves.
    fn take(root: &'a Path) -> Self {
        let mut walk = WalkBuilder::new(root);
        walk.standard_filters(false).git_ignore(true).git_exclude(true).require_git(false);
        walk.filter_entry(|entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            let is_checkout = || entry.file_name() == ".git" || entry.path().join(".git").exists();
            is_folder && !is_checkout() && !is_cache(entry.path())
        });
        let folders = walk.build().flatten();
        let entries = folders.filter_map(|folder| fs::read_dir(folder.path()).ok()).flatten();
        Self { root, paths: entries.flatten().map(|entry| entry.path()).collect() }
    }

    /// The paths that have appeared since. A new folder stands for all that is in it.
    fn strays(&self) -> Vec<PathBuf> {
        let now = Self::take(self.root);
        let was_there = |folder: &Path| folder == self.root || self.paths.contains(folder);
        let mut strays: Vec<PathBuf> = now.paths.difference(&self.paths).cloned().collect();
        strays.retain(|path| path.parent().is_some_and(was_there) && !is_cache(path));
        strays.sort();
        strays
    }
}

/// The files that git tracks, but for those whose changes it is told to overlook. Without git
/// there are none.
fn tracked_files(root: &Path) -> Vec<PathBuf> {
    let mut git = Command::new("git");
    // The setting names a program, which git would run.
    git.args(["-c", "core.fsmonitor=", "ls-files", "-vz"]).current_dir(root);
    let listing = git.output().map(|output| output.stdout).unwrap_or_default();
    let names = listing.split(|byte| *byte == 0).filter_map(|line| line.strip_prefix(b"H "));
    names.map(|name| root.join(OsStr::from_bytes(name))).collect()
}

/// The size of a file and when it was last written. `None` if there is no file at `path`.
fn stamp(path: &Path) -> Option<Stamp> {
    let file = fs::symlink_metadata(path).ok().filter(|found| !found.is_dir())?;
    Some((file.len(), file.modified().ok()?))
}

/// Whether `path` is what interpreters and build tools make as they run any program.
fn is_cache(path: &Path) -> bool {
    let names = pattern!(r"^(__pycache__|node_modules|\.gradle|\.DS_Store|\..*cache|.*\.pyc)$");
    path.file_name().and_then(OsStr::to_str).is_some_and(|name| names.is_match(name))
        || CACHE_MARKERS.iter().any(|marker| path.join(marker).exists())
}
