//! Searching the staged version of an archive, a new env file or a conflict. The search of the
//! worktree has not seen it if the file has been edited or removed since.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::path::Path;

use super::files::is_private_env_file;
use super::replace::Rules;
use super::unpack::{is_archive, unpack_from};
use crate::git::{Git, StagedFile};

/// What is larger, packed or unpacked, is withheld unsearched. A run's git waits for the search.
const LARGEST: u64 = 16 << 20;

/// Whether `file` is of a kind that `git grep` cannot judge, and has one of `lines` or a key of its
/// own, or cannot be searched.
pub(in crate::agent) fn staged_may_show_keys(
    git: Git<'_>,
    file: &StagedFile,
    lines: &BTreeSet<String>,
) -> bool {
    let path = &file.path;
    let is_env_file = file.is_new() && is_private_env_file(path);
    if !(is_archive(path) || is_env_file || (file.is_conflicted && !lines.is_empty())) {
        return false;
    }
    let Some(bytes) = git.staged_content(file, LARGEST) else { return true };
    if is_env_file {
        return bytes.contains(&0) || has_keys(path, &bytes, lines);
    }
    if !is_archive(path) {
        return has_line(&String::from_utf8_lossy(&bytes), lines);
    }
    let mut found = false;
    let is_whole = unpack_from(Cursor::new(bytes), path, LARGEST, &mut |inner, bytes| {
        found = found || has_keys(inner, bytes, lines);
    });
    found || !is_whole
}

fn has_keys(file: &Path, bytes: &[u8], lines: &BTreeSet<String>) -> bool {
    let text = String::from_utf8_lossy(bytes);
    has_line(&text, lines) || Rules::default().finds_key_in(file, &text, &BTreeSet::new())
}

fn has_line(text: &str, lines: &BTreeSet<String>) -> bool {
    lines.iter().any(|line| text.contains(line))
}
