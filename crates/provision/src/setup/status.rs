//! How a sandbox's steps are doing.

use std::path::PathBuf;

use runtime::Container;

use super::storage::loss_of;
use super::under_way::is_job_under_way;
use crate::model::{Result, SetupState, SetupStatus};
use crate::state::{Host, SetupRecord, Slot};

/// The steps as the last `up` left them, or as the present one has them. Those whose data has gone
/// since are pending. The sandbox has these `containers`.
pub(crate) async fn step_statuses(
    host: &Host,
    slot: &Slot,
    containers: &[&Container],
) -> Result<Vec<SetupStatus>> {
    let SetupRecord { mut statuses, data, storage, .. } =
        SetupRecord::load(&slot.dir)?.unwrap_or_default();
    let mut left = data.clone();
    if let Some(storage) = storage.filter(|_| !data.passed.is_empty()) {
        let containers = containers.iter().map(|each| each.id.as_str()).collect();
        // What cannot be found out now is for the next `up` to report.
        if let Ok(loss) = loss_of(host, slot, &storage, &containers).await {
            loss.apply(&mut left);
        }
    }

    for status in &mut statuses {
        if status.state == SetupState::Running && !is_job_under_way(host, slot)? {
            status.state = SetupState::Interrupted;
        }
        if data.passed.contains_key(&status.name) && !left.passed.contains_key(&status.name) {
            status.state = SetupState::Pending;
        }
        status.log = Some(log_file(slot, &status.name)).filter(|log| log.exists());
    }
    Ok(statuses)
}

/// The file with the output of the last run of the step called `name`.
pub(crate) fn log_file(slot: &Slot, name: &str) -> PathBuf {
    slot.dir.setup_folder().join(format!("{name}.log"))
}
