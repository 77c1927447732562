//! Parts of locations, where there is no shell: one archive for each path that is copied.

use std::fs;
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use futures_util::TryStreamExt;

use super::archive::{Archive, Holder};
use super::error::{DataError, Result};
use super::location::{Access, Location};
use super::part::{Part, folders_above};
use crate::Error;
use crate::engine::BULK;

impl Archive<'_> {
    /// The paths that make up a part of the location just now.
    pub(super) async fn pick(&self, holder: &Holder<'_>, part: &Part) -> Result<Vec<PathBuf>> {
        match (part, holder.location) {
            (Part::All, _) => Ok(vec![PathBuf::new()]),
            (Part::Filtered(filter), location) => filter.pick(location, &self.list(holder).await?),
            (Part::Named(names), Location::Folder(folder)) => {
                let existing = names.iter().filter(|name| folder.join(name).exists());
                Ok(existing.map(PathBuf::from).collect())
            }
            (Part::Named(names), Location::Volume(_)) => {
                let mut entries = self.list(holder).await?;
                entries.retain(|path| names.iter().any(|name| path == name));
                Ok(entries)
            }
        }
    }

    /// Every path in the location. The engine reads what this user may not.
    async fn list(&self, holder: &Holder<'_>) -> Result<Vec<PathBuf>> {
        let read = async |_| {
            let mut spool = tempfile::tempfile()?;
            let mut stream = self.download(holder, Path::new(""));
            while let Some(chunk) = stream.try_next().await? {
                spool.write_all(&chunk)?;
            }
            spool.rewind()?;
            let mut paths = Vec::new();
            // The first entry is the top folder, whose name begins every path.
            for entry in tar::Archive::new(spool).entries_with_seek()?.skip(1) {
                paths.push(entry?.path()?.components().skip(1).collect());
            }
            Ok(paths)
        };
        Ok(self.engine.call(format!("list {}", holder.location), BULK, read).await?)
    }

    /// Deletes a part of each location.
    pub(super) async fn empty_parts(&self, parts: Vec<(&Holder<'_>, &Part)>) -> Result<()> {
        let whole = parts.iter().filter(|(_, part)| **part == Part::All);
        self.empty(whole.map(|(holder, _)| *holder).collect()).await?;
        for (holder, part) in parts.iter().filter(|(_, part)| **part != Part::All) {
            self.remove_part(holder, part).await?;
        }
        Ok(())
    }

    /// Deletes a part of a folder. The archive API cannot, so this process does.
    async fn remove_part(&self, holder: &Holder<'_>, part: &Part) -> Result<()> {
        for path in self.pick(holder, part).await? {
            let Location::Folder(folder) = holder.location else {
                return Err(DataError::NeedsShell(holder.location.clone()));
            };
            let path = folder.join(path);
            match remove(&path) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied && is_folder(&path) => {
                    let inner = Location::folder(&path);
                    self.empty(vec![&self.hold(&inner, Access::Write).await?]).await?;
                    fs::remove_dir(&path).map_err(Error::path(&path))?;
                }
                outcome => outcome.map_err(Error::path(&path))?,
            }
        }
        Ok(())
    }
}

/// Makes the folders that `paths` are to be unpacked in.
pub(super) fn create_parents(location: &Location, paths: &[PathBuf]) -> Result<()> {
    if let Location::Folder(top) = location {
        for folder in folders_above(paths).into_iter().map(|folder| top.join(folder)) {
            fs::create_dir_all(&folder).map_err(Error::path(&folder))?;
        }
    }
    Ok(())
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

fn remove(path: &Path) -> io::Result<()> {
    if is_folder(path) { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}
