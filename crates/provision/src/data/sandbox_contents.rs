//! Finds a sandbox's data, on the engine and in its worktree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use runtime::{ContainerDetails, Inventory, MountKind};
use walkdir::WalkDir;

use super::contents::{Contents, service_of};
use super::pending::readable_pending_copy;
use super::worktree_data::WorktreeData;
use crate::base::environment::Environment;
use crate::base::labels::COMPOSE_VOLUME;
use crate::base::{disk, paths};
use crate::config::Config;
use crate::git::Git;
use crate::isolate::{MountPolicy, is_socket_volume};
use crate::model::{Place, Result};
use crate::processes::ProcessFolder;
use crate::state::{DataSteps, Host, Slot, SlotDir};

/// What the contents of a sandbox are wanted for.
#[derive(Clone, Copy)]
enum Purpose<'a> {
    Read,
    /// To be read, less what is in the worktree.
    Volumes,
    /// To be replaced by a copy of these.
    Replace(&'a Contents),
}

/// The sandbox's data: what a copy of it would hold.
pub(crate) async fn contents_of(host: &Host, slot: &Slot) -> Result<Contents> {
    contents_for(host, slot, Purpose::Read).await
}

/// The part of the sandbox's data that is in volumes, which is quicker to find.
pub(crate) async fn volumes_of(host: &Host, slot: &Slot) -> Result<Contents> {
    contents_for(host, slot, Purpose::Volumes).await
}

/// The data that may be replaced, with the places in the worktree that `incoming` would add.
pub(crate) async fn replaceable_contents(
    host: &Host,
    slot: &Slot,
    incoming: &Contents,
) -> Result<Contents> {
    contents_for(host, slot, Purpose::Replace(incoming)).await
}

/// Whether the sandbox has data that [`UpOptions::from`](crate::UpOptions::from) would replace.
pub(crate) async fn has_data(host: &Host, slot: &Slot) -> Result<bool> {
    let contents = replaceable_contents(host, slot, &Contents::default()).await?;
    owns_data(host, slot, &contents)
}

/// Whether the sandbox's `contents` hold anything that could be lost.
pub(crate) fn owns_data(host: &Host, slot: &Slot, contents: &Contents) -> Result<bool> {
    // What a first copy has written so far is nothing to lose.
    if readable_pending_copy(host, slot).is_some_and(|pending| pending.is_first) {
        return Ok(false);
    }
    for place in contents.places.keys() {
        if has_content(host, slot, place)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether one of the sandbox's places holds anything. A volume is taken to.
pub(crate) fn has_content(host: &Host, slot: &Slot, place: &Place) -> Result<bool> {
    match place {
        Place::Folder { path } => has_ignored(host.env(), slot.worktree(), path),
        // SQLite makes an empty file as soon as a program opens a database that is not there.
        Place::File { path } => {
            Ok(!slot.worktree().join(path).metadata().is_ok_and(|about| about.len() == 0))
        }
        _ => Ok(true),
    }
}

async fn contents_for(host: &Host, slot: &Slot, purpose: Purpose<'_>) -> Result<Contents> {
    let checkout = slot.checkout(host)?;
    let root = &checkout.root;
    let config = &Config::of(&checkout)?;
    let stack = slot.dir.stack()?.unwrap_or_default();
    let own = match host.engine().await {
        Err(_) if !stack.has_project() && config.has_commands() => Inventory::default(),
        // A shared volume lacks the sandbox's labels, and so is not in this.
        engine => engine?.inventory(&slot.labels()).await?,
    };

    let mut mounts = bound_below(root, &own.containers);
    mounts.extend(stack.data_folders.into_iter().chain(stack.writable_mounts));
    let worktree = WorktreeData { env: host.env(), root, mounts, config };

    let mut in_worktree = match purpose {
        Purpose::Read => worktree.places(&Contents::default())?,
        Purpose::Volumes => BTreeSet::new(),
        // The main checkout's files are its plain stack's too.
        Purpose::Replace(_) if checkout.is_main() => BTreeSet::new(),
        Purpose::Replace(incoming) => worktree.places(incoming)?,
    };

    // Each place must be this sandbox's alone, with no link on the way to it.
    let mount_policy = MountPolicy::new(&checkout, config, host.env());
    in_worktree.retain(|place| {
        let path = root.join(place.path().unwrap_or(root));
        paths::resolve(&path) == path && !mount_policy.is_listed(&path)
    });

    let volumes = own
        .volumes
        .iter()
        .filter(|volume| !is_socket_volume(&volume.name))
        .filter_map(|volume| Some((volume.labels.get(COMPOSE_VOLUME)?, volume.name.as_str())));
    let contents = Contents::of_stack(volumes, own.containers, &worktree, in_worktree);
    let generated = SlotDir::read_env(&slot.dir.generated_secrets_file())?;
    let steps = DataSteps::for_copy_of(&slot.dir)?;
    Ok(Contents { generated, steps, processes: ProcessFolder::all(&slot.dir), ..contents })
}

/// The paths below `root` that services have mounted writable, `[sandbox.mounts]` included.
fn bound_below(root: &Path, containers: &[ContainerDetails]) -> BTreeSet<PathBuf> {
    let services = containers.iter().filter(|container| service_of(container).is_some());
    let mounts = services.flat_map(|container| &container.mounts);
    let bound = mounts.filter(|mount| mount.kind == MountKind::Bind && mount.writable);
    let below = bound.filter_map(|mount| Path::new(&mount.source).strip_prefix(root).ok());
    below.map(Path::to_owned).collect()
}

/// Whether a folder of the worktree holds files that git ignores. A folder that cannot be listed
/// counts as holding some.
fn has_ignored(env: &Environment, worktree: &Path, folder: &Path) -> Result<bool> {
    let top = worktree.join(folder);
    if !disk::has_entries(&top) {
        return Ok(false);
    }
    if !Git::new(env, worktree).ignored_among([folder])?.is_empty() {
        return Ok(true);
    }

    let mut files = Vec::new();
    for entry in WalkDir::new(top) {
        let Ok(entry) = entry else { return Ok(true) };
        if !entry.file_type().is_dir() && entry.file_name() != ".gitignore" {
            files.push(entry.into_path());
        }
    }
    Ok(!Git::new(env, worktree).ignored_among(files)?.is_empty())
}
