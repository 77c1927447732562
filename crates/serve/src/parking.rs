//! `--park-after`: looking for idle sandboxes again and again.

use std::time::Duration;

use provision::{Berth, StopOutcome, Stopped};

use crate::server::{Event, Reporter};

const MIN_INTERVAL: Duration = Duration::from_secs(1);
/// A connection that has ended shows for this long.
const MAX_INTERVAL: Duration = Duration::from_secs(60);

/// Parks each sandbox that has been idle for `idle`. It never ends.
pub(crate) async fn park_when_idle(berth: Berth, idle: Duration, report: Reporter) {
    let mut last_warnings = Vec::new();
    loop {
        tokio::time::sleep((idle / 2).clamp(MIN_INTERVAL, MAX_INTERVAL)).await;
        let warnings = match berth.park_idle(idle).await {
            Ok(running) => running.into_iter().filter_map(|each| tell(each, &report)).collect(),
            Err(error) => vec![format!("cannot look for idle sandboxes: {error}")],
        };
        // An engine may be away for days.
        for warning in warnings.iter().filter(|warning| !last_warnings.contains(*warning)) {
            report(Event::Warning(warning.clone()));
        }
        last_warnings = warnings;
    }
}

/// Reports a sandbox that was parked, and returns the warning for one that could not be.
fn tell(Stopped { project, outcome, .. }: Stopped, report: &Reporter) -> Option<String> {
    match outcome {
        StopOutcome::Failed(error) => return Some(format!("cannot park {project}: {error}")),
        StopOutcome::Stopped(_) => report(Event::Parked(project)),
        _ => {}
    }
    None
}
