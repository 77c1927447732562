//! Finds out whether the engine sees this machine's files.
//!
//! An engine on another machine, or in a virtual machine that is given only some folders, looks for
//! a mount's source among its own files. Where it finds none, it makes an empty folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bollard::models::{HostConfig, Mount, MountType};
use bollard::query_parameters::ContainerArchiveInfoOptions;
use futures_util::future::try_join_all;
use tempfile::TempDir;

use super::empty_image::EmptyImage;
use super::engine_mounts::EngineMounts;
use crate::engine::QUERY_TIMEOUT;
use crate::{Engine, Error, Labels, Result};

/// What the name of an entry that is made for a probe begins with.
const ENTRY_PREFIX: &str = ".berth-probe-";
/// An entry of this age is of no probe that is under way.
const ENTRY_LIFE: Duration = Duration::from_secs(10 * 60);

/// A path of this machine, and what must be found there.
struct Probe<'a> {
    path: &'a Path,
    /// The name of something in it, if it is a folder that is not empty.
    entry: Option<String>,
    /// Its size, if it is a file.
    size: Option<u64>,
    /// The entry, if it was made for this probe. git takes no notice of an empty folder.
    _made: Option<TempDir>,
}

impl Engine {
    /// Those of the paths at which the engine does not have what this machine has. Paths that do not
    /// exist here are left out.
    ///
    /// Each folder of `own` gets a new entry for a moment, so that a copy of it does not pass.
    /// Nothing is written to `others`. What is made on the engine meanwhile carries `labels`.
    pub async fn unshared_paths(
        &self,
        own: &[PathBuf],
        others: &[PathBuf],
        labels: &Labels,
    ) -> Result<Vec<PathBuf>> {
        let mounts = EngineMounts::of(self.endpoint()).await;
        let is_in_doubt = |path: &&PathBuf| !mounts.as_ref().is_some_and(|it| it.shares(path));
        let own = own.iter().filter(is_in_doubt).filter_map(|path| Probe::with_new_entry(path));
        let others = others.iter().filter(is_in_doubt).filter_map(|path| Probe::as_it_is(path));
        let probes: Vec<_> = own.chain(others).collect();
        if probes.is_empty() {
            return Ok(Vec::new());
        }

        let image = EmptyImage::import(self, labels).await?;
        let failed = self.failed_probes(&image, &probes).await;
        self.remove(&image.labels).await?;
        failed
    }

    /// Fails if there are [unshared paths](Self::unshared_paths).
    pub(crate) async fn require_shared(
        &self,
        own: &[PathBuf],
        others: &[PathBuf],
        labels: &Labels,
    ) -> Result<()> {
        match self.unshared_paths(own, others, labels).await?.into_iter().next() {
            Some(path) => Err(Error::NotShared { endpoint: self.endpoint().clone(), path }),
            None => Ok(()),
        }
    }

    async fn failed_probes(
        &self,
        image: &EmptyImage,
        probes: &[Probe<'_>],
    ) -> Result<Vec<PathBuf>> {
        if self.all_pass(image, probes).await? {
            return Ok(Vec::new());
        }
        // One source that is missing makes the engine refuse the whole container.
        let mut failed = Vec::new();
        for probe in probes {
            if !self.all_pass(image, std::slice::from_ref(probe)).await? && probe.still_holds() {
                failed.push(probe.path.to_owned());
            }
        }
        Ok(failed)
    }

    /// Mounts the paths in a container that never starts, and looks at them through the engine.
    async fn all_pass(&self, image: &EmptyImage, probes: &[Probe<'_>]) -> Result<bool> {
        // Unlike a bind string, such a mount never creates its source.
        let mount = |(index, probe): (usize, &Probe)| Mount {
            typ: Some(MountType::BIND),
            source: Some(probe.path.to_string_lossy().into_owned()),
            target: Some(format!("/{index}")),
            read_only: Some(true),
            ..Default::default()
        };
        let mounts = Some(probes.iter().enumerate().map(mount).collect());
        let body = image.container(HostConfig { mounts, ..Default::default() });
        let operation = "look for this machine's files on the engine";
        let names_a_path = |message: &str| {
            message.to_lowercase().contains("mount")
                || probes.iter().any(|probe| message.contains(&*probe.path.to_string_lossy()))
        };
        let container = &match self.create_container(operation, None, body).await {
            Err(Error::Refused { message, .. }) if names_a_path(&message) => return Ok(false),
            created => created?,
        };

        let looks = probes.iter().enumerate().map(|(index, probe)| async move {
            let entry = probe.entry.as_ref().map(|name| format!("/{name}")).unwrap_or_default();
            let options = ContainerArchiveInfoOptions { path: format!("/{index}{entry}") };
            let found = self.call(operation, QUERY_TIMEOUT, |docker| {
                docker.get_container_archive_info(container, Some(options))
            });
            match found.await {
                Ok(found) => {
                    Ok(probe.size.is_none_or(|size| u64::try_from(found.size) == Ok(size)))
                }
                Err(Error::Refused { .. }) => Ok(false),
                Err(error) => Err(error),
            }
        });
        Ok(try_join_all(looks).await?.into_iter().all(|passes| passes))
    }
}

impl<'a> Probe<'a> {
    fn with_new_entry(path: &'a Path) -> Option<Self> {
        remove_old_entries(path);
        let Ok(made) = tempfile::Builder::new().prefix(ENTRY_PREFIX).tempdir_in(path) else {
            return Self::as_it_is(path);
        };
        let entry = Some(made.path().file_name()?.to_str()?.to_owned());
        Some(Self { path, entry, size: None, _made: Some(made) })
    }

    /// `None` for what is neither a file nor a folder, such as a socket.
    fn as_it_is(path: &'a Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok().filter(|it| it.is_file() || it.is_dir())?;
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        let entry = entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file() || kind.is_dir()))
            .find_map(|entry| entry.file_name().into_string().ok());
        Some(Self { path, entry, size: metadata.is_file().then_some(metadata.len()), _made: None })
    }

    /// Whether this machine still has what was looked for. A log may have grown meanwhile.
    fn still_holds(&self) -> bool {
        let has_size = |size| fs::metadata(self.path).is_ok_and(|file| file.len() == size);
        self.entry.as_ref().is_none_or(|name| self.path.join(name).exists())
            && self.size.is_none_or(has_size)
    }
}

/// Removes the entries that probes have left in `folder` when they were killed.
fn remove_old_entries(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(ENTRY_PREFIX) && age() > Some(ENTRY_LIFE)
        {
            let _ = fs::remove_dir(entry.path());
        }
    }
}
