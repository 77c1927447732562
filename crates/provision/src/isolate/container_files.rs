//! Gives a container its own version of a file that was rewritten for the host, where the container
//! needs an address as it was. That version is mounted over the file.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use detect::{FileSource, Service, Value, clean_path};
use runtime::ContainerDetails;

use super::addresses::{Reader, command_line};
use super::env_files::EditedFile;
use super::{Plan, PlanInput, attributes, mounts};
use crate::base::digest::digest;
use crate::base::paths;
use crate::model::{Bind, Result};
use crate::project::files::{OwnVersion, remove_versions};
use crate::state::SlotDir;

/// A container's version of a file.
#[derive(Debug)]
pub(super) struct ContainerFile {
    pub(super) version: OwnVersion,
    /// The worktree's file, whose mode and owner it gets.
    pub(super) model: Metadata,
}

impl Plan {
    /// Whether `path` is a container's version of a file.
    pub(super) fn is_container_file(&self, path: &Path) -> bool {
        self.container_files.iter().any(|(folder, file)| file.version.file_in(folder) == path)
    }

    /// Removes the versions that neither this plan nor one of `containers` has.
    pub(crate) fn remove_old_versions(
        &self,
        dir: &SlotDir,
        containers: &[ContainerDetails],
    ) -> Result<()> {
        let mounts = || containers.iter().flat_map(|container| &container.mounts);
        remove_versions(dir, |folder| {
            // An engine in a virtual machine may put a folder of its own before the host's path.
            let has_version =
                |source: &Path| source.iter().any(|it| Some(it) == folder.file_name());
            self.container_files.contains_key(folder)
                || mounts().any(|mount| has_version(mount.source.as_ref()))
        })
    }
}

/// It runs after the pass that plans the mounts.
pub(super) fn isolate(input: &PlanInput, plan: &mut Plan) {
    if input.edited_files.is_empty() {
        return;
    }
    for service in input.services() {
        let binds = worktree_binds(input, service, plan);
        for file in input.edited_files {
            let path = input.checkout.root.join(&file.pristine.relative);
            let views = binds.iter().filter_map(|bind| view_of(&path, bind));
            let mut views: Vec<_> = views.filter(|view| !is_covered(view, service, plan)).collect();
            if views.is_empty() {
                continue;
            }
            let reader = Reader::container(input.project, service);
            let rewritten = input.addresses.in_file(&file.pristine, &reader, Some(service));
            let text = file.with_block(&rewritten.text);
            if !reader.listens() && !may_use(input, service, file, &text) {
                // A mount of the file itself names it.
                views.retain(|view| view.bind.source == path);
            }
            if text == file.text || views.is_empty() {
                continue;
            }
            let Some(own) = add_version(input, file, text, plan) else { continue };

            for View { bind, target } in views {
                let over = Bind { source: own.clone(), target, read_only: bind.read_only };
                plan.push(service, "volumes", mounts::long_form(&over));
                plan.own_mounts.push((service.name.clone(), own.clone()));
            }
        }
    }
}

/// Where a mount shows a file to a container.
struct View<'a> {
    bind: &'a Bind,
    target: PathBuf,
}

fn view_of<'a>(file: &Path, bind: &'a Bind) -> Option<View<'a>> {
    let inner = file.strip_prefix(&bind.source).ok()?;
    Some(View { bind, target: clean_path(&bind.target.join(inner)) })
}

/// Whether a deeper mount shows something else in that place.
fn is_covered(view: &View, service: &Service, plan: &Plan) -> bool {
    let planned = plan.binds.get(&service.name).into_iter().flatten().map(|it| it.target.as_path());
    let mut targets = service.mounts.iter().map(|mount| Path::new(&mount.target)).chain(planned);
    targets.any(|other| view.target.starts_with(other) && !view.bind.target.starts_with(other))
}

/// The mounts that a service has of the worktree, with links followed. Compose mounts the files of
/// its configs and secrets too, unless a volume has the same target.
fn worktree_binds(input: &PlanInput, service: &Service, plan: &Plan) -> Vec<Bind> {
    let mut binds = plan.binds.get(&service.name).cloned().unwrap_or_default();
    let kinds = [
        ("configs", &input.project.configs, "/"),
        ("secrets", &input.project.secrets, "/run/secrets"),
    ];
    for (attribute, objects, folder) in kinds {
        for grant in attributes::items(service, attribute) {
            let text = |key| grant.get(key).and_then(Value::as_str);
            if let Some(key) = text("source")
                && let Some(FileSource::File(file)) = objects.get(key).map(|it| &it.source)
            {
                let target = Path::new(folder).join(text("target").unwrap_or(key));
                binds.push(Bind { source: file.clone(), target, read_only: true });
            }
        }
    }

    for bind in &mut binds {
        bind.source = paths::resolve(&bind.source);
    }
    binds.retain(|bind| bind.source.starts_with(&input.checkout.root));
    binds
}

/// Whether a service that listens on no known port may still need `text`, its version of `file`. A
/// mount over a file is a nuisance, as the container cannot replace it and misses the host's edits.
fn may_use(input: &PlanInput, service: &Service, file: &EditedFile, text: &str) -> bool {
    let name = file.pristine.relative.file_name().unwrap_or_default().to_string_lossy();
    let values = || service.environment.values().filter_map(|entry| entry.value.as_deref());
    let commands = ["command", "entrypoint"].map(|it| command_line(service.attributes.get(it)));
    let names_it =
        values().chain(commands.iter().map(String::as_str)).any(|it| it.contains(&*name));

    // With another host, a port that was the host's is the one that a service listens on.
    let sets_a_host = service.environment.keys().any(|it| it.contains("HOST") && text.contains(it));
    let is_used = |other: &&Service| {
        service.depends_on.iter().any(|it| it.service == other.name)
            || values().any(|value| value == other.name)
    };
    let ports = input.services().filter(is_used).flat_map(|other| &other.ports);
    let moved =
        ports.flat_map(|port| port.published_numbers()).filter_map(|it| input.ports.get(it));
    let is_for_host_alone =
        |port: String| file.text.matches(&port).count() > text.matches(&port).count();

    names_it || sets_a_host || moved.map(|port| port.to_string()).any(is_for_host_alone)
}

/// Adds a version of `file` to the plan, and returns its path.
fn add_version(
    input: &PlanInput,
    file: &EditedFile,
    text: String,
    plan: &mut Plan,
) -> Option<PathBuf> {
    // An editor that replaces the worktree's file takes the mount over it away. The new name then
    // has Compose create the container again.
    let relative = file.pristine.relative.clone();
    let model = input.checkout.root.join(&relative).metadata().ok()?;
    let identity =
        (model.ino(), model.mtime(), model.mtime_nsec(), model.uid(), model.gid(), model.mode());
    let name = digest(format!("{identity:?} {text}"));
    let folder = input.generated.join(format!("{name:.12}"));

    let version = OwnVersion { relative, text, on_host: file.text.clone() };
    let path = version.file_in(&folder);
    plan.container_files.insert(folder, ContainerFile { version, model });
    Some(path)
}
