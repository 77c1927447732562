//! What an index has that is not committed, and taking some of that out of a copy of the index.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::command::{Git, path, records};
use super::exchange::{Staged, UPDATE_COPY};
use crate::model::Result;

/// How many paths go on one command line.
const MOST_ARGUMENTS: usize = 1000;

/// A file that is staged as new, changed or deleted, is intended to be added, or is one side of a conflict.
pub(crate) struct StagedFile {
    pub(crate) path: PathBuf,
    /// Its `MODE ID` in the commit, which is all zeros if it is new.
    committed: String,
    /// The id of its staged content.
    blob: String,
    /// `git grep` passes over these.
    pub(crate) is_conflicted: bool,
    pub(crate) is_deleted: bool,
}

impl StagedFile {
    pub(crate) fn is_new(&self) -> bool {
        self.committed.starts_with("000000 ")
    }

    /// The paths of those `files` that are untracked once they are unstaged.
    pub(crate) fn new_among(files: &[Self]) -> Vec<PathBuf> {
        files.iter().filter(|file| file.is_new()).map(|file| file.path.clone()).collect()
    }
}

impl<'a> Git<'a> {
    /// Git with the index file `index` in place of the worktree's.
    pub(crate) fn with_index(self, index: &'a Path) -> Self {
        Self { index: Some(index), ..self }
    }

    /// The files that are staged on top of the commit `head`, or else of `HEAD`.
    pub(crate) fn staged_files(&self, head: Option<&str>) -> Result<Vec<StagedFile>> {
        let diff =
            ["diff", "--cached", "--raw", "-z", "--no-abbrev", "--no-renames", "-O/dev/null"];
        let which = ["--diff-filter=ADMTU", "--ita-visible-in-index", "--ignore-submodules=all"];
        let output = self.run(&[&diff[..], &which, head.as_slice(), &["--"]].concat())?;

        let (mut files, mut conflicts) = (Vec::new(), None);
        for [change, name] in Vec::from_iter(records(&output)).as_chunks().0 {
            let change = String::from_utf8_lossy(change);
            let words = Vec::from_iter(change.trim_start_matches(':').split(' '));
            let [mode, _, id, blob, status] = words[..] else { continue };
            let file = |blob: &str| StagedFile {
                path: path(name),
                committed: format!("{mode} {id}"),
                blob: blob.to_owned(),
                is_conflicted: status == "U",
                is_deleted: status == "D",
            };
            if status != "U" {
                files.push(file(blob));
                continue;
            }
            let conflicts = match &conflicts {
                Some(listed) => listed,
                None => {
                    conflicts.insert(Staged::parse(&self.run(&["ls-files", "--unmerged", "-z"])?))
                }
            };
            files.extend(conflicts.blobs_at(name).map(file));
        }
        Ok(files)
    }

    /// The old and the new path of each staged rename.
    pub(crate) fn staged_renames(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let diff = ["diff", "--cached", "--name-status", "-z", "--find-renames", "-O/dev/null"];
        let output = self.run(&[&diff[..], &["--diff-filter=R"]].concat())?;
        let fields = Vec::from_iter(records(&output));
        Ok(fields.as_chunks().0.iter().map(|[_, old, new]| (path(old), path(new))).collect())
    }

    /// The staged bytes of `file`. `None` if they are over `limit`, or cannot be read.
    pub(crate) fn staged_content(&self, file: &StagedFile, limit: u64) -> Option<Vec<u8>> {
        let size: u64 = self.ask(&["cat-file", "-s", &file.blob]).ok()??.parse().ok()?;
        (size <= limit).then(|| self.run(&["cat-file", "blob", &file.blob]).ok())?
    }

    /// Those of `files` whose staged content has one of `lines` in it. Those that git cannot search
    /// count too, as in a partial clone.
    pub(crate) fn staged_with_any(
        &self,
        lines: &BTreeSet<String>,
        files: &[&Path],
    ) -> BTreeSet<PathBuf> {
        let patterns: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
        let grep = ["--literal-pathspecs", "grep", "--cached", "--no-recurse-submodules"];
        let options = ["--no-color", "-l", "-z", "--fixed-strings", "-f", "-", "--"];
        let mut found = BTreeSet::new();
        for some in files.chunks(MOST_ARGUMENTS).filter(|_| !lines.is_empty()) {
            let words = grep.iter().chain(&options).map(OsStr::new);
            let command = Vec::from_iter(words.chain(some.iter().map(|file| file.as_os_str())));
            match self.search(patterns.as_bytes(), &command) {
                Ok(names) => found.extend(records(&names).map(path)),
                Err(_) => found.extend(some.iter().map(PathBuf::from)),
            }
        }
        found
    }

    /// Takes `files` back to their committed state.
    pub(crate) fn unstage(&self, files: &[StagedFile]) -> Result<()> {
        let entry = |file: &StagedFile| {
            [file.committed.as_bytes(), b"\t", file.path.as_os_str().as_encoded_bytes(), b"\0"]
                .concat()
        };
        let command = [&UPDATE_COPY[..], &["-z", "--index-info"]].concat();
        self.run_with_input(&Vec::from_iter(files.iter().flat_map(entry)), &command).map(drop)
    }
}
