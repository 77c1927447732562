//! Looks images up, and pulls them.

use bollard::query_parameters::CreateImageOptions;
use futures_util::TryStreamExt;

use super::{BULK, Engine, QUERY};
use crate::error::found;
use crate::{Error, Result};

impl Engine {
    /// The id of the local image that `tag` names, if there is one.
    pub async fn image_id(&self, tag: &str) -> Result<Option<String>> {
        let image = self.call(format!("inspect image {tag}"), QUERY, |d| d.inspect_image(tag));
        Ok(found(image.await)?.and_then(|image| image.id))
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
        let pull = self.call(format!("pull {image}"), BULK, |d| {
            d.create_image(Some(options), None, None).try_for_each(|_| std::future::ready(Ok(())))
        });
        let missing = |reason| Error::ImageMissing { image: image.to_owned(), reason };
        match pull.await {
            Err(Error::Refused { message, .. }) => return Err(missing(message)),
            other => other?,
        }
        self.image_id(image).await?.ok_or_else(|| missing("the pull brought nothing".to_owned()))
    }
}
