//! The trash: `trash/` in the state directory, with a folder for each removed worktree.
//!
//! A worktree gets there by a rename. One on another file system goes to `.berth-trash` beside it
//! instead, and `trash/` has a link to that. A folder expires a week after its modification time.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use walkdir::WalkDir;

use super::registry::Registry;
use crate::base::file_error::IoContext;
use crate::base::names::first_unused;
use crate::base::{disk, paths};
use crate::model::Result;

const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// The name of the trash folder for a worktree that is on another file system than `trash/`.
pub(crate) const LOCAL_TRASH_FOLDER: &str = ".berth-trash";

/// One worktree's path in the trash. Nothing need be there yet.
#[derive(Clone, Debug)]
pub(crate) struct TrashEntry(PathBuf);

/// What a [`TrashEntry`] holds.
#[derive(Debug, Default)]
pub(crate) struct TrashContents {
    /// Where the files are, or `None` if there are none.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) files: u64,
    pub(crate) bytes: u64,
    /// The folders whose files could not be counted.
    pub(crate) unreadable: u64,
}

impl TrashEntry {
    pub(crate) fn new(home: &Path, name: &str) -> Self {
        Self(home.join("trash").join(name))
    }

    pub(crate) fn name(&self) -> String {
        self.0.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The entry's path in the state directory, which may be a link.
    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// The folder that holds the entry's files, with any link followed.
    pub(crate) fn folder(&self) -> PathBuf {
        paths::resolve(&self.0)
    }

    /// Moves `worktree` into the trash as this entry.
    pub(crate) fn move_in(&self, worktree: &Path) -> Result<()> {
        let trash = self.0.parent().unwrap_or(&self.0);
        disk::create_private_dir(trash)?;
        self.vacate(trash)?;
        match fs::rename(worktree, &self.0) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => self.take_beside(worktree),
            outcome => Ok(outcome.on("move to the trash", worktree)?),
        }
    }

    /// Moves `worktree` to `.berth-trash` beside it, and links this entry to it there.
    fn take_beside(&self, worktree: &Path) -> Result<()> {
        let trash = worktree.with_file_name(LOCAL_TRASH_FOLDER);
        let folder = trash.join(self.name());
        disk::create_private_dir(&trash)?;
        // The worktree may have been inside another checkout.
        fs::write(trash.join(".gitignore"), "*\n").on("write", &trash)?;
        symlink(&folder, &self.0).on("write", &self.0)?;
        Ok(fs::rename(worktree, &folder).on("move to the trash", worktree)?)
    }

    /// Frees this entry's path. Files that an interrupted removal left there get another name.
    fn vacate(&self, trash: &Path) -> Result<()> {
        if !self.0.exists() {
            return self.unlink();
        }
        let unused = first_unused(&self.name(), |name| trash.join(name).symlink_metadata().is_ok());
        Ok(fs::rename(&self.0, trash.join(unused)).on("rename", &self.0)?)
    }

    /// Removes the link to a folder that is gone, and `.berth-trash` once that is empty.
    pub(crate) fn unlink(&self) -> Result<()> {
        let Ok(folder) = self.0.read_link() else { return Ok(()) };
        if let Some(trash) = folder.parent().filter(|trash| trash.ends_with(LOCAL_TRASH_FOLDER))
            && fs::read_dir(trash).is_ok_and(|entries| entries.count() <= 1)
        {
            let _ = fs::remove_file(trash.join(".gitignore"));
            let _ = fs::remove_dir(trash);
        }
        Ok(disk::remove_file(&self.0)?)
    }

    /// Whether the entry still holds a whole worktree, whose removal can be undone.
    fn is_undecided(&self) -> bool {
        self.0.join(".git").exists()
    }

    /// Makes the removal final by deleting the worktree's `.git` file.
    pub(crate) fn make_final(&self) -> Result<()> {
        // This also sets the folder's modification time, from which its expiry is counted.
        Ok(disk::remove_file(&self.0.join(".git"))?)
    }

    /// Counts the entry's files and bytes, and removes it if it holds only empty folders.
    pub(crate) fn measure_and_tidy(&self) -> Result<TrashContents> {
        let folder = self.folder();
        let mut kept = TrashContents::default();
        for entry in WalkDir::new(&folder).into_iter().flatten() {
            if !entry.file_type().is_dir() {
                kept.files += 1;
                kept.bytes += entry.metadata().map_or(0, |file| file.len());
            }
        }

        if kept.files == 0 {
            disk::remove_empty_folders(&folder);
        }
        let left = WalkDir::new(&folder).into_iter().filter_entry(|it| it.file_type().is_dir());
        let unreadable = left.flatten().filter(|it| disk::is_unreadable_folder(it.path()));
        kept.unreadable = unreadable.count() as u64;
        if folder.exists() {
            kept.folder = Some(folder);
        } else {
            self.unlink()?;
        }
        Ok(kept)
    }

    /// Whether the entry has been in the trash for more than a week.
    pub(crate) fn is_expired(&self) -> bool {
        let modified = self.0.metadata().and_then(|folder| folder.modified());
        modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
    }
}

/// The entries of the trash, except those whose removal has not finished.
pub(crate) fn list_trash(home: &Path) -> Result<Vec<TrashEntry>> {
    let names = fs::read_dir(home.join("trash")).into_iter().flatten().flatten();
    let mut entries: Vec<_> = names.map(|entry| TrashEntry(entry.path())).collect();
    let records = Registry::read(home)?.map(|registry| registry.slots).unwrap_or_default();
    entries.retain(|entry| {
        let is_registered = records.iter().any(|record| entry.0.ends_with(record.project.as_str()));
        entry.0.is_dir() && !entry.is_undecided() && !is_registered
    });
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

/// Whether `dir` is in a worktree that has been moved to the trash.
pub(super) fn holds(home: &Path, dir: &Path) -> bool {
    let dir = paths::resolve(dir);
    dir.starts_with(paths::resolve(&home.join("trash")))
        || dir.iter().any(|name| name == LOCAL_TRASH_FOLDER)
}

/// Moves a worktree back from the trash, unless its removal is final.
pub(super) fn move_back(entry: &TrashEntry, worktree: &Path) -> Result<()> {
    if entry.is_undecided() {
        let folder = entry.folder();
        // A program that writes there may have made the folder anew.
        if worktree.is_dir() {
            merge(worktree, &folder).on("make room for the worktree at", worktree)?;
        }
        fs::rename(&folder, worktree).on("move back", &folder)?;
    }
    if entry.path().exists() { Ok(()) } else { entry.unlink() }
}

/// Moves all that `from` holds into `into`. A file whose name is taken gets `.new` added to it.
fn merge(from: &Path, into: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let mut target = into.join(entry.file_name());
        if entry.file_type()?.is_dir() && target.is_dir() && !target.is_symlink() {
            merge(&entry.path(), &target)?;
            continue;
        }
        while target.symlink_metadata().is_ok() {
            target.as_mut_os_string().push(".new");
        }
        fs::rename(entry.path(), target)?;
    }
    fs::remove_dir(from)
}
