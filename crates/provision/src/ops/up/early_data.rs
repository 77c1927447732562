//! Copying a prebuild's volumes while Compose is still creating the other services' containers.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use super::create::create_and_audit;
use super::options::UpOptions;
use super::provision::Provisioned;
use crate::data::{
    Matching, Origin, Transfer, open_prebuild, pending_copy, run_transfer, transfer_into,
    volumes_of,
};
use crate::model::{Copied, Event, Observer, Result};
use crate::state::{Host, Manifest, Slot};

const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Creates the containers. Returns the figures of the pending copy if that was made meanwhile. If
/// it was not, for whatever reason, it is still to be made.
pub(super) async fn create_and_copy_early(
    host: &Host,
    provisioned: &mut Provisioned,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Option<Copied>> {
    let slot = provisioned.slot.clone();
    // Compose may replace containers that exist.
    let is_new = provisioned.engine_state.as_ref().is_some_and(|state| state.own.is_empty());
    let is_created = Cell::new(false);

    let create = async {
        let created = create_and_audit(host, provisioned, options, observer).await;
        is_created.set(true);
        created
    };
    let copy = async {
        if !is_new {
            return None;
        }
        let copied = copy_early(host, &slot, &is_created, observer).await;
        copied.inspect_err(|error| tracing::debug!(%error, "no early copy")).ok()?
    };
    let (created, copied) = tokio::join!(Box::pin(create), Box::pin(copy));
    created.map(|()| copied)
}

async fn copy_early(
    host: &Host,
    slot: &Slot,
    is_created: &Cell<bool>,
    observer: Observer<'_>,
) -> Result<Option<Copied>> {
    let Some(Origin::Prebuild { manifest }) = pending_copy(host, slot)?.map(|copy| copy.origin)
    else {
        return Ok(None);
    };
    let Some(Manifest { parts, .. }) = Manifest::load(&manifest)? else { return Ok(None) };

    // The engine fills an empty volume from the image as it creates a container that mounts it.
    let users: BTreeSet<_> =
        parts.iter().flat_map(|part| &part.mounts).map(|mount| &mount.service).collect();
    let engine = host.engine().await?;
    loop {
        if is_created.get() {
            return Ok(None);
        }
        let containers = engine.containers(&slot.labels()).await?;
        let created = containers.iter().filter_map(|container| container.service.as_ref());
        if users.is_subset(&created.collect()) {
            break;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }

    let own = volumes_of(host, slot).await?;
    let Some(from) = open_prebuild(host, &manifest, observer).await? else { return Ok(None) };
    if !Matching::new(&from.contents, &own).unused.is_empty() {
        return Ok(None);
    }

    // This is part of the step of creating.
    let report = |event| {
        if matches!(event, Event::Copy(_)) {
            observer(event);
        }
    };
    let transfer = Transfer { leaves_helper: true, ..transfer_into(host, slot, &own, &from)? };
    Ok(Some(run_transfer(host, slot, &transfer, &report).await??))
}
