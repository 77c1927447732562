//! Every file of a worktree and its submodules, sorted by whether git could bring it back.
//!
//! Each repository's git folder is named to git, so this also works on a worktree that has been
//! renamed, whose relative `.git` pointers lead nowhere.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use detect::clean_path;
use walkdir::WalkDir;

use super::checkout::Checkout;
use super::command::{Git, path, records};
use super::ignored::IGNORE_PROBE;
use super::status;
use crate::base::environment::Environment;
use crate::base::file_error::IoContext;
use crate::base::{disk, paths};
use crate::model::Result;

/// Options that switch off the settings that let `git status` skip files.
const CHECK_EVERY_FILE: [&str; 6] = [
    "-c",
    "core.untrackedCache=false",
    "-c",
    "core.trustctime=true",
    "-c",
    "core.checkStat=default",
];
/// The most paths in one call of git, which keeps its command line far below the system's limit.
const PATHS_PER_CALL: usize = 200;
/// The mode of a submodule in the index.
const SUBMODULE_MODE: &[u8] = b"160000";

/// The files of a worktree and its submodules, by their state in git. Paths are relative to the
/// worktree.
#[derive(Debug, Default)]
pub(crate) struct WorktreeFiles {
    /// Tracked files that differ from `HEAD`, or are missing.
    pub(crate) uncommitted: Vec<PathBuf>,
    /// Edited files that `--skip-worktree` or `--assume-unchanged` hides from `git status`.
    pub(crate) hidden: Vec<PathBuf>,
    /// The files that git neither tracks nor ignores.
    pub(crate) untracked: Vec<PathBuf>,
    /// The folders that git cannot look into, and so says nothing of.
    pub(crate) unreadable: Vec<PathBuf>,
    /// The files and whole folders that match an ignore rule.
    pub(crate) ignored: Vec<PathBuf>,
    /// Every path in an index, whatever its state.
    pub(crate) tracked: Vec<PathBuf>,
    /// The worktree itself, then each submodule that was looked into.
    pub(crate) repositories: Vec<NestedRepository>,
    /// Whether a submodule keeps its git folder elsewhere than under the worktree's. An agent may
    /// have written its settings, so it was not looked into.
    pub(crate) has_foreign_submodule: bool,
}

/// A repository that has its files in the worktree.
#[derive(Debug)]
pub(crate) struct NestedRepository {
    /// Its folder, relative to the worktree.
    pub(crate) path: PathBuf,
    pub(crate) git_dir: PathBuf,
}

/// One line of `git ls-files -v --stage`.
struct IndexEntry<'a> {
    /// Whether `git status` takes the file for unchanged without looking.
    is_unchecked: bool,
    mode: &'a [u8],
    object: &'a [u8],
    path: PathBuf,
}

impl WorktreeFiles {
    /// The files of `checkout`, whose folder is now at `folder`.
    pub(crate) fn list(env: &Environment, checkout: &Checkout, folder: &Path) -> Result<Self> {
        let mut files = Self::default();
        let mut unread =
            vec![NestedRepository { path: PathBuf::new(), git_dir: checkout.git_dir.clone() }];
        while let Some(repository) = unread.pop() {
            for submodule in files.add(env, &repository, folder)? {
                let inside = folder.join(&submodule);
                if !inside.join(".git").exists() {
                    // git shows nothing of what lies in a submodule that is not checked out.
                    let entries = disk::readable_entries(&inside);
                    files.untracked.extend(entries.map(|entry| submodule.join(entry.file_name())));
                } else if let Some(git_dir) = own_git_dir(checkout, folder, &submodule) {
                    unread.push(NestedRepository { path: submodule, git_dir });
                } else {
                    files.has_foreign_submodule = true;
                }
            }
            files.repositories.push(repository);
        }
        Ok(files)
    }

    /// The tracked files that pass through a filter on their way into git, which may leave a part
    /// out, as nbstripout does. Git LFS keeps all of it.
    pub(crate) fn filtered(&self, env: &Environment, folder: &Path) -> Result<Vec<PathBuf>> {
        let query =
            ["ls-files", "-z", "--", ":(exclude,attr:!filter)", ":(exclude,attr:filter=lfs)"];
        let mut filtered = Vec::new();
        for repository in &self.repositories {
            let listed = repository.run_git(env, folder, &query)?;
            filtered.extend(records(&listed).map(|name| repository.path.join(path(name))));
        }
        Ok(filtered)
    }

    /// Adds one repository's files, and returns its submodules.
    fn add(
        &mut self,
        env: &Environment,
        repository: &NestedRepository,
        folder: &Path,
    ) -> Result<Vec<PathBuf>> {
        let from_root = |path: &PathBuf| repository.path.join(path);
        let query = [&CHECK_EVERY_FILE[..], &status::COMMAND, &["--ignore-submodules=dirty"]];
        let changes = status::Changes::parse(&repository.run_git(env, folder, &query.concat())?);
        self.uncommitted.extend(changes.uncommitted.iter().map(from_root));
        self.untracked.extend(changes.untracked.iter().map(from_root));
        self.ignored.extend(changes.ignored.iter().map(from_root));

        let listed = repository.run_git(env, folder, &["ls-files", "-z", "-v", "--stage"])?;
        let (submodules, entries): (Vec<_>, Vec<_>) = records(&listed)
            .filter_map(IndexEntry::parse)
            .partition(|entry| entry.mode == SUBMODULE_MODE);
        self.tracked.extend(entries.iter().map(|entry| from_root(&entry.path)));

        let (ignored, others) =
            repository.unreadable_folders(env, folder, &entries, &changes.ignored)?;
        self.ignored.extend(ignored.iter().map(from_root));
        self.unreadable.extend(others.iter().map(from_root));

        let unchecked: Vec<_> = entries.into_iter().filter(|entry| entry.is_unchecked).collect();
        self.hidden.extend(repository.edited(env, folder, &unchecked)?.iter().map(from_root));
        Ok(submodules.iter().map(|entry| from_root(&entry.path)).collect())
    }
}

impl NestedRepository {
    /// Runs git in this repository, whose worktree is now at `folder`.
    fn run_git(
        &self,
        env: &Environment,
        folder: &Path,
        args: &[impl AsRef<OsStr>],
    ) -> Result<Vec<u8>> {
        let dir = folder.join(&self.path);
        Git { git_dir: Some(&self.git_dir), ..Git::new(env, &dir) }.run(args)
    }

    /// The folders that cannot be listed and are not among `ignored`: first those whose
    /// every file git would ignore, and then the others.
    fn unreadable_folders(
        &self,
        env: &Environment,
        folder: &Path,
        tracked: &[IndexEntry],
        ignored: &[PathBuf],
    ) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let dir = folder.join(&self.path);
        let git = Git { git_dir: Some(&self.git_dir), ..Git::new(env, &dir) };
        let listed =
            git.run(&["ls-files", "-z", "--others", "--directory", "--exclude-standard"])?;
        let ignored = BTreeSet::from_iter(ignored.iter().map(|path| dir.join(path)));

        let parents =
            BTreeSet::from_iter(tracked.iter().flat_map(|it| it.path.ancestors().skip(1)));
        let parents = parents.into_iter().filter(|it| disk::is_unreadable_folder(&dir.join(it)));
        let mut unreadable = Vec::from_iter(parents.map(Path::to_owned));
        for outermost in records(&listed).filter_map(|name| name.strip_suffix(b"/")) {
            let walk = WalkDir::new(dir.join(path(outermost))).into_iter();
            let folders =
                walk.filter_entry(|it| it.file_type().is_dir() && !ignored.contains(it.path()));
            let found = folders.flatten().filter(|it| disk::is_unreadable_folder(it.path()));
            unreadable
                .extend(found.flat_map(|it| it.path().strip_prefix(&dir).map(Path::to_owned)));
        }
        if unreadable.is_empty() {
            return Ok(Default::default());
        }
        let probes = git.ignored_among(unreadable.iter().map(|path| path.join(IGNORE_PROBE)))?;
        Ok(unreadable.into_iter().partition(|path| probes.contains(&path.join(IGNORE_PROBE))))
    }

    /// Those of `entries` whose file holds something else than the index has. A file that is
    /// absent, as in a sparse checkout, holds nothing to lose.
    fn edited(
        &self,
        env: &Environment,
        folder: &Path,
        entries: &[IndexEntry],
    ) -> Result<Vec<PathBuf>> {
        let mut edited = Vec::new();
        let mut regular = Vec::new();
        for entry in entries {
            let file = folder.join(&self.path).join(&entry.path);
            if file.is_symlink() {
                let object = String::from_utf8_lossy(entry.object);
                let stored = self.run_git(env, folder, &["cat-file", "blob", &object])?;
                if file.read_link().on("read", &file)? != path(&stored) {
                    edited.push(entry.path.clone());
                }
            } else if file.is_file() {
                regular.push(entry);
            }
        }

        for entries in regular.chunks(PATHS_PER_CALL) {
            let mut args = vec![Path::new("hash-object"), Path::new("--")];
            args.extend(entries.iter().map(|entry| entry.path.as_path()));
            let objects = self.run_git(env, folder, &args)?;
            for (entry, object) in entries.iter().zip(objects.split(|byte| *byte == b'\n')) {
                if object != entry.object {
                    edited.push(entry.path.clone());
                }
            }
        }
        Ok(edited)
    }
}

impl<'a> IndexEntry<'a> {
    /// Reads `TAG MODE OBJECT STAGE\tPATH`. The tag is `S` for `--skip-worktree`, and in lower case
    /// for `--assume-unchanged`.
    fn parse(record: &'a [u8]) -> Option<Self> {
        let mut fields = record.splitn(5, |byte| matches!(byte, b' ' | b'\t'));
        let tag = *fields.next()?.first()?;
        Some(Self {
            is_unchecked: tag == b'S' || tag.is_ascii_lowercase(),
            mode: fields.next()?,
            object: fields.next()?,
            path: path(fields.nth(1)?),
        })
    }
}

/// A submodule's git folder, if it is under the worktree's. The pointer counts from where the
/// worktree was when git wrote it.
fn own_git_dir(checkout: &Checkout, folder: &Path, submodule: &Path) -> Option<PathBuf> {
    let inside = folder.join(submodule);
    let pointer = fs::read_to_string(inside.join(".git")).ok()?;
    let target = pointer.strip_prefix("gitdir: ")?.trim_end();
    let git_dir = paths::resolve(&clean_path(&checkout.root.join(submodule).join(target)));

    let is_own = git_dir.starts_with(checkout.git_dir.join("modules"));
    (is_own && paths::resolve(&inside) == inside).then_some(git_dir)
}
