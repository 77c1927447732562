//! Asking the engine whether it sees what a sandbox's containers mount.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use runtime::Engine;

use crate::base::paths;
use crate::model::Result;
use crate::state::Slot;

/// A mount at or below one of these means the system that the engine runs on.
const ENGINES_OWN: [&str; 11] = [
    "/bin", "/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/usr", "/var/lib", "/var/log",
    "/var/run",
];

/// The path that the engine must see to mount `source`. `None` if that means one of its own.
pub(super) fn path_to_probe(slot: &Slot, source: &Path) -> Option<PathBuf> {
    let real = paths::resolve(source);
    let is_engines =
        source.parent().is_none() || ENGINES_OWN.iter().any(|own| source.starts_with(own));
    let root = own_folders(slot).into_iter().find(|root| real.starts_with(root));
    root.or((!is_engines).then_some(source)).map(Path::to_owned)
}

/// Those of the [paths to probe](path_to_probe) that `engine` does not see.
pub(super) async fn unshared_paths(
    engine: &Engine,
    slot: &Slot,
    paths: BTreeSet<PathBuf>,
) -> Result<Vec<PathBuf>> {
    let (own, others): (Vec<_>, Vec<_>) =
        paths.into_iter().partition(|path| own_folders(slot).contains(&path.as_path()));
    Ok(engine.unshared_paths(&own, &others, &slot.labels()).await?)
}

/// The folders in which a probe may write.
fn own_folders(slot: &Slot) -> [&Path; 2] {
    [slot.worktree(), slot.dir.path()]
}
