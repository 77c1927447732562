//! Volumes and host folders: checking that they are safe to change, and mounting them.

use std::path::PathBuf;
use std::{fmt, fs, io};

use bollard::models::{
    ContainerSummary, HostConfig, Mount, MountBindOptions, MountPoint, MountType,
};

use super::error::{DataError, Result, invalid};
use crate::container::host_source;
use crate::path::clean;
use crate::{ContainerState, Engine, Error, Labels, blocking};

/// A place that holds data.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Location {
    /// A volume, named or anonymous, by its name on the engine.
    Volume(String),
    /// A folder of the host. File systems that are mounted inside it are not part of it.
    Folder(PathBuf),
}

/// What a container may do with a location.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

impl Location {
    /// The volume of this name.
    pub fn volume(name: impl Into<String>) -> Self {
        Self::Volume(name.into())
    }

    /// The host's folder at this path.
    pub fn folder(path: impl Into<PathBuf>) -> Self {
        Self::Folder(path.into())
    }

    /// Whether a change to one can change the other. Both must be resolved.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Folder(a), Self::Folder(b)) => a.starts_with(b) || b.starts_with(a),
            _ => self == other,
        }
    }

    /// Adds it to a container's mounts, at `path`.
    pub(super) fn mount(&self, host: &mut HostConfig, path: &str, access: Access) {
        match self {
            // A bind string marks even an anonymous volume as borrowed, so that removing the
            // container spares it. Without `nocopy`, an empty one is filled from the image.
            Self::Volume(name) => {
                let mode = if access == Access::Read { "ro" } else { "rw" };
                host.binds.get_or_insert_default().push(format!("{name}:{path}:{mode},nocopy"));
            }
            // Unlike a bind string, this takes any path, and never creates it.
            Self::Folder(folder) => host.mounts.get_or_insert_default().push(Mount {
                typ: Some(MountType::BIND),
                source: Some(folder.to_string_lossy().into_owned()),
                target: Some(path.to_owned()),
                read_only: Some(access == Access::Read),
                bind_options: Some(MountBindOptions {
                    non_recursive: Some(true),
                    ..Default::default()
                }),
                ..Default::default()
            }),
        }
    }

    /// Whether `mount` shows this location, or something inside it.
    fn holds(&self, mount: &MountPoint, container: &ContainerSummary) -> bool {
        match self {
            Self::Volume(name) => mount.name.as_ref() == Some(name),
            Self::Folder(folder) => fs::canonicalize(host_source(mount, container.labels.as_ref()))
                .is_ok_and(|source| source.starts_with(folder)),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Volume(name) => write!(f, "volume {name}"),
            Self::Folder(path) => write!(f, "folder {}", path.display()),
        }
    }
}

impl Engine {
    /// Checks that `location` exists, since mounting a volume would create it, and returns it with
    /// a folder's real path.
    pub(super) async fn resolve(&self, location: &Location, access: Access) -> Result<Location> {
        let missing = || DataError::Missing(location.clone());
        let unusable = |reason| invalid(format!("cannot use {location}: {reason}"));
        match location {
            Location::Volume(name) => {
                let is_legal = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
                if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_legal) {
                    return Err(unusable("that is not a volume's name"));
                }
                self.inspect_volume(name).await?.map(|_| location.clone()).ok_or_else(missing)
            }
            Location::Folder(path) => match fs::canonicalize(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Err(missing()),
                Err(error) => Err(Error::path(path)(error).into()),
                Ok(real) if !real.is_dir() => Err(unusable("it is a file")),
                Ok(real) if real.parent().is_none() => Err(unusable("it is the root")),
                Ok(real) if real.to_str().is_none() => Err(unusable("its path is not UTF-8")),
                // A final slash would hide the link.
                Ok(_) if access == Access::Write && clean(path).is_symlink() => {
                    Err(unusable("it is a link, and what it points to would be lost"))
                }
                Ok(real) => Ok(Location::Folder(real)),
            },
        }
    }

    /// Refuses to go on while a running or paused container has one of `targets` mounted.
    pub(super) async fn require_idle(&self, targets: &[&Location]) -> Result<()> {
        let mut containers = self.list_containers(&Labels::new()).await?;
        containers.retain(|each| ContainerState::from_engine(each.state).is_active());
        let targets: Vec<Location> = targets.iter().copied().cloned().collect();
        // It resolves the source of every mount on the engine, and any of those disks can be slow.
        blocking::run(move || require_unmounted(&targets, containers)).await?
    }
}

/// Refuses if one of `containers` has one of `targets` mounted.
fn require_unmounted(targets: &[Location], containers: Vec<ContainerSummary>) -> Result<()> {
    for container in containers {
        let mounts = container.mounts.as_deref().unwrap_or_default();
        let is_mounted =
            |target: &&Location| mounts.iter().any(|mount| target.holds(mount, &container));
        if let Some(used) = targets.iter().find(is_mounted) {
            let name = container.names.into_iter().flatten().next().unwrap_or_default();
            let container = name.trim_start_matches('/').to_owned();
            return Err(DataError::InUse { location: used.clone(), container });
        }
    }
    Ok(())
}
