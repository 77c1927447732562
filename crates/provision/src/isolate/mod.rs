//! Keeps a sandbox apart from the other copies of its project.
//!
//! - [`Plan`] works out `override.yml` from the project and the slot. Planning writes nothing and
//!   asks no engine. Each pass handles one kind of host-wide thing, and adds to the same plan.
//! - [`AddressRewriter`] points the addresses in files, services and variables at the sandbox.
//! - [`EnvFileEditor`] points the worktree's git-ignored env files at the sandbox.
//! - [`Audit`] compares what Compose created with the plan, before anything starts.

mod addresses;
mod attributes;
mod audit;
mod builds;
mod changed_attributes;
mod container_files;
mod container_names;
mod document;
mod env_files;
mod environment;
mod foreign_networks;
mod git_mounts;
mod host_access;
mod hostnames;
mod images;
mod main_checkout;
mod mount_policy;
mod mounts;
mod named_object;
mod network_changes;
mod networks;
mod original_names;
mod ports;
mod sharing;
mod stand_ins;
mod subnet_moves;
mod subnets;
mod tags;
mod volumes;
mod watchers;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use detect::{Project, Service};
use runtime::Redactor;
use runtime::relay::RelayImage;

pub(crate) use self::addresses::{
    AddressRewriter, AddressSearch, ChangedVariable, adopt_stray_ports, exported_numbers,
    is_plain_address, tracked_addresses, tracked_addresses_in,
};
pub(crate) use self::audit::Audit;
use self::container_files::ContainerFile;
use self::document::{Document, Node};
use self::env_files::EditedFile;
pub(crate) use self::env_files::{EditedEnvFiles, EnvFileEditor};
pub(crate) use self::mount_policy::MountPolicy;
use self::network_changes::PlannedNetwork;
pub(crate) use self::ports::port_needs;
use self::sharing::RefusedService;
pub(crate) use self::stand_ins::apply_stand_ins;
pub(crate) use self::subnets::subnet_needs;
pub(crate) use self::watchers::{filter_service, is_socket_volume, written_network_key};
use crate::base::digest::digest;
use crate::base::disk;
use crate::base::environment::Environment;
use crate::base::file_error::IoContext;
use crate::base::names::{ProjectName, slug, variable_name};
use crate::config::Config;
use crate::git::Checkout;
use crate::model::{Bind, Isolation, NoticeKind, Problem, PublishedPort, Result, Shared};
use crate::project::build::Builds;
use crate::project::secrets::Secrets;
use crate::state::{OriginalNames, PortMap, SlotDir, SubnetClaim};

/// Everything that a plan depends on.
pub(crate) struct PlanInput<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) is_podman: bool,
    /// The project as the containers should get it, with its addresses rewritten for them.
    pub(crate) project: &'a Project,
    /// The project as Compose may read it, from files and variables rewritten for the host.
    pub(crate) as_read: &'a [Project],
    /// The worktree's files that are rewritten for the host.
    pub(crate) edited_files: &'a [EditedFile],
    pub(crate) addresses: &'a AddressRewriter,
    /// The main checkout's project, if it can be read.
    pub(crate) main: Option<&'a Project>,
    /// The services that this start is about. Only they are reported on.
    pub(crate) enabled: &'a BTreeSet<String>,
    pub(crate) config: &'a Config,
    pub(crate) checkout: &'a Checkout,
    pub(crate) mount_policy: &'a MountPolicy,
    /// The folder in which [`Plan::files`] will be.
    pub(crate) generated: &'a Path,
    /// The sandbox's Compose project name.
    pub(crate) name: &'a ProjectName,
    /// The labels that each of the sandbox's Docker objects gets.
    pub(crate) labels: &'a runtime::Labels,
    pub(crate) ports: &'a PortMap,
    pub(crate) subnets: &'a [SubnetClaim],
    pub(crate) secrets: &'a Secrets,
    /// Tells whether a value holds one of `secrets`.
    pub(crate) redactor: &'a Redactor,
    /// The sandbox's image of the relay, or why this build has none.
    pub(crate) relay_image: &'a dyn Fn() -> Result<RelayImage, Problem>,
}

/// The override for one sandbox, with everything that was learned in working it out.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    document: Document,
    /// Rewritten values that may hold a secret. The override refers to them by these names.
    pub(crate) hidden: Secrets,
    pub(crate) ports: Vec<PublishedPort>,
    /// What was rewritten, what is in doubt and what is shared, for the user to read.
    pub(crate) isolation: Isolation,
    pub(crate) notices: Vec<NoticeKind>,
    /// What keeps the stack from being provisioned.
    pub(crate) problems: Vec<Problem>,
    /// What keeps the stack from being started: whatever it would share with another stack unasked.
    pub(crate) hazards: Vec<Problem>,
    /// What the passes have refused so far. These become the hazards.
    refusals: Vec<RefusedService>,
    /// The files that the override refers to, with their text.
    files: BTreeMap<PathBuf, String>,
    /// The env files that the override gives services, whose values may hold a secret.
    env_files: BTreeMap<PathBuf, Secrets>,
    /// The containers' versions of the worktree's files, by their folders.
    container_files: BTreeMap<PathBuf, ContainerFile>,
    /// Each service's bind mounts, with those that the override adds.
    pub(crate) binds: BTreeMap<String, Vec<Bind>>,
    /// The versions of the worktree's files that are mounted over those, each with its service.
    pub(crate) own_mounts: Vec<(String, PathBuf)>,
    /// The image that each service runs.
    pub(crate) images: BTreeMap<String, String>,
    /// The builds that the enabled services need, whether or not their own services are enabled.
    pub(crate) builds: Builds,
    /// Each service and attribute, such as `pid`, that names a container shared on purpose.
    joins: BTreeSet<(String, &'static str)>,
    /// The engine's names of the volumes that are shared on purpose.
    shared_volumes: BTreeSet<String>,
    /// The engine's names of the networks that are shared on purpose.
    shared_networks: BTreeSet<String>,
    /// The networks of which the sandbox has its own copy, by the project's keys.
    own_networks: BTreeMap<String, PlannedNetwork>,
    /// The project's keys of the networks that Compose knows by other keys.
    moved_networks: BTreeSet<String>,
    /// The engine's name for the sandbox's own volume in place of each external one, by key.
    pub(crate) replaced_volumes: BTreeMap<String, String>,
    pub(crate) original_names: OriginalNames,
    /// The relay's image, if the override has a service that runs it.
    pub(crate) relay_image: Option<RelayImage>,
    /// The folders in which stand-ins find the sockets of processes.
    socket_folders: BTreeSet<PathBuf>,
}

impl Plan {
    /// Runs every pass over the project.
    pub(crate) fn new(input: &PlanInput) -> Self {
        let mut plan = Self::default();
        changed_attributes::isolate(input, &mut plan);
        container_names::isolate(input, &mut plan);
        ports::isolate(input, &mut plan);
        volumes::isolate(input, &mut plan);
        let needs = subnet_needs(input.project, input.config);
        let moves = networks::isolate(input, &needs, &mut plan);
        network_changes::label(input, &mut plan);
        mounts::isolate(input, &mut plan);
        images::isolate(input, &mut plan);
        container_files::isolate(input, &mut plan);
        environment::isolate(input, &moves, &mut plan);
        foreign_networks::isolate(input, &mut plan);
        host_access::isolate(input, &mut plan);
        plan.original_names = original_names::collect(input);
        watchers::isolate(input, &mut plan);
        plan.hazards = sharing::hazards(input, &plan.refusals);
        plan
    }

    /// Writes the override, after the files that it refers to.
    pub(crate) fn save(&self, dir: &SlotDir) -> Result<()> {
        for (path, text) in &self.files {
            disk::create_private_dir(&dir.generated_folder())?;
            // A container's user may have to read it. The folder keeps the host's users out.
            disk::write(path, text.as_bytes(), Permissions::from_mode(0o644))?;
        }
        for (path, variables) in &self.env_files {
            disk::create_private_dir(&dir.generated_folder())?;
            SlotDir::write_env(path, variables.exposed())?;
        }
        for (folder, file) in &self.container_files {
            file.version.create(folder, &file.model)?;
        }
        for folder in &self.socket_folders {
            disk::create_private_dir(folder)?;
            // The relay runs as another user. The folder above keeps the host's users out.
            fs::set_permissions(folder, Permissions::from_mode(0o755)).on("open up", folder)?;
        }
        Ok(disk::write_private(&dir.override_file(), self.override_text().as_bytes())?)
    }

    /// The text of `override.yml`.
    pub(crate) fn override_text(&self) -> String {
        format!("# Written by `berth up`, which replaces any edit.\n{}", self.document)
    }

    /// Sets the value at `path` below the service's entry in the override.
    fn set(&mut self, service: &Service, path: &[&str], value: impl Into<Node>) {
        let full_path = [&["services", &service.name], path].concat();
        self.document.set(&full_path, value);
    }

    /// Takes out what an earlier pass has set at `path` below the service's entry.
    fn take(&mut self, service: &Service, path: &[&str]) -> Option<Node> {
        self.document.take(&[&["services", &service.name], path].concat())
    }

    /// Adds an item to one of the service's lists in the override.
    fn push(&mut self, service: &Service, attribute: &str, item: Node) {
        self.document.push(&["services", &service.name, attribute], item);
    }

    /// Keeps a value that may hold a secret out of the override, and returns the reference to it.
    fn hide(&mut self, place: &str, value: String) -> Node {
        // The digest keeps apart places that differ only in what a variable's name cannot hold.
        let reference = format!("BERTH_{}_{:.6}", variable_name(place), digest(place));
        self.hidden.insert(&reference, value);
        Node::Template(format!("${{{reference}}}"))
    }

    /// Adds a file for the override to refer to, and returns the path that it will have.
    fn add_file(&mut self, input: &PlanInput, name: &str, text: String) -> PathBuf {
        let path = input.generated.join(name);
        self.files.insert(path.clone(), text);
        path
    }

    /// Reports something that a service, or the whole stack, shares with other stacks.
    fn report_shared(&mut self, service: Option<&Service>, what: impl Into<String>, reason: &str) {
        let service = service.map(|service| service.name.clone());
        self.isolation.shared.push(Shared { service, what: what.into(), reason: reason.into() });
    }
}

impl PlanInput<'_> {
    fn services(&self) -> impl Iterator<Item = &Service> {
        self.project.services.values()
    }

    /// A service in each of the ways that Compose may read it.
    fn as_read(&self, service: &Service) -> impl Iterator<Item = &Service> {
        self.as_read.iter().filter_map(|project| project.services.get(&service.name))
    }

    /// Whether a variable of the Compose files has a value from outside them.
    fn is_supplied(&self, name: &str) -> bool {
        let mut variables = self.project.variables.iter();
        self.project.value(name).is_some()
            || variables.any(|variable| variable.name == name && variable.supplied.is_some())
    }

    fn is_enabled(&self, service: &Service) -> bool {
        self.enabled.contains(&service.name)
    }

    /// Whether the config gives the service the engine's own socket.
    fn shares_engine_with(&self, service: &Service) -> bool {
        self.config.sandbox().share.engine.contains(&service.name)
    }

    /// What plain Compose calls the project in the main checkout.
    fn main_name(&self) -> String {
        let name = self.main.map(|main| main.name.clone()).filter(|name| !name.is_empty());
        name.unwrap_or_else(|| slug(&self.checkout.repository.name()))
    }

    /// The sandbox's labels, as a mapping for the override.
    fn label_node(&self) -> Node {
        Node::map(self.labels.iter().map(|(key, value)| (key, value.into())))
    }
}

#[cfg(test)]
mod tests;
