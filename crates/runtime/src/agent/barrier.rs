//! Keeps what a command sends from getting out once it can reach a file that it must not.
//!
//! A running container takes no new mount, so the read cannot be prevented. But a command can send
//! only what it has read before. So whatever arrives from it waits for a check of the host's files
//! that begins after its arrival, and after one failed check nothing passes.

use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::SetOnce;

use super::mounts::GuardedPaths;
use crate::{Chunk, blocking};

/// The shortest pause between two checks of a command that sends nothing.
const INTERVAL: Duration = Duration::from_millis(25);
/// After a slow check, the pause is this many times as long as the check.
const PAUSE_FACTOR: u32 = 10;
/// How many bytes of a command's latest output are remembered, at least.
const REMEMBERED_OUTPUT: usize = 1 << 20;

/// A caller's own check of the files that a run can reach.
pub trait Guard: Debug + Send + Sync {
    /// Why the run must end, if it must. It may block, and must take in every change that was made
    /// before the call.
    ///
    /// `known` is text that the command had before those changes: its arguments, its variables and
    /// its latest output.
    fn exposure(&self, known: &[u8]) -> Option<String>;
}

/// The checks of one run.
#[derive(Debug)]
pub(super) struct Barrier {
    paths: GuardedPaths,
    guard: Option<Arc<dyn Guard>>,
    known: Mutex<KnownText>,
    exposure: SetOnce<String>,
}

/// What the command was started with, followed by its latest output.
struct KnownText {
    bytes: Vec<u8>,
    output_start: usize,
}

impl Barrier {
    /// `given` is the text with which the command starts.
    pub(super) fn new(paths: GuardedPaths, guard: Option<Arc<dyn Guard>>, given: String) -> Self {
        let known = KnownText { output_start: given.len(), bytes: given.into_bytes() };
        Self { paths, guard, known: Mutex::new(known), exposure: SetOnce::new() }
    }

    /// Checks now, and returns whether what has arrived from the command so far may pass.
    pub(super) async fn is_open(self: &Arc<Self>) -> bool {
        self.lets_out(Vec::new()).await
    }

    /// Checks now, and returns whether `output` may pass. If so, it is remembered.
    pub(super) async fn lets_out(self: &Arc<Self>, output: Vec<Chunk>) -> bool {
        if self.guard.is_none() && self.paths.is_empty() {
            return true;
        }
        let barrier = self.clone();
        blocking::run(move || barrier.check(&output)).await.unwrap_or(false)
    }

    /// Why the barrier has closed, if it has.
    pub(super) fn exposure(&self) -> Option<&str> {
        self.exposure.get().map(String::as_str)
    }

    /// Returns once a check has failed.
    pub(super) async fn closed(&self) {
        self.exposure.wait().await;
    }

    /// Checks from time to time, as a command may have ways out that do not lead through here.
    pub(super) async fn keep_checking(self: &Arc<Self>) -> Infallible {
        loop {
            let began = Instant::now();
            self.is_open().await;
            tokio::time::sleep(INTERVAL.max(began.elapsed() * PAUSE_FACTOR)).await;
        }
    }

    fn check(&self, output: &[Chunk]) -> bool {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if self.exposure.initialized() {
            return false;
        }
        // The paths come last. A file that the guard has missed may just have been renamed to one.
        let found = self.guard.as_ref().and_then(|guard| guard.exposure(&known.bytes));
        if let Some(reason) = self.paths.lost_guard().or(found) {
            let _ = self.exposure.set(reason);
            return false;
        }
        output.iter().for_each(|chunk| known.add_output(chunk.bytes()));
        true
    }
}

impl KnownText {
    fn add_output(&mut self, output: &[u8]) {
        self.bytes.extend_from_slice(output);
        if self.bytes.len() > self.output_start + 2 * REMEMBERED_OUTPUT {
            self.bytes.drain(self.output_start..self.bytes.len() - REMEMBERED_OUTPUT);
        }
    }
}

impl Debug for KnownText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KnownText").finish_non_exhaustive()
    }
}
