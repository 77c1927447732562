//! `run`: finding the sandbox whose agent container is meant.

use super::up::{UpOptions, provision_slot};
use crate::agent::{Agent, AgentOptions, slot_agent};
use crate::config::Config;
use crate::model::{Error, Observer, Result, Target};
use crate::project::reader::ProjectReader;
use crate::state::{Host, Slot, acquire_lock, checkout_of_target, claim_slot, find_slot};
use crate::trust::refuse_redirected;

/// The agent container of the sandbox that `target` means.
pub(crate) async fn agent_of_target(
    host: &Host,
    target: &Target,
    options: &AgentOptions,
    observer: Observer<'_>,
) -> Result<Agent> {
    let slot = match find_slot(host, target) {
        Err(Error::NoSandbox { .. }) => claim_without_stack(host, target, observer).await?,
        found => found?,
    };
    slot_agent(&slot.host(host), &slot, options, observer).await
}

/// Gives a sandbox to a worktree that has no Compose project. One that has a project needs `up`.
async fn claim_without_stack(host: &Host, target: &Target, observer: Observer<'_>) -> Result<Slot> {
    let checkout = checkout_of_target(host, target)?;
    let config = Config::of(&checkout)?;
    refuse_redirected(host, &checkout)?;

    if !ProjectReader::new(host.env(), &checkout, &config).finds_no_file() {
        return Err(Error::NoSandbox { worktree: checkout.root });
    }

    let _lock = acquire_lock(host, &checkout.root, "run", observer).await?;
    claim_slot(host, &checkout, &config, observer)?;
    let options = UpOptions::default().no_start(true);
    let provisioned = provision_slot(host, &checkout, &options, observer).await?;
    Ok(provisioned.slot)
}
