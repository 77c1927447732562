//! Keeping the record of steps true to the data: when that is new, replaced or lost.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, SystemTime};

use detect::Project;
use runtime::{ContainerDetails, ContainerState};

use super::storage::{Loss, is_secondary, loss_of};
use crate::base::disk;
use crate::base::labels::COMPOSE_VOLUME;
use crate::config::Config;
use crate::data::{
    Contents, Origin, contents_of, database_files, has_content, has_pending_copy, is_package_mount,
    owns_data, service_of,
};
use crate::model::{Place, Result, SetupState};
use crate::state::{
    DataSteps, DataStorage, Host, OnceSteps, Phase, SetupRecord, Slot, Stack, is_inside_step,
    try_acquire_lock,
};

/// How long after a set-up was cut short its data is taken to hold nobody's work.
const UNUSED_FOR: Duration = Duration::from_secs(10 * 60);

/// Brings the record up to date at the beginning of an `up`, which has found these `containers`.
pub(crate) async fn review_data(
    host: &Host,
    slot: &Slot,
    containers: &[ContainerDetails],
) -> Result<()> {
    let is_unstarted = slot.record.phase == Phase::Claimed;
    let Some(mut record) = SetupRecord::load(&slot.dir)? else {
        let is_empty = is_unstarted && !has_data(host, slot).await?;
        let data = if is_empty { DataSteps::of_empty_data() } else { DataSteps::default() };
        return SetupRecord::update(&slot.dir, |record| record.data = data);
    };

    let services: Vec<_> =
        containers.iter().filter(|each| service_of(each).is_some() && !each.one_off).collect();
    if record.data.once == OnceSteps::Allowed && !(is_unstarted && recent_sign(slot).is_some()) {
        // An earlier command has failed or was cut short, and may have left the stack running.
        let has_not_run = if services.is_empty() {
            record.data.passed.is_empty() && !has_data(host, slot).await?
        } else {
            services.iter().all(|each| each.state == ContainerState::Created)
        };
        if !has_not_run {
            record.data.hand_over();
        }
    }
    if !has_pending_copy(host, slot) {
        forget_lost_data(host, slot, &mut record, &services).await?;
    }
    SetupRecord::update(&slot.dir, |stored| *stored = record)
}

/// Brings the record up to date before the user has Compose start the stack, which then has no steps
/// run and may be used.
pub(crate) async fn hand_over_to_compose(host: &Host, slot: &Slot) -> Result<()> {
    if !slot.dir.setup_record_file().exists() {
        return Ok(());
    }
    // A command that holds the lock is at work on the record itself.
    let Some(_lock) = try_acquire_lock(host, slot.worktree(), "compose")? else { return Ok(()) };
    if is_inside_step(host, slot.worktree())? {
        return Ok(());
    }
    let Ok(engine) = host.engine().await else { return Ok(()) };
    review_data(host, slot, &engine.container_details(&slot.labels()).await?).await?;
    SetupRecord::update(&slot.dir, |record| record.data.hand_over())
}

/// Drops the passes whose data is gone, as after `compose down -v` or the deletion of a file.
async fn forget_lost_data(
    host: &Host,
    slot: &Slot,
    record: &mut SetupRecord,
    services: &[&ContainerDetails],
) -> Result<()> {
    let Some(storage) = &record.storage else { return Ok(()) };
    let containers = services.iter().map(|each| each.id.as_str()).collect();
    let loss = loss_of(host, slot, storage, &containers).await?;
    loss.apply(&mut record.data);
    if loss == Loss::AllPrimary && !has_rows(host, slot, storage).await? {
        record.data = DataSteps::of_empty_data();
    }
    if loss >= Loss::SomePrimary {
        reset_failures(record);
        record.storage = None;
    }
    Ok(())
}

/// Whether a sandbox that has lost what `storage` notes may have rows all the same.
async fn has_rows(host: &Host, slot: &Slot, storage: &DataStorage) -> Result<bool> {
    let mut contents = contents_of(host, slot).await?;
    let was_primary =
        |place: &Place| storage.places.iter().any(|it| it.is_primary && it.place == *place);
    let mut places = std::mem::take(&mut contents.places);
    places.retain(|place, _| was_primary(place) || !is_secondary(place, &contents));
    if owns_data(host, slot, &Contents { places, ..contents })? {
        return Ok(true);
    }

    // What the config excludes is not among the contents.
    let excluded = Config::of(&slot.checkout(host)?)?.sandbox().data.exclude.clone();
    let Some(engine) = slot.engine(host).await? else { return Ok(false) };
    let volumes = engine.volumes(&slot.labels()).await?;
    let mut keys = volumes.iter().filter_map(|volume| volume.labels.get(COMPOSE_VOLUME));
    Ok(keys.any(|key| Place::Volume { name: key.to_owned() }.is_listed_in(&excluded)))
}

pub(super) async fn has_data(host: &Host, slot: &Slot) -> Result<bool> {
    owns_data(host, slot, &contents_of(host, slot).await?)
}

/// Forgets the failures that the steps had on other data.
fn reset_failures(record: &mut SetupRecord) {
    for status in record.statuses.iter_mut().filter(|status| status.state.is_failure()) {
        status.state = SetupState::Pending;
    }
}

/// Takes over the `steps` of the data that has just been copied in from `origin`.
pub(crate) fn adopt_data_steps(
    slot: &Slot,
    config: &Config,
    origin: &Origin,
    mut steps: DataSteps,
) -> Result<()> {
    let is_own_copy = matches!(origin, Origin::Saved { manifest, .. }
        if manifest.starts_with(slot.dir.path()) && *manifest != slot.dir.incoming_file());
    if matches!(origin, Origin::Empty) {
        steps = DataSteps::of_empty_data();
    } else if steps.once != OnceSteps::Allowed && !is_own_copy {
        steps = DataSteps { once: OnceSteps::Never, unfinished: BTreeSet::new(), ..steps };
    }

    if config.steps().is_empty() && steps.passed.is_empty() && !slot.dir.setup_folder().exists() {
        return Ok(());
    }
    SetupRecord::update(&slot.dir, |record| {
        record.data = steps;
        record.storage = None;
        reset_failures(record);
    })
}

/// Takes empty data for used if the steps could reach data that berth does not look after: a
/// volume that other stacks share, or a database file in the worktree.
pub(crate) fn forbid_once_on_foreign_data(
    host: &Host,
    slot: &Slot,
    config: &Config,
    project: &Project,
    stack: &Stack,
) -> Result<()> {
    let data = SetupRecord::load(&slot.dir)?.unwrap_or_default().data;
    let is_blank = data.once == OnceSteps::Allowed && data.passed.is_empty();
    if !is_blank || !config.steps().iter().any(|step| step.get_ref().once) {
        return Ok(());
    }
    if shares_data_volume(project, stack) || has_database_file(host, slot, config)? {
        SetupRecord::update(&slot.dir, |record| record.data.once = OnceSteps::Never)?;
    }
    Ok(())
}

fn shares_data_volume(project: &Project, stack: &Stack) -> bool {
    let Some(names) = &stack.original_names else { return false };
    let mounts = project.services.values().flat_map(|service| &service.mounts);
    mounts.filter(|mount| !mount.read_only).any(|mount| {
        mount.source.as_ref().is_some_and(|key| names.shared_volumes.contains_key(key))
            && !is_package_mount(mount.target.as_ref())
            && !mount.target.contains("cache")
    })
}

fn has_database_file(host: &Host, slot: &Slot, config: &Config) -> Result<bool> {
    for file in database_files(host.env(), slot.worktree(), config)? {
        if !is_secondary(&file, &Contents::default()) && has_content(host, slot, &file)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a first set-up was cut short a moment ago, before its `once` steps had passed, and no
/// command has used the sandbox since. Those steps can then have their empty data again.
pub(crate) fn should_start_over(host: &Host, slot: &Slot, config: &Config) -> Result<bool> {
    let Some(SetupRecord { data, storage: Some(storage), .. }) = SetupRecord::load(&slot.dir)?
    else {
        return Ok(false);
    };
    let mut steps = config.steps().iter().map(|step| step.get_ref());
    let was_cut_short = data.once == OnceSteps::Allowed
        && slot.record.phase == Phase::Live
        && steps.any(|step| step.once && !data.passed.contains_key(&step.name));
    if !was_cut_short || storage.containers.is_empty() || has_pending_copy(host, slot) {
        return Ok(false);
    }

    let last_use = modified(&slot.last_use_file());
    Ok(recent_sign(slot).is_some_and(|sign| last_use.is_none_or(|used| used <= sign)))
}

/// When a set-up last wrote its record or a log, if that was a moment ago.
fn recent_sign(slot: &Slot) -> Option<SystemTime> {
    let files = disk::readable_entries(&slot.dir.setup_folder());
    let last = files.filter_map(|file| modified(&file.path())).max()?;
    (SystemTime::now() < last + UNUSED_FOR).then_some(last)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|about| about.modified()).ok()
}
