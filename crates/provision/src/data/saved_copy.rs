//! A saved copy: some volumes, and a manifest that is written last and removed first.
//!
//! Snapshots, prebuilds, the checkpoint, undo copies, and data on its way into a sandbox are all
//! kept like this. A container that never runs, the keeper, holds the volumes against
//! `docker volume prune`.

use std::path::Path;

use futures_util::future::join;
use runtime::Labels;

use super::contents::Contents;
use super::origin::OpenOrigin;
use super::parts::part_to_save;
use super::pending::require_unneeded;
use super::transfer::{Pair, Transfer, run_transfer, slot_storage};
use crate::base::clock::unix_time;
use crate::base::disk;
use crate::base::file_error::FileError;
use crate::base::labels::label_map;
use crate::base::names::slug;
use crate::base::random::{LETTERS_AND_DIGITS, random_text};
use crate::git::Git;
use crate::model::{Copied, Error, Observer, Quiesce, Result};
use crate::state::{
    COPY_LABEL, Host, Lock, Manifest, PREBUILD_LABEL, Part, PendingAction, Replacement,
    SNAPSHOT_LABEL, SNAPSHOT_PREFIX, Slot, acquire_lock, perform_pending_action,
    save_pending_action,
};

/// What a saved copy belongs to. A sandbox's copy is removed with the sandbox.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CopyOwner {
    Sandbox,
    Repository,
    /// The store of prebuilds.
    Prebuild,
}

/// Where a copy is to be saved.
pub(crate) struct Destination<'a> {
    pub(crate) name: &'a str,
    pub(crate) owner: CopyOwner,
    pub(crate) manifest: &'a Path,
    /// The lock on `manifest`.
    pub(crate) lock: &'a Lock,
    /// Set for an undo copy.
    pub(crate) replacement: Option<Replacement>,
}

/// Saves the data of `from`. An earlier copy at the destination stays whole until the new one is.
pub(crate) async fn save_copy(
    host: &Host,
    slot: &Slot,
    from: &OpenOrigin,
    to: &Destination<'_>,
    quiesce: Quiesce,
    observer: Observer<'_>,
) -> Result<(Manifest, Copied)> {
    save_checked_copy(host, slot, from, to, quiesce, async |_| Ok(()), observer).await
}

/// Saves the data of `from`, if the copy passes `check`. That may add to the manifest.
pub(crate) async fn save_checked_copy<E: From<Error>>(
    host: &Host,
    slot: &Slot,
    from: &OpenOrigin,
    to: &Destination<'_>,
    quiesce: Quiesce,
    check: impl AsyncFnOnce(&mut Manifest) -> Result<(), E>,
    observer: Observer<'_>,
) -> Result<(Manifest, Copied), E> {
    let mut draft = draft_manifest(host, slot, &from.contents, to)?;

    // The action removes whichever of the two copies the manifest does not name in the end.
    let earlier = Manifest::labels_at(to.manifest)?;
    let copies = earlier.into_iter().chain([draft.labels.clone()]).collect();
    let action = PendingAction::RemoveCopies { manifest: to.manifest.to_owned(), copies };
    save_pending_action(host, to.lock, &action)?;

    let write = async {
        let copied = write_copy(host, slot, from, &draft, quiesce, observer).await?;
        draft.bytes = copied.bytes;
        check(&mut draft).await?;
        disk::save(to.manifest, &draft).map_err(Error::from)?;
        Ok::<_, E>((draft, copied))
    };
    let written = write.await;
    let cleaned_up = perform_pending_action(host, to.lock, &action).await;
    let saved = written?;
    cleaned_up?;
    Ok(saved)
}

/// The manifest for a new copy of `contents`, complete but for its size.
fn draft_manifest(
    host: &Host,
    slot: &Slot,
    contents: &Contents,
    to: &Destination<'_>,
) -> Result<Manifest> {
    let id = format!("{}-{}", slug(to.name), random_text(LETTERS_AND_DIGITS, 8)?);
    let (prefix, labels) = match to.owner {
        CopyOwner::Sandbox => (slot.project().as_str(), slot.labels().with(COPY_LABEL, &id)),
        CopyOwner::Repository => {
            (SNAPSHOT_PREFIX, slot.installation.labels().with(SNAPSHOT_LABEL, &id))
        }
        CopyOwner::Prebuild => ("berth", slot.installation.labels().with(PREBUILD_LABEL, &id)),
    };

    let mut parts = Vec::new();
    for (number, place) in contents.places.keys().enumerate() {
        parts.push(Part {
            place: place.clone(),
            volume: format!("{prefix}-{id}-{number}"),
            mounts: contents.mounts_of(place).to_vec(),
            is_private: contents.private.contains(place),
        });
    }
    Ok(Manifest {
        name: to.name.to_owned(),
        labels: label_map(&labels),
        parts,
        generated: contents.generated.clone(),
        steps: contents.steps.clone(),
        bytes: 0,
        created: unix_time().as_secs(),
        branch: slot.checkout(host)?.branch,
        commit: Git::new(host.env(), slot.worktree()).head_commit()?,
        has_keeper: true,
        has_source_data: true,
        replacement: to.replacement.clone(),
        prebuild: None,
        engine: host.engine_record().filter(|_| to.owner != CopyOwner::Sandbox),
    })
}

/// Creates the manifest's volumes and their keeper, and copies the data.
async fn write_copy(
    host: &Host,
    slot: &Slot,
    from: &OpenOrigin,
    manifest: &Manifest,
    quiesce: Quiesce,
    observer: Observer<'_>,
) -> Result<Copied> {
    let own = Labels::from_iter(&manifest.labels);
    // With the copy's labels, a helper that is left over goes before the volumes that it holds.
    let labels: Labels = slot.labels().iter().chain(own.iter()).collect();
    let storage = slot_storage(host, slot, &labels, Vec::new()).await?;
    let mut volumes = Vec::new();
    for part in &manifest.parts {
        volumes.push(storage.create_volume(&part.volume, &own).await?);
    }

    let pairs = from
        .contents
        .places
        .iter()
        .zip(&volumes)
        .map(|((place, from), to)| Pair { from, to, part: part_to_save(place) })
        .collect();
    let beside = &Contents::default();
    let transfer = Transfer {
        from,
        pairs,
        quiesce,
        labels,
        beside,
        onto_new_volumes: true,
        leaves_helper: false,
    };
    let keeper = manifest.ensure_keeper(host.engine().await?);
    let (kept, copied) = join(keeper, run_transfer(host, slot, &transfer, observer)).await;
    let copied = copied??;
    kept?;
    Ok(copied)
}

/// Removes the copy whose manifest is at `path`. Returns the manifest, if there was a readable one.
pub(crate) async fn remove_saved_copy(
    host: &Host,
    path: &Path,
    observer: Observer<'_>,
) -> Result<Option<Manifest>> {
    if !path.exists() {
        return Ok(None);
    }
    let lock = acquire_lock(host, path, "snapshot rm", observer).await?;
    require_unneeded(host, path)?;
    let manifest = match Manifest::load(path) {
        // Its volumes are left to `gc`, or go with their sandbox.
        Err(Error::File(FileError::Damaged { .. })) => {
            disk::remove_file(path)?;
            return Ok(None);
        }
        loaded => loaded?,
    };
    let Some(manifest) = manifest else { return Ok(None) };

    // Without an engine to remove the volumes, the manifest stays.
    let host = &manifest.host(host);
    host.engine().await?;
    let action = PendingAction::RemoveCopies {
        manifest: path.to_owned(),
        copies: vec![manifest.labels.clone()],
    };
    // A full disk must not keep anyone from freeing space.
    let _ = save_pending_action(host, &lock, &action);
    disk::remove_file(path)?;
    perform_pending_action(host, &lock, &action).await?;
    Ok(Some(manifest))
}
