//! `ls` with the figures that cost more than one request.

use std::path::PathBuf;

use futures_util::{StreamExt, TryStreamExt, stream};
use runtime::data::Location;
use serde::Serialize;

use super::AT_ONCE;
use super::docker_objects::docker_objects;
use super::done::preview_removal;
use super::observe::{Observed, observe};
use super::status::observed_status;
use crate::base::paths;
use crate::model::{Result, Scope, Status, Unsaved};
use crate::state::{Host, Slot, list_slots};

/// What [`Berth::survey`](crate::Berth::survey) finds out beyond each status. The default is
/// nothing.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Measures {
    unsaved: bool,
    memory: bool,
    disk: bool,
}

impl Measures {
    /// Asks git for the work that removing each worktree would lose.
    pub fn unsaved(self, unsaved: bool) -> Self {
        Self { unsaved, ..self }
    }

    /// Asks the engine for each running container's memory.
    pub fn memory(self, memory: bool) -> Self {
        Self { memory, ..self }
    }

    /// Measures the bytes in each one's volumes and data folders, and what its containers have
    /// written over their images. Images, whose layers sandboxes share, and snapshots do not count.
    pub fn disk(self, disk: bool) -> Self {
        Self { disk, ..self }
    }
}

/// A status, and those of the [`Measures`] that were asked for. It serializes to one object.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MeasuredStatus {
    /// How the sandbox is doing.
    #[serde(flatten)]
    pub status: Status,
    /// The work that removing its worktree would lose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsaved: Option<Vec<Unsaved>>,
    /// The git-ignored files and folders that its removal would move to the trash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignored: Option<Vec<PathBuf>>,
    /// The memory that its containers use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
    /// The disk space that its data takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_bytes: Option<u64>,
}

/// The status of each sandbox in `scope`, with the `measures` that are asked for.
pub(crate) async fn list_with_measures(
    host: &Host,
    scope: Scope<'_>,
    measures: Measures,
) -> Result<Vec<MeasuredStatus>> {
    let observed = observe(host, list_slots(host, scope)?).await?;
    let measured = observed.iter().map(|each| measure(each, measures));
    stream::iter(measured).buffered(AT_ONCE).try_collect().await
}

async fn measure(observed: &Observed, measures: Measures) -> Result<MeasuredStatus> {
    let Observed { host, slot, containers } = observed;
    let mut measured = MeasuredStatus {
        status: observed_status(observed).await?,
        unsaved: None,
        ignored: None,
        memory_bytes: None,
        disk_bytes: None,
    };
    if measures.unsaved {
        let preview = preview_removal(host, slot)?;
        measured.unsaved = Some(preview.unsaved);
        measured.ignored = Some(preview.ignored);
    }
    if measures.memory && containers.is_ok() {
        measured.memory_bytes = memory_use(host, slot).await?;
    }
    if measures.disk && containers.is_ok() {
        measured.disk_bytes = Some(disk_use(host, slot).await?);
    }
    Ok(measured)
}

/// The memory that the sandbox's containers use. `None` on an engine with no control groups for
/// memory, which would answer with nothing, or with all that its user's programs use.
pub(super) async fn memory_use(host: &Host, slot: &Slot) -> Result<Option<u64>> {
    let Some(engine) = slot.engine(host).await? else { return Ok(Some(0)) };
    if engine.describe().await?.ignored_limits.contains(&"memory") {
        return Ok(None);
    }
    Ok(Some(engine.memory_bytes(&slot.labels()).await?))
}

/// The bytes in the sandbox's volumes, its data folders and its containers' writable layers.
async fn disk_use(host: &Host, slot: &Slot) -> Result<u64> {
    let Some(engine) = slot.engine(host).await? else { return Ok(0) };
    let labels = slot.labels();
    let objects = docker_objects(host, &labels).await?;
    let written = engine.written_bytes(&labels).await?;

    let stack = slot.dir.stack()?.unwrap_or_default();
    let mut places: Vec<_> = objects.volumes().into_iter().map(Location::volume).collect();
    for folder in &stack.data_folders {
        let path = slot.worktree().join(folder);
        if path.is_dir() && paths::resolve(&path) == path {
            places.push(Location::folder(path));
        }
    }
    if places.is_empty() {
        return Ok(written);
    }
    let sizes = engine.storage(&labels, &stack.images)?.measure(&places).await?;
    Ok(written + sizes.iter().sum::<u64>())
}
