//! Creates berth's own containers, so that they come out the same on every engine.

use bollard::models::{ContainerCreateBody, HostConfig};
use bollard::query_parameters::CreateContainerOptions;

use super::{CHANGE_TIMEOUT, Engine, IdMapping, podman};
use crate::Result;
use crate::labels::{COMPOSE_PROJECT, COMPOSE_SERVICE};

/// The `userns_mode` of a container that must read and write the host's files as their owners. It
/// opts out of `userns-remap`, and changes nothing on any other engine.
pub(crate) const HOST_USERS: &str = "host";

impl Engine {
    /// Creates a container and returns its id. Without a `name`, the engine picks one.
    pub(crate) async fn create_container(
        &self,
        operation: &str,
        name: Option<&str>,
        mut body: ContainerCreateBody,
    ) -> Result<String> {
        // An image that Compose has built would pass its project and service on to the container.
        for key in [COMPOSE_PROJECT, COMPOSE_SERVICE] {
            body.labels.get_or_insert_default().entry(key.to_owned()).or_default();
        }
        if let Some(host) = &mut body.host_config {
            host.userns_mode = self.userns_mode(host).await?;
            if self.is_podman {
                podman::reword_mounts(host)?;
            }
        }
        let options = name.map(|name| CreateContainerOptions {
            name: Some(name.to_owned()),
            ..Default::default()
        });
        Ok(self
            .call(operation, CHANGE_TIMEOUT, |docker| docker.create_container(options, body))
            .await?
            .id)
    }

    /// The user namespace for a container. One that shares another's network or processes must
    /// share its users too.
    async fn userns_mode(&self, host: &HostConfig) -> Result<Option<String>> {
        let mut modes = host.network_mode.iter().chain(&host.pid_mode);
        let joined = modes.find_map(|mode| mode.strip_prefix("container:"));
        let may_matter = !self.is_podman && (joined.is_some() || host.userns_mode.is_some());
        if !may_matter || self.describe().await?.id_mapping != IdMapping::Remapped {
            return Ok(None);
        }
        Ok(match joined {
            Some(other) => self.inspect(other).await?.and_then(|raw| raw.host_config?.userns_mode),
            None => host.userns_mode.clone(),
        })
    }
}
