//! Making the folders and files that Docker would otherwise make in the worktree, as root. Docker
//! Desktop fails to make such a file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use detect::{Mount, MountKind, Project};

use super::setting_names::is_env_file;
use crate::base::file_error::IoContext;
use crate::base::paths;
use crate::model::Result;

/// Endings that do not mark a file, since folders have them too.
const FOLDER_ENDINGS: [&str; 8] = ["d", "cache", "com", "data", "dev", "local", "org", "test"];

/// Makes the mount points of mounts that lie inside another mount of the worktree, such as
/// `/app/node_modules` inside `.:/app`.
pub(super) fn create(worktree: &Path, project: &Project, enabled: &BTreeSet<String>) -> Result<()> {
    let services = project.services.values().filter(|service| enabled.contains(&service.name));
    for service in services {
        for mount in &service.mounts {
            let Some(point) = mount_point(mount, &service.mounts) else { continue };
            if bind_source(mount).is_some_and(|path| path.exists() && !path.is_dir()) {
                create_file(worktree, &point)?;
            } else {
                create_folder(worktree, &point)?;
            }
        }
    }
    Ok(())
}

/// The host's path that `inner` needs, if the closest of `mounts` around it is a bind mount.
fn mount_point(inner: &Mount, mounts: &[Mount]) -> Option<PathBuf> {
    let target = Path::new(&inner.target);
    let is_around =
        |outer: &&Mount| target.starts_with(&outer.target) && target != Path::new(&outer.target);
    let outer = mounts.iter().filter(is_around).max_by_key(|outer| outer.target.len())?;
    Some(bind_source(outer)?.join(target.strip_prefix(&outer.target).ok()?))
}

fn bind_source(mount: &Mount) -> Option<&Path> {
    if mount.kind != MountKind::Bind {
        return None;
    }
    mount.source.as_deref().map(Path::new)
}

/// Makes a missing folder, unless the path or a link in it leads out of the worktree.
pub(crate) fn create_folder(worktree: &Path, folder: &Path) -> Result<()> {
    let real = paths::resolve(folder);
    if real.starts_with(worktree) && !real.exists() {
        std::fs::create_dir_all(&real).on("create", folder)?;
    }
    Ok(())
}

/// Makes a missing file, empty, unless the path or a link in it leads out of the worktree.
fn create_file(worktree: &Path, file: &Path) -> Result<()> {
    let real = paths::resolve(file);
    if let Some(folder) = real.parent().filter(|folder| folder.starts_with(worktree))
        && real.symlink_metadata().is_err()
    {
        create_folder(worktree, folder)?;
        // The folder may be one that a container has made for itself, and then the engine tries.
        let _ = std::fs::File::create_new(&real);
    }
    Ok(())
}

/// Guesses from its names whether a mount whose source does not exist is meant to be a file.
pub(crate) fn names_a_file(source: &Path, target: &str) -> bool {
    let is_file = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match path.extension().and_then(|ending| ending.to_str()) {
            Some(ending) => {
                ending.starts_with(char::is_alphabetic) && !FOLDER_ENDINGS.contains(&ending)
            }
            None => name.starts_with('.') && name.ends_with("rc"),
        }
    };
    is_env_file(source) || (is_file(source) && is_file(Path::new(target)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_files_from_folders() {
        let file = |source, target| names_a_file(Path::new(source), target);
        assert!(file("config.yaml", "/app/config.yml") && file(".env", "/app/.env"));
        assert!(file(".npmrc", "/root/.npmrc"));
        assert!(!file("conf.d", "/etc/nginx/conf.d") && !file(".data", "/data"));
        assert!(!file("mysql-8.0", "/var/lib/mysql") && !file("pg.main", "/var/lib/postgresql"));
    }
}
