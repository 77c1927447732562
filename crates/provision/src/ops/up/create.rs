//! Having Compose pull, build and create the containers, unless it is known to have nothing to do.

use std::collections::BTreeMap;

use detect::{FileSource, Value};
use runtime::{Inventory, Labels};

use super::audit::audit;
use super::build::{build_and_create, image_fingerprints, is_built};
use super::changed_networks::clear_changed_networks;
use super::options::UpOptions;
use super::provision::Provisioned;
use super::relayed_ports::{make_way_for_compose, plan_and_claim};
use super::wake_plan::WakePlan;
use crate::agent::rejoin_agent_network;
use crate::base::digest::digest;
use crate::data::{mark_anonymous_volumes_held, reattach_anonymous_volumes};
use crate::model::{Event, Observer, Result, Step};
use crate::state::{CreatedContainers, Host};
use crate::trust::require_trust;

/// The pull policies that are content with an image that exists. With any other, each `up` asks a
/// registry or the builder anew.
pub(super) const SETTLED_POLICIES: [&str; 3] = ["missing", "if_not_present", "never"];

/// Creates the containers, checks their isolation, and gives them back their anonymous volumes.
pub(crate) async fn create_and_audit(
    host: &Host,
    provisioned: &mut Provisioned,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<()> {
    if provisioned.slot.engine(host).await?.is_none() {
        return WakePlan::save(provisioned, &[]);
    }
    make_way_for_compose(host, provisioned).await?;
    Box::pin(clear_changed_networks(host, provisioned, observer)).await?;
    let inventory = create_containers(host, provisioned, options, observer).await?;
    audit(provisioned, &inventory, host.engine().await?, observer)?;
    WakePlan::save(provisioned, &inventory.containers)?;
    provisioned.plan.remove_old_versions(&provisioned.slot.dir, &inventory.containers)?;
    plan_and_claim(host, provisioned, &inventory, observer)?;
    reattach_anonymous_volumes(host, &provisioned.slot, &inventory.containers, observer).await
}

/// Returns everything that Compose has under this project's name, with berth's labels or not.
async fn create_containers(
    host: &Host,
    provisioned: &mut Provisioned,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Inventory> {
    let engine = host.engine().await?;
    let everything = Labels::compose_project(provisioned.slot.project().as_str());
    if !provisioned.stack.has_project() {
        return Ok(engine.inventory(&everything).await?);
    }

    let fingerprint = settings_fingerprint(provisioned);
    let is_unchanged =
        provisioned.stack.created.as_ref().is_some_and(|last| last.fingerprint == fingerprint);
    let images = image_fingerprints(host, provisioned)?;
    let all_are_built =
        provisioned.plan.builds.keys().all(|service| is_built(provisioned, service, &images));
    if is_unchanged && all_are_built && !options.build && !always_pulls_or_builds(provisioned) {
        let (inventory, has_old_image) = tokio::try_join!(
            engine.inventory(&everything),
            engine.has_outdated_image(&everything)
        )?;
        if !has_old_image && provisioned.stack.created == Some(created(&fingerprint, &inventory)) {
            return Ok(inventory);
        }
    }

    observer(Event::Step(Step::Create));
    if let Some(state) = &provisioned.engine_state {
        mark_anonymous_volumes_held(&provisioned.slot, &state.own.containers)?;
    }
    build_and_create(host, provisioned, images, options, observer).await?;
    // Compose read the files for itself, and an agent may have been at work meanwhile.
    require_trust(host, &provisioned.slot)?;
    rejoin_agent_network(host, &provisioned.slot).await?;

    let inventory = engine.inventory(&everything).await?;
    let has_container =
        |name: &String| inventory.containers.iter().any(|each| each.service.as_ref() == Some(name));
    provisioned.stack.created = Some(created(&fingerprint, &inventory));
    provisioned.stack.containerless =
        provisioned.enabled.iter().filter(|name| !has_container(name)).cloned().collect();
    Ok(inventory)
}

fn always_pulls_or_builds(provisioned: &Provisioned) -> bool {
    provisioned
        .enabled_services()
        .filter_map(|service| service.attributes.get("pull_policy").and_then(Value::as_str))
        .any(|policy| !SETTLED_POLICIES.contains(&policy))
}

/// A digest of everything that Compose would make containers from.
fn settings_fingerprint(provisioned: &Provisioned) -> String {
    fn attributes<T>(all: &BTreeMap<String, T>, of: fn(&T) -> &Value) -> Vec<(&String, &Value)> {
        all.iter().map(|(name, item)| (name, of(item))).collect()
    }

    let project = &provisioned.project;
    let objects = project.secrets.values().chain(project.configs.values());
    let inlined = objects.filter_map(|object| match &object.source {
        FileSource::Environment(name) => project.value(name),
        _ => None,
    });
    let everything = serde_json::json!([
        attributes(&project.services, |service| &service.attributes),
        attributes(&project.networks, |network| &network.attributes),
        attributes(&project.volumes, |volume| &volume.attributes),
        attributes(&project.secrets, |secret| &secret.attributes),
        attributes(&project.configs, |config| &config.attributes),
        project.models,
        inlined.collect::<Vec<_>>(),
        provisioned.plan.hidden.exposed().collect::<Vec<_>>(),
        provisioned.plan.override_text(),
        provisioned.enabled,
    ]);
    digest(everything.to_string())
}

/// The record of what Compose has made from the settings with this `fingerprint`.
fn created(fingerprint: &str, inventory: &Inventory) -> CreatedContainers {
    let containers = inventory.containers.iter().filter(|container| !container.one_off);
    let containers = containers.map(|container| container.id.clone()).collect();
    CreatedContainers { fingerprint: fingerprint.to_owned(), containers }
}
