//! Finding out what a step has changed besides the data. A copy of the data lacks that, and so does
//! a container that is made anew, so the step has to run again there.
//!
//! A service may write while the step runs, and that is put down to the step. It costs a run too
//! many, and never a result.

use std::path::{Path, PathBuf};
use std::time::Duration;

use detect::clean_path;
use runtime::data::Location;
use runtime::{ContainerDetails, MountKind};
use walkdir::{DirEntry, WalkDir};

use super::digest::changed_at;
use crate::base::disk;
use crate::base::labels::COMPOSE_VOLUME;
use crate::config::SetupStep;
use crate::data::{Contents, contents_of};
use crate::isolate::is_socket_volume;
use crate::model::{Place, Result};
use crate::state::{Host, Slot};

/// The folders, at any depth, in which nothing counts as a step's result.
const SCRATCH_FOLDERS: [&str; 7] = [".cache", ".git", "__pycache__", "cache", "log", "logs", "tmp"];
/// The endings of the files that do not count.
const SCRATCH_ENDINGS: [&str; 5] = ["log", "pid", "pyc", "sock", "swp"];
/// The paths of a container that hold only what its running programs need.
const RUNTIME_PATHS: [&str; 8] = [
    "/dev",
    "/run",
    "/sbin/docker-init",
    "/usr/sbin/docker-init",
    "/root/.mongodb",
    "/var/lib/mysql-files",
    "/var/lock",
    "/var/run",
];
/// How far the file system's clock may lag behind the system's.
const CLOCK_LAG: Duration = Duration::from_millis(10);

/// Where a step's result is.
pub(crate) struct Effects {
    /// Whether all of it is in the data.
    pub(crate) is_data_only: bool,
    /// The container with which part of it would be lost.
    pub(crate) container: Option<String>,
}

impl Effects {
    /// The effects of `step`, which `began` at that time, and ran in `container` if that stays.
    pub(crate) async fn of(
        host: &Host,
        slot: &Slot,
        step: &SetupStep,
        container: Option<&str>,
        began: Duration,
    ) -> Result<Self> {
        if step.once {
            return Ok(Self { is_data_only: true, container: None });
        }

        let data = contents_of(host, slot).await?;
        let own = data.services().find(|each| Some(each.id.as_str()) == container);
        let is_in_container = match own {
            Some(own) => has_other_volume(own, &data) || has_changed_files(host, own).await,
            // The container of a `run` is gone, and may have had any of the stack's volumes.
            None if step.service.is_some() => {
                let volumes = host.engine().await?.volumes(&slot.labels()).await?;
                volumes.iter().any(|volume| {
                    volume.labels.get(COMPOSE_VOLUME).is_some()
                        && is_other_volume(&volume.name, &data)
                })
            }
            None => false,
        };
        Ok(Self {
            is_data_only: !is_in_container
                && step.outputs.is_empty()
                && changed_worktree_file(slot.worktree(), &data, began).is_none(),
            container: own.filter(|_| is_in_container).map(|own| own.id.clone()),
        })
    }
}

/// The outputs of `step` that have something in them.
pub(super) fn filled_outputs(worktree: &Path, step: &SetupStep) -> Vec<PathBuf> {
    let outputs = step.outputs.iter().map(|output| clean_path(output));
    outputs.filter(|output| is_filled(&worktree.join(output))).collect()
}

/// An empty folder does not count, as the engine makes one where a mount needs it.
pub(super) fn is_filled(output: &Path) -> bool {
    output.is_file() || disk::has_entries(output)
}

/// Whether `container` can write to a volume that copies leave out, such as one with packages.
fn has_other_volume(container: &ContainerDetails, data: &Contents) -> bool {
    let volumes = container.mounts.iter().filter(|mount| mount.kind == MountKind::Volume);
    volumes.filter(|mount| mount.writable).any(|mount| is_other_volume(&mount.source, data))
}

fn is_other_volume(name: &str, data: &Contents) -> bool {
    !is_socket_volume(name) && !data.places.values().any(|place| *place == Location::volume(name))
}

/// Whether the container's own files differ from its image's. If the engine cannot say, they may.
async fn has_changed_files(host: &Host, container: &ContainerDetails) -> bool {
    !lasting_changes(host, container).await.is_ok_and(|paths| paths.is_empty())
}

/// The paths at which a container differs from its image, less scratch and mount points.
pub(crate) async fn lasting_changes(
    host: &Host,
    container: &ContainerDetails,
) -> Result<Vec<PathBuf>> {
    let changed = host.engine().await?.changed_paths(&container.id).await?;
    let mounts: Vec<_> = container.mounts.iter().map(|mount| Path::new(&mount.target)).collect();
    Ok(lasting_among(changed.iter().map(Path::new).collect(), &mounts))
}

fn lasting_among(mut changed: Vec<&Path>, mounts: &[&Path]) -> Vec<PathBuf> {
    // A folder is listed with each change in it, and sorts right before the first.
    changed.sort();
    let is_leaf =
        |index: usize| changed.get(index + 1).is_none_or(|n| !n.starts_with(changed[index]));
    let leaves = (0..changed.len()).filter(|index| is_leaf(*index)).map(|index| changed[index]);
    let lasts = |path: &&Path| {
        !path.ancestors().any(is_scratch)
            && !mounts.iter().any(|mount| path.starts_with(mount) || mount.starts_with(path))
    };
    leaves.filter(lasts).map(Path::to_owned).collect()
}

/// A file of the worktree that is not data, and has been written since `began`.
pub(crate) fn changed_worktree_file(
    worktree: &Path,
    data: &Contents,
    began: Duration,
) -> Option<PathBuf> {
    let may_count = |entry: &DirEntry| {
        let path = entry.path().strip_prefix(worktree).unwrap_or(entry.path());
        // This takes in the journal beside a database file.
        let is_data = |place: &Path| {
            let rest = path
                .as_os_str()
                .as_encoded_bytes()
                .strip_prefix(place.as_os_str().as_encoded_bytes());
            rest.is_some_and(|rest| matches!(rest, b"" | b"-wal" | b"-shm" | b"-journal"))
        };
        !is_scratch(path) && !data.places.keys().filter_map(Place::path).any(is_data)
    };
    let entries = WalkDir::new(worktree).min_depth(1).into_iter().filter_entry(may_count).flatten();
    let mut files = entries.filter(|entry| !entry.file_type().is_dir());
    let is_new = |file: &DirEntry| {
        file.path().symlink_metadata().is_ok_and(|about| changed_at(&about) + CLOCK_LAG >= began)
    };
    Some(files.find(is_new)?.path().strip_prefix(worktree).ok()?.to_owned())
}

/// Whether `path` is of a log, a cache or a temporary file, or of a folder of those.
pub(crate) fn is_scratch(path: &Path) -> bool {
    SCRATCH_FOLDERS.iter().any(|name| path.ends_with(name))
        || RUNTIME_PATHS.iter().any(|runtime| path.starts_with(runtime))
        || path.extension().is_some_and(|ending| SCRATCH_ENDINGS.iter().any(|each| ending == *each))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lasts(changed: &str) -> bool {
        !lasting_among(changed.split(' ').map(Path::new).collect(), &[Path::new("/srv/app")])
            .is_empty()
    }

    #[test]
    fn scratch_and_mount_points_are_no_result() {
        assert!(!lasts("/tmp /tmp/x /run /run/pg /srv /srv/app /var /var/log /var/log/a"));
        assert!(!lasts("/usr /usr/lib /usr/lib/__pycache__ /usr/lib/__pycache__/os.pyc"));
        assert!(lasts("/usr /usr/lib /usr/lib/__pycache__ /usr/lib/six.py"));
        assert!(lasts("/srv /srv/app /srv/app-tools"));
    }
}
