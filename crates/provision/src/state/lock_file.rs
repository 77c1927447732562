//! Lock files. One command at a time changes a sandbox, a saved copy, or a repository's worktrees.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::host::Host;
use crate::base::digest::digest;
use crate::base::disk;
use crate::base::file_error::{FileResult, IoContext};
use crate::model::{Event, Observer, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How many polls pass before the user is told of the wait.
const QUIET_POLLS: u32 = 30;
/// The variable that holds a [`lock_pass`].
pub(super) const PASS_VARIABLE: &str = "BERTH_STEP_LOCK";

/// An exclusive lock, held until it is dropped or the process ends, even by a kill.
#[derive(Debug)]
#[must_use]
pub(crate) struct Lock {
    _file: File,
    name: String,
}

impl Lock {
    /// The lock's name, which depends only on its subject and is safe as a file name.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }
}

/// Waits for the lock on `subject`, and writes `command` into its file for those who wait next.
pub(super) async fn wait_for_lock(
    host: &Host,
    subject: &Path,
    command: &str,
    observer: Observer<'_>,
) -> Result<Lock> {
    // The holder waits for the step, so the step's commands wait only for each other.
    let is_inside = is_inside_step(host, subject)?;
    let name = if is_inside { lock_name(&subject.join("in a step")) } else { lock_name(subject) };
    let (mut file, mut path) = open_lock_file(host, &name)?;
    for polls in 0.. {
        match file.try_lock() {
            Ok(()) if is_still_at(&file, &path) => break,
            Ok(()) => (file, path) = open_lock_file(host, &name)?,
            Err(TryLockError::Error(error)) => return Ok(Err(error).on("lock", &path)?),
            Err(TryLockError::WouldBlock) if polls == QUIET_POLLS => {
                let holder = disk::read_text(&path)?.filter(|holder| !holder.is_empty());
                observer(Event::Waiting { holder: holder.unwrap_or("another command".into()) });
            }
            Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL_INTERVAL).await,
        }
    }

    // A failure to write the note is ignored: a full disk must not keep `done` from running.
    let note = format!("`berth {command}` (process {})", std::process::id());
    let _ = file.set_len(0).and_then(|()| file.write_all(note.as_bytes()));
    Ok(Lock { _file: file, name })
}

/// The variable with which a step's own berth commands get past this process's lock on `subject`.
pub(crate) fn lock_pass(subject: &Path) -> (&'static str, String) {
    (PASS_VARIABLE, format!("{} {}", lock_name(subject), std::process::id()))
}

/// Whether this command is part of a step of the process that holds the lock on `subject`. A pass
/// is void once that has let go of it.
pub(crate) fn is_inside_step(host: &Host, subject: &Path) -> Result<bool> {
    let pass = host.env().get(PASS_VARIABLE).and_then(|pass| pass.split_once(' '));
    let Some((name, process)) = pass.filter(|(name, _)| *name == lock_name(subject)) else {
        return Ok(false);
    };
    let holder = disk::read_text(&locks_folder(host).join(name))?.unwrap_or_default();
    Ok(holder.ends_with(&format!("(process {process})")) && try_lock_named(host, name)?.is_none())
}

/// Takes the lock that has this [name](Lock::name), or returns `None` if it is held.
pub(crate) fn try_lock_named(host: &Host, name: &str) -> Result<Option<Lock>> {
    let (file, path) = open_lock_file(host, name)?;
    match file.try_lock() {
        Ok(()) if !is_still_at(&file, &path) => try_lock_named(host, name),
        Ok(()) => Ok(Some(Lock { _file: file, name: name.to_owned() })),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Ok(Err(error).on("lock", &path)?),
    }
}

/// Removes the lock files that nobody holds, as there is one for each path that was ever used.
pub(crate) fn remove_unused_locks(host: &Host) -> Result<()> {
    for entry in fs::read_dir(locks_folder(host)).into_iter().flatten().flatten() {
        let Ok(name) = entry.file_name().into_string() else { continue };
        if entry.path().is_file()
            && let Some(_lock) = try_lock_named(host, &name)?
        {
            disk::remove_file(&entry.path())?;
        }
    }
    Ok(())
}

/// Opens the file at `path`, or creates it, and leaves its content as it is.
pub(super) fn open_for_locking(path: &Path) -> FileResult<File> {
    File::options().append(true).create(true).open(path).on("open", path)
}

fn open_lock_file(host: &Host, name: &str) -> Result<(File, PathBuf)> {
    let folder = locks_folder(host);
    disk::create_private_dir(&folder)?;
    let path = folder.join(name);
    let file = open_for_locking(&path)?;
    Ok((file, path))
}

fn locks_folder(host: &Host) -> PathBuf {
    host.home().join("locks")
}

/// Whether `file` is still the one at `path`. [`remove_unused_locks`] may have removed it since it
/// was opened, and a lock on it would then exclude nobody.
pub(super) fn is_still_at(file: &File, path: &Path) -> bool {
    match (file.metadata(), path.metadata()) {
        (Ok(held), Ok(named)) => held.ino() == named.ino(),
        (_, named) => !named.is_err_and(|error| error.kind() == ErrorKind::NotFound),
    }
}

fn lock_name(subject: &Path) -> String {
    format!("{:.32}", digest(subject.as_os_str().as_encoded_bytes()))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::base::environment::Environment;

    #[tokio::test]
    async fn removing_unused_locks_never_lets_two_hold_one() {
        let home = tempfile::tempdir().unwrap();
        let host = Host::new(home.path(), Environment::default());
        let subject = Path::new("/subject");
        let first = try_lock_named(&host, &lock_name(subject)).unwrap().unwrap();
        let mut waiting = Box::pin(wait_for_lock(&host, subject, "up", &drop));
        assert!(waiting.as_mut().now_or_never().is_none());
        remove_unused_locks(&host).unwrap();
        assert!(try_lock_named(&host, &lock_name(subject)).unwrap().is_none());

        drop(first);
        remove_unused_locks(&host).unwrap();
        let _second = waiting.await.unwrap();
        assert!(try_lock_named(&host, &lock_name(subject)).unwrap().is_none());
    }
}
