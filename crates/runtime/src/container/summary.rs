//! A container as the engine lists it.

use bollard::models::ContainerSummary;
use futures_util::future::try_join_all;

use super::{ContainerDetails, ContainerState, Health};
use crate::{Engine, Labels, Result};

/// A container as `docker ps` lists it. [`ContainerDetails`](crate::ContainerDetails) has more.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Container {
    /// The engine's id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// The Compose service that it belongs to.
    pub service: Option<String>,
    /// Whether `compose run` or a `pre_start` hook made it.
    pub one_off: bool,
    /// Its state.
    pub state: ContainerState,
    /// Its health status, while it runs and if it has a health check.
    pub health: Option<Health>,
    /// How it ended, if it has.
    pub exit_code: Option<i64>,
    /// Its image's name. Docker gives the image's id if that name now belongs to another image.
    pub image: String,
    /// Its labels.
    pub labels: Labels,
    /// The names of the networks that it is attached to.
    pub networks: Vec<String>,
}

impl Engine {
    /// The containers that carry `labels`, in any state, ordered by name. It takes one request,
    /// and one more for each that the listing leaves in doubt.
    pub async fn containers(&self, labels: &Labels) -> Result<Vec<Container>> {
        let listed = self.list_containers(labels).await?;
        let mut containers: Vec<_> = listed.into_iter().map(Container::read).collect();
        containers.sort_by(|a, b| a.name.cmp(&b.name));

        // A pause makes a container unhealthy. Podman lists no health at all, and lists one that is
        // in another's network namespace with that one's networks.
        let is_in_doubt =
            |each: &&mut Container| self.is_podman() || each.health == Some(Health::Unhealthy);
        let doubted = containers.iter_mut().filter(is_in_doubt);
        try_join_all(doubted.map(|container| self.complete(container))).await?;
        Ok(containers)
    }

    /// Whether the name of a container's image has moved on to another image, among the containers
    /// that carry `labels`. One-off ones do not count.
    pub async fn has_outdated_image(&self, labels: &Labels) -> Result<bool> {
        for listed in self.list_containers(labels).await? {
            let image_id = listed.image_id.clone();
            let Container { image, one_off, .. } = Container::read(listed);
            // Docker then lists the image by its id, and Podman still by that name.
            let has_moved = image.starts_with("sha256:")
                || (self.is_podman() && self.image_id(&image).await? != image_id);
            if has_moved && !one_off {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Brings a listed container up to date from an inspection.
    pub(crate) async fn complete(&self, container: &mut Container) -> Result<()> {
        if let Some(raw) = self.inspect(&container.id).await? {
            let ContainerDetails { state, health, exit_code, networks, .. } =
                ContainerDetails::read(&raw);
            *container = Container { state, health, exit_code, networks, ..container.clone() };
        }
        Ok(())
    }
}

impl Container {
    fn read(summary: ContainerSummary) -> Self {
        let labels: Labels = summary.labels.into_iter().flatten().collect();
        let (health, exit_code) = read_status(summary.status.as_deref().unwrap_or_default());
        // A linked container is also listed as `/other/alias`.
        let mut names = summary.names.iter().flatten().map(|name| name.trim_start_matches('/'));
        let networks = summary.network_settings.and_then(|settings| settings.networks);
        let mut networks: Vec<_> = networks.unwrap_or_default().into_keys().collect();
        networks.sort();

        Self {
            id: summary.id.unwrap_or_default(),
            name: names.find(|name| !name.contains('/')).unwrap_or_default().to_owned(),
            service: labels.service(),
            one_off: labels.is_one_off(),
            state: ContainerState::from_engine(summary.state),
            health,
            exit_code,
            image: summary.image.unwrap_or_default(),
            labels,
            networks,
        }
    }
}

/// Reads the health and the exit code from a status such as `Exited (1) 2 days ago`. A listing has
/// them nowhere else.
fn read_status(status: &str) -> (Option<Health>, Option<i64>) {
    match status.split(['(', ')']).nth(1) {
        Some("healthy") => (Some(Health::Healthy), None),
        Some("unhealthy") => (Some(Health::Unhealthy), None),
        Some("health: starting") => (Some(Health::Starting), None),
        other => (None, other.and_then(|code| code.parse().ok())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_health_and_exit_code_from_the_status() {
        assert_eq!(read_status("Up 2 minutes (healthy)"), (Some(Health::Healthy), None));
        assert_eq!(read_status("Up 1 hour (unhealthy)"), (Some(Health::Unhealthy), None));
        assert_eq!(read_status("Up 1 second (health: starting)"), (Some(Health::Starting), None));
        assert_eq!(read_status("Exited (137) 3 days ago"), (None, Some(137)));
        assert_eq!(read_status("Restarting (1) 2 seconds ago"), (None, Some(1)));
        assert_eq!(read_status("Up 2 minutes (Paused)"), (None, None));
        assert_eq!(read_status("Created"), (None, None));
    }
}
