//! Data that a service keeps in memory, on a `tmpfs`. No copy has it, and a stop loses it.

use std::collections::BTreeSet;

use detect::{MountKind, Project, Service, Value};

use super::data::has_data;
use crate::model::Result;
use crate::state::{DataSteps, Host, OnceSteps, SetupRecord, Slot};

/// Drops the passes of the data if a part of it has been lost with a container's memory, and notes
/// which containers will have such a part. Call it before the services are started.
pub(crate) async fn review_data_in_memory(
    host: &Host,
    slot: &Slot,
    project: &Project,
) -> Result<()> {
    let data = SetupRecord::load(&slot.dir)?.unwrap_or_default().data;
    if data.in_memory.is_empty() && !project.services.values().any(keeps_data_in_memory) {
        return Ok(());
    }

    let containers = host.engine().await?.containers(&slot.labels()).await?;
    let is_alive = |id: &String| containers.iter().any(|c| c.id == *id && c.state.is_active());
    let mut steps = if data.in_memory.iter().all(is_alive) {
        data
    } else if (data.once == OnceSteps::Allowed && data.passed.is_empty())
        || !has_data(host, slot).await?
    {
        DataSteps::of_empty_data()
    } else {
        DataSteps::default()
    };

    steps.in_memory = BTreeSet::new();
    for container in containers.iter().filter(|container| !container.one_off) {
        let service = container.service.as_ref().and_then(|name| project.services.get(name));
        if service.is_some_and(keeps_data_in_memory) {
            steps.in_memory.insert(container.id.clone());
        }
    }
    SetupRecord::update(&slot.dir, |record| record.data = steps)
}

fn keeps_data_in_memory(service: &Service) -> bool {
    memory_folders(service).any(is_data_path)
}

/// The folders that `service` keeps in memory.
pub(crate) fn memory_folders(service: &Service) -> impl Iterator<Item = &str> {
    let long = service.mounts.iter().filter(|mount| mount.kind == MountKind::Tmpfs);
    let short = match service.attributes.get("tmpfs") {
        Some(Value::List(entries)) => entries.iter().collect(),
        entry => Vec::from_iter(entry),
    };
    let short = short.into_iter().filter_map(|entry| entry.as_str()?.split(':').next());
    long.map(|mount| mount.target.as_str()).chain(short)
}

/// Whether a path of a container is one at which databases keep their files.
fn is_data_path(target: &str) -> bool {
    ["/var/lib/mysql", "/var/lib/postgresql"].iter().any(|folder| target.starts_with(folder))
        || target.split('/').any(|name| name.ends_with("data"))
}
