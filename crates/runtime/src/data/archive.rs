//! Moves data as tar streams, through containers that are never started and so need no programs.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error as BollardError;
use bollard::models::HostConfig;
use bollard::query_parameters::{DownloadFromContainerOptions, UploadToContainerOptions};
use bytes::Bytes;
use futures_util::future::{join_all, try_join_all};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use tokio::time::{Instant, timeout};

use super::empty_image::EmptyImage;
use super::error::{DataError, Result, invalid};
use super::location::{Access, Location};
use super::shell::PROGRESS_INTERVAL;
use crate::engine::{BULK_TIMEOUT, QUERY_TIMEOUT};
use crate::path::clean;
use crate::{Engine, Error, IdMapping, Labels};

/// Where every container here has its location mounted.
///
/// An archive of it begins with the folder itself, so unpacking that at `/` in another container
/// also sets the top folder's owner and mode.
const PATH: &str = "/data";

const ADD_A_SHELL: &str = "add a service whose image has `sh` and `cp`";

/// How long a copy may stand still. There is no limit on its whole time.
const STALL_TIMEOUT: Duration = Duration::from_secs(300);

/// Access to data through the engine's archive API. It owns an empty image, and the containers made
/// from that.
pub(super) struct Archive<'a> {
    pub(super) engine: &'a Engine,
    image: EmptyImage,
}

/// A container that has one location mounted. The engine locks a container for as long as it
/// streams, so each end of each transfer needs its own.
pub(super) struct MountContainer<'a> {
    pub(super) location: &'a Location,
    id: String,
}

/// Some paths to copy from one location to another. The empty path stands for the whole location.
pub(super) struct PathCopy<'a> {
    pub(super) from: &'a MountContainer<'a>,
    pub(super) to: &'a MountContainer<'a>,
    pub(super) paths: Vec<PathBuf>,
}

impl MountContainer<'_> {
    pub(super) fn is_volume(&self) -> bool {
        matches!(self.location, Location::Volume(_))
    }

    /// Streams a tar archive of `path`, which is relative to the location.
    pub(super) fn download(
        &self,
        docker: &Docker,
        path: &Path,
    ) -> BoxStream<'static, std::result::Result<Bytes, BollardError>> {
        let options = DownloadFromContainerOptions { path: path_in_container(path) };
        docker.download_from_container(&self.id, Some(options)).boxed()
    }
}

impl<'a> Archive<'a> {
    pub(super) async fn open(engine: &'a Engine, labels: &Labels) -> Result<Self> {
        // It only logs a failure to read, and has passed over volumes without a word.
        if engine.is_podman() {
            let reason =
                "Podman's archives can lack files, and no image here has a shell".to_owned();
            return Err(Error::Unsupported { reason, hint: ADD_A_SHELL }.into());
        }
        Ok(Self { engine, image: EmptyImage::import(engine, labels).await? })
    }

    /// Removes the image and its containers, then passes `outcome` on.
    pub(super) async fn close<T>(self, outcome: Result<T>) -> Result<T> {
        let removal = self.engine.remove(&self.image.labels).await;
        let value = outcome?;
        removal?;
        Ok(value)
    }

    /// Creates a container for each location, in their order.
    pub(super) async fn mount_all<'l>(
        &self,
        locations: Vec<&'l Location>,
        access: Access,
    ) -> Result<Vec<MountContainer<'l>>> {
        // Every request is awaited even if one fails, or a container could appear after the
        // clean-up.
        let results = join_all(locations.into_iter().map(|each| self.mount(each, access))).await;
        results.into_iter().collect()
    }

    /// Creates a container that has `location` mounted.
    pub(super) async fn mount<'l>(
        &self,
        location: &'l Location,
        access: Access,
    ) -> Result<MountContainer<'l>> {
        if matches!(location, Location::Folder(_))
            && self.engine.describe().await?.id_mapping == IdMapping::Remapped
        {
            let reason =
                format!("with userns-remap, an archive of {location} would lack your files");
            return Err(Error::Unsupported { reason, hint: ADD_A_SHELL }.into());
        }
        let mut host = HostConfig::default();
        location.mount(&mut host, PATH, access);
        let body = self.image.container(host);
        let operation = format!("mount {location}");
        let id = self.engine.create_container(&operation, None, body).await?;
        Ok(MountContainer { location, id })
    }

    /// The length of each location's archive, which must be read to its end.
    pub(super) async fn sizes(&self, locations: &[Location]) -> Result<Vec<u64>> {
        let mut sizes = Vec::new();
        for container in self.mount_all(Vec::from_iter(locations), Access::Read).await? {
            let add = |sum: u64, chunk: Bytes| std::future::ready(Ok(sum + chunk.len() as u64));
            let operation = format!("measure {}", container.location);
            let measure = |docker| container.download(docker, Path::new("")).try_fold(0, add);
            sizes.push(self.engine.call(operation, BULK_TIMEOUT, measure).await?);
        }
        Ok(sizes)
    }

    /// Empties the locations, or changes none of them if one is a volume that holds something.
    pub(super) async fn empty(&self, containers: Vec<&MountContainer<'_>>) -> Result<()> {
        let mut folders = Vec::new();
        for container in containers {
            match (self.top_if_filled(container).await?, container.location) {
                (None, _) => {}
                (Some(top), Location::Folder(folder)) => folders.push((folder, top)),
                (Some(_), volume) => return Err(DataError::NeedsShell(volume.clone())),
            }
        }
        for (folder, top) in folders {
            self.recreate_folder(folder, top).await?;
        }
        Ok(())
    }

    /// Copies side by side, and returns the bytes that it took.
    pub(super) async fn copy(
        &self,
        path_copies: &[PathCopy<'_>],
        mut on_written: impl FnMut(u64),
    ) -> Result<u64> {
        let counter = Arc::new(AtomicU64::new(0));
        let copies = path_copies.iter().map(|path_copy| self.copy_paths(path_copy, &counter));
        let mut all = std::pin::pin!(try_join_all(copies));
        let mut last_count = 0;
        let mut last_progress = Instant::now();
        while last_progress.elapsed() < STALL_TIMEOUT {
            let end = timeout(PROGRESS_INTERVAL, &mut all).await;
            let bytes = counter.load(Ordering::Relaxed);
            if let Ok(outcome) = end {
                return outcome.map(|_| bytes);
            }
            if bytes > last_count {
                last_count = bytes;
                last_progress = Instant::now();
            }
            on_written(bytes);
        }
        Err(Error::Deadline { operation: "copy the data".to_owned(), after: STALL_TIMEOUT }.into())
    }

    async fn copy_paths(&self, path_copy: &PathCopy<'_>, counter: &Arc<AtomicU64>) -> Result<()> {
        for path in &path_copy.paths {
            self.copy_path(path_copy.from, path_copy.to, path, counter).await?;
        }
        Ok(())
    }

    /// Streams an archive of `path` out of one container and into another, and adds its bytes to
    /// `counter`.
    async fn copy_path(
        &self,
        from: &MountContainer<'_>,
        to: &MountContainer<'_>,
        path: &Path,
        counter: &Arc<AtomicU64>,
    ) -> Result<()> {
        let counter = Arc::clone(counter);
        let count = move |chunk: &Bytes| {
            counter.fetch_add(chunk.len() as u64, Ordering::Relaxed);
        };
        let parent = path.parent().map_or_else(|| "/".to_owned(), path_in_container);
        let options = UploadToContainerOptions { path: parent, ..Default::default() };
        let copy = async |docker: &Docker| {
            let archive = from.download(docker, path).map_err(io::Error::other).inspect_ok(count);
            // The client's own deadline would cover the whole upload.
            let docker = docker.clone().with_timeout(Duration::from_secs(u32::MAX.into()));
            let body = bollard::body_try_stream(archive);
            docker.upload_to_container(&to.id, Some(options), body).await
        };
        let operation = format!("copy {} to {}", from.location, to.location);
        Ok(self.engine.call(operation, Duration::MAX, copy).await?)
    }

    /// The header of the location's top folder, or `None` if the folder is empty.
    async fn top_if_filled(&self, container: &MountContainer<'_>) -> Result<Option<tar::Header>> {
        /// More than the top folder's entry and the start of the next.
        const ENOUGH: usize = 16 * 1024;
        let read = async |docker: &Docker| {
            let mut stream = container.download(docker, Path::new(""));
            let mut start = Vec::new();
            while start.len() < ENOUGH
                && let Some(chunk) = stream.try_next().await?
            {
                start.extend(chunk);
            }
            let mut archive = tar::Archive::new(start.as_slice());
            let mut entries = archive.entries()?;
            let top = entries.next().ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))??;
            Ok(entries.next().map(|_| top.header().clone()))
        };
        Ok(self.engine.call(format!("read {}", container.location), QUERY_TIMEOUT, read).await?)
    }

    /// Empties a host folder by replacing it with a new one that has the owner and mode of `top`.
    ///
    /// The archive API has no delete, but it clears a folder away to unpack a file in its place. So
    /// this unpacks, from the parent, such a file and then the folder anew.
    async fn recreate_folder(&self, folder: &Path, top: tar::Header) -> Result<()> {
        let (Some(parent), Some(name)) = (folder.parent(), folder.file_name()) else {
            return Err(invalid("refusing to empty the root".to_owned()));
        };
        let parent = Location::folder(parent);
        let container = self.mount(&parent, Access::Write).await?;
        let entries = file_then_folder(Path::new(name), top).map_err(Error::path(folder))?;
        let operation = format!("empty folder {}", folder.display());
        Ok(self.engine.unpack(&operation, BULK_TIMEOUT, &container.id, PATH, entries).await?)
    }
}

/// The path inside a container of this path of its location.
fn path_in_container(path: &Path) -> String {
    clean(&Path::new(PATH).join(path)).to_string_lossy().into_owned()
}

/// A tar archive with an empty file called `name`, and then a folder of that name, both with the
/// attributes of `top`.
fn file_then_folder(name: &Path, top: tar::Header) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for kind in [tar::EntryType::Regular, tar::EntryType::Directory] {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(0);
        header.set_mode(top.mode()?);
        header.set_uid(top.uid()?);
        header.set_gid(top.gid()?);
        header.set_mtime(top.mtime()?);
        archive.append_data(&mut header, name, io::empty())?;
    }
    archive.into_inner()
}
