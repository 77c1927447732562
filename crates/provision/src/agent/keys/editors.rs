//! The copies that editors keep beside a file while it is open or being saved.

use std::path::{Path, PathBuf};

/// What comes before and after the file's name: for Vim, Emacs, nano, JetBrains' editors and Kate.
const PATTERNS: [(&str, &str); 10] = [
    ("", "~"),
    (".", ".swp"),
    (".", ".swo"),
    (".", ".swn"),
    (".", ".un~"),
    ("#", "#"),
    ("", ".save"),
    ("", "___jb_tmp___"),
    ("", "___jb_old___"),
    (".", ".kate-swp"),
];

/// The paths that the copies of `file` would have.
pub(super) fn editors_copies(file: &Path) -> impl Iterator<Item = PathBuf> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    PATTERNS.into_iter().map(move |(before, after)| {
        // Vim adds no second dot. A file that has one is nano's lock, with no text in it.
        let is_doubled = name.starts_with('.') && after.starts_with(".sw");
        let before = if is_doubled { "" } else { before };
        file.with_file_name(format!("{before}{name}{after}"))
    })
}
