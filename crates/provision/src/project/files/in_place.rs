//! Changes a worktree's file without replacing it.
//!
//! A container that mounts a single file would keep the replaced one: it would miss the new text, and
//! what it wrote would be lost. One that has its own version mounted over the file would lose that.

use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use rustix::fs::OFlags;

use crate::model::{Error, Problem};

/// Tells other berth processes, until the result is dropped, that a running agent has its own
/// version mounted over this file.
pub(crate) fn mark_covered(path: &Path) -> Option<File> {
    File::open(path).ok().filter(|file| file.try_lock_shared().is_ok())
}

pub(super) fn is_covered(path: &Path) -> bool {
    let is_locked = |file: File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    path.symlink_metadata().is_ok_and(|file| file.is_file())
        && File::open(path).is_ok_and(is_locked)
}

/// The error for a write that is left out, as it would show keys to a running agent.
pub(super) fn withheld(relative: &Path) -> Error {
    let file = relative.display();
    Problem::new(format!("{file} is not written, as the agent that is running could read its keys"))
        .hint("try again when that `berth run` has ended")
        .refused()
}

/// Gives an existing file these bytes. It fails for a link of either kind, which may lead out of the
/// worktree. A kill leaves the old bytes or the new, with at most some empty lines after them.
pub(super) fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let no_link = OFlags::NOFOLLOW.bits().cast_signed();
    let mut file = File::options().read(true).write(true).custom_flags(no_link).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.nlink() > 1 {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    if old == bytes {
        return Ok(());
    }

    let write_padded = |text: &[u8]| {
        let mut padded = text.to_vec();
        padded.resize(old.len().max(bytes.len()), b'\n');
        file.write_all_at(&padded, 0)
    };
    // If the disk is too full, this finds out while the old bytes are whole.
    if let Err(error) = write_padded(&old) {
        file.set_len(old.len() as u64)?;
        return Err(error);
    }
    write_padded(bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}
