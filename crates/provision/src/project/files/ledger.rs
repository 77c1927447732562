//! What berth has written into a worktree, so that it can tell its own work from the user's.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::block::without_block;
use super::in_place::{is_covered, overwrite, withheld};
use super::substitution::Substitution;
use crate::base::digest::digest;
use crate::base::disk::Stored;
use crate::base::file_error::IoContext;
use crate::base::{disk, paths};
use crate::model::Result;
use crate::state::SlotDir;

/// Larger files are judged by size and time alone: reading them would undo what a reflink saves.
pub(super) const DIGEST_LIMIT: u64 = 1 << 20;
/// The most that is read of a file. It is above `detect`'s limit, so that `detect` reports a file
/// that is too large.
const READ_LIMIT: u64 = 64 << 20;

/// The files that berth has copied into a worktree or edited there, by their relative paths.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ledger {
    pub(super) copies: BTreeMap<PathBuf, Copied>,
    /// The env files that berth has edited. Any of them may hold the marked block too.
    pub(crate) edits: BTreeMap<PathBuf, Vec<Substitution>>,
}

impl Stored for Ledger {
    const VERSION: u32 = 1;
}

/// What is known of one copied file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Copied {
    /// The original, when it was copied.
    pub(super) source: Stamp,
    /// The copy, as it was written.
    pub(super) written: Stamp,
    /// The digest of the content as it was copied, before berth's edits. `None` for a large file.
    pub(super) digest: Option<String>,
    /// Whether it came with a whole folder, such as `vendor/`, whose files tools rewrite.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) in_folder: bool,
    /// The file that it is a copy of, if it replaced a link to a file of another name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) linked_to: Option<PathBuf>,
}

/// A file's size, and the seconds and nanoseconds of its last change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp(u64, i64, i64);

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        Self(file.len(), file.mtime(), file.mtime_nsec())
    }
}

impl Ledger {
    /// The slot's ledger, which is empty until berth has written something.
    pub(crate) fn load(dir: &SlotDir) -> Result<Self> {
        Ok(disk::load(&dir.ledger_file())?.unwrap_or_default())
    }

    pub(crate) fn save(&self, dir: &SlotDir) -> Result<()> {
        Ok(disk::save(&dir.ledger_file(), self)?)
    }

    /// The path of each copied file, with a text that tells the versions of its original apart.
    pub(crate) fn copied_versions(&self) -> Vec<(String, String)> {
        let describe = |(path, copied): (&PathBuf, &Copied)| {
            let Stamp(size, seconds, nanoseconds) = copied.source;
            let stamp = || format!("{size} {seconds}.{nanoseconds}");
            (path.display().to_string(), copied.digest.clone().unwrap_or_else(stamp))
        };
        self.copies.iter().map(describe).collect()
    }

    /// A file of the worktree at `root` as it would be without berth's edits. One that holds only
    /// berth's block is not found.
    pub(crate) fn pristine(&self, root: &Path, path: &Path) -> io::Result<Vec<u8>> {
        let bytes = read_limited(path)?;
        // The edits are in the file that a link leads to.
        let real = if self.edits.is_empty() { path.to_owned() } else { paths::resolve(path) };
        let edits = real.strip_prefix(root).ok().and_then(|relative| self.edits.get(relative));

        let Ok(text) = std::str::from_utf8(&bytes) else { return Ok(bytes) };
        let bare = without_block(text);
        if bare.is_empty() && !text.is_empty() {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok(Substitution::undo(&bare, edits.map_or(&[], Vec::as_slice)).into_bytes())
    }

    /// A text of the file at `relative`, as it would be without berth's edits.
    pub(super) fn without_edits(&self, relative: &Path, text: &str) -> String {
        let edits = self.edits.get(relative);
        Substitution::undo(&without_block(text), edits.map_or(&[], Vec::as_slice))
    }

    /// The file of the main checkout that stands for the copy at `relative`.
    pub(super) fn original(&self, main: &Path, relative: &Path) -> PathBuf {
        let linked_to = self.copies.get(relative).and_then(|copied| copied.linked_to.clone());
        linked_to.unwrap_or_else(|| paths::resolve(&main.join(relative)))
    }

    /// Whether `original` still is what the copy at `relative` was made of.
    pub(super) fn was_copied_from(&self, original: &Path, relative: &Path) -> bool {
        let Some(copied) = self.copies.get(relative) else { return false };
        original.metadata().is_ok_and(|file| copied.source == Stamp::from(&file))
            || (copied.digest.is_some()
                && copied.digest == Self::default().digest(original, original))
    }

    /// A file's text without berth's edits, or `None` if berth must not edit it. A file that does
    /// not exist yet is empty.
    pub(crate) fn editable_text(&self, root: &Path, relative: &Path) -> Option<String> {
        if !Self::may_edit(root, relative) {
            return None;
        }
        match self.pristine(root, &root.join(relative)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Some(String::new()),
            bytes => String::from_utf8(bytes.ok()?).ok().filter(|text| !text.contains('\0')),
        }
    }

    /// A file of the worktree at `root` with its addresses as they were, and its block left in.
    pub(crate) fn with_block(&self, root: &Path, path: &Path) -> io::Result<Vec<u8>> {
        let bytes = read_limited(path)?;
        let edits = path.strip_prefix(root).ok().and_then(|relative| self.edits.get(relative));
        match (edits, std::str::from_utf8(&bytes)) {
            (Some(edits), Ok(text)) => Ok(Substitution::undo(text, edits).into_bytes()),
            _ => Ok(bytes),
        }
    }

    /// A ledger with all that [`Self::pristine`] needs, and without the copies, which may be many.
    pub(crate) fn edits_only(&self) -> Self {
        Self { copies: BTreeMap::new(), edits: self.edits.clone() }
    }

    /// Every file that berth has copied.
    pub(crate) fn copied(&self) -> impl Iterator<Item = &PathBuf> {
        self.copies.keys()
    }

    /// The copies that did not come with a whole folder.
    pub(crate) fn copied_singly(&self) -> impl Iterator<Item = &PathBuf> {
        self.copies.iter().filter(|(_, copied)| !copied.in_folder).map(|(relative, _)| relative)
    }

    pub(crate) fn is_copy(&self, relative: &Path) -> bool {
        self.copies.contains_key(relative)
    }

    /// Whether berth copied this file, or one in this folder.
    pub(super) fn has_copies_in(&self, relative: &Path) -> bool {
        let next = self.copies.range(relative.to_owned()..).next();
        next.is_some_and(|(copy, _)| copy.starts_with(relative))
    }

    /// The digest of what a file or link holds, less berth's edits. `None` for a large file.
    pub(super) fn digest(&self, root: &Path, path: &Path) -> Option<String> {
        let file = path.symlink_metadata().ok()?;
        if file.is_symlink() {
            return Some(digest(path.read_link().ok()?.as_os_str().as_encoded_bytes()));
        }
        if !file.is_file() || file.len() > DIGEST_LIMIT {
            return None;
        }
        self.pristine(root, path).ok().map(digest)
    }

    /// Whether berth copied this file and it is still as berth left it.
    pub(crate) fn is_untouched(&self, root: &Path, relative: &Path) -> bool {
        let Some(copied) = self.copies.get(relative) else { return false };
        let path = root.join(relative);
        let Ok(file) = path.symlink_metadata() else { return false };
        copied.written == Stamp::from(&file)
            || (copied.digest.is_some() && copied.digest == self.digest(root, &path))
    }

    /// The copies that are still as berth left them.
    pub(crate) fn untouched(&self, root: &Path) -> impl Iterator<Item = &PathBuf> {
        self.copies.keys().filter(move |relative| self.is_untouched(root, relative))
    }

    /// Adds what another sandbox has written into the same worktree.
    pub(crate) fn merge(&mut self, other: Self) {
        self.copies.extend(other.copies);
        for (file, substitutions) in other.edits {
            self.edits.entry(file).or_default().extend(substitutions);
        }
    }

    /// The copies that someone has changed. One that was deleted holds nothing to lose, and a
    /// change in a copied folder is most likely a tool's.
    pub(crate) fn edited(&self, root: &Path) -> impl Iterator<Item = &PathBuf> {
        let changed = move |relative: &&PathBuf| {
            root.join(relative).symlink_metadata().is_ok() && !self.is_untouched(root, relative)
        };
        self.copied_singly().filter(changed)
    }

    /// Whether an edit of this file stays in the worktree: no link leads to it or on from it.
    pub(crate) fn may_edit(root: &Path, relative: &Path) -> bool {
        let path = root.join(relative);
        paths::resolve(&path) == path && (path.is_file() || path.symlink_metadata().is_err())
    }

    /// Gives a file this text, keeping its mode and owner, or removes it for `None`. A new file is
    /// private. It does nothing where [`Self::may_edit`] says no.
    pub(crate) fn rewrite(root: &Path, relative: &Path, text: Option<&[u8]>) -> Result<()> {
        if !Self::may_edit(root, relative) {
            return Ok(());
        }
        let path = root.join(relative);
        let Some(text) = text else { return Ok(disk::remove_file(&path)?) };
        match path.metadata() {
            Ok(_) if overwrite(&path, text).is_ok() => Ok(()),
            Ok(_) if is_covered(&path) && !fs::read(&path).is_ok_and(|old| old == text) => {
                Err(withheld(relative))
            }
            Ok(model) => Ok(disk::write_like(&path, text, &model)?),
            Err(_) => Ok(disk::write_private(&path, text)?),
        }
    }

    /// Takes berth's edits back out of one file.
    pub(crate) fn restore(&self, root: &Path, relative: &Path) -> Result<()> {
        let path = root.join(relative);
        if !fs::symlink_metadata(&path).is_ok_and(|file| file.is_file()) {
            return Ok(());
        }
        match self.pristine(root, &path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Self::rewrite(root, relative, None)
            }
            text => Self::rewrite(root, relative, Some(&text.on("read", &path)?)),
        }
    }

    /// Takes berth's edits back out of every file. The copies stay.
    pub(crate) fn restore_all(&self, root: &Path) -> Result<()> {
        self.edits.keys().try_for_each(|relative| self.restore(root, relative))
    }
}

fn read_limited(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(READ_LIMIT).read_to_end(&mut bytes)?;
    Ok(bytes)
}
