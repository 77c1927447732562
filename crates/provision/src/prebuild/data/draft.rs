//! What of a sandbox is to become a prebuild: after the databases' first start, or after a step.

use std::collections::BTreeSet;

use runtime::{ContainerDetails, MountKind, StopOptions};

use super::databases::databases;
use super::own_values::OwnValues;
use super::recipe::{Link, Recipe, is_data_step};
use crate::config::SetupStep;
use crate::data::{Contents, contents_of, is_package_mount, mount_reaches, service_of};
use crate::model::{Error, Place, Result};
use crate::setup::is_secondary;
use crate::state::{DataSteps, OnceSteps, SetupRecord};

/// Data that is to become a prebuild.
pub(super) struct Draft {
    /// The link, as it is worked out now.
    pub(super) link: Link,
    pub(super) contents: Contents,
    /// What the data must not hold.
    pub(super) own: OwnValues,
}

/// Why a sandbox's data does not become a prebuild.
#[derive(Clone)]
pub(super) enum Unfit {
    /// Another sandbox's may.
    ThisTime(String),
    /// No sandbox's would, with this key.
    Always(String),
}

impl Unfit {
    pub(super) fn changed() -> Self {
        Self::ThisTime("files that shape the data have changed meanwhile".to_owned())
    }
}

impl From<Error> for Unfit {
    fn from(error: Error) -> Self {
        Self::ThisTime(error.to_string())
    }
}

/// The databases whose first start can be saved, or none if one has a volume that is shared or
/// excluded.
pub(super) async fn databases_with_own_data(recipe: &Recipe<'_>) -> Result<BTreeSet<String>> {
    let services = databases(recipe.project, recipe.enabled);
    let contents = part_of(contents_of(recipe.host, recipe.slot).await?, &services);
    let has_all = !contents.places.is_empty() && other_volumes(&contents).next().is_none();
    Ok(if has_all { services } else { BTreeSet::new() })
}

/// Stops the databases, and returns their data. A copy of a stopped server needs no recovery, and a
/// pause would leave it unhealthy until its next check.
pub(super) async fn first_start_draft(recipe: &Recipe<'_>) -> Result<Draft, Unfit> {
    let Recipe { host, slot, .. } = *recipe;
    let (link, own) = recipe.first_start()?.ok_or_else(Unfit::changed)?;
    let services = databases(recipe.project, recipe.enabled);
    let stop = StopOptions::default().services(&services);
    host.engine().await?.stop_with(&slot.labels(), &stop).await.map_err(Error::from)?;

    let contents = part_of(contents_of(host, slot).await?, &services);
    // After a crash in its init files, a database starts on whatever they had done.
    let has_crashed = |each: &&ContainerDetails| each.restarts > 0 || each.exit_code != Some(0);
    if let Some(service) = contents.services().find(has_crashed).and_then(service_of) {
        return Err(Unfit::ThisTime(format!("`{service}` has crashed")));
    }

    let steps = DataSteps::of_empty_data();
    Ok(Draft { link, contents: Contents { generated: own.secrets(), steps, ..contents }, own })
}

/// All of the data, now that `step` has passed. `None` unless it is on disk, and is the result
/// of exactly the steps up to this one.
pub(super) async fn step_draft(
    recipe: &Recipe<'_>,
    step: &SetupStep,
) -> Result<Option<Draft>, Unfit> {
    let Recipe { host, slot, config, .. } = *recipe;
    let mut steps = SetupRecord::load(&slot.dir)?.unwrap_or_default().data;
    let all = config.steps().iter().map(|each| each.get_ref());
    let count = all.clone().take_while(|each| each.name != step.name).count() + 1;
    let due: Vec<_> =
        all.zip(&recipe.step_digests).take(count).skip(config.early_steps().count()).collect();
    let has_passed = |(each, digest): &(&SetupStep, &String)| {
        steps.passed.get(&each.name).is_some_and(|pass| pass.digest == **digest)
    };
    let is_exact = steps.passed.len() == due.len() && due.iter().all(has_passed);
    let mut contents = contents_of(host, slot).await?;
    if !is_exact || steps.once != OnceSteps::Allowed || !steps.in_memory.is_empty() {
        return Ok(None);
    }

    if let Some(target) = other_volumes(&contents).find(|at| !is_package_mount(at.as_ref())) {
        return Err(Unfit::Always(format!("the volume at {target} is not among the data")));
    }
    if let Some(service) = unexpected_one_shot(recipe, &contents) {
        return Err(Unfit::Always(format!("`{service}` has ended, and was taken for a server")));
    }
    leave_out_one_shots_volumes(&mut contents);
    // With neither services nor a database file, the steps have worked on a database elsewhere.
    let counts = |place| recipe.stack.has_project() || !is_secondary(place, &contents);
    if !contents.places.keys().any(counts) {
        return Ok(None);
    }
    // Such a step may have done its work anywhere, and so runs in every sandbox.
    for (each, _) in due.iter().filter(|(each, _)| !is_data_step(each)) {
        steps.passed.remove(&each.name);
    }

    let is_this = |link: &Link| link.step.as_ref() == Some(&step.name);
    let link = recipe.steps()?.into_iter().find(is_this).ok_or_else(Unfit::changed)?;
    let mut own = OwnValues::of(slot, config)?;
    own.add_name(slot);
    Ok(Some(Draft { link, contents: Contents { steps, ..contents }, own }))
}

/// A service that has done its work and ended, though the key lacks most of what it has mounted.
fn unexpected_one_shot<'a>(recipe: &Recipe<'_>, contents: &'a Contents) -> Option<&'a str> {
    let ended = contents.services().filter(|each| each.exit_code == Some(0));
    ended.filter_map(service_of).find(|name| {
        recipe.project.services.get(*name).is_some_and(|service| !recipe.is_one_shot(service))
    })
}

/// Drops the anonymous volumes that only a one-shot has, as when it shares the database's image. It
/// runs again in every sandbox, and the copy need not wait for its container.
fn leave_out_one_shots_volumes(contents: &mut Contents) {
    let ended = contents.services().filter(|each| each.exit_code == Some(0));
    let ended: BTreeSet<_> = ended.filter_map(service_of).map(str::to_owned).collect();
    contents.mounts.retain(|place, mounts| {
        !matches!(place, Place::Anonymous { .. })
            || mounts.iter().any(|mount| !ended.contains(&mount.service))
    });
    contents.places.retain(|place, _| contents.mounts.contains_key(place));
}

/// The containers of `services`, and the data that they mount.
fn part_of(mut contents: Contents, services: &BTreeSet<String>) -> Contents {
    let is_chosen = |service: Option<&String>| service.is_some_and(|name| services.contains(name));
    contents.containers.retain(|container| is_chosen(container.service.as_ref()));
    contents.mounts.retain(|_, mounts| {
        mounts.retain(|mount| is_chosen(Some(&mount.service)));
        mounts.iter().any(|mount| mount.hostname.is_some())
    });
    contents.places.retain(|place, _| contents.mounts.contains_key(place));
    contents
}

/// Where the services can write to a volume that is not among the data.
fn other_volumes(contents: &Contents) -> impl Iterator<Item = &str> {
    let mounts = contents.services().flat_map(|container| &container.mounts);
    let volumes = mounts.filter(|mount| mount.kind == MountKind::Volume && mount.writable);
    let others =
        volumes.filter(|mount| !contents.places.values().any(|at| mount_reaches(mount, at)));
    others.map(|mount| mount.target.as_str())
}
