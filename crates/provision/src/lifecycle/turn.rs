//! Taking turns: one command at a time changes a sandbox, or a repository's list of worktrees.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::berth::Berth;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::event::{Event, Observer};
use crate::names::digest;
use crate::sandbox::Sandbox;

const POLL: Duration = Duration::from_millis(10);
/// A shorter wait is not worth a word.
const QUIET_POLLS: u32 = 30;

/// The turn lasts until this is dropped or the process ends, however it ends.
#[derive(Debug)]
#[must_use]
pub(crate) struct Turn {
    _lock: File,
    name: String,
}

impl Turn {
    /// The same for every turn on one subject, and fit to name a file.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }
}

impl Berth {
    /// Waits for the turn on `subject`: a worktree, a repository's common git folder, or the
    /// manifest of a saved copy. What a killed holder left paused runs again when this returns.
    pub(crate) async fn turn(
        &self,
        subject: &Path,
        doing: &str,
        observer: Observer<'_>,
    ) -> Result<Turn> {
        let name = name_of(subject);
        let (mut file, path) = self.lock_file(&name)?;
        for polls in 0.. {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(error).on("lock", &path),
                Err(TryLockError::WouldBlock) if polls == QUIET_POLLS => {
                    let holder = disk::read_text(&path)?.filter(|holder| !holder.is_empty());
                    observer(Event::Waiting { holder: holder.unwrap_or("another command".into()) });
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL).await,
            }
        }
        // The note is a courtesy to those who wait. A full disk must not keep `done` from running.
        let note = format!("`berth {doing}` (process {})", std::process::id());
        let _ = file.set_len(0).and_then(|()| file.write_all(note.as_bytes()));
        let turn = Turn { _lock: file, name };
        self.catch_up(&turn, observer).await;
        Ok(turn)
    }

    /// The turn of this [name](Turn::name), unless another command has it.
    pub(crate) fn try_turn_named(&self, name: &str) -> Result<Option<Turn>> {
        let (file, path) = self.lock_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Turn { _lock: file, name: name.to_owned() })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).on("lock", &path),
        }
    }

    fn lock_file(&self, name: &str) -> Result<(File, PathBuf)> {
        let folder = self.home().join("locks");
        disk::create_private_dir(&folder)?;
        let path = folder.join(name);
        Ok((File::options().append(true).create(true).open(&path).on("open", &path)?, path))
    }
}

fn name_of(subject: &Path) -> String {
    format!("{:.32}", digest(subject.as_os_str().as_encoded_bytes()))
}

impl Sandbox {
    /// Waits for this sandbox's turn, and returns it as the command before left it.
    pub(crate) async fn turn(&self, doing: &str, observer: Observer<'_>) -> Result<(Turn, Self)> {
        let turn = self.berth.turn(self.worktree(), doing, observer).await?;
        Ok((turn, self.reloaded()?))
    }
}
