//! Looks images up, tags them, and pulls them.

use std::time::SystemTime;

use bollard::models::ImageSummary;
use bollard::query_parameters::{CreateImageOptions, TagImageOptions};
use futures_util::TryStreamExt;

use super::{BULK_TIMEOUT, CHANGE_TIMEOUT, Engine};
use crate::error::none_if_missing;
use crate::{Error, Labels, Result};

/// What the engine says of one image.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ImageDetails {
    /// The engine's id for it.
    pub id: String,
    /// When its last step was built, if it says.
    pub created: Option<SystemTime>,
    /// Whether it has `ONBUILD` instructions, which run in each build that starts from it.
    pub has_build_triggers: bool,
    /// Its variables, each as `NAME=value`.
    pub variables: Vec<String>,
}

impl Engine {
    /// The id of the local image that `tag` names, if there is one.
    pub async fn image_id(&self, tag: &str) -> Result<Option<String>> {
        Ok(self.inspect_image(tag).await?.and_then(|image| image.id))
    }

    /// The local image that `tag` names, if there is one.
    pub async fn image_details(&self, tag: &str) -> Result<Option<ImageDetails>> {
        Ok(self.inspect_image(tag).await?.map(|image| ImageDetails {
            id: image.id.unwrap_or_default(),
            created: image.created.and_then(|time| humantime::parse_rfc3339(&time).ok()),
            variables: image.config.as_ref().and_then(|it| it.env.clone()).unwrap_or_default(),
            has_build_triggers: image
                .config
                .and_then(|it| it.on_build)
                .is_some_and(|it| !it.is_empty()),
        }))
    }

    /// Gives `image` the name `tag` too, and returns whether there is such an image.
    pub async fn tag_image(&self, image: &str, tag: &str) -> Result<bool> {
        let version = tag.rsplit_once(':').filter(|(_, version)| !version.contains('/'));
        let (name, version) = version.unwrap_or((tag, "latest"));
        let options = TagImageOptions { repo: Some(name.into()), tag: Some(version.into()) };
        let request = self.call(format!("tag {image} as {tag}"), CHANGE_TIMEOUT, |docker| {
            docker.tag_image(image, Some(options))
        });
        Ok(none_if_missing(request.await)?.is_some())
    }

    /// Each tag of the images that carry `labels`, with all of its image's labels.
    pub async fn image_tags(&self, labels: &Labels) -> Result<Vec<(String, Labels)>> {
        let images = self.images(labels).await?;
        let tagged = images.iter().flat_map(|image| {
            tags(image).map(|tag| (tag.clone(), Labels::from_iter(&image.labels)))
        });
        Ok(tagged.collect())
    }

    /// The id of `image`, which is pulled, without credentials, if it is not on the engine.
    pub(crate) async fn ensure_image(&self, image: &str) -> Result<String> {
        if let Some(id) = self.image_id(image).await? {
            return Ok(id);
        }
        // Without a tag, the engine would pull every one.
        let is_pinned = image.rsplit('/').next().is_some_and(|name| name.contains([':', '@']));
        let options = CreateImageOptions {
            from_image: Some(image.to_owned()),
            tag: (!is_pinned).then(|| "latest".to_owned()),
            ..Default::default()
        };
        let pull = self.call(format!("pull {image}"), BULK_TIMEOUT, |docker| {
            docker
                .create_image(Some(options), None, None)
                .try_for_each(|_| std::future::ready(Ok(())))
        });
        let missing = |reason| Error::ImageMissing { image: image.to_owned(), reason };
        match pull.await {
            Err(Error::Refused { message, .. }) => return Err(missing(message)),
            other => other?,
        }
        self.image_id(image).await?.ok_or_else(|| missing("the pull brought nothing".to_owned()))
    }
}

/// An image's tags, without the placeholder that the engine gives an image that has none.
pub(crate) fn tags(image: &ImageSummary) -> impl Iterator<Item = &String> {
    image.repo_tags.iter().filter(|tag| *tag != "<none>:<none>")
}
