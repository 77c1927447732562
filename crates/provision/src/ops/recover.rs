//! Finishing what killed commands left undone.

use super::restore::finish_restore;
use crate::agent::import_after_killed_runs;
use crate::base::disk::stored_files_in;
use crate::data::{put_back_set_aside, unfinished_restores, upgrade_copies};
use crate::model::{Event, Observer, Problem, Result, Target};
use crate::setup::end_abandoned_jobs;
use crate::state::{
    Host, find_slot, finish_pending_action, pending_actions_folder, try_lock_named,
};

/// Resumes the containers, ends the steps, and removes the half-made copies that a killed process or a dropped
/// future has left.
pub(crate) async fn recover(host: &Host, observer: Observer<'_>) {
    for name in stored_files_in(&pending_actions_folder(host.home())) {
        match try_lock_named(host, &name) {
            Ok(Some(lock)) => finish_pending_action(host, &lock, observer).await,
            Ok(None) => {}
            Err(error) => observer(Event::Warning(Problem::new(error.to_string()))),
        }
    }

    end_abandoned_jobs(host, observer).await;

    import_after_killed_runs(host, observer);

    for slot in unfinished_restores(host).unwrap_or_default() {
        if let Err(error) = put_back_set_aside(host, &slot, observer) {
            observer(Event::Warning(Problem::new(error.to_string())));
        }
    }

    // With no engine, the next command tries again.
    let _ = upgrade_copies(host).await;
}

/// Completes an interrupted restore of the sandbox that `target` means.
pub(crate) async fn finish_restore_of_target(
    host: &Host,
    target: &Target,
    observer: Observer<'_>,
) -> Result<()> {
    // A registry that cannot be read, or a missing sandbox, is for the command itself to report.
    if unfinished_restores(host).unwrap_or_default().is_empty() {
        return Ok(());
    }
    let Ok(slot) = find_slot(host, target) else { return Ok(()) };
    finish_restore(&slot.host(host), &slot, observer).await
}
