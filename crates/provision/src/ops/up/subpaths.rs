//! Making the folders that mounts with a `subpath` expect in a volume.
//!
//! The engine starts no container whose subpath is missing. An external volume has its folders
//! from whoever made it, but the sandbox's replacement for it starts empty.

use std::collections::{BTreeMap, BTreeSet};

use detect::{Service, Value};
use runtime::data::Location;

use super::provision::Provisioned;
use crate::base::paths;
use crate::model::Result;
use crate::state::Host;

/// Makes the subpaths that the enabled services mount from replaced volumes.
pub(super) async fn create_subpaths(host: &Host, provisioned: &Provisioned) -> Result<()> {
    let mut by_volume = BTreeMap::<&String, BTreeSet<&str>>::new();
    for (key, subpath) in provisioned.enabled_services().flat_map(subpaths) {
        if let Some(name) = provisioned.plan.replaced_volumes.get(key) {
            by_volume.entry(name).or_default().insert(subpath);
        }
    }

    for (name, folders) in by_volume {
        let engine = host.engine().await?;
        let storage =
            engine.storage(&provisioned.slot.labels(), provisioned.plan.images.values())?;
        storage.create_folders(&Location::volume(name), folders).await?;
    }
    Ok(())
}

/// Each volume's key, with the subpath that `service` mounts.
pub(super) fn subpaths(service: &Service) -> Vec<(&str, &str)> {
    let mounts = service.attributes.get("volumes").and_then(Value::as_list).unwrap_or_default();
    let found = mounts.iter().filter_map(|mount| {
        let subpath = mount.get("volume")?.get("subpath")?.as_str()?;
        let key = mount.get("source")?.as_str()?;
        paths::stays_below(subpath.as_ref()).then_some((key, subpath))
    });
    found.collect()
}
