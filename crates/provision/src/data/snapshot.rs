//! Snapshots: saved copies that have a name, belong to the repository, and outlive sandboxes.

use serde::Serialize;

use super::checks::protect_from_prune;
use super::saved_copy::remove_saved_copy;
use super::snapshot_store::SnapshotStore;
use crate::model::{Error, Event, Observer, Place, Problem, Quiesce, Result, Source, Target};
use crate::state::{Host, Manifest, find_slot, repository_at};

/// The most characters that a snapshot's name may have.
const NAME_LIMIT: usize = 100;

/// A snapshot. It serializes to the JSON of `berth snapshot ls`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// Its name, unique within the repository.
    pub name: String,
    /// The size of its data.
    pub bytes: u64,
    /// When it was saved, in seconds since 1970.
    pub created: u64,
    /// The branch that its sandbox was on.
    pub branch: Option<String>,
    /// The commit that its sandbox was at.
    pub commit: Option<String>,
    /// What it holds.
    pub places: Vec<Place>,
    /// Those of its places whose volumes are gone. With any, it cannot be restored.
    pub lost: Vec<Place>,
}

impl From<Manifest> for Snapshot {
    fn from(manifest: Manifest) -> Self {
        let Manifest { name, bytes, created, branch, commit, parts, .. } = manifest;
        let places = parts.into_iter().map(|part| part.place).collect();
        Self { name, bytes, created, branch, commit, places, lost: Vec::new() }
    }
}

/// What [`Sandbox::save`](crate::Sandbox::save) does. The default pauses the stack, and refuses a
/// name that is taken.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct SaveOptions {
    pub(crate) quiesce: Quiesce,
    pub(crate) replace: bool,
}

impl SaveOptions {
    /// How the stack is kept from writing.
    pub fn quiesce(self, quiesce: Quiesce) -> Self {
        Self { quiesce, ..self }
    }

    /// Replaces a snapshot of the same name, once the new one is whole.
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }
}

/// The snapshots of the repository that `target` is in, oldest first.
pub(crate) fn list_snapshots(host: &Host, target: &Target) -> Result<Vec<Snapshot>> {
    let manifests = store_of_target(host, target)?.list(drop)?;
    Ok(manifests.into_iter().map(Snapshot::from).collect())
}

/// The snapshots of the repository that `target` is in, with [`Snapshot::lost`] filled in if the
/// engine answers. Each damaged manifest gives a warning.
pub(crate) async fn checked_snapshots(
    host: &Host,
    target: &Target,
    observer: Observer<'_>,
) -> Result<Vec<Snapshot>> {
    let store = store_of_target(host, target)?;
    let warn = |error: Error| {
        let problem =
            Problem::new(error.to_string()).hint("set it aside with `berth doctor --repair`");
        observer(Event::Warning(problem));
    };

    let mut snapshots = Vec::new();
    for manifest in store.list(warn)? {
        let mut lost = Vec::new();
        let host = &manifest.host(host);
        if let Ok(engine) = host.engine().await {
            lost = manifest.lost_places(engine).await?;
            protect_from_prune(host, &store.manifest(&manifest.name)).await?;
        }
        snapshots.push(Snapshot { lost, ..manifest.into() });
    }
    Ok(snapshots)
}

/// Removes a snapshot, and returns what it was. Of a damaged one, only the name is known.
pub(crate) async fn remove_snapshot(
    host: &Host,
    target: &Target,
    name: &str,
    observer: Observer<'_>,
) -> Result<Snapshot> {
    let store = store_of_target(host, target)?;
    if store.origin(name).is_none() {
        return Err(store.unknown(name));
    }
    let removed = remove_saved_copy(host, &store.manifest(name), observer).await?;
    let damaged = || Snapshot { name: name.to_owned(), ..Snapshot::default() };
    Ok(removed.map_or_else(damaged, Snapshot::from))
}

fn store_of_target(host: &Host, target: &Target) -> Result<SnapshotStore> {
    let repository = match target.name {
        Some(_) => find_slot(host, target)?.record.repository,
        None => repository_at(host, &target.dir)?.common_dir,
    };
    Ok(SnapshotStore::of(host.home(), &repository))
}

/// Fails unless `name` can be a snapshot's, and `--from NAME` would then mean that snapshot.
pub(crate) fn check_snapshot_name(name: &str) -> Result<()> {
    let refuse = |hint: String| {
        Err(Problem::new(format!("{name:?} cannot be a snapshot's name")).hint(hint).invalid())
    };

    let is_reserved = !matches!(Source::from(name), Source::Named(_)) && !name.contains(':');
    if is_reserved {
        return refuse(format!("`--from {name}` means something else; choose another name"));
    }

    let is_legal = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c))
        && name.chars().count() <= NAME_LIMIT;
    if !is_legal {
        return refuse(format!(
            "use up to {NAME_LIMIT} letters, digits and `._-/`, and begin with a letter or digit"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::check_snapshot_name;

    #[test]
    fn a_name_must_be_usable_as_a_source() {
        assert!(
            ["seeded", "feat/été-2.0", "1"].iter().all(|name| check_snapshot_name(name).is_ok())
        );
        for name in ["", "main", "empty", "snapshot:a", "-a", "a b", "a\n", &"a".repeat(101)] {
            assert!(check_snapshot_name(name).is_err(), "{name:?}");
        }
    }
}
