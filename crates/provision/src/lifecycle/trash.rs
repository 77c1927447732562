//! Where a removed worktree's loose git-ignored files wait for a week, in case one mattered.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::disk;
use crate::error::{IoContext, Result};
use crate::sandbox::Sandbox;

const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Copies `files` out of the sandbox's worktree.
pub(crate) fn keep<'a>(sandbox: &Sandbox, files: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let folder = folder_of(sandbox);
    for relative in files {
        let (from, to) = (sandbox.worktree().join(relative), folder.join(relative));
        disk::create_private_dir(to.parent().unwrap_or(&folder))?;
        disk::remove_file(&to)?;
        match preserve(&from, &to) {
            // What the worktree's owner cannot read, a container wrote.
            Err(error)
                if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound) => {}
            outcome => outcome.on("keep", &from)?,
        }
    }
    Ok(())
}

/// The folder that holds this sandbox's files, if any were kept.
pub(crate) fn kept(sandbox: &Sandbox) -> Option<PathBuf> {
    Some(folder_of(sandbox)).filter(|folder| folder.exists())
}

fn folder_of(sandbox: &Sandbox) -> PathBuf {
    sandbox.berth.home().join("trash").join(sandbox.project().as_str())
}

/// The original stays until the worktree goes, so a kill in between loses nothing.
fn preserve(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_symlink() {
        std::os::unix::fs::symlink(from.read_link()?, to)
    } else if kind.is_file() {
        fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop))
    } else {
        Ok(())
    }
}

/// The folders that have waited long enough.
pub(crate) fn expired(home: &Path) -> Vec<PathBuf> {
    let is_expired = |entry: &fs::DirEntry| {
        let filled = entry.metadata().ok().filter(fs::Metadata::is_dir).map(|m| m.modified());
        matches!(filled, Some(Ok(time)) if time.elapsed().is_ok_and(|age| age > KEPT_FOR))
    };
    let entries = fs::read_dir(home.join("trash")).into_iter().flatten().flatten();
    entries.filter(is_expired).map(|entry| entry.path()).collect()
}

/// Removes them.
pub(crate) fn sweep(home: &Path) -> Result<()> {
    expired(home).iter().try_for_each(|folder| disk::remove_dir(folder))
}
