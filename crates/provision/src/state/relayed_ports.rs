//! Giving each port that the relay publishes a number of the slot's own.

use std::collections::BTreeSet;

use super::host::Host;
use super::host_network::reserve_port;
use super::kept_slot::KeptSlot;
use super::ports::free_ports;
use super::relay_plan::PortName;
use super::slot::Slot;
use crate::model::{Error, NoticeKind, Observer, Result};

/// Gives a number to each of `names` that has none, or one that `is_lost`. The registry is written
/// only then.
pub(crate) fn claim_relayed_ports(
    host: &Host,
    slot: &mut Slot,
    names: &BTreeSet<PortName>,
    is_lost: impl Fn(u16) -> bool,
    observer: Observer<'_>,
) -> Result<()> {
    let before = slot.record.relayed.clone();
    let is_usable = |port: u16| slot.record.ports.get(port).is_none() && !is_lost(port);
    let lacking: Vec<_> =
        names.iter().filter(|name| !before.get(name).is_some_and(|own| is_usable(*own))).collect();
    if lacking.is_empty() {
        return Ok(());
    }

    let kept_slots = KeptSlot::all(host.home());
    slot.update(host, |record, registry| {
        let kept = kept_slots.iter().map(|kept| &kept.backup.record);
        let records = registry.others(&record.project).chain(kept).chain([&*record]);
        let taken: BTreeSet<_> = records.flat_map(|record| record.known_ports()).collect();

        let is_free = |port| !taken.contains(&port) && reserve_port(port);
        let mut numbers = free_ports(record.project.seed(), is_free);
        for &name in &lacking {
            let number = numbers.next().ok_or(Error::OutOfPorts { count: lacking.len() })?;
            record.relayed.insert(name.clone(), number);
        }
        Ok(())
    })?;

    for name in lacking {
        if let Some((&from, &to)) = before.get(name).zip(slot.record.relayed.get(name)) {
            observer(NoticeKind::PortMoved { from, to }.into());
        }
    }
    Ok(())
}
