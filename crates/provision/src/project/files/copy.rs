//! Copying from the main checkout into a worktree, without leaving either or losing an edit.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use detect::clean_path;

use super::block::refuse_block_in_main;
use super::in_place::{is_covered, overwrite, withheld};
use super::ledger::{Copied, DIGEST_LIMIT, Ledger, Stamp};
use super::setting_names::is_env_file;
use crate::base::file_error::IoContext;
use crate::base::tree::{TreeEntry, copy_entry, copy_tree, draft_of, make_folder, walk};
use crate::base::{disk, paths};
use crate::model::{Error, Event, NoticeKind, Observer, Problem, Result};

/// More copies than this are reported in one line.
const MOST_REPORTED_SINGLY: usize = 8;

/// Whether a running agent would find keys in a copy, given its original and its relative path.
pub(crate) type ShowsKeys<'a> = &'a dyn Fn(&Path, &Path) -> bool;

/// Copies files from the main checkout into a worktree, and records them in the ledger.
pub(crate) struct Copier<'a> {
    pub(crate) main: &'a Path,
    pub(crate) worktree: &'a Path,
    pub(crate) ledger: &'a mut Ledger,
    pub(crate) shows_keys: ShowsKeys<'a>,
    pub(crate) observer: Observer<'a>,
}

impl Copier<'_> {
    /// Brings the file or folder `to` up to date with `from`, and says whether that wrote anything.
    /// Both are relative to their roots.
    pub(crate) fn sync(&mut self, from: &Path, to: &Path) -> Result<bool> {
        let source = match self.link_target(to) {
            Some(target) if from == to => target,
            _ => self.source(from)?,
        };
        let wrote = self.sync_tree(&source, to, false, &BTreeSet::new())?;
        if wrote {
            self.report([to.to_owned()]);
        }
        Ok(wrote)
    }

    /// Syncs a path that a pattern has matched, without the folders in `except`, and says whether
    /// that wrote anything. It is for the caller to [`report`](Self::report) the copy.
    ///
    /// `in_folder` says that the path comes with a whole folder, whose files tools may change.
    pub(super) fn sync_listed(
        &mut self,
        relative: &Path,
        in_folder: bool,
        except: &BTreeSet<PathBuf>,
    ) -> Result<bool> {
        if relative.ancestors().any(|above| except.contains(above)) {
            return Ok(false);
        }
        if !in_folder && let Some(target) = self.link_target(relative) {
            return self.sync_tree(&target, relative, false, except);
        }
        // In a folder, a link is copied as a link.
        let source = match (relative.parent(), relative.file_name()) {
            (Some(folder), Some(name)) if in_folder => self.source(folder)?.join(name),
            _ => self.source(relative)?,
        };
        self.sync_tree(&source, relative, in_folder, except)
    }

    /// Fills an empty data folder or makes a database file, whole or not at all. From then on it is
    /// the stack's: copying single files into a database's folder later would ruin it.
    pub(super) fn seed(&mut self, from: &Path, to: &Path) -> Result<()> {
        let source = self.source(from)?;
        let path = self.worktree.join(to);
        if self.is_users_link(to) || path.is_file() || disk::has_entries(&path) {
            return Ok(());
        }
        copy_tree(&source, &self.destination(to)?)?;
        self.report([to.to_owned()]);
        Ok(())
    }

    /// Tells the observer what was copied.
    pub(super) fn report(&self, copied: impl IntoIterator<Item = PathBuf>) {
        let mut copied: Vec<_> = copied.into_iter().collect();
        if copied.len() > MOST_REPORTED_SINGLY {
            let first = copied.remove(0);
            (self.observer)(NoticeKind::CopiedMany { first, more: copied.len() }.into());
            return;
        }
        for path in copied {
            (self.observer)(NoticeKind::Copied { path }.into());
        }
    }

    /// Puts a copy of the file `target` in the place of the link at `relative`.
    pub(super) fn replace_link(&mut self, target: &Path, relative: &Path) -> Result<()> {
        refuse_block_in_main(target)?;
        let metadata = target.metadata().on("read", target)?;
        self.place(target, &metadata, relative)?;

        let digest = Ledger::default().digest(self.main, target);
        self.record(&metadata, relative, digest, false)?;
        if let Some(copied) = self.ledger.copies.get_mut(relative) {
            let is_counterpart = target == self.main.join(relative);
            copied.linked_to = (!is_counterpart).then(|| target.to_owned());
        }
        (self.observer)(NoticeKind::LinkReplaced { path: relative.to_owned() }.into());
        Ok(())
    }

    /// The file that a link at `relative` led to before berth replaced it, if that is still there.
    fn link_target(&self, relative: &Path) -> Option<PathBuf> {
        let target = self.ledger.copies.get(relative)?.linked_to.clone()?;
        (target.is_file() && paths::resolve(&target) == target).then_some(target)
    }

    /// Syncs everything at or below the absolute path `source`, and says whether it wrote anything.
    fn sync_tree(
        &mut self,
        source: &Path,
        to: &Path,
        in_folder: bool,
        except: &BTreeSet<PathBuf>,
    ) -> Result<bool> {
        if self.is_users_link(to) {
            return Ok(false);
        }

        // What a tool has deleted from its folder does not come back, unless all of it is gone.
        let keeps_deletions = in_folder && disk::has_entries(&self.worktree.join(to));
        let mut wrote = false;
        let is_wanted = |inner: &Path| except.is_empty() || !except.contains(&to.join(inner));
        for entry in walk(source, is_wanted) {
            let TreeEntry { path, relative: inner, metadata } = entry?;
            let relative = clean_path(&to.join(inner));
            let was_deleted = keeps_deletions
                && self.ledger.has_copies_in(&relative)
                && self.worktree.join(&relative).symlink_metadata().is_err();
            if was_deleted {
                continue;
            }

            wrote |= if metadata.is_dir() {
                self.sync_folder(&relative, &metadata)?
            } else {
                self.sync_file(&path, &metadata, &relative, in_folder && !is_env_file(&relative))?
            };
        }
        Ok(wrote)
    }

    /// Creates a folder if it is missing, and says whether it was.
    fn sync_folder(&self, relative: &Path, source: &Metadata) -> Result<bool> {
        if self.worktree.join(relative).symlink_metadata().is_ok() {
            return Ok(false);
        }
        let destination = self.destination(relative)?;
        make_folder(&destination, source).on("create", &destination)?;
        Ok(true)
    }

    /// Copies one file unless the copy is current or has been edited, and says whether it did.
    fn sync_file(
        &mut self,
        source: &Path,
        metadata: &Metadata,
        relative: &Path,
        mut in_folder: bool,
    ) -> Result<bool> {
        let path = self.worktree.join(relative);
        // A file that holds only berth's block counts as absent.
        let is_absent = path.symlink_metadata().is_err()
            || (self.ledger.edits.contains_key(relative)
                && self.ledger.pristine(self.worktree, &path).is_err());

        // A file that the project names is the user's to edit, whichever folder it came with.
        if let Some(copied) = self.ledger.copies.get_mut(relative) {
            copied.in_folder &= in_folder;
            in_folder = copied.in_folder;
        }
        let known = self.ledger.copies.get(relative);
        if !is_absent && known.is_some_and(|copied| copied.source == Stamp::from(metadata)) {
            return Ok(false);
        }

        if is_env_file(relative) {
            refuse_block_in_main(source)?;
        }
        let digest = Ledger::default().digest(self.main, source);
        let is_same =
            !is_absent && digest.is_some() && digest == self.ledger.digest(self.worktree, &path);
        let is_edited =
            !is_absent && !is_same && !self.ledger.is_untouched(self.worktree, relative);
        if is_edited {
            let has_changed = |copied: &Copied| digest.is_none() || copied.digest != digest;
            if !in_folder && known.is_some_and(has_changed) {
                (self.observer)(NoticeKind::EditKept { path: relative.to_owned() }.into());
            }
            return Ok(false);
        }

        if !is_same {
            match self.place(source, metadata, relative) {
                // The older copy will do for now.
                Err(Error::Refused(problem)) if !is_absent => {
                    (self.observer)(Event::Warning(*problem));
                    return Ok(false);
                }
                placed => placed?,
            }
        }
        self.record(metadata, relative, digest, in_folder)?;
        Ok(!is_same)
    }

    /// Writes the copy in one step. A link in its place is replaced, and not written through.
    fn place(&self, source: &Path, metadata: &Metadata, relative: &Path) -> Result<()> {
        let destination = self.destination(relative)?;
        let is_covered = is_covered(&destination);
        if !is_covered && (self.shows_keys)(source, relative) {
            return Err(withheld(relative));
        }
        let has_same_mode = |old: Metadata| old.permissions() == metadata.permissions();
        if metadata.is_file()
            && metadata.len() <= DIGEST_LIMIT
            && destination.symlink_metadata().is_ok_and(has_same_mode)
            && fs::read(source).and_then(|bytes| overwrite(&destination, &bytes)).is_ok()
        {
            return Ok(());
        }
        if is_covered {
            return Err(withheld(relative));
        }

        let draft = draft_of(&destination);
        disk::remove_file(&draft)?;

        let placed =
            copy_entry(source, metadata, &draft).and_then(|()| fs::rename(&draft, &destination));
        if placed.is_err() {
            let _ = fs::remove_file(&draft);
        }
        Ok(placed.on("copy", source)?)
    }

    /// Enters a copy in the ledger.
    fn record(
        &mut self,
        source: &Metadata,
        relative: &Path,
        digest: Option<String>,
        in_folder: bool,
    ) -> Result<()> {
        let path = self.worktree.join(relative);
        let written = Stamp::from(&path.symlink_metadata().on("read", &path)?);
        let linked_to = self.link_target(relative);
        let copied = Copied { source: source.into(), written, digest, in_folder, linked_to };
        self.ledger.copies.insert(relative.to_owned(), copied);
        Ok(())
    }

    /// The real path to copy from. A link that leads out of the main checkout is refused.
    fn source(&self, relative: &Path) -> Result<PathBuf> {
        let real = paths::resolve(&self.main.join(relative));
        if real.starts_with(self.main) {
            return Ok(real);
        }
        Err(Problem::new(format!(
            "{} is not copied: in the main checkout a link leads from it to {}",
            relative.display(),
            real.display()
        ))
        .hint("make the same link in the worktree, or copy the file there yourself")
        .refused())
    }

    /// The real path to write to, after creating its folders with the main checkout's modes. A link
    /// that leads out of the worktree is refused.
    fn destination(&self, relative: &Path) -> Result<PathBuf> {
        let path = self.worktree.join(relative);
        let folder = paths::resolve(path.parent().unwrap_or(self.worktree));
        if !folder.starts_with(self.worktree) {
            let message =
                format!("{} is not written: a link leads out of the worktree", relative.display());
            return Err(Problem::new(message).refused());
        }

        let missing: Vec<_> = folder.ancestors().take_while(|above| !above.exists()).collect();
        for folder in missing.into_iter().rev() {
            let original = self.main.join(folder.strip_prefix(self.worktree).unwrap_or(folder));
            match original.metadata().ok().filter(Metadata::is_dir) {
                Some(original) => make_folder(folder, &original).on("create", folder)?,
                None => fs::create_dir(folder).on("create", folder)?,
            }
        }
        Ok(folder.join(path.file_name().unwrap_or_default()))
    }

    /// Whether `relative` is a link that berth did not put there.
    fn is_users_link(&self, relative: &Path) -> bool {
        self.worktree.join(relative).is_symlink() && !self.ledger.copies.contains_key(relative)
    }
}
