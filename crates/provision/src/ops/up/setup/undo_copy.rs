//! Saving the data before a `once` step runs on it at the user's request.

use crate::base::clock::unix_time;
use crate::data::{CopyOwner, Destination, OpenOrigin, contents_of, save_copy};
use crate::model::{NoticeKind, Observer, Quiesce, Result, UndoCopy};
use crate::state::{Host, Replacement, Slot, acquire_lock};

/// Saves the data, if there is any, for `snapshot undo`. A second try of the `step` leaves the copy
/// from before the first.
pub(super) async fn keep_data_for_undo(
    host: &Host,
    slot: &Slot,
    step: &str,
    is_second_try: bool,
    observer: Observer<'_>,
) -> Result<()> {
    if slot.engine(host).await?.is_none() {
        return Ok(());
    }
    let contents = contents_of(host, slot).await?;
    if contents.places.is_empty() {
        return Ok(());
    }

    let has_first = is_second_try && slot.dir.undo_file(UndoCopy::Setup).exists();
    let copy = if has_first { UndoCopy::Interrupted } else { UndoCopy::Setup };
    let manifest = &slot.dir.undo_file(copy);
    let lock = acquire_lock(host, manifest, "setup", observer).await?;
    let reading = acquire_lock(host, slot.dir.path(), "setup", observer).await?;
    let from = OpenOrigin { lock: reading, contents, warnings: Vec::new() };

    let at = unix_time().as_millis().try_into().unwrap_or(u64::MAX);
    let replacement = Replacement { copy, is_undo: false, by: format!("the step `{step}`"), at };
    let to = Destination {
        name: "undo",
        owner: CopyOwner::Sandbox,
        manifest,
        lock: &lock,
        replacement: Some(replacement),
    };
    Box::pin(save_copy(host, slot, &from, &to, Quiesce::Pause, observer)).await?;
    observer(NoticeKind::KeptBeforeStep { step: step.to_owned(), copy }.into());
    Ok(())
}
