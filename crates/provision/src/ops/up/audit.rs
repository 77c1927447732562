//! Checking that what Compose has created is isolated, before any of it starts.

use runtime::{Engine, Inventory};

use super::provision::Provisioned;
use crate::isolate::Audit;
use crate::model::{Error, Event, Observer, Result, Step};

/// Fails unless `inventory` is as the plan wants it. The next `up` then runs Compose again.
pub(super) fn audit(
    provisioned: &mut Provisioned,
    inventory: &Inventory,
    engine: &Engine,
    observer: Observer<'_>,
) -> Result<()> {
    observer(Event::Step(Step::Audit));
    let Provisioned { slot, config, project, enabled, plan, mount_policy, .. } = &*provisioned;
    let earlier_networks = match &provisioned.engine_state {
        Some(state) => state.own.networks.as_slice(),
        None => &[],
    };
    let audit = Audit {
        slot,
        config,
        project,
        enabled,
        plan,
        mount_policy,
        earlier_networks,
        picks_ports_early: engine.is_podman(),
    };

    let problems = audit.problems(inventory);
    if problems.is_empty() {
        return Ok(());
    }
    provisioned.stack.created = None;
    Err(Error::Audit { problems })
}
