//! One command to run in a container, and what it prints.

use std::collections::BTreeMap;
use std::time::Duration;

use smoke::{Exit, Invocation, Output};

/// How often a call checks whether it has been cancelled.
const CANCEL_POLL: Duration = Duration::from_millis(50);

/// One command to run in a container.
pub(super) struct Call<'a> {
    pub(super) argv: &'a [String],
    pub(super) env: &'a BTreeMap<String, String>,
    pub(super) stdin: &'a [u8],
    pub(super) timeout: Duration,
    /// What may cancel it, and is told of its output. berth's own commands have none.
    pub(super) invocation: Option<&'a Invocation<'a>>,
}

impl Call<'_> {
    /// Passes on what the command has printed so far.
    pub(super) fn printed(&self, captured: &Captured) {
        if let Some(invocation) = self.invocation {
            invocation.printed(&captured.stdout, &captured.stderr);
        }
    }

    /// Waits until the command has to be killed, and returns the reason.
    pub(super) async fn cancelled_or_timed_out(&self) -> Exit {
        let cancelled = async {
            while !self.invocation.is_some_and(Invocation::is_cancelled) {
                tokio::time::sleep(CANCEL_POLL).await;
            }
        };
        match tokio::time::timeout(self.timeout, cancelled).await {
            Ok(()) => Exit::Cancelled,
            Err(_) => Exit::TimedOut,
        }
    }
}

/// What a call has printed. Each stream keeps one byte more than [`Output::LIMIT`], by which the
/// `smoke` crate knows that there was too much.
#[derive(Default)]
pub(super) struct Captured {
    pub(super) stdout: Vec<u8>,
    pub(super) stderr: Vec<u8>,
}

impl Captured {
    pub(super) fn push_stdout(&mut self, bytes: &[u8]) {
        push_within_limit(&mut self.stdout, bytes);
    }

    pub(super) fn push_stderr(&mut self, bytes: &[u8]) {
        push_within_limit(&mut self.stderr, bytes);
    }
}

fn push_within_limit(stream: &mut Vec<u8>, bytes: &[u8]) {
    let room = Output::LIMIT + 1 - stream.len();
    stream.extend(bytes.iter().take(room));
}
