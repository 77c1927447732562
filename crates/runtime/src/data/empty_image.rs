//! An image with no files, for containers that need none of their own.

use bollard::models::{ContainerCreateBody, HostConfig, ImageConfig};

use crate::{Engine, Labels, Result};

/// An image with no files and no tag. Removing by its labels takes it away, with the containers
/// made from it.
pub(super) struct EmptyImage {
    pub(super) id: String,
    /// Unique to this image and its containers.
    pub(super) labels: Labels,
}

impl EmptyImage {
    /// Makes a new one, which carries `labels` and one more of its own.
    pub(super) async fn import(engine: &Engine, labels: &Labels) -> Result<Self> {
        let labels = labels.clone().with("berth.image", format!("{:x}", fastrand::u64(..)));
        let config = ImageConfig { labels: Some(labels.to_map()), ..Default::default() };
        let id = engine.load_image(&[], config).await?;
        Ok(Self { id, labels })
    }

    /// A container that has the mounts in `host`, and cannot be started.
    pub(super) fn container(&self, host: HostConfig) -> ContainerCreateBody {
        ContainerCreateBody {
            image: Some(self.id.clone()),
            cmd: Some(vec!["never-started".to_owned()]),
            labels: Some(self.labels.to_map()),
            host_config: Some(HostConfig { network_mode: Some("none".to_owned()), ..host }),
            ..Default::default()
        }
    }
}
