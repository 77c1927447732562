//! Removes everything that carries a set of labels.

mod build_steps;
mod images;

use std::collections::BTreeSet;

use bollard::Docker;
use bollard::models::NetworkDisconnectRequest;
use bollard::query_parameters::{RemoveContainerOptions, RemoveVolumeOptions};
use futures_util::future::join_all;
use tokio::time::Instant;

use crate::backoff::Backoff;
use crate::engine::{BULK_TIMEOUT, CHANGE_TIMEOUT};
use crate::error::none_if_missing;
use crate::{ContainerDetails, Engine, Error, Inventory, Labels, Network, Result};

/// How often removal is tried. An object that was still being made during one round is caught by
/// the next.
const ROUNDS: usize = 3;

impl Engine {
    /// Removes, by force and side by side, the containers that carry `labels` with their anonymous
    /// volumes, and the networks and volumes that do. Other containers are detached from those
    /// networks and otherwise left alone.
    ///
    /// The [images without a tag](Self::remove_untagged_images) go too. Tags are for
    /// [`remove_tags`](Self::remove_tags).
    ///
    /// It ends by listing again, and fails with [`Error::Leftovers`] if anything is still there.
    pub async fn remove(&self, labels: &Labels) -> Result<()> {
        labels.require_non_empty("remove objects")?;
        let mut refusals = Vec::new();
        for round in 0..=ROUNDS {
            let objects = self.inventory(labels).await?;
            if round > 0 && objects.is_empty() {
                break;
            }
            if round == ROUNDS {
                let objects = if refusals.is_empty() { names(&objects) } else { refusals };
                return Err(Error::Leftovers { objects });
            }

            refusals.clear();
            for result in self.remove_round(labels, &objects).await {
                match result {
                    Err(refusal @ Error::Refused { .. }) => refusals.push(refusal.to_string()),
                    other => other?,
                }
            }
        }
        Ok(())
    }

    /// Tries once to remove each of `objects`, containers first, and returns every result.
    async fn remove_round(&self, labels: &Labels, objects: &Inventory) -> Vec<Result<()>> {
        let containers =
            objects.containers.iter().map(|each| self.remove_with_anonymous_volumes(each));
        let mut results = join_all(containers).await;

        let (networks, volumes, images) = tokio::join!(
            join_all(objects.networks.iter().map(|network| self.remove_network(network))),
            join_all(objects.volumes.iter().map(|volume| self.remove_volume(&volume.name))),
            self.remove_untagged_images(labels),
        );
        results.extend(networks.into_iter().chain(volumes).chain([images]));
        results
    }

    /// Removes a container and all its anonymous volumes.
    ///
    /// The engine takes along only the anonymous volumes that it made for this very container, not
    /// those inherited in a recreate. Nothing else records them, so they must go now.
    async fn remove_with_anonymous_volumes(&self, container: &ContainerDetails) -> Result<()> {
        self.remove_container(&container.id).await?;
        let anonymous = container.mounts.iter().filter(|mount| mount.anonymous);
        let names: BTreeSet<_> = anonymous.map(|mount| &mount.source).collect();
        for name in names {
            match self.remove_volume(name).await {
                // Another container still uses it. It goes with that one, or is not ours.
                Err(error) if error.is_conflict() => {}
                other => other?,
            }
        }
        Ok(())
    }

    /// Kills and removes a container, and returns once it is gone, whoever removed it.
    pub(crate) async fn remove_container(&self, id: &str) -> Result<()> {
        let deadline = Instant::now() + CHANGE_TIMEOUT;
        let mut backoff = Backoff::millis(20, 500);
        loop {
            let options = RemoveContainerOptions { force: true, v: true, link: false };
            let operation = format!("remove container {id:.12}");
            let removal = if self.is_podman() {
                self.remove_podman_container(&operation, id).await
            } else {
                let remove = |docker| Docker::remove_container(docker, id, Some(options));
                self.call(operation, BULK_TIMEOUT, remove).await
            };
            match none_if_missing(removal) {
                // Another removal is under way.
                Err(error) if error.is_conflict() && Instant::now() < deadline => {
                    backoff.sleep().await;
                }
                other => return other.map(drop),
            }
        }
    }

    pub(crate) async fn remove_volume(&self, name: &str) -> Result<()> {
        let options = None::<RemoveVolumeOptions>;
        let removal = self.call(format!("remove volume {name}"), BULK_TIMEOUT, |docker| {
            docker.remove_volume(name, options)
        });
        none_if_missing(removal.await).map(drop)
    }

    /// Detaches every container from a network, and removes it.
    async fn remove_network(&self, network: &Network) -> Result<()> {
        let Network { id, name, .. } = network;
        let Some(details) = self.inspect_network(id, name).await? else { return Ok(()) };
        for (container, endpoint) in details.containers.unwrap_or_default() {
            // An endpoint whose container has vanished can be detached only by its name.
            let container = endpoint.name.unwrap_or(container);
            let operation = format!("detach {container} from network {name}");
            let request = NetworkDisconnectRequest { container, force: Some(true) };
            none_if_missing(
                self.call(operation, CHANGE_TIMEOUT, |docker| {
                    docker.disconnect_network(id, request)
                })
                .await,
            )?;
        }
        let removal = self.call(format!("remove network {name}"), CHANGE_TIMEOUT, |docker| {
            docker.remove_network(id)
        });
        none_if_missing(removal.await).map(drop)
    }
}

/// Each object's kind and name, for an error.
fn names(objects: &Inventory) -> Vec<String> {
    let containers = objects.containers.iter().map(|each| format!("container {}", each.name));
    let networks = objects.networks.iter().map(|each| format!("network {}", each.name));
    let volumes = objects.volumes.iter().map(|each| format!("volume {}", each.name));
    containers.chain(networks).chain(volumes).collect()
}
