//! Taking the files of git's and git-lfs's objects out of the agent's folder.

use std::fs;
use std::path::{Path, PathBuf};

use super::folder::UntrustedFolder;
use crate::base::digest::copy_with_digest;
use crate::base::disk;
use crate::base::file_error::IoContext;
use crate::git::{LocalConfig, is_object_id};
use crate::model::{Problem, Result};

/// Makes `quarantine` an object folder with the agent's loose objects and packs, and nothing that
/// could lead git elsewhere: no links, alternates or commit graphs.
pub(super) fn fill_quarantine(folder: &UntrustedFolder, quarantine: &Path) -> Result<()> {
    disk::remove_dir(quarantine)?;
    disk::create_private_dir(&quarantine.join("pack"))?;
    for path in folder.files_below("objects")? {
        let ["objects", group, name] = path.split('/').collect::<Vec<_>>()[..] else { continue };
        let is_pack = group == "pack" && (name.ends_with(".pack") || name.ends_with(".idx"));
        if is_pack || is_object_id(&format!("{group}{name}")) {
            disk::create_private_dir(&quarantine.join(group))?;
            folder.link_out(&path, &quarantine.join(group).join(name))?;
        }
    }
    Ok(())
}

/// The folder in which git-lfs keeps a repository's objects.
pub(super) fn lfs_store(common_dir: &Path) -> PathBuf {
    common_dir.join(LocalConfig::of(common_dir).get("lfs.storage").unwrap_or("lfs"))
}

/// Adds the agent's LFS objects to the host's store, each only if its content has its id.
pub(super) fn import_lfs_objects(folder: &UntrustedFolder, common_dir: &Path) -> Result<()> {
    let store = lfs_store(common_dir);
    for path in folder.files_below("lfs/objects")? {
        let ["lfs", "objects", first, second, id] = path.split('/').collect::<Vec<_>>()[..] else {
            continue;
        };
        let group = store.join("objects").join(first).join(second);
        let is_named_right = id.len() == 64 && id.starts_with(&format!("{first}{second}"));
        if !is_named_right || group.join(id).exists() {
            continue;
        }
        let Some(source) = folder.open(&path)? else { continue };

        let drafts = store.join("tmp");
        fs::create_dir_all(&drafts).on("create", &drafts)?;
        let draft = drafts.join(format!("berth-{id}-{}", std::process::id()));
        let copy = fs::File::create(&draft).on("create", &draft)?;
        if copy_with_digest(source, &copy).on("write", &draft)? != id {
            disk::remove_file(&draft)?;
            return Err(Problem::new(format!("its LFS object {id} is damaged")).refused());
        }
        copy.sync_all().on("write", &draft)?;
        fs::create_dir_all(&group).on("create", &group)?;
        fs::rename(&draft, group.join(id)).on("move", &draft)?;
    }
    Ok(())
}
