//! Removes a stack's own images, and keeps the layers that other builds can use.

use bollard::query_parameters::RemoveImageOptions;

use crate::engine::{CHANGE_TIMEOUT, tags};
use crate::error::none_if_missing;
use crate::{Engine, Labels, Result};

impl Engine {
    /// Removes the tags that begin with `prefix` from the images that carry `labels`. Several
    /// stacks can tag one image: it goes with its last tag, and the layers beneath stay as cache.
    pub async fn remove_tags(&self, labels: &Labels, prefix: &str) -> Result<()> {
        labels.require_non_empty("remove images")?;
        let images = self.images(labels).await?;
        for tag in images.iter().flat_map(tags).filter(|tag| tag.starts_with(prefix)) {
            self.remove_image(tag).await?;
        }
        Ok(())
    }

    /// Removes the images that carry `labels` and have only tags that begin with `prefix`, of which
    /// none is in `kept`. Those that a container uses stay, and so do the layers beneath, as cache.
    pub async fn remove_unused_tags(
        &self,
        labels: &Labels,
        prefix: &str,
        kept: &[String],
    ) -> Result<()> {
        labels.require_non_empty("remove images")?;
        for image in self.images(labels).await? {
            if tags(&image).all(|tag| tag.starts_with(prefix) && !kept.contains(tag)) {
                for tag in tags(&image) {
                    self.remove_image_unless_used(tag).await?;
                }
            }
        }
        Ok(())
    }

    /// Removes the images that carry `labels` and have no tag, such as those that a rebuild has
    /// replaced. Those that a container uses stay, and so do the layers beneath, as cache.
    pub async fn remove_untagged_images(&self, labels: &Labels) -> Result<()> {
        labels.require_non_empty("remove images")?;
        for image in self.images(labels).await? {
            // Only `docker commit` gives an image a container's labels.
            let is_built = !image.labels.contains_key("com.docker.compose.config-hash");
            if is_built
                && tags(&image).next().is_none()
                && self.remove_image_unless_used(&image.id).await?
            {
                self.remove_label_steps(&image.parent_id).await?;
            }
        }
        Ok(())
    }

    /// Removes the image `top` and its ancestors, for as long as they only add a label.
    ///
    /// The classic builder makes an image for each label. Left behind, they would pile up as
    /// dangling images.
    async fn remove_label_steps(&self, top: &str) -> Result<()> {
        if top.is_empty() {
            return Ok(());
        }
        let images = self.images_and_steps().await?;
        let by_id = |id: &str| images.iter().find(|image| image.id == id);
        let mut next = by_id(top);
        while let Some(step) = next
            && let Some(parent) = by_id(&step.parent_id)
            && tags(step).next().is_none()
            && step.size == parent.size
            && step.labels != parent.labels
            && self.remove_image_unless_used(&step.id).await?
        {
            next = Some(parent);
        }
        Ok(())
    }

    /// Removes an image unless a container or another image needs it. Returns whether it is gone.
    pub async fn remove_image_unless_used(&self, id: &str) -> Result<bool> {
        match self.remove_image(id).await {
            Err(error) if error.is_conflict() => Ok(false),
            other => other.map(|()| true),
        }
    }

    /// Removes a tag, and its image if that has no other. One that does not exist is no error.
    pub async fn remove_image(&self, name: &str) -> Result<()> {
        let options = RemoveImageOptions { noprune: true, ..Default::default() };
        let operation = format!("remove image {name}");
        none_if_missing(
            self.call(operation, CHANGE_TIMEOUT, |docker| {
                docker.remove_image(name, Some(options), None)
            })
            .await,
        )?;
        Ok(())
    }
}
