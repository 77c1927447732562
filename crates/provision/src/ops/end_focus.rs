//! Ending a sandbox's forwarder. Its connections end with it, so none outlasts the focus.

use std::time::{Duration, Instant};

use crate::base::disk;
use crate::base::file_error::FileError;
use crate::model::{Focus, Problem, Result};
use crate::processes::kill_if_command_has;
use crate::state::{FocusLock, FocusRecord, Slot, listen_on_loopback};

/// The name of the hidden command that a forwarder runs.
pub(super) const FORWARDER_COMMAND: &str = "__focus";
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// How long a forwarder may take to go.
const END_TIMEOUT: Duration = Duration::from_secs(10);
/// How long its sockets may outlast its lock. After that, a busy port is another program's.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// Returns once the sandbox's original ports are free, with the focus that it had.
pub(super) async fn end_focus(slot: &Slot) -> Result<Option<Focus>> {
    let record = match FocusRecord::load(&slot.dir) {
        Err(FileError::Damaged { .. }) => None,
        loaded => loaded?,
    };
    let running = FocusLock::open(&slot.dir).filter(FocusLock::is_held_by_another);
    let record = record.filter(|_| running.is_some());
    if let Some(record) = &record {
        kill_if_command_has(record.forwarder, &[FORWARDER_COMMAND, slot.project().as_str()]);
    }

    // A forwarder that could not be found by its id ends when it sees this.
    disk::remove_file(&slot.dir.focus_lock_file())?;
    if let Some(lock) = running
        && !wait_until(END_TIMEOUT, || !lock.is_held_by_another()).await
    {
        let project = slot.project();
        return Err(Problem::new(format!("the forwarder of `{}` does not end", slot.name()))
            .hint(format!("kill the process with `{FORWARDER_COMMAND}` and `{project}` in `ps ax`"))
            .refused());
    }
    disk::remove_file(&slot.dir.focus_file())?;

    let Some(FocusRecord { focus, .. }) = record else { return Ok(None) };
    let are_free = || focus.ports.iter().all(|port| listen_on_loopback(*port).is_ok());
    wait_until(CLOSE_TIMEOUT, are_free).await;
    Ok(Some(focus))
}

/// Whether `holds` came true within `limit`.
async fn wait_until(limit: Duration, holds: impl Fn() -> bool) -> bool {
    let began = Instant::now();
    while !holds() {
        if began.elapsed() > limit {
            return false;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    true
}
