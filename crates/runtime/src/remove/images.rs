//! Removes a stack's own images, and keeps the layers that other builds can use.

use bollard::models::ImageSummary;
use bollard::query_parameters::{ListImagesOptions, RemoveImageOptions};

use crate::engine::{CHANGE, QUERY};
use crate::error::found;
use crate::{Engine, Labels, Result};

impl Engine {
    /// Removes the images that carry `labels` and have lost their tag to a rebuild. Those that a
    /// container still uses stay.
    pub async fn remove_replaced_images(&self, labels: &Labels) -> Result<()> {
        labels.require_some("remove images")?;
        self.remove_images(labels, &[]).await
    }

    /// Removes the tags that begin with `prefix` from the images that carry `labels`. Several
    /// stacks can tag one image: it goes with its last tag, and the layers beneath stay as cache.
    pub async fn remove_tags(&self, labels: &Labels, prefix: &str) -> Result<()> {
        labels.require_some("remove images")?;
        for tag in self.own_tags(labels, Some(prefix)).await? {
            self.remove_image(&tag).await?;
        }
        Ok(())
    }

    pub(super) async fn own_tags(
        &self,
        labels: &Labels,
        prefix: Option<&str>,
    ) -> Result<Vec<String>> {
        let Some(prefix) = prefix else { return Ok(Vec::new()) };
        let images = self.images(labels).await?;
        Ok(images.iter().flat_map(tags).filter(|tag| tag.starts_with(prefix)).cloned().collect())
    }

    pub(super) async fn remove_images(&self, labels: &Labels, own_tags: &[String]) -> Result<()> {
        let mut outcome = Ok(());
        for image in self.images(labels).await? {
            let mut tags = tags(&image).peekable();
            let untagged = tags.peek().is_none();
            for tag in tags.filter(|tag| own_tags.contains(tag)) {
                outcome = outcome.and(self.remove_image(tag).await);
            }
            if untagged {
                self.remove_image_unless_used(&image.id).await?;
            }
            self.remove_label_steps(image.parent_id).await?;
        }
        outcome
    }

    /// The classic builder makes an image for each label. Left behind, they would pile up as
    /// dangling images, so they go too, down to the last step that did some work.
    async fn remove_label_steps(&self, top: String) -> Result<()> {
        let all = ListImagesOptions { all: true, ..Default::default() };
        if top.is_empty() {
            return Ok(());
        }
        let images = self.call("list images", QUERY, |d| d.list_images(Some(all))).await?;
        let by_id = |id: &str| images.iter().find(|image| image.id == id);
        let mut next = by_id(&top);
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

    async fn images(&self, labels: &Labels) -> Result<Vec<ImageSummary>> {
        let options = ListImagesOptions { filters: labels.filters(), ..Default::default() };
        self.call("list images", QUERY, |d| d.list_images(Some(options))).await
    }

    /// Returns whether it is gone. A container or another image built on it keeps it.
    async fn remove_image_unless_used(&self, id: &str) -> Result<bool> {
        match self.remove_image(id).await {
            Err(error) if error.is_conflict() => Ok(false),
            other => other.map(|()| true),
        }
    }

    async fn remove_image(&self, name: &str) -> Result<()> {
        let options = RemoveImageOptions { noprune: true, ..Default::default() };
        let operation = format!("remove image {name}");
        found(self.call(operation, CHANGE, |d| d.remove_image(name, Some(options), None)).await)?;
        Ok(())
    }
}

fn tags(image: &ImageSummary) -> impl Iterator<Item = &String> {
    image.repo_tags.iter().filter(|tag| *tag != "<none>:<none>")
}
