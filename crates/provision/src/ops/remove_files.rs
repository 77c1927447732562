//! Removing files and folders, also those that a container wrote as root.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use runtime::Labels;
use runtime::data::{Filter, Location, Part};

use crate::base::disk;
use crate::base::file_error::IoContext;
use crate::model::Result;
use crate::state::{Host, Slot};

/// Removes a file or folder. Where a container has written there as root, a helper with
/// `labels` does it, made from one of `images` if that will do.
pub(super) async fn remove_path(
    host: &Host,
    path: &Path,
    labels: &Labels,
    images: &[String],
) -> Result<()> {
    if path.is_symlink() || !path.is_dir() {
        return Ok(disk::remove_file(path)?);
    }
    empty_folder(host, path, labels, images).await?;
    Ok(disk::remove_dir(path)?)
}

/// Removes `paths`, which lie below `root`. One helper, as for [`remove_path`], takes all that
/// containers have written as root.
pub(super) async fn remove_paths_below(
    host: &Host,
    root: &Path,
    paths: &[PathBuf],
    labels: &Labels,
    images: &[String],
) -> Result<()> {
    let left = paths.iter().filter(|path| disk::remove_file_or_dir(path).is_err());
    let left = left.flat_map(|path| path.strip_prefix(root).map(Path::to_owned));
    let left = BTreeSet::from_iter(left);
    if left.is_empty() {
        return Ok(());
    }
    let is_left = Filter::new(move |all| {
        let inside = all.iter().filter(|path| path.ancestors().any(|above| left.contains(above)));
        Ok(inside.map(|path| path.to_path_buf()).collect())
    });
    let storage = host.engine().await?.storage(labels, images)?.with_host_programs();
    Ok(storage.empty_parts(&[(Location::folder(root), Part::Filtered(is_left))]).await?)
}

/// Removes everything in a folder that a container of `slot` may have written as root.
pub(super) async fn empty_slot_folder(host: &Host, slot: &Slot, folder: &Path) -> Result<()> {
    empty_folder(host, folder, &slot.labels(), &helper_images(slot)?).await
}

async fn empty_folder(
    host: &Host,
    folder: &Path,
    labels: &Labels,
    images: &[String],
) -> Result<()> {
    match remove_entries(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let storage = host.engine().await?.storage(labels, images)?.with_host_programs();
            Ok(storage.empty(&[Location::folder(folder)]).await?)
        }
        outcome => Ok(outcome.on("empty", folder)?),
    }
}

/// The images from which a helper container can be made.
pub(super) fn helper_images(slot: &Slot) -> Result<Vec<String>> {
    Ok(slot.dir.stack()?.unwrap_or_default().images.into_iter().collect())
}

fn remove_entries(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())?;
        } else {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
