//! Removing a sandbox's Docker objects, and last of all its slot.

use runtime::{Engine, Inventory, Labels};

use super::end_focus::end_focus;
use super::open::close_browser;
use crate::agent::remove_unused_history;
use crate::base::disk;
use crate::base::labels::{COMPOSE_HOOK, COMPOSE_NETWORK, COMPOSE_ONE_OFF, COMPOSE_VOLUME};
use crate::base::names::{InstallationId, ProjectName};
use crate::data::{remove_anonymous_volumes, remove_pending_copy};
use crate::model::Result;
use crate::processes::stop_every_process;
use crate::project::build::{BuildHistory, LayerCache};
use crate::project::files::rescue_unmerged;
use crate::project::plain_compose;
use crate::state::{Host, KeptSlot, ObjectKind, Record, Registry, Slot, SlotDir, TrashEntry};

/// Removes the sandbox's containers, networks and volumes. Its images stay, as a container made
/// from one may be needed to delete what was written as root.
pub(super) async fn remove_slot_objects(host: &Host, slot: &Slot) -> Result<()> {
    let host = &slot.host(host);
    let Some(engine) = slot.engine(host).await? else { return Ok(()) };
    remove_objects(engine, &slot.labels(), slot.project()).await
}

/// Removes whatever the engine still has of the sandbox, and frees the slot.
pub(super) async fn release_slot(host: &Host, slot: &Slot) -> Result<()> {
    let host = &slot.host(host);
    close_browser(slot).await;
    end_focus(slot).await?;
    stop_every_process(&slot.dir).await?;
    let engine = slot.engine(host).await?;
    if engine.is_some() {
        remove_project(host, &slot.installation, slot.project()).await?;
    }
    if slot.record.is_marked_in(&slot.record.git_dir, &slot.installation) {
        keep_for_next_sandbox(host, slot)?;
    }

    remove_pending_copy(host, slot)?;
    remove_slot_folder(host, slot.project())?;
    Registry::update(host.home(), |registry| {
        registry.remove(slot.project());
        Ok(())
    })?;
    remove_unused_history(host, slot)?;
    let Some(engine) = engine else { return Ok(()) };
    BuildHistory::new(host.home()).remove_leftovers(engine, None, LayerCache::Keep).await
}

/// Removes a slot's folder. What only a container's version of a file holds goes to the trash.
pub(super) fn remove_slot_folder(host: &Host, project: &ProjectName) -> Result<()> {
    let dir = SlotDir::new(host.home(), project);
    rescue_unmerged(&dir, &TrashEntry::new(host.home(), project.as_str()).folder())?;
    Ok(disk::remove_dir(dir.path())?)
}

/// Removes all that the engine has of one sandbox, whether or not it is registered.
pub(super) async fn remove_project(
    host: &Host,
    installation: &InstallationId,
    project: &ProjectName,
) -> Result<()> {
    let engine = host.engine().await?;
    let labels = installation.labels_of(project);
    remove_objects(engine, &labels, project).await?;
    let dir = SlotDir::new(host.home(), project);
    remove_anonymous_volumes(engine, &dir, &labels).await?;

    // Plain Compose builds without berth's label.
    for owner in [installation.labels(), Labels::compose_project(project.as_str())] {
        engine.remove_tags(&owner, &format!("{project}-")).await?;
    }
    // A watcher can give one of the sandbox's tags to an image that has neither label.
    let names = dir.stack().ok().flatten().and_then(|stack| stack.original_names);
    for (_, tag) in names.unwrap_or_default().replaced(ObjectKind::Image) {
        engine.remove_image(tag).await?;
    }
    // The images that the agent's was built on have no tag.
    Ok(engine.remove_untagged_images(&labels).await?)
}

/// Keeps a part of the slot for the next sandbox of a worktree that stays. The worktree's files
/// keep their addresses, which now lead nowhere.
fn keep_for_next_sandbox(host: &Host, slot: &Slot) -> Result<()> {
    let record = Record { project_folder: slot.project_folder(), ..slot.record.clone() };
    slot.dir.save_backup(&slot.installation, &record)?;
    let kept = KeptSlot::keep(host.home(), slot.project())?;

    if let Some(root) = slot.record.current_worktree(&slot.installation) {
        // If this fails, the files still name this project, and so cannot harm the main stack.
        let _ = plain_compose::disable(&root, &record.project_folder, slot.project(), &kept);
    }
    Ok(())
}

/// Removes what carries `labels`, and what plain Compose has made in the project without them.
async fn remove_objects(engine: &Engine, labels: &Labels, project: &ProjectName) -> Result<()> {
    let compose = Labels::compose_project(project.as_str());
    let (removed, inventory) = tokio::join!(engine.remove(labels), engine.inventory(&compose));
    let selectors = made_by_plain_compose(&inventory?, labels, project);
    if selectors.is_empty() {
        return Ok(removed?);
    }

    for selector in &selectors {
        engine.remove(selector).await?;
    }
    // Those containers may have kept the sandbox's volumes in use.
    Ok(engine.remove(labels).await?)
}

/// The labels that select each of the project's objects that lacks the sandbox's own `labels`.
fn made_by_plain_compose(
    inventory: &Inventory,
    labels: &Labels,
    project: &ProjectName,
) -> Vec<Labels> {
    let mut selectors = Vec::new();
    let mut select_by = |key: &str, own: &Labels| {
        if !own.contains(labels)
            && let Some(value) = own.get(key)
        {
            selectors.push(Labels::compose_project(project.as_str()).with(key, value));
        }
    };

    // A container that someone ran from one of the project's images has neither of these keys.
    for key in [COMPOSE_ONE_OFF, COMPOSE_HOOK] {
        for container in &inventory.containers {
            select_by(key, &container.labels);
        }
    }
    // A shared volume or network has the label of the project that made it, but not its name.
    let prefix = format!("{project}_");
    for network in inventory.networks.iter().filter(|each| each.name.starts_with(&prefix)) {
        select_by(COMPOSE_NETWORK, &network.labels);
    }
    for volume in inventory.volumes.iter().filter(|each| each.name.starts_with(&prefix)) {
        select_by(COMPOSE_VOLUME, &volume.labels);
    }
    selectors
}
