//! Looks images up.

use super::{Engine, QUERY};
use crate::Result;
use crate::error::found;

impl Engine {
    /// The id of the local image that `tag` names, if there is one.
    pub async fn image_id(&self, tag: &str) -> Result<Option<String>> {
        let image = self.call(format!("inspect image {tag}"), QUERY, |d| d.inspect_image(tag));
        Ok(found(image.await)?.and_then(|image| image.id))
    }
}
