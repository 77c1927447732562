//! Checks the saved copies: that their files can be read, that their volumes exist, and that each
//! has its keeper, the container that holds its volumes against `docker volume prune`.

use std::path::{Path, PathBuf};

use super::abandoned::link_snapshot_stores;
use super::anonymous_volumes::AnonymousVolumes;
use super::pending::{PendingCopy, restores_folder};
use super::snapshot_store::SnapshotStore;
use crate::base::disk;
use crate::base::disk::stored_files_in;
use crate::base::file_error::FileResult;
use crate::model::{Error, Result, Scope, UndoCopy};
use crate::state::{
    Host, Manifest, PendingAction, SlotDir, list_slots, pending_actions_folder, try_acquire_lock,
};

/// Tries to read each of a slot's files about data.
pub(crate) fn check_slot_data_files(dir: &SlotDir) -> Vec<FileResult<()>> {
    let mut outcomes: Vec<_> =
        manifests_in(dir).map(|path| disk::check::<Manifest>(&path)).collect();
    outcomes.push(disk::check::<AnonymousVolumes>(&dir.anonymous_volumes_file()));
    outcomes
}

/// Tries to read each file about data that is in no slot.
pub(crate) fn check_data_files(home: &Path) -> Vec<FileResult<()>> {
    let files_in =
        |folder: PathBuf| stored_files_in(&folder).into_iter().map(move |name| folder.join(name));
    let snapshots = snapshot_manifests(home).map(|path| disk::check::<Manifest>(&path));
    let restores = files_in(restores_folder(home)).map(|path| disk::check::<PendingCopy>(&path));
    let actions =
        files_in(pending_actions_folder(home)).map(|path| disk::check::<PendingAction>(&path));
    snapshots.chain(restores).chain(actions).collect()
}

/// Gives keepers to the copies that release 0.1.0 saved. If there are none, it needs no engine.
pub(crate) async fn upgrade_copies(host: &Host) -> Result<()> {
    let slots = SlotDir::parent(host.home());
    let checkpoints = stored_files_in(&slots)
        .into_iter()
        .map(|name| SlotDir::at(slots.join(name)).checkpoint_file());
    let is_old =
        |path: &PathBuf| matches!(Manifest::load(path), Ok(Some(manifest)) if !manifest.has_keeper);
    let old: Vec<_> = snapshot_manifests(host.home()).chain(checkpoints).filter(is_old).collect();
    if old.is_empty() {
        return Ok(());
    }

    // Nothing is written unless the engine answers.
    host.engine().await?;
    link_snapshot_stores(host)?;
    for path in old {
        protect_from_prune(host, &path).await?;
    }
    Ok(())
}

/// Gives the copy at `path` a keeper if it has none, as after `docker container prune`.
pub(crate) async fn protect_from_prune(host: &Host, path: &Path) -> Result<()> {
    let Some(_lock) = try_acquire_lock(host, path, "snapshot ls")? else { return Ok(()) };
    let Ok(Some(manifest)) = Manifest::load(path) else { return Ok(()) };
    let host = manifest.host(host);
    let engine = match host.engine().await {
        // Another engine that is off just now prunes nothing.
        Err(_) if host.is_aimed_elsewhere() => return Ok(()),
        engine => engine?,
    };
    if manifest.lost_places(engine).await?.is_empty() {
        manifest.ensure_keeper(engine).await?;
    }
    if manifest.has_keeper {
        return Ok(());
    }
    Ok(disk::save(path, &Manifest { has_keeper: true, ..manifest })?)
}

/// Describes each saved copy that has lost a volume, and gives the others their keepers.
pub(crate) async fn check_copies(host: &Host) -> Result<Vec<String>> {
    let mut all: Vec<_> = snapshot_manifests(host.home()).map(|path| (path, None)).collect();
    for slot in list_slots(host, Scope::All)? {
        all.extend(manifests_in(&slot.dir).map(|path| (path, Some(slot.clone()))));
    }

    let mut broken = Vec::new();
    for (path, sandbox) in all {
        let Ok(Some(manifest)) = Manifest::load(&path) else { continue };
        let owner = sandbox.as_ref().map_or_else(|| host.clone(), |slot| slot.host(host));
        let host = &manifest.host(&owner);
        let engine = match host.engine().await {
            Err(Error::Refused(_)) => continue,
            engine => engine?,
        };
        if manifest.lost_places(engine).await?.is_empty() {
            protect_from_prune(host, &path).await?;
        } else if let Some(sandbox) = sandbox {
            broken.push(format!("the {} copy of `{}`", manifest.name, sandbox.name()));
        } else {
            broken.push(format!("the snapshot `{}`", manifest.name));
        }
    }
    Ok(broken)
}

/// Takes the record of the engine at `address` out of the snapshots and of the manifests `others`,
/// which then count as having lost their volumes. Returns the names of those copies.
pub(crate) fn drop_engine_of_copies(
    host: &Host,
    address: &str,
    others: Vec<PathBuf>,
) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for path in snapshot_manifests(host.home()).chain(others) {
        if let Ok(Some(mut manifest)) = Manifest::load(&path)
            && manifest.engine.take().is_some_and(|engine| engine.address == address)
        {
            disk::save(&path, &manifest)?;
            names.push(manifest.name);
        }
    }
    Ok(names)
}

/// The manifests that a slot may hold.
fn manifests_in(dir: &SlotDir) -> impl Iterator<Item = PathBuf> {
    let others = [dir.checkpoint_file(), dir.incoming_file(), dir.outgoing_file()];
    others.into_iter().chain(UndoCopy::ALL.map(|copy| dir.undo_file(copy)))
}

/// The manifests of every repository's snapshots.
fn snapshot_manifests(home: &Path) -> impl Iterator<Item = PathBuf> {
    SnapshotStore::all(home).into_iter().flat_map(|store| store.manifests())
}
