//! Having git ignore a file that berth writes into a worktree.
//!
//! All worktrees share `info/exclude`. Each line of berth's follows a comment that names the
//! worktree's entry in git, and goes when that entry has gone.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::checkout::{Checkout, Repository};
use super::command::path;
use super::copy_objects::quoted;
use crate::base::file_error::IoContext;
use crate::base::{disk, paths};
use crate::model::Result;

/// The start of the comment above each of berth's lines. The worktree's name follows it.
const COMMENT: &[u8] = b"# berth wrote this file in the worktree ";

impl Checkout {
    /// Makes git ignore exactly this path, by a line in `info/exclude`.
    pub(crate) fn exclude(&self, relative: &Path) -> Result<()> {
        let worktree = self.git_dir.file_name().unwrap_or_default().as_encoded_bytes();
        let lines = [COMMENT, worktree, b"\n/", &literal_pattern(relative), b"\n"].concat();
        self.repository.rewrite_excludes(&lines)
    }
}

impl Repository {
    /// Removes the lines of worktrees that are gone.
    pub(crate) fn drop_unneeded_excludes(&self) -> Result<()> {
        self.rewrite_excludes(b"")
    }

    /// Drops the unneeded lines, and adds `wanted` unless the file has it.
    fn rewrite_excludes(&self, wanted: &[u8]) -> Result<()> {
        // Several worktrees can be provisioned at once.
        let lock = File::open(&self.common_dir).on("open", &self.common_dir)?;
        lock.lock().on("lock", &self.common_dir)?;

        let file = paths::resolve(&self.common_dir.join("info/exclude"));
        let before = disk::read(&file)?.unwrap_or_default();

        let mut after = self.without_unneeded_excludes(&before);
        let is_missing =
            !wanted.is_empty() && !after.windows(wanted.len()).any(|lines| lines == wanted);
        if is_missing {
            if after.last().is_some_and(|byte| *byte != b'\n') {
                after.push(b'\n');
            }
            after.extend(wanted);
        }
        if after == before {
            return Ok(());
        }

        let folder = file.parent().unwrap_or(&self.common_dir);
        fs::create_dir_all(folder).on("create", folder)?;
        let mode = file.metadata().map_or(Permissions::from_mode(0o644), |old| old.permissions());
        Ok(disk::write(&file, &after, mode)?)
    }

    /// `excludes` without the comment and the line of each worktree that is gone.
    fn without_unneeded_excludes(&self, excludes: &[u8]) -> Vec<u8> {
        let mut kept = Vec::new();
        let mut lines = excludes.split_inclusive(|byte| *byte == b'\n');
        while let Some(line) = lines.next() {
            let worktree = line.strip_prefix(COMMENT).map(|name| path(name.trim_ascii_end()));
            if worktree.is_some_and(|name| !self.common_dir.join("worktrees").join(name).exists()) {
                lines.next();
            } else {
                kept.extend(line);
            }
        }
        kept
    }
}

/// The ignore rules `rules`, and one more for each of `files`, which are relative to the worktree.
pub(crate) fn with_rules_for(rules: &[u8], files: &[PathBuf]) -> Vec<u8> {
    let more = files.iter().map(|file| literal_pattern(&Path::new("/").join(file)));
    let lines = [rules.to_vec()].into_iter().chain(more).chain([Vec::new()]);
    Vec::from_iter(lines).join(&b'\n')
}

/// The lines of `attributes`, and one more for each of `files` that gives it `filter`.
pub(crate) fn with_filter_for(attributes: &[u8], filter: &str, files: &[PathBuf]) -> Vec<u8> {
    let pattern = |file| quoted(&path(&literal_pattern(&Path::new("/").join(file))));
    let lines = files.iter().map(|file| format!("\n{} filter={filter}", pattern(file)));
    [attributes, String::from_iter(lines).as_bytes(), b"\n"].concat()
}

/// The sparse checkout's `patterns`, and more that leave out `paths` with all that is below them.
pub(crate) fn without_paths(patterns: &[u8], paths: &[PathBuf]) -> Vec<u8> {
    let mut patterns = [patterns, b"\n"].concat();
    for path in paths {
        let pattern = literal_pattern(&Path::new("/").join(path));
        patterns.extend([b"!", &pattern[..], b"\n!", &pattern, b"/**\n"].concat());
    }
    patterns
}

/// A pattern that matches this path alone.
fn literal_pattern(path: &Path) -> Vec<u8> {
    let mut pattern = Vec::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b'\\' | b'*' | b'?' | b'[' => pattern.extend([b'\\', byte]),
            b'\n' => pattern.push(b'?'),
            _ => pattern.push(byte),
        }
    }
    // git drops a space at the end of a line.
    if pattern.ends_with(b" ") {
        pattern.insert(pattern.len() - 1, b'\\');
    }
    pattern
}
