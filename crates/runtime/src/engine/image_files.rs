//! Reads and replaces the files of an image, through a container that is never started.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use bollard::models::{ContainerConfig, ContainerCreateBody, HostConfig, ImageConfig};
use bollard::query_parameters::{CommitContainerOptions, DownloadFromContainerOptions};
use futures_util::TryStreamExt;

use super::{BULK_TIMEOUT, CHANGE_TIMEOUT, Engine};
use crate::error::none_if_missing;
use crate::{Error, Labels, Result, blocking};

/// A new content for one file of an image.
#[derive(Clone)]
pub struct FileReplacement {
    paths: Vec<PathBuf>,
    old: Vec<u8>,
    new: Vec<u8>,
}

impl FileReplacement {
    /// Puts `new` into the first of `paths` that holds `old`. A relative path starts from the
    /// image's working folder.
    pub fn new(paths: Vec<PathBuf>, old: impl Into<Vec<u8>>, new: impl Into<Vec<u8>>) -> Self {
        Self { paths, old: old.into(), new: new.into() }
    }

    /// The tar archive `found`, of the one file `name`, with the new content. `None` if it is not
    /// a file with the old one, or with the new one already.
    fn applied_to(&self, found: &[u8], name: &Path) -> io::Result<Option<Vec<u8>>> {
        let mut archive = tar::Archive::new(found);
        let Some(mut entry) = archive.entries()?.next().transpose()? else { return Ok(None) };
        let mut content = Vec::new();
        entry.read_to_end(&mut content)?;
        if !entry.header().entry_type().is_file() || (content != self.old && content != self.new) {
            return Ok(None);
        }

        let mut header = tar::Header::new_gnu();
        header.set_mode(entry.header().mode()?);
        header.set_uid(entry.header().uid()?);
        header.set_gid(entry.header().gid()?);
        header.set_mtime(entry.header().mtime()?);
        header.set_size(self.new.len() as u64);
        let mut replaced = tar::Builder::new(Vec::new());
        replaced.append_data(&mut header, name, self.new.as_slice())?;
        replaced.into_inner().map(Some)
    }
}

/// The contents may be secret, and are left out.
impl std::fmt::Debug for FileReplacement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FileReplacement").field("paths", &self.paths).finish_non_exhaustive()
    }
}

/// A container of an image, made only to reach its files.
struct ImageContainer<'a> {
    engine: &'a Engine,
    id: String,
    config: ImageConfig,
    labels: Labels,
}

impl Engine {
    /// Copies the file or folder at `path` in `image` into `folder`, with its modes. Returns
    /// whether there is one. The container that this takes carries `labels`.
    pub async fn copy_from_image(
        &self,
        image: &str,
        path: &Path,
        folder: &Path,
        labels: &Labels,
    ) -> Result<bool> {
        let mut file = tempfile::tempfile_in(folder).map_err(Error::path(folder))?;
        let Some(container) = ImageContainer::create(self, image, labels).await? else {
            return Ok(false);
        };
        let is_found = container.download(path, &mut file).await;
        self.remove_container(&container.id).await?;
        if !is_found? {
            return Ok(false);
        }

        let to = folder.to_owned();
        let unpack = move || {
            file.rewind()?;
            let mut archive = tar::Archive::new(io::BufReader::new(file));
            archive.set_preserve_permissions(true);
            archive.unpack(to)
        };
        blocking::run(unpack).await?.map_err(Error::path(folder))?;
        Ok(true)
    }

    /// Makes an image that is `image` with one more layer, in which `files` are replaced and keep
    /// their owners and modes. Returns its id, or `None` if a file is not as expected.
    ///
    /// The new image carries `image_labels`, and the container that this takes `container_labels`.
    pub async fn replace_image_files(
        &self,
        image: &str,
        files: &[FileReplacement],
        image_labels: &Labels,
        container_labels: &Labels,
    ) -> Result<Option<String>> {
        let Some(container) = ImageContainer::create(self, image, container_labels).await? else {
            return Ok(None);
        };
        let replace_all = async {
            for file in files {
                if !container.replace(file).await? {
                    return Ok(None);
                }
            }
            container.commit(image_labels).await.map(Some)
        };
        let outcome = replace_all.await;
        self.remove_container(&container.id).await?;
        outcome
    }
}

impl<'a> ImageContainer<'a> {
    /// Returns `None` if there is no such image. So it does for one without a command: a container
    /// would need one, and pass it on to a new image.
    async fn create(engine: &'a Engine, image: &str, labels: &Labels) -> Result<Option<Self>> {
        let Some(details) = engine.inspect_image(image).await? else { return Ok(None) };
        let config = details.config.unwrap_or_default();
        if config.cmd.iter().chain(&config.entrypoint).all(Vec::is_empty) {
            return Ok(None);
        }

        let host = HostConfig { network_mode: Some("none".to_owned()), ..Default::default() };
        let body = ContainerCreateBody {
            image: details.id,
            labels: Some(labels.to_map()),
            host_config: Some(host),
            ..Default::default()
        };
        let operation = format!("create a container from {image}");
        let id = engine.create_container(&operation, None, body).await?;
        Ok(Some(Self { engine, id, config, labels: labels.clone() }))
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        Path::new("/").join(self.config.working_dir.as_deref().unwrap_or_default()).join(path)
    }

    /// Writes a tar archive of `path` to `archive`, and returns whether there is such a path.
    async fn download(&self, path: &Path, archive: &mut (impl Write + Send)) -> Result<bool> {
        let path = self.absolute(path).to_string_lossy().into_owned();
        let operation = format!("read {path} in an image");
        let download = self.engine.call(operation, BULK_TIMEOUT, async |docker| {
            let options = DownloadFromContainerOptions { path };
            let mut chunks =
                std::pin::pin!(docker.download_from_container(&self.id, Some(options)));
            while let Some(chunk) = chunks.try_next().await? {
                archive.write_all(&chunk)?;
            }
            Ok(())
        });
        match none_if_missing(download.await) {
            // The engine's answer for a path below a file.
            Err(Error::Refused { message, .. }) if message.contains("not a directory") => Ok(false),
            other => Ok(other?.is_some()),
        }
    }

    /// Returns whether the file was found. One in a volume is not: it would not reach a new image.
    async fn replace(&self, file: &FileReplacement) -> Result<bool> {
        for path in file.paths.iter().map(|path| self.absolute(path)) {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { continue };
            let mut volumes = self.config.volumes.iter().flatten();
            let mut found = Vec::new();
            if !volumes.any(|volume| path.starts_with(volume))
                && self.download(&path, &mut found).await?
                && let Some(archive) =
                    file.applied_to(&found, name.as_ref()).map_err(Error::path(&path))?
            {
                let operation = format!("replace {} in an image", path.display());
                let folder = folder.to_string_lossy();
                self.engine.unpack(&operation, CHANGE_TIMEOUT, &self.id, &folder, archive).await?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Saves the container as an image, and returns that one's id.
    async fn commit(&self, labels: &Labels) -> Result<String> {
        // The engine adds the container's labels to these, unless they have the same keys.
        let emptied = self.labels.iter().map(|(key, _)| (key, ""));
        let labels: Labels = emptied.chain(labels.iter()).collect();
        // The engine takes the other settings from the container, which has the image's.
        let config = ContainerConfig {
            labels: Some(labels.to_map()),
            on_build: self.config.on_build.clone(),
            shell: self.config.shell.clone(),
            ..Default::default()
        };
        let options =
            CommitContainerOptions { container: Some(self.id.clone()), ..Default::default() };
        let commit = self.engine.call("save a container as an image", BULK_TIMEOUT, |docker| {
            let docker = docker.clone().with_timeout(BULK_TIMEOUT);
            async move { docker.commit_container(options, config).await }
        });
        Ok(commit.await?.id)
    }
}
