//! Reading and writing berth's own files. Writes are atomic, and JSON files carry a version.

use std::fs::{self, DirBuilder, DirEntry, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, lchown};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::file_error::{FileError, FileResult, IoContext};

/// The name of the temporary file that a write fills and then renames. It is fixed, so that the
/// next write in the folder removes one that a kill left.
pub(crate) const DRAFT: &str = ".berth-draft";
/// The name of the temporary file or folder that a copy fills and then renames.
pub(crate) const COPY_DRAFT: &str = ".berth-copy";

/// A JSON file format that later releases must go on reading.
pub(crate) trait Stored: Serialize + DeserializeOwned {
    /// The newest version that this release understands, and the one that it writes.
    const VERSION: u32;
}

/// A stored file's content, with the version of its format beside it.
#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

/// Reads the version alone, since the rest of a newer file may not parse.
#[derive(Deserialize)]
struct VersionOnly {
    version: u32,
}

/// Reads a stored file, or `None` if there is none. A damaged or newer file is an error.
pub(crate) fn load<T: Stored>(path: &Path) -> FileResult<Option<T>> {
    let Some(bytes) = read(path)? else { return Ok(None) };
    let damaged = |error: serde_json::Error| FileError::Damaged {
        path: path.into(),
        reason: error.to_string(),
    };

    let VersionOnly { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if version > T::VERSION {
        return Err(FileError::NewerFormat { path: path.to_owned(), version, known: T::VERSION });
    }
    serde_json::from_slice(&bytes).map(Some).map_err(damaged)
}

/// Fails if a stored file exists and cannot be read.
pub(crate) fn check<T: Stored>(path: &Path) -> FileResult<()> {
    load::<T>(path).map(drop)
}

/// Writes a stored file in the current version of its format, for its owner alone to read.
pub(crate) fn save<T: Stored>(path: &Path, content: &T) -> FileResult<()> {
    let versioned = Versioned { version: T::VERSION, content };
    let json = serde_json::to_vec_pretty(&versioned).map_err(io::Error::from).on("write", path)?;
    write_private(path, &json)
}

/// A file's bytes, or `None` if there is no such file.
pub(crate) fn read(path: &Path) -> FileResult<Option<Vec<u8>>> {
    unless_missing(fs::read(path)).on("read", path)
}

/// A text file without its byte-order mark, or `None` if there is no such file.
pub(crate) fn read_text(path: &Path) -> FileResult<Option<String>> {
    Ok(read(path)?.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}

/// Writes a file that only its owner can read.
pub(crate) fn write_private(path: &Path, bytes: &[u8]) -> FileResult<()> {
    write(path, bytes, Permissions::from_mode(0o600))
}

/// Replaces a file in one step. A file that already holds these bytes is left untouched.
pub(crate) fn write(path: &Path, bytes: &[u8], permissions: Permissions) -> FileResult<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    replace_file(path, bytes, permissions).on("write", path)
}

/// Writes a file with the mode of `model`, and with its owner if this user may give files away.
pub(crate) fn write_like(path: &Path, bytes: &[u8], model: &fs::Metadata) -> FileResult<()> {
    write(path, bytes, model.permissions())?;
    // Even a `chown` that changes nothing marks the file as changed, and so has images built again.
    let owner = |file: &fs::Metadata| (file.uid(), file.gid());
    if path.symlink_metadata().is_ok_and(|file| owner(&file) != owner(model)) {
        let _ = lchown(path, Some(model.uid()), Some(model.gid()));
    }
    Ok(())
}

/// Writes the folder's draft, renames it to `path`, and makes the rename durable.
fn replace_file(path: &Path, bytes: &[u8], permissions: Permissions) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let draft = folder.join(DRAFT);

    // A folder has only one draft, so writers in it wait for each other.
    let locked_folder = File::open(folder)?;
    locked_folder.lock()?;

    let replaced = write_draft(&draft, bytes, permissions).and_then(|()| fs::rename(&draft, path));
    if replaced.is_err() {
        let _ = fs::remove_file(&draft);
    }
    replaced?;
    locked_folder.sync_all()
}

/// Creates the draft afresh, so that a link in its place is never followed.
fn write_draft(draft: &Path, bytes: &[u8], permissions: Permissions) -> io::Result<()> {
    unless_missing(fs::remove_file(draft))?;
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(draft)?;
    file.write_all(bytes)?;
    file.set_permissions(permissions)?;
    file.sync_all()
}

/// Creates a folder and its missing parents, for their owner alone to enter.
pub(crate) fn create_private_dir(path: &Path) -> FileResult<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).on("create", path)
}

/// Removes a file or a link, if it exists.
pub(crate) fn remove_file(path: &Path) -> FileResult<()> {
    unless_missing(fs::remove_file(path)).map(drop).on("remove", path)
}

/// Removes a folder with all that is in it, if it exists.
pub(crate) fn remove_dir(path: &Path) -> FileResult<()> {
    // An empty one need not be readable.
    let removed = fs::remove_dir(path).or_else(|_| fs::remove_dir_all(path));
    unless_missing(removed).map(drop).on("remove", path)
}

/// Whether `path` is a folder that this user may not list, as a container's own often is.
pub(crate) fn is_unreadable_folder(path: &Path) -> bool {
    fs::read_dir(path).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
        && path.symlink_metadata().is_ok_and(|file| file.is_dir())
}

/// Removes a file or a whole folder, if it exists.
pub(crate) fn remove_file_or_dir(path: &Path) -> FileResult<()> {
    if path.is_dir() { remove_dir(path) } else { remove_file(path) }
}

/// Removes the folders at and below `path` that hold no file.
pub(crate) fn remove_empty_folders(path: &Path) {
    let walk = walkdir::WalkDir::new(path).follow_root_links(false).contents_first(true);
    for entry in walk.into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
        let _ = fs::remove_dir(entry.path());
    }
}

/// Whether `path` is a folder with something in it. One that cannot be listed counts as such.
pub(crate) fn has_entries(path: &Path) -> bool {
    path.is_dir() && fs::read_dir(path).map_or(true, |mut entries| entries.next().is_some())
}

/// The entries of a folder that can be read. There are none if it cannot be listed.
pub(crate) fn readable_entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// The files in one of berth's folders, less those that are still being written or were set aside
/// as damaged.
pub(crate) fn stored_files_in(folder: &Path) -> Vec<String> {
    let names = readable_entries(folder).filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| !name.starts_with('.') && !name.contains(".damaged")).collect()
}

/// Whether nothing is at `path`. One that cannot be examined does not count as absent.
pub(crate) fn is_absent(path: &Path) -> bool {
    let error = path.symlink_metadata().err().map(|error| error.kind());
    matches!(error, Some(ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// Turns a "not found" error into `None`.
fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_that_a_kill_left_is_cleared_and_never_followed() {
        let folder = tempfile::tempdir().unwrap();
        let [file, other, draft] = ["file", "other", DRAFT].map(|name| folder.path().join(name));
        fs::write(&other, "kept").unwrap();
        std::os::unix::fs::symlink(&other, &draft).unwrap();
        write_private(&file, b"new").unwrap();
        assert_eq!([file, other].map(|path| fs::read_to_string(path).unwrap()), ["new", "kept"]);
        assert!(draft.symlink_metadata().is_err());
    }
}
