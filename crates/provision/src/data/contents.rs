//! Describes where the data of a stack or a saved copy lies, and which containers write to it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use runtime::data::Location;
use runtime::{ContainerDetails, ContainerMount, ContainerState, MountKind};

use super::packages::is_package_mount;
use super::worktree_data::WorktreeData;
use crate::base::labels::COMPOSE_REPLICA;
use crate::base::paths;
use crate::config::Config;
use crate::isolate::is_socket_volume;
use crate::model::Place;
use crate::processes::ProcessFolder;
use crate::state::{DataSteps, GeneratedSecrets, Manifest, Mount};

/// The data of a stack or of a saved copy. It holds secrets, and so has no `Debug`.
#[derive(Default)]
pub(crate) struct Contents {
    /// Where the engine finds each place.
    pub(crate) places: BTreeMap<Place, Location>,
    /// Where services mount each place. It is empty for one that has no mount of its own.
    pub(crate) mounts: BTreeMap<Place, Vec<Mount>>,
    /// The folders among source code that only a container can read.
    pub(crate) private: BTreeSet<Place>,
    /// The generated secrets that go with the data, such as a database's password.
    pub(crate) generated: GeneratedSecrets,
    /// The set-up steps that have shaped the data.
    pub(crate) steps: DataSteps,
    /// The stack's containers, in any state. A saved copy has none.
    pub(crate) containers: Vec<ContainerDetails>,
    /// The sandbox's processes on the host, running or not.
    pub(crate) processes: Vec<ProcessFolder>,
    /// Whether it was saved by a release that did not look under mounts of the source.
    pub(crate) lacks_source_data: bool,
    /// The sum of its files' lengths, if that was recorded.
    pub(crate) length: Option<u64>,
}

impl Contents {
    /// The contents of the saved copy that `manifest` describes.
    pub(super) fn of_saved_copy(manifest: Manifest) -> Self {
        let mut contents = Self {
            generated: manifest.generated,
            steps: manifest.steps,
            lacks_source_data: !manifest.has_source_data,
            length: manifest.prebuild.map(|facts| facts.length),
            ..Self::default()
        };
        for part in manifest.parts {
            contents.private.extend(part.is_private.then(|| part.place.clone()));
            contents.mounts.insert(part.place.clone(), part.mounts);
            contents.places.insert(part.place, Location::Volume(part.volume));
        }
        contents
    }

    /// The contents of a stack: its named `volumes`, each a key with the engine's name, the
    /// anonymous volumes of its `containers`, and the places `in_worktree`.
    pub(super) fn of_stack<'a>(
        volumes: impl IntoIterator<Item = (&'a str, &'a str)>,
        containers: Vec<ContainerDetails>,
        worktree: &WorktreeData,
        in_worktree: BTreeSet<Place>,
    ) -> Self {
        let named = volumes
            .into_iter()
            .map(|(key, name)| (Place::Volume { name: key.to_owned() }, Location::volume(name)));
        let on_host = in_worktree.into_iter().filter_map(|place| {
            let location = worktree.location(&place)?;
            Some((place, location))
        });

        let mut contents = Self::default();
        for (place, location) in named.chain(anonymous_volumes_of(&containers)).chain(on_host) {
            let is_file = matches!(place, Place::File { .. });
            let mounts = if is_file { Vec::new() } else { service_mounts(&location, &containers) };
            if is_data(&place, &mounts, worktree.config) {
                if mounts.is_empty() && worktree.is_unreadable(&place) {
                    contents.private.insert(place.clone());
                }
                contents.mounts.insert(place.clone(), mounts);
                contents.places.insert(place, location);
            }
        }

        // A place inside another one is copied with that.
        let all: Vec<_> = contents.places.keys().cloned().collect();
        contents.places.retain(|place, _| {
            let is_inside =
                |path| all.iter().any(|outer| outer != place && outer.contains_path(path));
            !place.path().is_some_and(is_inside)
        });
        Self { containers, ..contents }
    }

    /// Where services mount `place`.
    pub(crate) fn mounts_of(&self, place: &Place) -> &[Mount] {
        self.mounts.get(place).map_or(&[], Vec::as_slice)
    }

    /// The host name of each service that has written to the data.
    pub(crate) fn hostnames(&self) -> BTreeMap<&str, &str> {
        let mounts = self.places.keys().flat_map(|place| self.mounts_of(place));
        mounts.filter_map(|mount| Some((&*mount.service, mount.hostname.as_deref()?))).collect()
    }

    /// The containers of the stack's services, as opposed to agents and helpers.
    pub(crate) fn services(&self) -> impl Iterator<Item = &ContainerDetails> {
        self.containers.iter().filter(|container| service_of(container).is_some())
    }

    /// The containers that write to one of `locations` when they run, less those that someone has
    /// paused, which must stay so.
    pub(super) fn writers(&self, locations: &[&Location]) -> Vec<&ContainerDetails> {
        let writes = |mount: &ContainerMount| {
            mount.writable && locations.iter().any(|location| mount_reaches(mount, location))
        };
        let unpaused = self.containers.iter().filter(|c| c.state != ContainerState::Paused);
        unpaused.filter(|container| container.mounts.iter().any(writes)).collect()
    }

    /// The images that a helper container, which does the copying, may be made from.
    pub(crate) fn images(&self) -> impl Iterator<Item = &str> {
        self.services().map(|container| container.image_id.as_str())
    }
}

/// The Compose service that a container belongs to. Agents and helpers have none.
pub(crate) fn service_of(container: &ContainerDetails) -> Option<&str> {
    container.service.as_deref().filter(|service| !service.is_empty())
}

/// Whether a mount shows all or a part of `location`.
pub(crate) fn mount_reaches(mount: &ContainerMount, location: &Location) -> bool {
    match (mount.kind, location) {
        (MountKind::Volume, Location::Volume(name)) => mount.source == *name,
        (MountKind::Bind, Location::Folder(folder)) => {
            let source = paths::resolve(mount.source.as_ref());
            let folder = paths::resolve(folder);
            source.starts_with(&folder) || folder.starts_with(&source)
        }
        _ => false,
    }
}

/// Whether a place is copied. Installed packages are not, unless the config includes them.
fn is_data(place: &Place, mounts: &[Mount], config: &Config) -> bool {
    let holds_packages = !mounts.is_empty() && mounts.iter().all(|m| is_package_mount(&m.target));
    !place.is_listed_in(&config.sandbox().data.exclude)
        && (!holds_packages || place.is_listed_in(&config.sandbox().data.include))
}

/// Where the services mount exactly this location.
fn service_mounts(location: &Location, containers: &[ContainerDetails]) -> Vec<Mount> {
    let is_location = |mount: &&ContainerMount| match location {
        Location::Folder(folder) => paths::resolve(mount.source.as_ref()) == paths::resolve(folder),
        volume => mount_reaches(mount, volume),
    };
    let mut mounts = Vec::new();
    for container in containers.iter().filter(|container| !container.one_off) {
        let Some(service) = service_of(container) else { continue };
        // A service with the engine's socket looks its own container up by its host name. With a
        // copied host name it would find another's.
        let mut sources = container.mounts.iter().map(|mount| &mount.source);
        let asks_engine =
            sources.any(|source| source.ends_with(".sock") || is_socket_volume(source));
        mounts.extend(container.mounts.iter().filter(is_location).map(|mount| Mount {
            service: service.to_owned(),
            image: container.image.clone(),
            target: PathBuf::from(&mount.target),
            hostname: (mount.writable && !asks_engine).then(|| container.hostname.clone()),
        }));
    }
    mounts
}

/// The anonymous volumes of a stack. One that several containers share, by `volumes_from`, counts
/// once.
pub(crate) fn anonymous_volumes_of(containers: &[ContainerDetails]) -> Vec<(Place, Location)> {
    let mut found = BTreeMap::new();
    for container in containers.iter().filter(|container| !container.one_off) {
        let Some(service) = service_of(container) else { continue };
        let replica = container.labels.get(COMPOSE_REPLICA).and_then(|n| n.parse().ok());
        for mount in container.mounts.iter().filter(|mount| mount.anonymous) {
            let place = Place::Anonymous {
                service: service.to_owned(),
                replica: replica.unwrap_or(1),
                target: PathBuf::from(&mount.target),
            };
            found.insert(place, Location::volume(&mount.source));
        }
    }

    let mut seen = BTreeSet::new();
    found.into_iter().filter(|(_, volume)| seen.insert(volume.clone())).collect()
}
