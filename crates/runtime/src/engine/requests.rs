//! The requests that several modules make. Each `operation` completes the sentence "cannot …".

use std::time::Duration;

use bollard::models::{ContainerTopResponse, HealthConfig, VolumeCreateRequest};
use bollard::query_parameters::{StopContainerOptions, UploadToContainerOptions};

use super::{CHANGE_TIMEOUT, Engine, QUERY_TIMEOUT};
use crate::{Error, Labels, Result};

impl Engine {
    pub(crate) async fn start_container(&self, id: &str) -> Result<()> {
        self.call("start the container", CHANGE_TIMEOUT, |docker| docker.start_container(id, None))
            .await
    }

    pub(crate) async fn unpause_container(&self, operation: &str, id: &str) -> Result<()> {
        self.call(operation, CHANGE_TIMEOUT, |docker| docker.unpause_container(id)).await
    }

    /// Stops a container with no grace period. Its restart policy does not bring it back.
    pub(crate) async fn stop_container_now(&self, operation: &str, id: &str) -> Result<()> {
        self.stop_container_within(operation, CHANGE_TIMEOUT, id, Some(0)).await
    }

    /// Stops a container, with `grace` seconds in place of its own grace period.
    pub(crate) async fn stop_container_within(
        &self,
        operation: &str,
        deadline: Duration,
        id: &str,
        grace: Option<i32>,
    ) -> Result<()> {
        let stop = || {
            let options = grace.map(|t| StopContainerOptions { t: Some(t), signal: None });
            self.call(operation, deadline, move |docker| docker.stop_container(id, options))
        };
        match stop().await {
            // Podman stops no container that is paused.
            Err(error) if self.is_podman && error.is_conflict() => {
                self.unpause_container(operation, id).await.map_err(|_| error)?;
                stop().await
            }
            other => other,
        }?;
        // Before Engine 28.3, listings can still show it running. An inspection waits for the lock
        // under which they are brought up to date.
        self.inspect(id).await.map(drop)
    }

    /// The table of a container's processes, as `docker top` shows it.
    pub(crate) async fn top(&self, operation: &str, id: &str) -> Result<ContainerTopResponse> {
        self.call(operation, QUERY_TIMEOUT, |docker| docker.top_processes(id, None)).await
    }

    /// Has the engine unpack the tar archive `archive` in a container's `folder`.
    pub(crate) async fn unpack(
        &self,
        operation: &str,
        deadline: Duration,
        id: &str,
        folder: &str,
        archive: Vec<u8>,
    ) -> Result<()> {
        let options = UploadToContainerOptions { path: folder.to_owned(), ..Default::default() };
        let body = bollard::body_full(archive.into());
        self.call(operation, deadline, |docker| docker.upload_to_container(id, Some(options), body))
            .await
    }

    /// Creates a volume unless one of that name exists, whoever made it. Returns whether the volume
    /// has all of `labels`.
    pub(crate) async fn ensure_volume(&self, name: &str, labels: &Labels) -> Result<bool> {
        let request = VolumeCreateRequest {
            name: Some(name.to_owned()),
            labels: Some(labels.to_map()),
            ..Default::default()
        };
        let create = || {
            let operation = format!("create volume {name}");
            self.call(operation, CHANGE_TIMEOUT, |docker| docker.create_volume(request.clone()))
        };
        let volume = match create().await {
            // Podman fails the second of two calls at once, and answers a later one as Docker does.
            Err(Error::Refused { message, .. }) if message.contains("already exists") => {
                create().await
            }
            other => other,
        }?;
        Ok(Labels::from_iter(volume.labels).contains(labels))
    }
}

/// A list of words, as a field of a request takes it.
pub(crate) fn strings(words: &[&str]) -> Option<Vec<String>> {
    Some(words.iter().map(|word| (*word).to_owned()).collect())
}

/// The setting that turns off a health check which a container would inherit from its image.
pub(crate) fn no_health_check() -> Option<HealthConfig> {
    Some(HealthConfig { test: strings(&["NONE"]), ..Default::default() })
}
