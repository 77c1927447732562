//! Reaches a container's files on the engines that cannot do so while it has nested mounts.
//!
//! Docker 29.5.1 to 29.8.1, and older ones with their security fixes, refuse to copy from or to a
//! container that has a file mounted inside a read-only mount, or a socket inside any.

use std::path::Path;

use bollard::container::PathStatResponse;
use bollard::models::{ContainerCreateBody, HostConfig, Mount, MountType};
use bollard::query_parameters::ContainerArchiveInfoOptions;

use super::{Engine, QUERY_TIMEOUT, strings};
use crate::error::none_if_missing;
use crate::{ContainerDetails, Error, Labels, MountKind, Result};

/// The beginnings of the labels that say what a container is for. The others say whose it is.
const ROLE_LABELS: [&str; 2] = ["com.docker.compose.", "berth.agent"];

impl Engine {
    /// What a container has at `path`, if anything.
    pub(crate) async fn stat_path(
        &self,
        container: &str,
        path: &str,
    ) -> Result<Option<PathStatResponse>> {
        let stat = self.with_files_of(container, path, |id| async move {
            let options = ContainerArchiveInfoOptions { path: path.to_owned() };
            self.call(format!("look for {path}"), QUERY_TIMEOUT, |docker| {
                docker.get_container_archive_info(&id, Some(options))
            })
            .await
        });
        none_if_missing(stat.await)
    }

    /// Makes `request`, which reads or writes `path` in the container whose id it gets.
    ///
    /// If the engine fails at that, it gets a container that is never started, with the same image
    /// and only the mount that holds `path`. Outside of the mounts, that has the image's files.
    pub(crate) async fn with_files_of<T, F: Future<Output = Result<T>>>(
        &self,
        container: &str,
        path: &str,
        request: impl Fn(String) -> F,
    ) -> Result<T> {
        // The answer to a mere look at a path has no message to tell the cause by.
        let failure = match request(container.to_owned()).await {
            Err(failure @ Error::Refused { status: 500, .. }) => failure,
            outcome => return outcome,
        };
        let Some(raw) = self.inspect(container).await? else { return Err(failure) };
        let body = stand_in(&ContainerDetails::read(&raw), Path::new(path));
        let Ok(id) = self.create_container("create a helper", None, body).await else {
            return Err(failure);
        };
        let outcome = request(id.clone()).await;
        self.remove_container(&id).await?;
        outcome
    }
}

/// A container that has `path` as `original` does.
fn stand_in(original: &ContainerDetails, path: &Path) -> ContainerCreateBody {
    let holders = original.mounts.iter().filter(|mount| path.starts_with(&mount.target));
    let mount = holders.max_by_key(|mount| mount.target.len()).and_then(|mount| {
        let kind = match mount.kind {
            MountKind::Bind => MountType::BIND,
            MountKind::Volume => MountType::VOLUME,
            MountKind::Tmpfs | MountKind::Other => return None,
        };
        Some(Mount {
            typ: Some(kind),
            source: Some(mount.source.clone()),
            target: Some(mount.target.clone()),
            read_only: Some(!mount.writable),
            ..Default::default()
        })
    });
    let is_role = |key: &str| ROLE_LABELS.iter().any(|start| key.starts_with(start));
    let labels: Labels = original.labels.iter().filter(|(key, _)| !is_role(key)).collect();

    ContainerCreateBody {
        image: Some(original.image_id.clone()),
        entrypoint: strings(&["true"]),
        labels: Some(labels.to_map()),
        host_config: Some(HostConfig {
            network_mode: Some("none".to_owned()),
            mounts: Some(Vec::from_iter(mount)),
            ..Default::default()
        }),
        ..Default::default()
    }
}
