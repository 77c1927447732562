//! Listing what a checkout has beside its tracked files, without entering ignored folders.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use ignore::gitignore::GitignoreBuilder;

use super::command::{Git, path, records};
use crate::base::disk::is_unreadable_folder;
use crate::model::Result;

/// A name that no rule of a `.gitignore` singles out. If it is ignored, a folder's content is.
pub(crate) const IGNORE_PROBE: &str = "berth-probe";

/// Untracked paths that match some patterns, relative to the checkout.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub(crate) files: BTreeSet<PathBuf>,
    /// The folders in which everything matches. If the folder itself does not, its files are listed
    /// too.
    pub(crate) folders: BTreeSet<PathBuf>,
}

impl Listing {
    /// The files, and then the folders.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().chain(&self.folders)
    }

    /// Whether `path` is listed, or lies in a folder that is.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        self.files.contains(path) || path.ancestors().any(|above| self.folders.contains(above))
    }
}

impl Git<'_> {
    /// Those of `paths` that git ignores in this worktree, whether or not they exist.
    pub(crate) fn ignored_among(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<BTreeSet<PathBuf>> {
        let paths = Vec::from_iter(paths.into_iter().map(|path| path.as_ref().to_owned()));
        let mut ignored =
            detect::ignored_with(&|request| self.run_for_detect(request), self.dir, &paths)?;
        let others = paths.iter().filter(|path| !ignored.contains(*path));
        let folders = BTreeSet::from_iter(others.flat_map(|path| path.ancestors().skip(1)));
        for folder in folders.into_iter().filter(|it| is_unreadable_folder(&self.dir.join(it))) {
            ignored.extend(self.ignored_in_unreadable(folder, &paths)?);
        }
        Ok(ignored)
    }

    /// Those of `paths` that the tracked `.gitignore` in `folder` ignores. git cannot read that file
    /// once a container has made the folder private, so its text comes from the index.
    fn ignored_in_unreadable(&self, folder: &Path, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let full = self.dir.join(folder);
        let Some(name) = full.strip_prefix(self.dir).ok().and_then(Path::to_str) else {
            return Ok(Vec::new());
        };
        let text = self.ask(&["cat-file", "blob", &format!(":./{name}/.gitignore")])?;
        let mut rules = GitignoreBuilder::new("");
        for line in text.unwrap_or_default().lines() {
            // git passes over a line that is no pattern too.
            let _ = rules.add_line(None, line);
        }
        let Ok(rules) = rules.build() else { return Ok(Vec::new()) };
        let tracked = self.run(&["--literal-pathspecs", "ls-files", "-z", "--", name])?;
        let tracked = BTreeSet::from_iter(records(&tracked).map(|it| self.dir.join(path(it))));

        let is_ignored = |inside: &Path| {
            inside.file_name().is_some()
                && !tracked.contains(&full.join(inside))
                && rules.matched_path_or_any_parents(inside, false).is_ignore()
        };
        Ok(paths
            .iter()
            .filter(|it| it.strip_prefix(folder).is_ok_and(is_ignored))
            .cloned()
            .collect())
    }

    /// What each of the project's paths is in this worktree: tracked, ignored or missing.
    pub(crate) fn inspect_paths(
        &self,
        project: &detect::Project,
    ) -> Result<Vec<detect::PathStatus>> {
        Ok(project.inspect_paths_with(&|request| self.run_for_detect(request), self.dir)?)
    }

    /// Lists what git ignores.
    pub(crate) fn ignored(&self) -> Result<Listing> {
        self.listing("--exclude-standard".as_ref())
    }

    /// Lists the files that git neither tracks nor ignores.
    pub(crate) fn untracked(&self) -> Result<Vec<PathBuf>> {
        let output = self.run(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        Ok(records(&output).map(path).collect())
    }

    /// Lists the untracked paths that match the patterns in the file `list`.
    pub(crate) fn matching(&self, list: &Path) -> Result<Listing> {
        let mut patterns = OsString::from("--exclude-from=");
        patterns.push(list);
        self.listing(&patterns)
    }

    /// The full paths of the git-ignored files, and of the folders that have nothing else in them.
    pub(crate) fn ignored_entries(&self) -> Result<BTreeSet<PathBuf>> {
        let query =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        Ok(records(&self.run(&query)?).map(|name| self.dir.join(path(name))).collect())
    }

    /// The ignored files under `folders` that are not inside a wholly ignored folder.
    pub(crate) fn ignored_files_in(&self, folders: &[&Path]) -> Result<Vec<PathBuf>> {
        let command = ["--literal-pathspecs", "ls-files", "-z", "--others", "--ignored"];
        let mut args = Vec::from(command.map(Path::new));
        args.extend(["--exclude-standard", "--directory", "--"].map(Path::new));
        args.extend(folders);

        let output = self.run(&args)?;
        Ok(records(&output).filter(|name| !name.ends_with(b"/")).map(path).collect())
    }

    fn listing(&self, patterns: &OsStr) -> Result<Listing> {
        let command = ["ls-files", "-z", "--others", "--ignored", "--directory"].map(OsStr::new);
        let output = self.run(&[&command[..], &[patterns]].concat())?;

        let mut listing = Listing::default();
        for name in records(&output) {
            match name.strip_suffix(b"/") {
                Some(folder) => listing.folders.insert(path(folder)),
                None => listing.files.insert(path(name)),
            };
        }
        Ok(listing)
    }
}
