//! Noting which volumes, folders and files hold the data that the steps have shaped, and noticing
//! when one is gone or another has taken its name.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use runtime::Labels;
use runtime::data::Location;

use crate::base::clock::unix_time;
use crate::data::{Contents, contents_of, is_upload_folder, slot_storage};
use crate::model::{Place, Result};
use crate::state::{DataSteps, DataStorage, Host, NotedPlace, SetupRecord, Slot};

/// A file or folder with one of these words in its path comes and goes by itself.
const PASSING_WORDS: [&str; 6] = ["cache", "log", "logs", "rdb", "test", "tmp"];
/// What a service with one of these in its image's name keeps is seldom a seed's work.
const CACHE_IMAGES: [&str; 4] = ["keydb", "rabbitmq", "redis", "valkey"];

/// How much of the noted data is gone, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Loss {
    Nothing,
    /// Such as a cache, or uploads.
    Secondary,
    SomePrimary,
    AllPrimary,
}

impl Loss {
    /// Drops the passes that no longer hold. Only `once` steps mind a run too many.
    pub(super) fn apply(self, steps: &mut DataSteps) {
        match self {
            Self::Nothing => {}
            Self::Secondary => steps.passed.retain(|_, pass| pass.is_once),
            Self::SomePrimary | Self::AllPrimary => {
                *steps = DataSteps::of_empty_data();
                steps.hand_over();
            }
        }
    }
}

/// Notes what holds the data now. The stack has these `containers`, and `databases` among its
/// services.
pub(crate) async fn note_storage(
    host: &Host,
    slot: &Slot,
    containers: &BTreeSet<String>,
    databases: &BTreeSet<String>,
) -> Result<()> {
    let contents = contents_of(host, slot).await?;
    let mut volumes = Vec::new();
    if !contents.containers.is_empty() {
        // An anonymous volume has no label to find it by.
        volumes = host.engine().await?.volumes(&Labels::new()).await?;
    }

    let mut places = Vec::new();
    for (place, location) in &contents.places {
        let (volume, identity) = match (place.path(), location) {
            (Some(path), _) if !is_passing(path) => {
                (None, identity_on_disk(&slot.worktree().join(path)))
            }
            // One that no service mounts is left over from a rename.
            (None, Location::Volume(name)) if !contents.mounts_of(place).is_empty() => {
                let volume = volumes.iter().find(|volume| volume.name == *name);
                (Some(name.clone()), volume.map(|volume| volume.created.clone()))
            }
            _ => continue,
        };
        let Some(identity) = identity else { continue };
        let is_primary = match place {
            Place::Anonymous { service, .. } => databases.contains(service),
            _ => !is_secondary(place, &contents),
        };
        places.push(NotedPlace { place: place.clone(), volume, identity, is_primary });
    }
    if places.iter().all(|noted| !noted.is_primary) {
        for noted in &mut places {
            noted.is_primary = noted.volume.is_some();
        }
    }

    let storage = DataStorage { places, containers: containers.clone(), at: unix_time().as_secs() };
    SetupRecord::update(&slot.dir, |record| record.storage = Some(storage))
}

/// Whether a place of `contents` holds uploads, a cache or the like, and so no rows.
pub(crate) fn is_secondary(place: &Place, contents: &Contents) -> bool {
    let is_cache = |image: &str| CACHE_IMAGES.iter().any(|name| image.contains(name));
    let mounts = contents.mounts_of(place);
    place.path().is_some_and(is_passing)
        || matches!(place, Place::Folder { path } if path.ancestors().any(is_upload_folder))
        || (!mounts.is_empty() && mounts.iter().all(|mount| is_cache(&mount.image)))
}

fn is_passing(path: &Path) -> bool {
    let path = path.to_string_lossy();
    path.split(|c: char| !c.is_alphanumeric()).any(|word| PASSING_WORDS.contains(&word))
}

/// What tells a file or folder from a later one at its path. `None` if it is missing or empty.
fn identity_on_disk(path: &Path) -> Option<String> {
    let about = path.symlink_metadata().ok()?;
    let is_filled = match path.read_dir() {
        // Such as `.gitkeep`.
        Ok(entries) => entries
            .flatten()
            .any(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".git")),
        Err(_) => about.is_dir() || about.len() > 0,
    };
    // The number of a deleted file is soon given to the next.
    let born =
        about.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    is_filled.then(|| format!("{} {}", about.ino(), born.unwrap_or_default().as_nanos()))
}

/// How much of `storage` is gone from a sandbox that now has these `containers`.
pub(super) async fn loss_of(
    host: &Host,
    slot: &Slot,
    storage: &DataStorage,
    containers: &BTreeSet<&str>,
) -> Result<Loss> {
    // A volume cannot be removed while a container has it.
    let mut lost_volumes = BTreeSet::new();
    if !storage.containers.iter().all(|id| containers.contains(id.as_str())) {
        lost_volumes = Box::pin(find_lost_volumes(host, slot, storage)).await?;
    }
    let is_lost = |noted: &&NotedPlace| match (&noted.volume, noted.place.path()) {
        (Some(volume), _) => lost_volumes.contains(volume),
        (_, path) => {
            let now = path.and_then(|path| identity_on_disk(&slot.worktree().join(path)));
            now.as_ref() != Some(&noted.identity)
        }
    };

    let (lost, kept): (Vec<_>, Vec<_>) = storage.places.iter().partition(is_lost);
    let has_primary = |places: &[&NotedPlace]| places.iter().any(|noted| noted.is_primary);
    Ok(match (has_primary(&lost), has_primary(&kept)) {
        (true, false) => Loss::AllPrimary,
        (true, true) => Loss::SomePrimary,
        (false, _) if lost.is_empty() => Loss::Nothing,
        (false, _) => Loss::Secondary,
    })
}

/// The noted volumes that are gone, have been made anew, or can no longer be reached.
async fn find_lost_volumes(
    host: &Host,
    slot: &Slot,
    storage: &DataStorage,
) -> Result<BTreeSet<String>> {
    let engine = host.engine().await?;
    let (own, any) = (slot.labels(), Labels::new());
    let (containers, volumes) =
        tokio::try_join!(engine.container_details(&own), engine.volumes(&any))?;
    let mounts = containers.iter().flat_map(|container| &container.mounts);

    let mut lost = BTreeSet::new();
    let mut doubtful = Vec::new();
    for noted in &storage.places {
        let Some(name) = &noted.volume else { continue };
        let is_kept = if matches!(noted.place, Place::Anonymous { .. }) {
            // After `compose down` it still exists, and the next container gets another.
            mounts.clone().any(|mount| mount.source == *name)
        } else {
            let volume = volumes.iter().find(|volume| volume.name == *name);
            if volume.is_some_and(|volume| volume.created != noted.identity) {
                doubtful.push(name);
            }
            volume.is_some()
        };
        if !is_kept {
            lost.insert(name.clone());
        }
    }
    if doubtful.is_empty() {
        return Ok(lost);
    }

    // An old engine gives the time of a volume's last change for that of its making.
    let locations: Vec<_> = doubtful.iter().map(|name| Location::volume(*name)).collect();
    let births = slot_storage(host, slot, &own, Vec::new()).await?.birth_times(&locations).await?;
    for (name, born) in doubtful.into_iter().zip(births) {
        if born.is_none_or(|born| born > storage.at) {
            lost.insert(name.clone());
        }
    }
    Ok(lost)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_file_keeps_its_identity_until_another_takes_its_place() {
        let folder = tempfile::tempdir().unwrap();
        let [file, other] = ["db", "other"].map(|name| folder.path().join(name));
        fs::write(folder.path().join(".gitkeep"), "").unwrap();
        assert_eq!([identity_on_disk(&file), identity_on_disk(folder.path())], [None, None]);

        fs::write(&file, "rows").unwrap();
        let first = identity_on_disk(&file);
        fs::write(&file, "more rows").unwrap();
        assert!(first.is_some() && identity_on_disk(&file) == first);
        fs::write(&other, "more rows").unwrap();
        fs::rename(&other, &file).unwrap();
        assert_ne!(identity_on_disk(&file), first);
    }

    #[test]
    fn the_databases_of_tests_and_caches_come_and_go() {
        let passing = ["storage/test.sqlite3", "db/development_cache.sqlite3", "dump.rdb", "logs"];
        assert!(passing.iter().all(|path| is_passing(path.as_ref())));
        assert!(!["db.sqlite3", "contest.db", "blog.db"].iter().any(|it| is_passing(it.as_ref())));
    }
}
