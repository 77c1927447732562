//! Checks what Compose really created. A mistake in the plan, or a Compose that reads the override
//! differently, then stops the stack before it can touch another's data.

use std::collections::BTreeSet;
use std::path::Path;

use detect::Project;
use runtime::relay::RELAY_LABEL;
use runtime::{ContainerDetails, ContainerMount, Inventory, MountKind, Network, PortBinding};

use super::mount_policy::{MountPolicy, Reach};
use super::{Plan, watchers};
use crate::base::digest::digest;
use crate::config::{Config, Namespace};
use crate::model::{Bind, Problem};
use crate::state::Slot;

/// What a created stack is compared with.
pub(crate) struct Audit<'a> {
    pub(crate) slot: &'a Slot,
    pub(crate) config: &'a Config,
    pub(crate) project: &'a Project,
    /// The services that are about to start. Only they are checked.
    pub(crate) enabled: &'a BTreeSet<String>,
    pub(crate) plan: &'a Plan,
    pub(crate) mount_policy: &'a MountPolicy,
    /// The sandbox's networks from before Compose ran.
    pub(crate) earlier_networks: &'a [Network],
    /// Whether a port that is left to the engine has its number before the start, as on Podman.
    pub(crate) picks_ports_early: bool,
}

impl Audit<'_> {
    /// Each way in which the containers of `inventory` reach beyond the sandbox.
    pub(crate) fn problems(&self, inventory: &Inventory) -> Vec<Problem> {
        let mut problems = Vec::new();
        for container in &inventory.containers {
            if container.labels.get(RELAY_LABEL) == Some(watchers::FILTER) {
                problems.extend(self.filter_problem(container));
            }
            let Some(service) = &container.service else { continue };
            if container.one_off || !self.enabled.contains(service) {
                continue;
            }
            let at = self.project.services.get(service).map(|service| &service.at);
            for finding in self.findings(service, container, inventory) {
                problems.push(Problem::new(format!("{service} {finding}")).at(at));
            }
        }
        problems
    }

    /// What is wrong with the container of a watcher's filter, which is no service.
    fn filter_problem(&self, container: &ContainerDetails) -> Option<Problem> {
        let is_own = container.labels.contains(&self.slot.labels())
            && container.image.starts_with(self.slot.project().as_str())
            && container.ports.is_empty();
        let message =
            format!("{} is not this sandbox's relay, or publishes a port", container.name);
        (!is_own).then(|| Problem::new(message))
    }

    /// What is wrong with one container. Each finding reads on from the service's name.
    fn findings(
        &self,
        service: &str,
        container: &ContainerDetails,
        inventory: &Inventory,
    ) -> Vec<String> {
        let project = self.slot.project().as_str();
        let mut findings = Vec::new();
        if !container.labels.contains(&self.slot.labels()) {
            findings.push("lacks this sandbox's labels".to_owned());
        }
        if !container.name.contains(project) {
            findings.push(format!("has the fixed name {}", container.name));
        }
        let untagged = |image: &str| image.strip_suffix(":latest").unwrap_or(image).to_owned();
        let own_build = self.plan.images.get(service).filter(|image| image.starts_with(project));
        if own_build.is_some_and(|image| untagged(image) != untagged(&container.image)) {
            findings.push(format!("runs {}, not this sandbox's own build", container.image));
        }

        if container.network_mode != "host" {
            for port in container.ports.iter().filter(|port| !self.is_planned(service, port)) {
                let host =
                    port.host_port.map_or("a port".to_owned(), |port| format!("port {port}"));
                findings.push(format!("publishes {host}, which this slot did not give it"));
            }
        }
        for network in container.networks.iter().filter(|name| !self.may_join(name, inventory)) {
            findings.push(format!("is on the network {network}, which is not this sandbox's"));
        }

        findings.extend(self.foreign_namespaces(service, container, inventory));
        findings.extend(self.watcher_findings(service, container));
        if !self.joins_on_purpose(service, "volumes_from") {
            for mount in &container.mounts {
                findings.extend(self.foreign_mount(mount, inventory));
            }
        }
        findings
    }

    /// A finding if the container can watch other stacks, and one if they would route to it.
    fn watcher_findings(&self, name: &str, container: &ContainerDetails) -> Vec<String> {
        let Some(service) = self.project.services.get(name) else { return Vec::new() };
        let share = &self.config.sandbox().share;
        let is_engine = |ContainerMount { kind, source, target, .. }: &ContainerMount| {
            let bind = Bind { source: source.into(), target: target.into(), read_only: false };
            *kind == MountKind::Bind && self.mount_policy.engine_socket(&bind).is_some()
        };

        let mut findings = Vec::new();
        // The container that it takes volumes from is checked, or is shared on purpose.
        let inherits = service.attributes.get("volumes_from").is_some();
        if !share.engine.contains(&service.name)
            && !inherits
            && container.mounts.iter().any(is_engine)
        {
            findings.push("has the real Docker socket".to_owned());
        }
        if !share.routes.contains(&service.name)
            && let Some(label) = watchers::visible_route(service, &container.labels)
        {
            findings.push(format!("shows the label {label} to other stacks' proxies"));
        }
        findings
    }

    /// Whether the service's `attribute` names a container that `[sandbox.share]` lists.
    fn joins_on_purpose(&self, service: &str, attribute: &'static str) -> bool {
        self.plan.joins.contains(&(service.to_owned(), attribute))
    }

    /// A finding for each namespace that the container shares, unasked, with the host or with a
    /// container outside the sandbox.
    fn foreign_namespaces(
        &self,
        service: &str,
        container: &ContainerDetails,
        inventory: &Inventory,
    ) -> Vec<String> {
        let is_host_shared =
            |namespace| self.config.sandbox().share.namespaces.contains(&namespace);
        let modes = [
            ("network_mode", &container.network_mode, self.plan.shared_networks.contains("host")),
            ("ipc", &container.ipc_mode, is_host_shared(Namespace::Ipc)),
            ("pid", &container.pid_mode, is_host_shared(Namespace::Pid)),
            ("uts", &container.uts_mode, is_host_shared(Namespace::Uts)),
        ];
        let is_own = |other| inventory.containers.iter().any(|c| c.id == other || c.name == other);

        let mut findings = Vec::new();
        for (attribute, mode, is_host_shared) in modes {
            let is_allowed = match mode.strip_prefix("container:") {
                Some(other) => is_own(other) || self.joins_on_purpose(service, attribute),
                None => mode != "host" || is_host_shared,
            };
            if !is_allowed {
                findings.push(format!("has `{attribute}: {mode}`, which is not this sandbox's"));
            }
        }
        findings
    }

    fn is_planned(&self, service: &str, port: &PortBinding) -> bool {
        self.plan.ports.iter().any(|planned| {
            planned.service == service
                && planned.target == port.target
                && port.host_ip.map_or(planned.host_ip.is_unspecified(), |ip| ip == planned.host_ip)
                && port.host_port.is_none_or(|number| {
                    planned.published.map_or(self.picks_ports_early, |it| it == number)
                })
        })
    }

    /// Whether the network is the sandbox's own or shared on purpose. One that berth made itself
    /// has the sandbox's labels but not Compose's, and so is looked for in `earlier_networks` too.
    fn may_join(&self, name: &str, inventory: &Inventory) -> bool {
        let mut known = inventory.networks.iter().chain(self.earlier_networks);
        known.any(|network| network.name == name && network.labels.contains(&self.slot.labels()))
            || self.plan.shared_networks.contains(name)
            || name == "none"
    }

    /// A finding if the mount leads to something that is neither the sandbox's nor shared.
    fn foreign_mount(&self, mount: &ContainerMount, inventory: &Inventory) -> Option<String> {
        let binds = self.plan.binds.values().flatten().map(|bind| &bind.source);
        let own = self.plan.own_mounts.iter().map(|(_, file)| file);
        let planned = binds.chain(own).filter_map(|path| path.to_str());
        let source = named_by_digest(&mount.source, planned).unwrap_or(&mount.source);
        match mount.kind {
            MountKind::Volume if !mount.anonymous && !self.plan.shared_volumes.contains(source) => {
                let labels = self.slot.labels();
                let is_own = inventory
                    .volumes
                    .iter()
                    .any(|v| v.name == source && v.labels.contains(&labels));
                (!is_own)
                    .then(|| format!("mounts the volume {source}, which is not this sandbox's"))
            }
            MountKind::Bind if self.plan.is_container_file(Path::new(source)) => None,
            MountKind::Bind if self.plan.socket_folders.contains(Path::new(source)) => None,
            MountKind::Bind => match self.mount_policy.reach(Path::new(source), !mount.writable) {
                Reach::WritesOutside => {
                    Some(format!("can write to {source}, outside the worktree"))
                }
                Reach::Socket => {
                    Some(format!("reaches a socket at {source}, outside the worktree"))
                }
                Reach::Harmless | Reach::Shared(_) => None,
            },
            _ => None,
        }
    }
}

/// The one of `paths` that `source` stands for, if that is how Docker Desktop reports a path of a
/// WSL distribution: by its digest.
fn named_by_digest<'a>(source: &str, mut paths: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let (_, name) = source.split_once("/docker-desktop-bind-mounts/")?.1.split_once('/')?;
    paths.find(|path| digest(path) == name)
}

#[cfg(test)]
mod tests {
    use super::named_by_digest;

    #[test]
    fn a_path_of_wsl_is_known_by_its_digest() {
        let source = "/run/desktop/mnt/host/wsl/docker-desktop-bind-mounts/Ubuntu/\
                      71329c4cc6e32171553fa81d044eb31d1a3aac52ba9376c4a99f4505c494cf5b";
        let paths = ["/home/me/app", "/var/run/docker.sock"];
        assert_eq!(named_by_digest(source, paths.into_iter()), Some(paths[1]));
        assert_eq!(named_by_digest(source, paths.into_iter().take(1)), None);
    }
}
