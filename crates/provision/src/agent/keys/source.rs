//! One file of a worktree that may hold keys, and the text that an agent gets for it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use super::files::Format;
use super::replace::Keys;
use super::scan::{Found, Opens, scan};
use super::stand_in::MARK;
use crate::base::paths;

/// A larger file is not searched.
pub(super) const SIZE_LIMIT: u64 = 1 << 20;
const LARGEST_BINARY_KEY: u64 = 16 << 10;
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// The first line of an env file, which says why renaming fails there.
const HEADING: &str = "# berth has put stand-ins for the keys here. Edit this file in place: \
                       `sed -i` and `mv` cannot replace it.";

pub(super) struct Source {
    pub(super) relative: PathBuf,
    pub(super) format: Format,
    /// `None` if it cannot be searched, so that none of it is shown.
    text: Option<String>,
    pub(super) found: Vec<Found>,
}

impl Source {
    /// Reads and searches a file. One that cannot be searched is passed over, unless it is meant
    /// for keys or `had_keys` in an earlier run.
    pub(super) fn read(
        path: &Path,
        relative: &Path,
        format: Format,
        had_keys: bool,
        own_hosts: &BTreeSet<String>,
    ) -> Option<Self> {
        if paths::resolve(path) != path || !path.is_file() {
            return None;
        }
        let text = searchable_text(path).filter(|_| format != Format::KeyStore);
        // A program may be called `auth`, and a presentation's name may end in `.key`.
        let is_small = || path.metadata().is_ok_and(|file| file.len() <= LARGEST_BINARY_KEY);
        let is_for_keys = matches!(format, Format::Env | Format::KeyStore)
            || (format == Format::Key && is_small() && !paths::is_program(path));
        (text.is_some() || is_for_keys || had_keys)
            .then(|| Self::new(relative.to_owned(), format, text, own_hosts))
    }

    pub(super) fn new(
        relative: PathBuf,
        format: Format,
        text: Option<String>,
        own_hosts: &BTreeSet<String>,
    ) -> Self {
        let found = scan(&relative, text.as_deref().unwrap_or_default(), format, own_hosts);
        Self { relative, format, text, found }
    }

    /// What the agent gets in place of the file, if that differs from it. A file that `is_given`
    /// to the agent whole is not withheld for being unsearchable.
    pub(super) fn with_stand_ins(&self, keys: &Keys, is_given: bool) -> Option<String> {
        let Some(text) = &self.text else { return (!is_given).then(|| format!("{MARK}\n")) };
        let replaced = keys.replace_in(text);
        if replaced == *text {
            return None;
        }
        if self.format != Format::Env {
            return Some(replaced);
        }
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        Some(match replaced.strip_prefix(BYTE_ORDER_MARK) {
            Some(rest) => [BYTE_ORDER_MARK, HEADING, newline, rest].concat(),
            None => [HEADING, newline, &replaced].concat(),
        })
    }

    pub(super) fn is_searchable(&self) -> bool {
        self.text.is_some()
    }

    /// Whether it would get stand-ins if nothing else were known.
    pub(super) fn may_hold_keys(&self) -> bool {
        self.text.is_none() || self.found.iter().any(|found| found.opens != Opens::Sandbox)
    }

    /// Those of its secrets that are among `keys`.
    pub(super) fn with_keys<'a>(&'a self, keys: &'a Keys) -> impl Iterator<Item = &'a Found> {
        self.found.iter().filter(|found| keys.has(found))
    }
}

/// The text of a regular file that is small and not binary, whatever its encoding.
pub(super) fn searchable_text(path: &Path) -> Option<String> {
    let text = String::from_utf8(small_file(path)?)
        .unwrap_or_else(|other| encoding_rs::WINDOWS_1252.decode(other.as_bytes()).0.into_owned());
    (!text.contains('\0')).then_some(text)
}

/// The bytes of a regular file that is small enough to be searched.
pub(super) fn small_file(path: &Path) -> Option<Vec<u8>> {
    let file = regular_file(path)?;
    file.metadata().is_ok_and(|file| file.len() <= SIZE_LIMIT).then_some(())?;
    let mut bytes = Vec::new();
    file.take(SIZE_LIMIT).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Opens `path`, if it is a regular file.
pub(super) fn regular_file(path: &Path) -> Option<File> {
    path.symlink_metadata().is_ok_and(|file| file.is_file()).then_some(())?;
    // A running agent may have put a link or a pipe in its place since.
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    File::options().read(true).custom_flags(flags).open(path).ok()
}
