//! What a container has changed in its own files.

use crate::engine::CHANGE_TIMEOUT;
use crate::{Engine, Result};

impl Engine {
    /// The paths at which a container differs from its image, as `docker diff` lists them: with the
    /// folders above each, and without what is in its mounts.
    pub async fn changed_paths(&self, container: &str) -> Result<Vec<String>> {
        let operation = format!("list the changes in {container}");
        let changes = self
            .call(operation, CHANGE_TIMEOUT, |docker| docker.container_changes(container))
            .await?;
        let paths = changes.into_iter().flatten().map(|change| change.path);
        // Podman puts `mtab` into every container, and lists its folder without it.
        Ok(paths.filter(|path| !self.is_podman() || path != "/etc").collect())
    }
}
