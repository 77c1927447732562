//! Creating, measuring and emptying volumes and folders.

use std::path::Path;

use bollard::models::{HostConfig, Mount, MountType};
use futures_util::future::try_join_all;

use super::archive::Archive;
use super::error::{DataError, Result, invalid};
use super::helper_image::Purpose;
use super::location::{Access, Location};
use super::part::Part;
use super::shell_commands::Mounts;
use crate::{Engine, Labels};

/// Measures, empties and copies an engine's volumes and the host's folders.
///
/// Calls that look inside a location make helper containers, and remove them before they return.
#[derive(Debug, Clone)]
pub struct Storage {
    pub(super) engine: Engine,
    pub(super) labels: Labels,
    pub(super) images: Vec<String>,
    pub(super) uses_host_programs: bool,
}

impl Engine {
    /// Returns a [`Storage`] on this engine.
    ///
    /// Its helper containers carry `labels`, of which there must be some, and are made from one of
    /// `images`. Those are tried in order, at the cost of a container's start each, and never
    /// pulled. Any image with `sh` and the basic tools serves, and the list may be empty.
    pub fn storage(
        &self,
        labels: &Labels,
        images: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Storage> {
        labels.require_non_empty("make helper containers")?;
        let mut distinct = Vec::new();
        for image in images.into_iter().map(Into::into) {
            if !distinct.contains(&image) {
                distinct.push(image);
            }
        }
        let labels = labels.clone().with("berth.helper", "data");
        Ok(Storage { engine: self.clone(), labels, images: distinct, uses_host_programs: false })
    }
}

impl Storage {
    /// Lets a helper run the host's own `sh` and `cp`, mounted read-only, where the first image has
    /// no GNU `cp`. That takes a Linux host whose engine is local; elsewhere it changes nothing.
    #[must_use]
    pub fn with_host_programs(self) -> Self {
        Self { uses_host_programs: true, ..self }
    }

    /// Creates a volume. One of that name is accepted as it is if it has all of `labels`.
    pub async fn create_volume(&self, name: &str, labels: &Labels) -> Result<Location> {
        labels.require_non_empty("create a volume")?;
        if !self.engine.ensure_volume(name, labels).await? {
            let reason = "one exists that has other labels";
            return Err(invalid(format!("cannot create volume {name}: {reason}")));
        }
        Ok(Location::volume(name))
    }

    /// Removes a volume, whatever its labels; [`Engine::remove`] goes by label. One that is gone is
    /// no error. The engine refuses while any container has it, even a stopped one.
    pub async fn remove_volume(&self, name: &str) -> Result<()> {
        match self.engine.resolve(&Location::volume(name), Access::Write).await {
            Ok(_) => Ok(self.engine.remove_volume(name).await?),
            Err(DataError::Missing(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// The bytes that each location takes on disk. Without a shell it is the length of its
    /// archive, which is slow to learn and counts holes.
    pub async fn measure(&self, locations: &[Location]) -> Result<Vec<u64>> {
        let locations = self.resolve(locations, Access::Read).await?;
        let mut mounts = Mounts::default();
        let mounted: Vec<_> =
            locations.iter().map(|each| mounts.add(each, &Part::All, Access::Read)).collect();
        if let Some(mut shell) = self.shell(mounts.host, Purpose::Other).await? {
            let sizes = shell.sizes(&mounted).await;
            return shell.close(sizes).await;
        }
        let archive = Archive::open(&self.engine, &self.labels).await?;
        let sizes = archive.sizes(&locations).await;
        archive.close(sizes).await
    }

    /// When each location was made, in seconds since 1970. `None` where the file system or the
    /// helper's `stat` cannot say.
    pub async fn birth_times(&self, locations: &[Location]) -> Result<Vec<Option<u64>>> {
        let locations = self.resolve(locations, Access::Read).await?;
        let mut mounts = Mounts::default();
        let mounted: Vec<_> =
            locations.iter().map(|each| mounts.add(each, &Part::All, Access::Read)).collect();
        let Some(mut shell) = self.shell(mounts.host, Purpose::Search).await? else {
            return Ok(vec![None; locations.len()]);
        };
        let times = shell.birth_times(&mounted).await;
        shell.close(times).await
    }

    /// The free bytes where the engine keeps its volumes. Without a shell there is no way to ask.
    pub async fn free_space(&self) -> Result<Option<u64>> {
        const PATH: &str = "/berth/new";
        let anonymous = Mount {
            typ: Some(MountType::VOLUME),
            target: Some(PATH.to_owned()),
            ..Default::default()
        };
        let host = HostConfig { mounts: Some(vec![anonymous]), ..Default::default() };
        let Some(mut shell) = self.shell(host, Purpose::Other).await? else { return Ok(None) };
        let disks = shell.disks(&[Path::new(PATH)]).await;
        Ok(shell.close(disks).await?.first().map(|disk| disk.free))
    }

    /// Deletes all that the locations hold. Each keeps its own owner and mode, and links are
    /// removed, never followed. It refuses while a container runs on one of them.
    ///
    /// Without a shell it can empty folders but not volumes: see
    /// [`DataError::NeedsShell`].
    pub async fn empty(&self, locations: &[Location]) -> Result<()> {
        let whole = locations.iter().map(|location| (location.clone(), Part::All));
        self.empty_parts(&Vec::from_iter(whole)).await
    }

    /// Deletes a part of each location, as [`Storage::empty`] deletes all of it.
    pub async fn empty_parts(&self, parts: &[(Location, Part)]) -> Result<()> {
        let (locations, parts): (Vec<_>, Vec<_>) = parts.iter().cloned().unzip();
        let locations = self.resolve(&locations, Access::Write).await?;
        let pairs = || locations.iter().zip(&parts);
        let exclusive = pairs().filter(|(_, part)| !matches!(part, Part::Named(_)));
        let exclusive: Vec<_> = exclusive.map(|(location, _)| location).collect();
        self.engine.require_idle(&exclusive).await?;

        let mut mounts = Mounts::default();
        let mounted: Vec<_> =
            pairs().map(|(location, part)| mounts.add(location, part, Access::Write)).collect();
        let purpose =
            if exclusive.len() < parts.len() { Purpose::NamedFiles } else { Purpose::Other };
        if let Some(mut shell) = self.shell(mounts.host, purpose).await? {
            let outcome = shell.empty(&mounted).await;
            return shell.close(outcome).await;
        }
        let archive = Archive::open(&self.engine, &self.labels).await?;
        let outcome = match archive.mount_all(Vec::from_iter(&locations), Access::Write).await {
            Ok(containers) => archive.empty_parts(containers.iter().zip(&parts).collect()).await,
            Err(error) => Err(error),
        };
        archive.close(outcome).await
    }

    /// Removes the helpers that a killed process left, and returns once none can write any more.
    /// It takes every helper that has this value's labels, also one that is still wanted.
    pub async fn remove_helpers(&self) -> Result<()> {
        Ok(self.engine.remove(&self.labels).await?)
    }

    pub(super) async fn resolve(
        &self,
        locations: &[Location],
        access: Access,
    ) -> Result<Vec<Location>> {
        try_join_all(locations.iter().map(|each| self.resolve_one(each, access))).await
    }

    /// Resolves `location`. An engine on another machine may have a folder of its own at that path,
    /// where a virtual machine would have none, and refuse the mount.
    pub(super) async fn resolve_one(
        &self,
        location: &Location,
        access: Access,
    ) -> Result<Location> {
        let resolved = self.engine.resolve(location, access).await?;
        if let Location::Folder(folder) = &resolved
            && !self.engine.endpoint().is_local()
        {
            // The folder itself holds data, and may be another user's.
            let around = Vec::from_iter(folder.parent().map(ToOwned::to_owned));
            self.engine.require_shared(&around, &[], &self.labels).await?;
        }
        Ok(resolved)
    }
}
