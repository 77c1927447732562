//! `doctor --forget-engine`: giving up an engine that is gone for good.

use crate::base::names::SandboxName;
use crate::data::drop_engine_of_copies;
use crate::model::{Problem, Result, Scope};
use crate::prebuild::prebuild_manifests;
use crate::state::{Host, Slot, UNKNOWN_ENGINE, drop_engine_of_actions, list_slots};

/// Gives the sandboxes of the engine at `address` to the selected one, where they have no data, and
/// returns them. It deletes nothing, and leaves those whose engine still answers.
pub(crate) async fn forget_engine(host: &Host, address: &str) -> Result<Vec<SandboxName>> {
    let selected = host.identify(host.engine().await?).await?;
    let mut slots = list_slots(host, Scope::All)?;
    slots.retain(|slot| {
        slot.record.engine.as_ref().map_or(UNKNOWN_ENGINE, |it| &it.address) == address
    });

    let mut moved = Vec::new();
    let has_slots = !slots.is_empty();
    for mut slot in slots {
        if !has_its_engine(host, &slot).await {
            slot.set_engine(host, selected.clone())?;
            moved.push(slot.name().clone());
        }
    }
    if has_slots && moved.is_empty() {
        let message = format!("the sandboxes of {address} have their engine, so nothing was done");
        return Err(Problem::new(message).hint("remove one with: berth done NAME").refused());
    }

    let copies = drop_engine_of_copies(host, address, prebuild_manifests(host))?;
    let actions = drop_engine_of_actions(host, address)?;
    if !has_slots && copies.is_empty() && actions == 0 {
        let message = format!("nothing is on an engine at {}", address.escape_debug());
        return Err(Problem::new(message).hint("`berth ls --all` shows the addresses").invalid());
    }
    Ok(moved)
}

async fn has_its_engine(host: &Host, slot: &Slot) -> bool {
    let host = slot.host(host);
    host.engine().await.is_ok() && slot.confirm_engine(&host).await.is_ok()
}
