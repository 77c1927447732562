//! Everything on the engine that carries a set of labels.

use ipnet::IpNet;

use crate::{ContainerDetails, Engine, Labels, Result};

/// The objects that carry a set of labels, each kind ordered by name.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inventory {
    /// The containers, in any state.
    pub containers: Vec<ContainerDetails>,
    /// The networks.
    pub networks: Vec<Network>,
    /// The volumes. Anonymous ones carry no labels, and show among their container's mounts.
    pub volumes: Vec<Volume>,
}

impl Inventory {
    /// Whether nothing carries the labels.
    pub fn is_empty(&self) -> bool {
        self.containers.is_empty() && self.networks.is_empty() && self.volumes.is_empty()
    }
}

/// A network.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Network {
    /// The engine's id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: Labels,
    /// Its subnets.
    pub subnets: Vec<IpNet>,
    /// Whether it has no route out.
    pub internal: bool,
}

/// A volume.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Volume {
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: Labels,
    /// When it was made, as the engine words it. Before Docker 23, this also moves with each change
    /// to its top folder.
    pub created: String,
}

impl Engine {
    /// The containers, networks and volumes that carry `labels`.
    pub async fn inventory(&self, labels: &Labels) -> Result<Inventory> {
        let (containers, networks, volumes) = tokio::try_join!(
            self.container_details(labels),
            self.networks(labels),
            self.volumes(labels)
        )?;
        Ok(Inventory { containers, networks, volumes })
    }

    /// The networks that carry `labels`, ordered by name.
    pub async fn networks(&self, labels: &Labels) -> Result<Vec<Network>> {
        let listed = self.list_networks(labels).await?;
        let read = |network: bollard::models::Network| {
            let pools = network.ipam.and_then(|ipam| ipam.config).unwrap_or_default();
            Network {
                id: network.id.unwrap_or_default(),
                name: network.name.unwrap_or_default(),
                labels: network.labels.into_iter().flatten().collect(),
                subnets: pools.into_iter().filter_map(|pool| pool.subnet?.parse().ok()).collect(),
                internal: network.internal.unwrap_or_default(),
            }
        };
        let mut networks: Vec<_> = listed.into_iter().map(read).collect();
        networks.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(networks)
    }

    /// The volumes that carry `labels`, ordered by name.
    pub async fn volumes(&self, labels: &Labels) -> Result<Vec<Volume>> {
        let mut volumes: Vec<_> = (self.list_volumes(labels).await?.into_iter())
            .map(|volume| Volume {
                name: volume.name,
                labels: volume.labels.into_iter().collect(),
                created: volume.created_at.unwrap_or_default(),
            })
            .collect();
        volumes.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(volumes)
    }
}
