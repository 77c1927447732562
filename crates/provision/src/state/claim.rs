//! Giving a worktree a slot in the registry.

use std::path::Path;

use super::engine_choice::EngineChoice;
use super::find::{registered_in, slot_of, slots_at};
use super::host::Host;
use super::kept_slot::KeptSlot;
use super::ports::PortMap;
use super::project_folder::{choose_slot, project_folder};
use super::record::{Phase, Record};
use super::registry::{Registry, unused_name};
use super::reserve::reserve_space;
use super::slot::Slot;
use crate::base::clock::unix_time;
use crate::base::names::{ProjectName, SandboxName};
use crate::config::Config;
use crate::git::Checkout;
use crate::model::{NoticeKind, Observer, Result};

/// Returns the worktree's sandbox, and registers one first if there is none.
pub(crate) fn claim_slot(
    host: &Host,
    checkout: &Checkout,
    config: &Config,
    observer: Observer<'_>,
) -> Result<Slot> {
    reopen_slot(host, checkout)?;
    let slot = Registry::update(host.home(), |registry| {
        let known = choose_slot(checkout, registered_in(host, registry, checkout))?;
        let is_known = known.is_some();
        let mut record = match known {
            Some(slot) => slot.record,
            None => new_record(registry, checkout, config)?,
        };
        record.refuse_if_removing()?;
        if is_known && !record.is_marked_in(&checkout.git_dir, &registry.installation) {
            observer(NoticeKind::SandboxAdopted { name: record.name.to_string() }.into());
        }

        record.set_paths(checkout);
        record.mark(&registry.installation)?;
        registry.put(record.clone());
        Ok(Slot::new(host, &registry.installation, record))
    })?;

    slot.dir.save_backup(&slot.installation, &slot.record)?;
    EngineChoice::of(host).save(&slot.dir)?;
    reserve_space(host);
    Ok(slot)
}

/// Returns the sandbox of the project that `checkout` was asked for. If it was removed from this
/// worktree, it is registered again with the files that were kept of its slot.
pub(crate) fn reopen_slot(host: &Host, checkout: &Checkout) -> Result<Option<Slot>> {
    if slot_of(host, checkout)?.is_none()
        && let Some(Slot { mut record, .. }) = choose_slot(checkout, former_slots(host, checkout))?
    {
        let other_sandboxes = slots_at(host, &checkout.root)?.len();
        record.name = name_for(checkout, &record.project_folder, other_sandboxes);
        record.set_paths(checkout);
        record.created = unix_time().as_secs();
        record.phase = Phase::Claimed;
        record.engine = None;
        Registry::update(host.home(), |registry| {
            registry.restore(record);
            Ok(())
        })?;
    }

    let slot = slot_of(host, checkout)?;
    if let Some(slot) = &slot
        && !slot.record.phase.is_removing()
    {
        KeptSlot::take_back(host.home(), slot.project())?;
    }
    Ok(slot)
}

/// The sandboxes that were removed from this worktree. The `dir` of each is its folder in `kept/`.
pub(crate) fn former_slots(host: &Host, checkout: &Checkout) -> Vec<Slot> {
    let is_from_here =
        |kept: &KeptSlot| kept.backup.record.moved_to(checkout, &kept.backup.installation);
    let into_slot = |KeptSlot { dir, backup }| Slot {
        dir,
        ..Slot::new(host, &backup.installation, backup.record)
    };
    KeptSlot::all(host.home()).into_iter().filter(is_from_here).map(into_slot).collect()
}

fn new_record(registry: &Registry, checkout: &Checkout, config: &Config) -> Result<Record> {
    let repository = &checkout.repository;
    let folder = project_folder(&checkout.root, &checkout.asked_in).unwrap_or_default();
    let wanted = name_for(checkout, &folder, registry.records_of(checkout).count());
    let name = unused_name(&registry.slots, &repository.common_dir, &wanted);
    let project = config.settings.project.name.clone().unwrap_or_else(|| repository.name());

    Ok(Record {
        slot: registry.free_slot(),
        project: ProjectName::generate(&project, &name)?,
        name,
        repository: repository.common_dir.clone(),
        worktree: checkout.root.clone(),
        git_dir: checkout.git_dir.clone(),
        project_folder: folder,
        created: unix_time().as_secs(),
        phase: Phase::Claimed,
        ports: PortMap::default(),
        former_ports: Default::default(),
        relayed: Default::default(),
        subnets: Vec::new(),
        engine: None,
    })
}

/// Names a sandbox after its branch, and adds the project's folder if the worktree has other
/// sandboxes already.
fn name_for(checkout: &Checkout, folder: &Path, other_sandboxes: usize) -> SandboxName {
    if other_sandboxes == 0 || folder.as_os_str().is_empty() {
        SandboxName(checkout.display_name())
    } else {
        SandboxName(format!("{}:{}", checkout.display_name(), folder.display()))
    }
}
