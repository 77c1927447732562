//! The host's paths that a container's mounts keep from its commands, and whether they still do.
//!
//! The kernel drops a mount along with the file that it lies over, and a path that did not exist has
//! none.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

/// The inode and creation time of a file.
pub(super) type Identity = (u64, Option<SystemTime>);

/// How a path is guarded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Guarded {
    /// This file is read-only.
    ReadOnly(Identity),
    /// This file is covered or hidden.
    OutOfSight(Identity),
    /// It would be hidden if it existed.
    Absent,
}

/// The guarded paths of one container.
#[derive(Debug, Default)]
pub(in crate::agent) struct GuardedPaths(pub(super) Vec<(PathBuf, Guarded)>);

impl GuardedPaths {
    pub(in crate::agent) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Says which path has lost its guard, if any.
    pub(in crate::agent) fn lost_guard(&self) -> Option<String> {
        self.0.iter().find_map(|(path, guarded)| {
            let change = match (*guarded, identity_of(path).ok()) {
                (Guarded::Absent, Some(_)) => "has appeared, and cannot be hidden during a run",
                (Guarded::ReadOnly(then) | Guarded::OutOfSight(then), Some(now)) if now != then => {
                    "was replaced on the host, which left it unguarded"
                }
                // Another file may have been there meanwhile, and the command may have removed it.
                (Guarded::OutOfSight(_), None) => "was moved or removed, which left it unguarded",
                _ => return None,
            };
            Some(format!("{} {change}", path.display()))
        })
    }
}

pub(super) fn identity_of(path: &Path) -> io::Result<Identity> {
    fs::metadata(path).map(|file| (file.ino(), file.created().ok()))
}
