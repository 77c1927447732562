//! Finds the files that a run has left in the repository.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::step_runner::StepRunner;
use crate::pattern::pattern;
use crate::{Leak, LeakCause};

/// Files that mark their folder as a cache, or as a Python environment.
const CACHE_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// The paths in a repository at one moment.
///
/// Only names are read, never contents or times. So it is quick, and neither an edit nor a log that
/// grows during the run is taken for a leak.
pub(super) struct Listing<'a> {
    root: &'a Path,
    paths: HashSet<PathBuf>,
}

impl<'a> Listing<'a> {
    /// Lists all that is directly in a folder that git does not ignore. The others hold packages,
    /// builds and the data of running services, which are large and change by themselves.
    pub(super) fn take(root: &'a Path) -> Self {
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

    /// A leak for each path that has appeared since. A new folder stands for all that is in it.
    pub(super) fn strays(&self, runner: &StepRunner<'_>) -> Vec<Leak> {
        let now = Self::take(self.root);
        let was_there = |folder: &Path| folder == self.root || self.paths.contains(folder);
        let mut strays: Vec<&PathBuf> = now.paths.difference(&self.paths).collect();
        strays.retain(|path| path.parent().is_some_and(was_there) && !is_cache(path));
        strays.sort();

        let leak = |path: &PathBuf| {
            let relative = path.strip_prefix(self.root).unwrap_or(path);
            let name = runner.excerpt(&relative.to_string_lossy());
            Leak {
                resource: None,
                name: None,
                reason: format!("{name} appeared in the repository; have it written to {{tmp}}"),
                id: Some(name),
                cause: LeakCause::StrayFile,
                erased: false,
            }
        };
        strays.into_iter().map(leak).collect()
    }
}

/// Whether `path` is what interpreters and build tools make as they run any program.
fn is_cache(path: &Path) -> bool {
    let names = pattern!(r"^(__pycache__|node_modules|\.gradle|\.DS_Store|\..*cache|.*\.pyc)$");
    path.file_name().and_then(OsStr::to_str).is_some_and(|name| names.is_match(name))
        || CACHE_MARKERS.iter().any(|marker| path.join(marker).exists())
}
