//! The description of an agent container, and the hardening that every one of them gets.

use std::collections::HashMap;

use bollard::models::{ContainerCreateBody, HostConfig, Mount, MountType, MountVolumeOptions};
use serde_json::json;

use super::home::{Home, VOLUME_ROOT};
use super::mounts::MountTable;
use super::settings::{NetworkMode, Settings};
use super::{adapt_image, localhost};
use crate::digest::sha256_hex;
use crate::engine::{HOST_USERS, no_health_check, strings};
use crate::{Engine, Error, Labels, Network, Result};

/// The label that names the workspace or shared container to which an object belongs.
pub(super) const AGENT_LABEL: &str = "berth.agent";

/// Part of every container's identity. Raise it with any change to
/// [`ContainerSpec::create_request`], so that containers made by an earlier version are replaced.
const REVISION: u32 = 3;
/// The period of the CPU quota, in microseconds.
const CPU_PERIOD: i64 = 100_000;
/// The user of the container's idle main process. No command runs as this user, so none can kill
/// that process.
const IDLE_USER: &str = "65534:65534";

/// Everything from which an agent container is made, whichever kind it is.
#[derive(Debug)]
pub(super) struct ContainerSpec {
    pub(super) name: String,
    pub(super) settings: Settings,
    pub(super) mounts: MountTable,
    pub(super) home: Home,
    /// A home folder of the image, whose content commands get.
    pub(super) image_home: Option<String>,
    /// Where commands run, if not in their home.
    pub(super) workdir: Option<String>,
    /// The plugin folders inside the container, for the kind that has any.
    pub(super) plugin_dirs: Option<Vec<String>>,
}

impl ContainerSpec {
    pub(super) fn validate(&self) -> Result<()> {
        require_plain_name("an agent container's name", &self.name)?;
        self.settings.labels.require_non_empty("make an agent container")?;
        self.settings.limits.validate()
    }

    /// The labels of the container, its volume and its network.
    pub(super) fn labels(&self) -> Labels {
        self.settings.labels.clone().with(AGENT_LABEL, &self.name)
    }

    /// The name of the volume that holds the homes.
    pub(super) fn volume_name(&self) -> String {
        format!("{}-home", self.name)
    }

    /// The container's name, which ends in a digest of all that the container is made from.
    ///
    /// So the engine itself keeps two processes from making the same container twice, and a run can
    /// never be handed one with other settings. The digest covers the serialized form of `mounts`
    /// and `home`, so renaming a field or variant of those replaces every container.
    pub(super) fn container_name(&self, image_id: &str, stack: Option<&Network>) -> String {
        let limits = &self.settings.limits;
        let identity = json!([
            REVISION,
            image_id,
            self.labels(),
            [limits.memory, limits.tmp],
            limits.processes,
            limits.cpus,
            self.network_mode(stack),
            stack.map(|network| &network.id),
            self.mounts,
            self.home,
            self.image_home,
            self.settings.proxy_relay.is_some(),
        ]);
        format!("{}-{:.16}", self.name, sha256_hex(identity.to_string().as_bytes()))
    }

    /// The request that creates the container, with all its hardening.
    pub(super) fn create_request(
        &self,
        engine: &Engine,
        image_id: &str,
        stack: Option<&Network>,
    ) -> ContainerCreateBody {
        let limits = &self.settings.limits;
        let memory = i64::try_from(limits.memory).unwrap_or(i64::MAX);

        let mut mounts = self.mounts.for_engine(&self.labels());
        mounts.extend(adapt_image::copies(self));
        mounts.push(volume(Some(&self.volume_name()), VOLUME_ROOT, &self.labels()));
        let tmpfs =
            |path: &str, size: u64| (path.to_owned(), format!("exec,mode=1777,size={size}"));
        let is_stack_only = matches!(self.settings.network, NetworkMode::Stack(_));

        let has_host_files = mounts.iter().any(|mount| mount.typ == Some(MountType::BIND));

        let mut host = HostConfig {
            cap_drop: strings(&["ALL"]),
            security_opt: strings(&["no-new-privileges"]),
            init: Some(true),
            readonly_rootfs: Some(true),
            tmpfs: Some(HashMap::from([tmpfs("/tmp", limits.tmp), tmpfs("/var/tmp", 64 << 20)])),
            ipc_mode: Some("private".to_owned()),
            memory: Some(memory),
            memory_swap: Some(memory),
            // Unlike `nano_cpus`, a quota may exceed the cores that the engine has.
            cpu_period: Some(CPU_PERIOD),
            cpu_quota: Some((limits.cpus * CPU_PERIOD as f64).round() as i64),
            pids_limit: Some(limits.processes.into()),
            network_mode: Some(self.network_mode(stack).to_owned()),
            // Some engines would look up outside names from the host, which is a way out for data.
            dns: strings(&["127.0.0.1"]).filter(|_| is_stack_only),
            sysctls: stack.map(|_| localhost::sysctls()),
            userns_mode: has_host_files.then(|| HOST_USERS.to_owned()),
            mounts: Some(mounts),
            ..Default::default()
        };
        if engine.is_podman() && is_stack_only && localhost::has_ipv6() {
            // Podman gives it a link-local address, which it needs for nothing.
            let no_ipv6 = ("net.ipv6.conf.eth0.disable_ipv6".to_owned(), "1".to_owned());
            host.sysctls.get_or_insert_default().extend([no_ipv6]);
        }
        if engine.is_podman() && has_host_files {
            // SELinux would keep it from the worktree, unless the user's files were labelled anew.
            host.security_opt.get_or_insert_default().push("label=disable".to_owned());
        }

        ContainerCreateBody {
            image: Some(image_id.to_owned()),
            entrypoint: strings(&["sh", "-c", "exec sleep 2147483647"]),
            user: Some(IDLE_USER.to_owned()),
            working_dir: Some("/".to_owned()),
            stop_signal: Some("SIGTERM".to_owned()),
            healthcheck: no_health_check(),
            host_config: Some(host),
            ..Default::default()
        }
    }

    /// The network that the container is created on.
    fn network_mode<'a>(&self, stack: Option<&'a Network>) -> &'a str {
        match (&self.settings.network, stack) {
            (NetworkMode::Open(_), _) => "bridge",
            (NetworkMode::Stack(_), Some(network)) => &network.name,
            _ => "none",
        }
    }
}

/// The volume `name` at `target`. One without a name is filled from the image.
pub(super) fn volume(name: Option<&str>, target: &str, labels: &Labels) -> Mount {
    Mount {
        typ: Some(MountType::VOLUME),
        source: name.map(str::to_owned),
        target: Some(target.to_owned()),
        volume_options: Some(MountVolumeOptions {
            no_copy: Some(name.is_some()),
            // Should a named volume vanish just now, the engine makes it again, and it must be
            // findable.
            labels: Some(labels.to_map()),
            ..Default::default()
        }),
        ..Default::default()
    }
}

/// Refuses a name that is not valid both for a Docker object and for a file.
pub(super) fn require_plain_name(what: &str, name: &str) -> Result<()> {
    let plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        && name.len() <= 128;
    if plain {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{name:?} cannot be {what}: use up to 128 letters, digits, `_`, `.` and `-`, \
         beginning with a letter or digit"
    )))
}
