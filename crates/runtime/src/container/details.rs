//! A container as the engine inspects it.

use std::collections::HashMap;
use std::net::IpAddr;

use bollard::models::{self, ContainerInspectResponse, HealthStatusEnum, MountPoint};
use futures_util::future::try_join_all;
use serde::Serialize;

use super::{ContainerState, Health};
use crate::{Engine, Labels, Result};

/// The engine's default for the retries of a health check.
pub(crate) const DEFAULT_RETRIES: i64 = 3;

/// An inspected container. It has every setting through which the container could reach beyond its
/// stack: ports, mounts, networks and shared namespaces.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ContainerDetails {
    /// The engine's id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its host name, which is the start of its id unless it was given one.
    pub hostname: String,
    /// The Compose service that it belongs to.
    pub service: Option<String>,
    /// Whether `compose run` or a `pre_start` hook made it.
    pub one_off: bool,
    /// Its labels.
    pub labels: Labels,
    /// Its state.
    pub state: ContainerState,
    /// Its health status, while it runs and if it has a health check.
    pub health: Option<Health>,
    /// How it ended, if it has.
    pub exit_code: Option<i64>,
    /// How often its restart policy has brought it back.
    pub restarts: i64,
    /// The name of the image that it was made from.
    pub image: String,
    /// The id of that image.
    pub image_id: String,
    /// Its published ports as configured, whether or not it runs.
    pub ports: Vec<PortBinding>,
    /// The ports that it or its image exposes, published or not, in order.
    pub exposed: Vec<(u16, Protocol)>,
    /// Its mounts, ordered by target.
    pub mounts: Vec<ContainerMount>,
    /// The names of the networks that it is attached to.
    pub networks: Vec<String>,
    /// A network's name, `host`, `none` or `container:ID`.
    pub network_mode: String,
    /// Its IPC namespace: `host`, `container:ID`, or anything else for its own.
    pub ipc_mode: String,
    /// Its PID namespace: `host`, `container:ID`, or empty for its own.
    pub pid_mode: String,
    /// Its UTS namespace: `host` if it has the host's name.
    pub uts_mode: String,
    /// Whether it is privileged.
    pub privileged: bool,
}

/// One published port.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct PortBinding {
    /// The port in the container.
    pub target: u16,
    /// Its protocol.
    pub protocol: Protocol,
    /// The host's address, or `None` for all of them.
    pub host_ip: Option<IpAddr>,
    /// The host's port, or `None` where the engine picks one, freely or from a range.
    pub host_port: Option<u16>,
    /// The host's port just now, while the container runs.
    pub live_port: Option<u16>,
}

/// A port's protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Protocol {
    /// TCP.
    Tcp,
    /// UDP.
    Udp,
    /// SCTP.
    Sctp,
}

/// One mount of a container.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ContainerMount {
    /// What is mounted.
    pub kind: MountKind,
    /// The host's path for a bind mount, and the name for a volume.
    pub source: String,
    /// Whether it is a volume that the engine named.
    pub anonymous: bool,
    /// The path in the container.
    pub target: String,
    /// Whether the container may write to it.
    pub writable: bool,
}

/// What a mount is made of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum MountKind {
    /// A path of the host.
    Bind,
    /// A volume.
    Volume,
    /// Memory.
    Tmpfs,
    /// Anything else, such as an image.
    Other,
}

impl Engine {
    /// The containers that carry `labels`, in any state, each inspected.
    pub async fn container_details(&self, labels: &Labels) -> Result<Vec<ContainerDetails>> {
        let listed = self.containers(labels).await?;
        let inspected = try_join_all(listed.iter().map(|each| self.inspect(&each.id))).await?;
        Ok(inspected.iter().flatten().map(ContainerDetails::read).collect())
    }
}

impl ContainerDetails {
    pub(crate) fn read(raw: &ContainerInspectResponse) -> Self {
        let config = raw.config.as_ref();
        let host = raw.host_config.as_ref();
        let run = raw.state.as_ref();

        let labels: Labels = config.and_then(|c| c.labels.clone()).into_iter().flatten().collect();
        let state = ContainerState::from_engine(run.and_then(|run| run.status));
        let ended = matches!(state, ContainerState::Exited | ContainerState::Restarting);
        let health = match run.and_then(|run| run.health.as_ref()?.status) {
            _ if state != ContainerState::Running => None,
            Some(HealthStatusEnum::STARTING) => Some(Health::Starting),
            Some(HealthStatusEnum::HEALTHY) => Some(Health::Healthy),
            Some(HealthStatusEnum::UNHEALTHY) if is_unhealthy_from_pause(raw) => {
                Some(Health::Starting)
            }
            Some(HealthStatusEnum::UNHEALTHY) => Some(Health::Unhealthy),
            _ => None,
        };

        let binds = host.and_then(|host| host.binds.as_deref()).unwrap_or_default();
        let noted = config.and_then(|config| config.labels.as_ref());
        let mut mounts: Vec<_> =
            raw.mounts.iter().flatten().map(|m| read_mount(m, binds, noted)).collect();
        mounts.sort_by(|a, b| a.target.cmp(&b.target));
        let networks = raw.network_settings.iter().flat_map(|settings| &settings.networks);
        let mut networks: Vec<_> = networks.flat_map(|map| map.keys().cloned()).collect();
        networks.sort();
        let exposed = config.iter().flat_map(|config| &config.exposed_ports).flatten();
        let mut exposed: Vec<_> = exposed.filter_map(|key| read_port(key)).collect();
        exposed.sort();

        Self {
            id: raw.id.clone().unwrap_or_default(),
            name: raw.name.as_deref().unwrap_or_default().trim_start_matches('/').to_owned(),
            service: labels.service(),
            hostname: config.and_then(|config| config.hostname.clone()).unwrap_or_default(),
            one_off: labels.is_one_off(),
            labels,
            state,
            health,
            exit_code: run.and_then(|run| run.exit_code).filter(|_| ended),
            restarts: raw.restart_count.unwrap_or_default(),
            image: config.and_then(|config| config.image.clone()).unwrap_or_default(),
            image_id: raw.image.clone().unwrap_or_default(),
            ports: read_ports(raw),
            exposed,
            mounts,
            networks,
            network_mode: host.and_then(|host| host.network_mode.clone()).unwrap_or_default(),
            ipc_mode: host.and_then(|host| host.ipc_mode.clone()).unwrap_or_default(),
            pid_mode: host.and_then(|host| host.pid_mode.clone()).unwrap_or_default(),
            uts_mode: host.and_then(|host| host.uts_mode.clone()).unwrap_or_default(),
            privileged: host.and_then(|host| host.privileged).unwrap_or_default(),
        }
    }
}

/// Reads a key such as `53/udp`.
pub(crate) fn read_port(key: &str) -> Option<(u16, Protocol)> {
    let (port, protocol) = match key.split_once('/') {
        Some((port, "udp")) => (port, Protocol::Udp),
        Some((port, "sctp")) => (port, Protocol::Sctp),
        Some((port, _)) => (port, Protocol::Tcp),
        None => (key, Protocol::Tcp),
    };
    Some((port.parse().ok()?, protocol))
}

fn read_ports(raw: &ContainerInspectResponse) -> Vec<PortBinding> {
    let number = |binding: &models::PortBinding| {
        binding.host_port.as_deref()?.parse::<u16>().ok().filter(|port| *port != 0)
    };
    let live = raw.network_settings.as_ref().and_then(|settings| settings.ports.as_ref());
    let mut ports = Vec::new();
    for (key, bindings) in raw.host_config.iter().flat_map(|host| &host.port_bindings).flatten() {
        let Some((target, protocol)) = read_port(key) else { continue };
        let live = live.and_then(|live| live.get(key)?.as_deref()).unwrap_or_default();
        for binding in bindings.iter().flatten() {
            let host_port = number(binding);
            ports.push(PortBinding {
                target,
                protocol,
                host_ip: binding.host_ip.as_deref().and_then(|ip| ip.parse().ok()),
                host_port,
                live_port: live.iter().find_map(number).map(|port| host_port.unwrap_or(port)),
            });
        }
    }
    ports.sort();
    ports
}

/// Whether a container is called unhealthy only because it was paused. The engine does that until a
/// check passes, though too few have failed for it, such as one while the service was starting.
pub(crate) fn is_unhealthy_from_pause(raw: &ContainerInspectResponse) -> bool {
    let health = raw.state.as_ref().and_then(|state| state.health.as_ref());
    let retries = raw.config.as_ref().and_then(|config| config.healthcheck.as_ref()?.retries);
    let retries = retries.filter(|retries| *retries > 0).unwrap_or(DEFAULT_RETRIES);
    health.is_some_and(|health| {
        health.status == Some(HealthStatusEnum::UNHEALTHY)
            && health.failing_streak.is_some_and(|streak| streak < retries)
    })
}

/// Whether a volume's name has the shape of one that the engine chose.
pub(crate) fn is_generated_name(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Reads one mount. `binds` are the container's bind strings, such as `data:/data:rw`.
fn read_mount(
    mount: &MountPoint,
    binds: &[String],
    labels: Option<&HashMap<String, String>>,
) -> ContainerMount {
    let kind = match mount.typ.as_deref() {
        Some("bind") => MountKind::Bind,
        Some("volume") => MountKind::Volume,
        Some("tmpfs") => MountKind::Tmpfs,
        _ => MountKind::Other,
    };
    let source = match kind {
        MountKind::Volume => mount.name.clone().unwrap_or_default(),
        _ => super::host_source(mount, labels),
    };
    // Compose hands an anonymous volume to a recreated container by its name, so only the shape of
    // the name is left to tell. A volume that the file itself names arrives as a bind string.
    let generated = is_generated_name(&source);
    let asked_for = binds.iter().any(|bind| bind.split(':').next() == Some(&source));
    ContainerMount {
        kind,
        anonymous: kind == MountKind::Volume && generated && !asked_for,
        source,
        target: mount.destination.clone().unwrap_or_default(),
        writable: mount.rw.unwrap_or(true),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_as_many_failures_as_there_are_retries_make_a_container_unhealthy() {
        let health = |failures: u8, retries: u8| {
            let raw = json!({
                "Config": {"Healthcheck": {"Retries": retries}},
                "State": {
                    "Status": "running",
                    "Health": {"Status": "unhealthy", "FailingStreak": failures},
                },
            });
            ContainerDetails::read(&serde_json::from_value(raw).unwrap()).health
        };
        assert_eq!([health(0, 1), health(9, 10), health(2, 0)], [Some(Health::Starting); 3]);
        assert_eq!([health(1, 1), health(10, 10), health(3, 0)], [Some(Health::Unhealthy); 3]);
    }
}
