//! Reading and writing in a folder that an agent can change at any moment.
//!
//! No link is followed, at any step of a path, and only regular files are opened. Anything else
//! counts as absent.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Dir, Mode, OFlags, linkat, mkdirat, openat, renameat, unlinkat};
use rustix::io::Errno;

use crate::base::disk::{self, DRAFT};
use crate::base::file_error::{FileResult, IoContext};

const OPEN: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK);
/// The most that is read of one file into memory.
const LARGEST_FILE: u64 = 512 << 20;
/// How many folders deep a listing goes.
const DEEPEST_LISTING: usize = 32;

/// A folder that an agent can write. Paths in it are relative, and have no `..`.
#[derive(Clone, Debug)]
pub(super) struct UntrustedFolder {
    path: PathBuf,
}

/// One of git's `.lock` files, which is removed when this is dropped.
#[derive(Debug)]
pub(super) struct LockFile {
    folder: OwnedFd,
    name: String,
}

impl Drop for LockFile {
    fn drop(&mut self) {
        let _ = unlinkat(&self.folder, &self.name, AtFlags::empty());
    }
}

impl UntrustedFolder {
    /// The agent must be unable to replace the folder at `path` itself.
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Whether a file or folder is at `path`.
    pub(super) fn has(&self, path: &str) -> FileResult<bool> {
        Ok(self.open_any(path)?.is_some())
    }

    pub(super) fn open(&self, path: &str) -> FileResult<Option<File>> {
        let is_regular = |file: &File| file.metadata().is_ok_and(|file| file.is_file());
        Ok(self.open_any(path)?.filter(is_regular))
    }

    pub(super) fn read(&self, path: &str) -> FileResult<Option<Vec<u8>>> {
        let Some(file) = self.open(path)? else { return Ok(None) };
        let mut bytes = Vec::new();
        file.take(LARGEST_FILE).read_to_end(&mut bytes).on("read", &self.path.join(path))?;
        Ok(Some(bytes))
    }

    /// A file's text without its last newline, which is empty if there is no such file.
    pub(super) fn text(&self, path: &str) -> FileResult<String> {
        Ok(String::from_utf8_lossy(&self.read(path)?.unwrap_or_default()).trim_end().to_owned())
    }

    /// The paths of all that is below `folder` and is no folder itself.
    pub(super) fn files_below(&self, folder: &str) -> FileResult<Vec<String>> {
        let mut files = Vec::new();
        let mut pending = vec![folder.to_owned()];
        while let Some(path) = pending.pop() {
            let names = self.open_folder(&path, false).and_then(|folder| {
                let entries = Dir::new(folder)?;
                let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into()));
                names.collect::<io::Result<Vec<String>>>()
            });
            match unless_absent(names).on("list", &self.path.join(&path))? {
                Some(names) if path.matches('/').count() < DEEPEST_LISTING => {
                    let names = names.iter().filter(|name| !name.starts_with('.'));
                    pending.extend(names.map(|name| format!("{path}/{name}")));
                }
                Some(_) => {}
                None => files.push(path),
            }
        }
        Ok(files)
    }

    /// Makes the file at `path` appear at `destination` too, if it is a regular one.
    pub(super) fn link_out(&self, path: &str, destination: &Path) -> FileResult<()> {
        let link = || {
            let (folder, name) = self.parent_of(path, false)?;
            if linkat(folder, name, rustix::fs::CWD, destination, AtFlags::empty()).is_ok() {
                return Ok(destination.symlink_metadata()?.is_file());
            }
            // Not every file system has hard links.
            let Ok(Some(mut file)) = self.open(path) else { return Ok(true) };
            io::copy(&mut file, &mut File::create(destination)?).map(|_| true)
        };
        if unless_absent(link()).on("copy", &self.path.join(path))? == Some(false) {
            disk::remove_file(destination)?;
        }
        Ok(())
    }

    pub(super) fn create_folder(&self, path: &str) -> FileResult<()> {
        self.open_folder(path, true).map(drop).on("create", &self.path.join(path))
    }

    /// Replaces a file in one step, unless it already holds these bytes.
    pub(super) fn write(&self, path: &str, bytes: &[u8]) -> FileResult<()> {
        if self.read(path)?.as_deref() == Some(bytes) {
            return Ok(());
        }
        self.replace(path, |file| file.write_all(bytes))
    }

    /// Replaces a file in one step with one that `fill` writes.
    pub(super) fn replace(
        &self,
        path: &str,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> FileResult<()> {
        let replace = || {
            let (folder, name) = self.parent_of(path, true)?;
            let _ = unlinkat(&folder, DRAFT, AtFlags::empty());
            let mut draft = self.create_in(&folder, DRAFT)?;
            fill(&mut draft)?;
            draft.sync_all()?;
            io::Result::Ok(renameat(&folder, DRAFT, &folder, name)?)
        };
        replace().on("write", &self.path.join(path))
    }

    /// Writes into the file that is at `path`, so that a mount over it stays.
    pub(super) fn overwrite(&self, path: &str, bytes: &[u8]) -> FileResult<File> {
        let overwrite = || {
            let (folder, name) = self.parent_of(path, false)?;
            let mut file = File::from(openat(folder, name, OPEN | OFlags::WRONLY, Mode::empty())?);
            file.write_all(bytes)?;
            file.set_len(bytes.len() as u64).map(|()| file)
        };
        overwrite().on("write", &self.path.join(path))
    }

    pub(super) fn remove(&self, path: &str) -> FileResult<()> {
        if self.open(path)?.is_none() {
            return Ok(());
        }
        let removed = self
            .parent_of(path, false)
            .and_then(|(folder, name)| Ok(unlinkat(folder, name, AtFlags::empty())?));
        unless_absent(removed).map(drop).on("remove", &self.path.join(path))
    }

    /// Takes git's lock on the file at `path`, or returns `None` if that cannot be had now.
    pub(super) fn lock(&self, path: &str) -> Option<LockFile> {
        let (folder, name) = self.parent_of(path, true).ok()?;
        let name = format!("{name}.lock");
        self.create_in(&folder, &name).ok()?;
        Some(LockFile { folder, name })
    }

    fn open_any(&self, path: &str) -> FileResult<Option<File>> {
        let opened = self.parent_of(path, false).and_then(|(folder, name)| {
            Ok(File::from(openat(folder, name, OPEN | OFlags::RDONLY, Mode::empty())?))
        });
        unless_absent(opened).on("open", &self.path.join(path))
    }

    fn create_in(&self, folder: &OwnedFd, name: &str) -> io::Result<File> {
        let flags = OPEN | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let file = openat(folder, name, flags, Mode::from_raw_mode(0o644))?;
        self.give_to_owner(&file);
        Ok(file.into())
    }

    /// The open folder that holds `path`, and the name in it.
    fn parent_of<'a>(&self, path: &'a str, create: bool) -> io::Result<(OwnedFd, &'a str)> {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        Ok((self.open_folder(parent, create)?, name))
    }

    fn open_folder(&self, path: &str, create: bool) -> io::Result<OwnedFd> {
        let mut folder = OwnedFd::from(File::open(&self.path)?);
        for name in path.split_terminator('/') {
            let is_new = create && mkdirat(&folder, name, Mode::from_raw_mode(0o755)).is_ok();
            folder = openat(folder, name, OPEN | OFlags::DIRECTORY, Mode::empty())?;
            if is_new {
                self.give_to_owner(&folder);
            }
        }
        Ok(folder)
    }

    /// Where berth runs as root, the agent is another user, who must be able to write here.
    fn give_to_owner(&self, file: &OwnedFd) {
        if let Ok(owner) = self.path.metadata() {
            let _ = fchown(file, Some(owner.uid()), Some(owner.gid()));
        }
    }
}

/// Turns the errors for a missing file, a link and a socket into `None`.
fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result.as_ref().err().and_then(Errno::from_io_error) {
        Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NXIO) => Ok(None),
        _ => result.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_lead_nowhere() {
        let temp = tempfile::tempdir().unwrap();
        let [inside, outside, copy] = ["in", "out", "copy"].map(|name| temp.path().join(name));
        fs::create_dir_all(inside.join("refs")).unwrap();
        fs::create_dir(&outside).unwrap();
        fs::write(outside.join("file"), "kept").unwrap();
        symlink(&outside, inside.join("refs/folder")).unwrap();
        symlink(outside.join("file"), inside.join("file")).unwrap();
        symlink(outside.join("file"), inside.join(DRAFT)).unwrap();

        let folder = UntrustedFolder::new(inside);
        for path in ["file", "refs/folder/file"] {
            assert_eq!(folder.read(path).unwrap(), None);
            folder.link_out(path, &copy).unwrap();
            assert!(copy.symlink_metadata().is_err());
            folder.remove(path).unwrap();
        }
        assert_eq!(folder.files_below("refs").unwrap(), ["refs/folder"]);
        assert!(folder.write("refs/folder/file", b"new").is_err());
        assert!(folder.lock("refs/folder/file").is_none());
        folder.write("file", b"new").unwrap();

        assert_eq!(folder.text("file").unwrap(), "new");
        assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(outside.join("file")).unwrap(), "kept");
    }
}
