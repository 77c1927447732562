//! What a running command shares with the thread that waits for its output.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::capture::{Captured, plain};

/// The output of a command so far, and the switch that ends it.
#[derive(Default)]
pub(crate) struct LiveCall {
    streams: Mutex<[Vec<u8>; 2]>,
    is_stopped: AtomicBool,
}

impl LiveCall {
    /// Takes all that the two streams hold by now, and copies only what is new. Nothing is taken
    /// once the command is stopped: its complaints about that are no part of its answer.
    pub(crate) fn update(&self, streams: [&[u8]; 2]) {
        if self.is_stopped() {
            return;
        }
        for (kept, all) in self.streams().iter_mut().zip(streams) {
            kept.extend(all.get(kept.len()..).unwrap_or_default());
        }
    }

    /// How many bytes it has printed.
    pub(crate) fn len(&self) -> usize {
        self.streams().iter().map(Vec::len).sum()
    }

    pub(crate) fn output(&self) -> Captured {
        let [stdout, stderr] = self.streams().each_ref().map(|bytes| plain(bytes));
        Captured { stdout, stderr, ..Captured::default() }
    }

    /// If it was [`stop`](Self::stop) that gave the call its `ending`: the output until then, as that
    /// of a call that went well.
    pub(crate) fn until_stopped(&self, ending: &Captured) -> Option<Captured> {
        let was_stopped = self.is_stopped() && ending.was_ended();
        was_stopped.then(|| Captured { code: Some(0), ..self.output() })
    }

    pub(crate) fn stop(&self) {
        self.is_stopped.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::SeqCst)
    }

    fn streams(&self) -> MutexGuard<'_, [Vec<u8>; 2]> {
        self.streams.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
