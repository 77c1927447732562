//! Walking a folder, and copying what is in it.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};
use walkdir::{DirEntry, WalkDir};

use super::disk;
use super::file_error::{FileError, FileResult, IoContext};
use super::git_pointer::is_linked_worktree;
use super::parallel::try_map;

/// A file, link or folder that a [`walk`] has come to.
pub(crate) struct TreeEntry {
    pub(crate) path: PathBuf,
    /// The path from the root of the walk.
    pub(crate) relative: PathBuf,
    pub(crate) metadata: Metadata,
}

/// Copies a file or a folder, whole or not at all.
pub(crate) fn copy_tree(source: &Path, destination: &Path) -> FileResult<()> {
    let draft = draft_of(destination);
    disk::remove_file_or_dir(&draft)?;

    if let Err(error) = copy_entries(source, &draft) {
        disk::remove_file_or_dir(&draft)?;
        return Err(error);
    }
    fs::rename(&draft, destination).on("write", destination)
}

/// Copies a file or a folder to the new path `destination`, on several threads, with its modes, times
/// and links. Returns the originals, in no particular order. A failure leaves a part of the copy.
pub(crate) fn copy_entries(source: &Path, destination: &Path) -> FileResult<Vec<TreeEntry>> {
    let copy_of = |entry: &TreeEntry| match entry.relative.as_os_str().is_empty() {
        true => destination.to_owned(),
        false => destination.join(&entry.relative),
    };
    // The walk makes each folder, before any thread can come to what is in it.
    let entries = walk(source, |_| true).map(|entry| {
        let entry = entry?;
        if entry.metadata.is_dir() {
            make_folder(&copy_of(&entry), &entry.metadata).on("copy", &entry.path)?;
        }
        Ok(entry)
    });
    let copied = try_map(entries, |entry| {
        if !entry.metadata.is_dir() {
            let copy = copy_of(&entry);
            copy_entry(&entry.path, &entry.metadata, &copy).on("copy", &entry.path)?;
            copy_times(&entry.metadata, &copy).on("copy", &entry.path)?;
        }
        Ok(entry)
    })?;

    for folder in copied.iter().filter(|entry| entry.metadata.is_dir()) {
        copy_times(&folder.metadata, &copy_of(folder)).on("copy", &folder.path)?;
    }
    Ok(copied)
}

/// Yields each file, link and folder at or below `root` whose path from there `is_wanted`. Links
/// are not followed. Linked worktrees are left out, since git would take a copy of one for the
/// original.
pub(crate) fn walk<'a>(
    root: &'a Path,
    is_wanted: impl Fn(&Path) -> bool + 'a,
) -> impl Iterator<Item = FileResult<TreeEntry>> + 'a {
    let should_visit = move |entry: &DirEntry| {
        let is_worktree = entry.file_type().is_dir() && is_linked_worktree(entry.path());
        !is_worktree && entry.path().strip_prefix(root).is_ok_and(&is_wanted)
    };
    let entries =
        WalkDir::new(root).follow_root_links(false).into_iter().filter_entry(should_visit);
    entries.filter_map(move |entry| describe_entry(root, entry).transpose())
}

/// One item of [`walk`], or `None` for a socket, pipe or device, which cannot be copied.
fn describe_entry(
    root: &Path,
    entry: Result<DirEntry, walkdir::Error>,
) -> FileResult<Option<TreeEntry>> {
    let path = entry.map(DirEntry::into_path).map_err(|error| FileError::Io {
        action: "read",
        path: error.path().unwrap_or(root).to_owned(),
        source: cause_of(error),
    })?;
    let metadata = path.symlink_metadata().on("read", &path)?;
    let relative = path.strip_prefix(root).unwrap_or(&path).to_owned();

    let can_be_copied = metadata.is_file() || metadata.is_dir() || metadata.is_symlink();
    Ok(can_be_copied.then_some(TreeEntry { path, relative, metadata }))
}

/// Why a walk has failed, without the path.
pub(crate) fn cause_of(error: walkdir::Error) -> io::Error {
    error.into_io_error().unwrap_or_else(|| io::Error::other("a loop of links"))
}

/// Copies one file or link, or makes an empty folder for a folder. `metadata` is that of `source`.
pub(crate) fn copy_entry(source: &Path, metadata: &Metadata, destination: &Path) -> io::Result<()> {
    if metadata.is_dir() {
        make_folder(destination, metadata)
    } else if metadata.is_symlink() {
        symlink(source.read_link()?, destination)
    } else {
        copy_file(source, metadata, destination)
    }
}

/// Makes a new file that shares its blocks with `source` until either is written to, or else a
/// plain copy.
fn copy_file(source: &Path, metadata: &Metadata, destination: &Path) -> io::Result<()> {
    let mut original = File::open(source)?;
    // macOS can clone only to a path. Elsewhere a failed try at that makes and removes a file, which
    // takes as long as the copy.
    if cfg!(target_os = "macos")
        && reflink_copy::reflink_file_to_path(&original, destination).is_ok()
    {
        return fs::set_permissions(destination, metadata.permissions());
    }

    let mut copy = File::options().write(true).create_new(true).mode(0o600).open(destination)?;
    if reflink_copy::reflink_file(&original, &copy).is_err() {
        io::copy(&mut original, &mut copy)?;
    }
    copy.set_permissions(metadata.permissions())
}

/// Gives `path` the times of `source`. A link is not followed.
fn copy_times(source: &Metadata, path: &Path) -> io::Result<()> {
    let times = Timestamps {
        last_access: Timespec { tv_sec: source.atime(), tv_nsec: source.atime_nsec() as _ },
        last_modification: Timespec { tv_sec: source.mtime(), tv_nsec: source.mtime_nsec() as _ },
    };
    Ok(utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Makes a folder with the mode of `source`, plus full access for its owner, who has to fill it.
pub(crate) fn make_folder(path: &Path, source: &Metadata) -> io::Result<()> {
    fs::create_dir(path)?;
    fs::set_permissions(path, Permissions::from_mode(source.permissions().mode() | 0o700))
}

/// The temporary path at which a copy is made before it is renamed to `destination`. The name is
/// fixed, so that a retry removes what a kill left.
pub(crate) fn draft_of(destination: &Path) -> PathBuf {
    destination.with_file_name(disk::COPY_DRAFT)
}

/// Whether the file at `path` is gone, or has changed since `time`.
pub(crate) fn was_touched_after(path: &Path, time: Duration) -> bool {
    let Ok(now) = path.symlink_metadata() else { return true };
    // A package manager's cache shares its files by hard links, and each new link moves the time
    // of the last change. Only writing moves the other.
    let (seconds, nanoseconds) = if now.is_file() && now.nlink() > 1 {
        (now.mtime(), now.mtime_nsec())
    } else {
        (now.ctime(), now.ctime_nsec())
    };
    i128::from(seconds) * 1_000_000_000 + i128::from(nanoseconds) > time.as_nanos().cast_signed()
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn a_copy_has_the_same_content_modes_times_and_links_and_shares_no_file() {
        let scratch = tempfile::tempdir().unwrap();
        let [source, copy] = ["source", "copy"].map(|name| scratch.path().join(name));
        for number in 0..300_u32 {
            let path = source.join(format!("{}/é {number}", number % 7));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, "x".repeat(number as usize * 100)).unwrap();
            let file = File::open(&path).unwrap();
            file.set_permissions(Permissions::from_mode(0o400 | number)).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::new(number.into(), number)).unwrap();
        }
        symlink("nowhere", source.join("link")).unwrap();
        fs::hard_link(source.join("1/é 1"), source.join("twin")).unwrap();
        copy_tree(&source, &copy).unwrap();

        let facts = |path: &Path| {
            let file = path.symlink_metadata().unwrap();
            (file.mode(), file.modified().unwrap(), fs::read(path).ok(), path.read_link().ok())
        };
        for original in walk(&source, |_| true).map(Result::unwrap) {
            let path = copy.join(&original.relative);
            assert!(facts(&path) == facts(&original.path), "{}", path.display());
            assert!(!path.is_file() || path.metadata().unwrap().nlink() == 1);
        }
    }
}
