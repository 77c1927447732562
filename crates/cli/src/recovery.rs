//! Dealing with the copies of data that an earlier command did not finish.

use crate::context::Context;
use crate::failure::Failure;
use crate::ui::{self, Progress};

/// Resumes the containers that an interrupted copy left paused, and has the snapshots of a renamed
/// repository follow it.
pub(crate) async fn resume_paused(context: &Context) {
    context.berth.link_snapshots(&context.dir);
    context.berth.recover(&|event| Progress::new().show(event)).await;
}

/// Completes the restore of the sandbox that is meant, so that nothing runs on half of its data.
pub(crate) async fn finish_restore(context: &Context) -> Result<(), Failure> {
    for sandbox in half_restored(context) {
        if context.sandbox().is_ok_and(|meant| meant.project() == sandbox.project()) {
            let progress = Progress::new();
            sandbox.finish_restore(&|event| progress.show(event)).await?;
        }
    }
    Ok(())
}

pub(crate) fn mention_restores(context: &Context) {
    for sandbox in half_restored(context) {
        ui::say(ui::diagnostic::hint(&format!(
            "`{}` has not received all of its data; finish that: berth up --sandbox {}",
            sandbox.name(),
            sandbox.project()
        )));
    }
}

/// A registry that cannot be read is for the command to report, or to repair.
fn half_restored(context: &Context) -> Vec<provision::Sandbox> {
    context.berth.unfinished_restores().unwrap_or_default()
}
