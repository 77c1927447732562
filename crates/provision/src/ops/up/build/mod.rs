//! Building the images that are out of date, as part of creating a stack.
//!
//! [`builder`] takes an image from the cache if that has one under the build's [`key`]. Otherwise
//! Compose builds it, in a way that lets it use the layers of the [`main_image`].

mod builder;
mod compose_run;
mod identity;
mod key;
mod main_image;

use std::collections::BTreeSet;
use std::path::Path;

use runtime::ComposeProject;

use self::builder::ImageBuilder;
pub(super) use self::identity::image_identities;
use super::options::UpOptions;
use super::provision::Provisioned;
use crate::base::disk;
use crate::model::{Observer, Result};
use crate::project::build;
use crate::project::build::{
    BuildHistory, ContextCopies, ContextReader, CopyChanges, Fingerprints, LayerCache,
};
use crate::project::compose_settings::compose_project;
use crate::state::Host;

/// A digest of what would go into each image if it were built now.
pub(super) fn image_fingerprints(host: &Host, provisioned: &Provisioned) -> Result<Fingerprints> {
    let binds = provisioned.plan.binds.values().flatten().filter(|bind| !bind.read_only);
    let writable: Vec<&Path> = binds.map(|bind| bind.source.as_path()).collect();
    build::fingerprints(
        &provisioned.plan.builds,
        host.env(),
        provisioned.slot.worktree(),
        &writable,
    )
}

/// Whether the service's image was last built from what would go into it now.
pub(super) fn is_built(
    provisioned: &Provisioned,
    service: &str,
    fingerprints: &Fingerprints,
) -> bool {
    provisioned.stack.built.get(service) == fingerprints.get(service)
}

/// Gets the images that are out of date, bases first, and has Compose create the containers.
pub(super) async fn build_and_create(
    host: &Host,
    provisioned: &mut Provisioned,
    fingerprints: Fingerprints,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<()> {
    let stale = stale_images(host, provisioned, &fingerprints, options).await?;
    let is_rebuild = !stale.is_empty() && provisioned.stack.created.is_some();
    if stale.iter().any(|service| provisioned.stack.built.contains_key(service)) {
        // After a kill, the tag may be on the old image or on the new one.
        provisioned.stack.built.retain(|service, _| !stale.contains(service));
        provisioned.slot.dir.save_stack(&provisioned.stack)?;
    }

    let outcome = provide_and_create(host, provisioned, &stale, options, observer).await;
    let cleaned_up = remove_build_leftovers(host, provisioned, is_rebuild, outcome.is_err()).await;
    outcome?;
    provisioned.stack.built.extend(fingerprints);
    cleaned_up
}

/// The services whose image must be built.
async fn stale_images(
    host: &Host,
    provisioned: &Provisioned,
    fingerprints: &Fingerprints,
    options: &UpOptions,
) -> Result<Vec<String>> {
    let engine = host.engine().await?;
    let mut stale = Vec::new();
    for (service, build) in &provisioned.plan.builds {
        if options.build
            || build.is_always_built
            || !is_built(provisioned, service, fingerprints)
            || engine.image_id(&build.tag).await?.is_none()
        {
            stale.push(service.clone());
        }
    }
    Ok(stale)
}

/// Gets the images of the `stale` services, and has Compose create the containers.
async fn provide_and_create(
    host: &Host,
    provisioned: &Provisioned,
    stale: &[String],
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<()> {
    ImageBuilder { host, provisioned, is_forced: options.build, observer }.provide(stale).await?;
    compose_run::create(host, provisioned, observer).await
}

/// Gets the missing images that those of `services` are made from. Compose would build all side by
/// side, and so look for a base before it is there.
async fn provide_missing_bases(
    host: &Host,
    provisioned: &Provisioned,
    services: &[String],
    observer: Observer<'_>,
) -> Result<()> {
    let builds = &provisioned.plan.builds;
    let wanted = services.iter().filter_map(|service| builds.get(service));
    let bases: BTreeSet<_> = wanted.flat_map(|build| &build.bases).collect();

    let mut missing = Vec::new();
    for (service, build) in builds.iter().filter(|(service, _)| bases.contains(service)) {
        if host.engine().await?.image_id(&build.tag).await?.is_none() {
            missing.push(service.clone());
        }
    }
    ImageBuilder { host, provisioned, is_forced: false, observer }.provide(&missing).await
}

/// Removes the copied contexts, and what a rebuild has replaced or a failure has left.
async fn remove_build_leftovers(
    host: &Host,
    provisioned: &Provisioned,
    is_rebuild: bool,
    has_failed: bool,
) -> Result<()> {
    disk::remove_dir(&provisioned.slot.dir.staging_folder())?;
    if !is_rebuild && !has_failed {
        return Ok(());
    }
    let replaced = is_rebuild.then(|| provisioned.slot.installation.labels());
    BuildHistory::new(host.home())
        .remove_leftovers(host.engine().await?, replaced.as_ref(), LayerCache::Keep)
        .await
}

/// The project for a Compose command that may build `services` by itself. Their bases are there,
/// and each has a context of its own if its build needs one.
pub(crate) async fn project_for_building(
    host: &Host,
    provisioned: &Provisioned,
    services: &[String],
    observer: Observer<'_>,
) -> Result<ComposeProject> {
    provide_missing_bases(host, provisioned, services, observer).await?;
    let mut copies = context_copies(host, provisioned)?;
    for (service, build) in &provisioned.plan.builds {
        if services.contains(service) {
            copies.add(service, build, &CopyChanges::default())?;
        }
    }
    copies.apply(compose_project(host, &provisioned.slot, &provisioned.stack)?)
}

fn context_copies<'a>(host: &'a Host, provisioned: &'a Provisioned) -> Result<ContextCopies<'a>> {
    ContextCopies::new(context_reader(host, provisioned), provisioned.slot.dir.staging_folder())
}

fn context_reader<'a>(host: &'a Host, provisioned: &'a Provisioned) -> ContextReader<'a> {
    ContextReader { env: host.env(), worktree: provisioned.slot.worktree() }
}
