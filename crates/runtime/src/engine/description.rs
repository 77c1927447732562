//! What kind of engine it is, and what it can guarantee.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fmt, fs};

use serde::Deserialize;

use super::{Engine, QUERY_TIMEOUT};
use crate::Result;
use crate::endpoint::Address;

/// What the requests here are called in an error.
const OPERATION: &str = "ask the engine about itself";
/// The first Docker Engine that drops packets for 127.0.0.1 which come from another machine.
const FIRST_WITH_PRIVATE_LOOPBACK: u32 = 28;

/// What an engine says of itself. It displays as its kind and version.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct EngineDescription {
    /// The product.
    pub kind: EngineKind,
    /// Podman's version, or that of the Docker Engine in the product.
    pub version: String,
    /// The id that it keeps across restarts. Podman has none.
    pub id: Option<String>,
    /// Where it keeps images and volumes, as a path of the machine that it runs on.
    pub data_root: Option<PathBuf>,
    /// Who a container's users are on that machine.
    pub id_mapping: IdMapping,
    /// The limits that it accepts and does not enforce: `memory`, `CPU` and `process`.
    pub ignored_limits: Vec<&'static str>,
    /// Whether it can pause a container, which takes a cgroup.
    pub can_pause: bool,
}

/// The product that answers at an endpoint. It displays as its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum EngineKind {
    /// Docker Engine, or a product that cannot be told from it.
    DockerEngine,
    /// Docker Desktop.
    DockerDesktop,
    /// OrbStack.
    OrbStack,
    /// Colima.
    Colima,
    /// Podman, through its Docker socket.
    Podman,
}

/// How an engine maps the user ids of containers to those of its machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum IdMapping {
    /// They are the same.
    Same,
    /// Root is the user who runs the engine, and the others are that user's subordinate ids.
    Rootless,
    /// All are subordinate ids, by `userns-remap`, unless a container opts out.
    Remapped,
}

/// The parts of `GET /info` that are read.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Info {
    #[serde(rename = "ID")]
    id: Option<String>,
    name: String,
    operating_system: String,
    server_version: String,
    docker_root_dir: Option<PathBuf>,
    security_options: Vec<String>,
    cgroup_driver: String,
    cgroup_version: String,
    memory_limit: bool,
    cpu_cfs_quota: bool,
    pids_limit: bool,
}

impl Engine {
    /// Describes the engine. It is asked once for this connection and its clones, which takes about
    /// as long as running a short command.
    pub async fn describe(&self) -> Result<&EngineDescription> {
        let ask = async || {
            let info = self.get(OPERATION, QUERY_TIMEOUT, "/info", |_| {}).await?;
            Ok(EngineDescription::read(info, self.is_podman))
        };
        self.description.get_or_try_init(ask).await
    }

    /// Whether it is Podman. That is known from connecting, so it costs nothing.
    pub fn is_podman(&self) -> bool {
        self.is_podman
    }

    /// The engine's version, such as `27.3.1`.
    pub async fn version(&self) -> Result<String> {
        let answer = self.call(OPERATION, QUERY_TIMEOUT, |docker| docker.version()).await?;
        Ok(answer.version.unwrap_or_default())
    }

    /// Where the engine keeps images and volumes, as a path of the machine that it runs on.
    pub async fn data_root(&self) -> Result<Option<PathBuf>> {
        Ok(self.describe().await?.data_root.clone())
    }

    /// Whether the engine is rootless: it runs as an ordinary user, who is root inside containers.
    pub(crate) async fn is_rootless(&self) -> Result<bool> {
        // Asking is slow, and such an engine cannot make a socket that belongs to root.
        if let Address::Unix(socket) = &self.endpoint.0
            && fs::metadata(socket).is_ok_and(|socket| socket.uid() == 0)
        {
            return Ok(false);
        }
        Ok(self.describe().await?.id_mapping == IdMapping::Rootless)
    }
}

impl EngineDescription {
    fn read(info: Info, is_podman: bool) -> Self {
        let kind = match info.operating_system.as_str() {
            _ if is_podman => EngineKind::Podman,
            system if system.starts_with("Docker Desktop") => EngineKind::DockerDesktop,
            "OrbStack" => EngineKind::OrbStack,
            _ if info.name.split('-').next() == Some("colima") => EngineKind::Colima,
            _ => EngineKind::DockerEngine,
        };

        let has =
            |option| info.security_options.iter().any(|it| it.split(',').any(|it| it == option));
        let id_mapping = if has("name=rootless") {
            IdMapping::Rootless
        } else if has("name=userns") {
            IdMapping::Remapped
        } else {
            IdMapping::Same
        };

        // An ordinary user gets a cgroup only from systemd, and only of version 2. Podman tells
        // what the kernel has, whether or not it may use that.
        let has_cgroups = id_mapping != IdMapping::Rootless
            || (info.cgroup_driver == "systemd" && info.cgroup_version != "1");
        let limits = [
            ("memory", info.memory_limit),
            ("CPU", info.cpu_cfs_quota),
            ("process", info.pids_limit),
        ];
        // Podman's answer is for cgroup v1. With v2, a limit that it cannot set fails the start.
        let is_strict = is_podman && info.cgroup_version != "1";
        let ignored =
            limits.into_iter().filter(|(_, works)| !has_cgroups || !(*works || is_strict));

        Self {
            kind,
            version: info.server_version,
            // Podman makes one up for each answer.
            id: info.id.filter(|id| !id.is_empty() && !is_podman),
            data_root: info.docker_root_dir,
            id_mapping,
            ignored_limits: ignored.map(|(name, _)| name).collect(),
            can_pause: has_cgroups,
        }
    }

    /// The first number of its version, if that has one.
    pub fn major_version(&self) -> Option<u32> {
        self.version.split('.').next()?.parse().ok()
    }

    /// Whether a machine on the same LAN can reach a port that is published on 127.0.0.1, by
    /// sending packets for that address here. A virtual machine and a rootless engine publish
    /// through an ordinary socket, which gets no such packets.
    pub fn exposes_loopback_ports(&self) -> bool {
        self.kind == EngineKind::DockerEngine
            && self.id_mapping != IdMapping::Rootless
            && self.major_version().is_some_and(|major| major < FIRST_WITH_PRIVATE_LOOPBACK)
    }
}

impl fmt::Display for EngineDescription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, version, .. } = self;
        match kind {
            EngineKind::DockerEngine | EngineKind::Podman => write!(f, "{kind} {version}"),
            _ => write!(f, "{kind} with Engine {version}"),
        }
    }
}

impl fmt::Display for EngineKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DockerEngine => "Docker Engine",
            Self::DockerDesktop => "Docker Desktop",
            Self::OrbStack => "OrbStack",
            Self::Colima => "Colima",
            Self::Podman => "Podman",
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::engine::lenient;

    fn describe(is_podman: bool, changes: Value) -> String {
        let mut info = json!({
            "ID": "a1", "ServerVersion": "27.5.1", "CgroupDriver": "systemd", "CgroupVersion": "2",
            "MemoryLimit": true, "CpuCfsQuota": true, "PidsLimit": true, "SecurityOptions": null,
        });
        info.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let it = EngineDescription::read(lenient::read(info).unwrap(), is_podman);
        let exposed = it.exposes_loopback_ports();
        format!("{it}: {:?} {:?} {:?} exposed={exposed}", it.id, it.id_mapping, it.ignored_limits)
    }

    #[test]
    fn each_engine_is_told_by_its_answer() {
        let rootless = json!(["name=seccomp,profile=builtin", "name=rootless"]);
        let docker = [
            json!({}),
            json!({"ServerVersion": "28.0.0", "MemoryLimit": false}),
            json!({"OperatingSystem": "Docker Desktop"}),
            json!({"OperatingSystem": "OrbStack"}),
            json!({"Name": "colima-work"}),
            json!({"SecurityOptions": ["name=userns"]}),
            json!({"SecurityOptions": rootless}),
            json!({"SecurityOptions": rootless, "CgroupDriver": "none"}),
        ];
        let podman = [
            json!({"ServerVersion": "5.4.2", "SecurityOptions": rootless, "CpuCfsQuota": false}),
            json!({"ServerVersion": "5.4.2", "SecurityOptions": rootless, "CgroupVersion": "1"}),
        ];
        let docker = docker.map(|info| describe(false, info)).join("\n");
        let podman = podman.map(|info| describe(true, info)).join("\n");
        insta::assert_snapshot!(format!("{docker}\n{podman}"), @r#"
        Docker Engine 27.5.1: Some("a1") Same [] exposed=true
        Docker Engine 28.0.0: Some("a1") Same ["memory"] exposed=false
        Docker Desktop with Engine 27.5.1: Some("a1") Same [] exposed=false
        OrbStack with Engine 27.5.1: Some("a1") Same [] exposed=false
        Colima with Engine 27.5.1: Some("a1") Same [] exposed=false
        Docker Engine 27.5.1: Some("a1") Remapped [] exposed=true
        Docker Engine 27.5.1: Some("a1") Rootless [] exposed=false
        Docker Engine 27.5.1: Some("a1") Rootless ["memory", "CPU", "process"] exposed=false
        Podman 5.4.2: None Rootless [] exposed=false
        Podman 5.4.2: None Rootless ["memory", "CPU", "process"] exposed=false
        "#);
    }
}
