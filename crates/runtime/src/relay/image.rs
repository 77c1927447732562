//! The image that holds the relay and nothing else.

use std::fmt;

use bollard::models::ImageConfig;

use crate::engine::strings;
use crate::{Engine, Labels, Result};

/// The program's name, at the root of the image.
const PROGRAM: &str = "relay";
/// Has the C library give back the memory of threads that have ended, as after a burst of
/// connections.
const FRUGAL_LIBRARY: &str = "glibc.pthread.stack_cache_size=0:glibc.malloc.arena_max=1";

/// An image with the relay as its entry point, which runs as the user `nobody`.
#[derive(Clone, PartialEq, Eq)]
pub struct RelayImage {
    name: String,
    program: &'static [u8],
    labels: Labels,
}

impl RelayImage {
    /// The image `name`, which carries `labels`. The name must change whenever `program` does.
    pub fn new(name: impl Into<String>, program: &'static [u8], labels: Labels) -> Self {
        Self { name: name.into(), program, labels }
    }

    /// Its name, with the tag.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn labels(&self) -> &Labels {
        &self.labels
    }
}

/// Leaves out the program.
impl fmt::Debug for RelayImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RelayImage").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Engine {
    /// Makes `image` unless the engine has it. No registry is asked.
    pub async fn ensure_relay_image(&self, image: &RelayImage) -> Result<()> {
        if self.image_id(&image.name).await?.is_some() {
            return Ok(());
        }
        let config = ImageConfig {
            entrypoint: strings(&[&format!("/{PROGRAM}")]),
            user: Some("65534:65534".to_owned()),
            env: strings(&[&format!("GLIBC_TUNABLES={FRUGAL_LIBRARY}")]),
            labels: Some(image.labels.to_map()),
            ..Default::default()
        };
        let id = self.load_image(&[(PROGRAM, image.program)], config).await?;
        self.tag_image(&id, &image.name).await.map(drop)
    }
}
