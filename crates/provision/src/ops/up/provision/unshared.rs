//! Finding the mounts that the engine would fill with an empty folder, or with its own files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use detect::{FileSource, Location, MountKind, Project, Role};

use super::claim::Claimed;
use crate::isolate::Plan;
use crate::model::{Problem, Result};
use crate::ops::up::shared_paths::{path_to_probe, unshared_paths};
use crate::state::Host;

/// The services that mount a path or something in it, and the first place that says so.
#[derive(Default)]
struct Users<'a> {
    services: BTreeSet<&'a str>,
    at: Option<&'a Location>,
}

/// A hazard for each path that an enabled service mounts, and that the engine does not see.
pub(super) async fn hazards(
    host: &Host,
    claimed: &Claimed,
    project: &Project,
    plan: &Plan,
) -> Result<Vec<Problem>> {
    let Claimed { slot, enabled, engine_state: Some(state), .. } = claimed else {
        return Ok(Vec::new());
    };
    let running = state.own.containers.iter().filter(|each| each.state.is_active());
    let in_use: BTreeSet<_> = running
        .flat_map(|each| {
            each.mounts.iter().map(|it| (each.service.as_deref(), Path::new(&it.source)))
        })
        .collect();

    let mut mounted = BTreeMap::<PathBuf, Users>::new();
    for (service, source, at) in mounts(project, plan) {
        if !enabled.contains(service) || in_use.contains(&(Some(service), source)) {
            continue;
        }
        let Some(path) = path_to_probe(slot, source) else { continue };
        let users = mounted.entry(path).or_default();
        users.services.insert(service);
        users.at = users.at.or(at);
    }

    let engine = host.engine().await?;
    let unshared = unshared_paths(engine, slot, mounted.keys().cloned().collect()).await?;
    mounted.retain(|path, _| unshared.contains(path));

    let endpoint = engine.endpoint();
    let hazard = |(path, Users { services, at }): (PathBuf, Users)| {
        let message = format!(
            "the engine at {endpoint} does not see {}, so {} would start on empty folders or on \
             other files",
            path.display(),
            Vec::from_iter(services).join(", ")
        );
        let hint = format!("{}; or build the files into the image", endpoint.how_to_share());
        Problem::new(message).at(at).hint(hint)
    };
    Ok(mounted.into_iter().map(hazard).collect())
}

/// Each service with a path of this machine that the engine is to mount for it.
fn mounts<'a>(
    project: &'a Project,
    plan: &'a Plan,
) -> Vec<(&'a str, &'a Path, Option<&'a Location>)> {
    let own = plan.own_mounts.iter();
    let mut all: Vec<_> = own.map(|(name, file)| (name.as_str(), file.as_path(), None)).collect();
    for (name, binds) in &plan.binds {
        for bind in binds {
            let mut uses = project.host_paths.iter().filter(|used| used.path == bind.source);
            let used = uses.find(|used| matches!(used.role, Role::Bind { .. }));
            all.push((name.as_str(), bind.source.as_path(), used.map(|used| &used.at)));
        }
    }
    for (name, service) in &project.services {
        let secrets = service.secrets.iter().filter_map(|key| project.secrets.get(key));
        let configs = service.configs.iter().filter_map(|key| project.configs.get(key));
        for object in secrets.chain(configs) {
            if let FileSource::File(path) = &object.source {
                all.push((name.as_str(), path.as_path(), Some(&object.at)));
            }
        }
        // A volume of the `local` driver can stand for a folder.
        let named = service.mounts.iter().filter(|mount| mount.kind == MountKind::Volume);
        for volume in named.filter_map(|mount| project.volumes.get(mount.source.as_deref()?)) {
            let device = volume.driver_opts.get("device").map(Path::new);
            if let Some(folder) = device.filter(|path| path.is_absolute()) {
                all.push((name.as_str(), folder, Some(&volume.at)));
            }
        }
    }
    all
}
