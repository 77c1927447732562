//! Tells whether a command was killed because its container ran out of memory.
//!
//! Exit code 137 only says `SIGKILL`, and the container's `OOMKilled` is about its main process.
//! The engine's `oom` event is the evidence, if it falls close to the end of the command. Both
//! times are the engine's, so a slow reader or another clock here changes nothing.
//!
//! Podman has no such event. There the evidence is the kernel's count for the container, which is
//! replaced once it has run out.

use std::collections::HashMap;
use std::time::Duration;

use bollard::query_parameters::EventsOptions;
use futures_util::StreamExt;
use tokio::task::JoinSet;

use crate::{Engine, ExecSpec};

/// How long before the end of the command the `oom` event may be. The engine delays the end while
/// output is unread.
const MAX_GAP: Duration = Duration::from_secs(5);
/// How long to wait for an event that is still on its way.
const LATE_EVENT_TIMEOUT: Duration = Duration::from_millis(700);

/// Prints the counts of cgroup v2, or of v1.
const READ_COUNTS: &str = "cd /sys/fs/cgroup && cat memory.events memory/memory.oom_control";

/// Listens to the engine's events about one command, until it is dropped.
pub(super) enum OomWatch {
    Events(JoinSet<bool>),
    /// The engine, and the container whose count to read.
    Count(Engine, String),
}

impl OomWatch {
    pub(super) fn begin(engine: &Engine, container: &str, exec: &str) -> Self {
        if engine.is_podman() {
            return Self::Count(engine.clone(), container.to_owned());
        }
        let filters = HashMap::from([
            ("container".to_owned(), vec![container.to_owned()]),
            ("event".to_owned(), vec!["oom".to_owned(), "exec_die".to_owned()]),
        ]);
        let options = EventsOptions { filters: Some(filters), ..Default::default() };
        let operation = format!("watch the events of container {container:.12}");
        let mut events = engine.stream(operation, |docker| docker.events(Some(options)).boxed());
        let exec = exec.to_owned();

        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut oom = None;
            let mut end = None;
            while let Some(Ok(event)) = events.next().await {
                let attributes = event.actor.and_then(|actor| actor.attributes).unwrap_or_default();
                if event.action.as_deref() == Some("oom") {
                    oom = event.time_nano;
                } else if attributes.get("execID") == Some(&exec) {
                    end = event.time_nano;
                }
                if let (Some(oom), Some(end)) = (oom, end) {
                    let allowed = if oom <= end { MAX_GAP } else { LATE_EVENT_TIMEOUT };
                    if Duration::from_nanos(oom.abs_diff(end)) <= allowed {
                        return true;
                    }
                }
            }
            false
        });
        Self::Events(task)
    }

    /// Whether the container ran out of memory as the command ended.
    pub(super) async fn ran_out_of_memory(self) -> bool {
        match self {
            Self::Events(mut task) => matches!(
                tokio::time::timeout(LATE_EVENT_TIMEOUT, task.join_next()).await,
                Ok(Some(Ok(true)))
            ),
            Self::Count(engine, container) => {
                let read = ExecSpec::new(["sh", "-c", READ_COUNTS]);
                let counts = engine.capture(&container, &read).await.map(|(_, counts)| counts);
                let counts = counts.unwrap_or_default();
                counts.lines().filter_map(|line| line.strip_prefix("oom_kill ")).any(|n| n != "0")
            }
        }
    }
}
