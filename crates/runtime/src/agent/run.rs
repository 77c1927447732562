//! The handles that a caller has on a run.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::Stream;
use tokio::sync::{Notify, mpsc};

use super::event::{Event, Outcome, Warning};
use crate::{ExecControl, Result, TerminalSize};

/// A running command, as a stream of its events. The command waits while they are not read.
///
/// Dropping it ends the command and its children, in a task that needs the runtime to go on for a
/// moment. A program that is about to exit should [cancel](RunControl::cancel) instead, and read on
/// to the last event.
#[derive(Debug)]
pub struct Run {
    pub(super) events: mpsc::Receiver<Event>,
    pub(super) control: RunControl,
}

impl Run {
    /// A handle to cancel or resize the run while its events are read.
    pub fn control(&self) -> RunControl {
        self.control.clone()
    }

    /// Calls `last_step` with the outcome once the command has ended, and reports its warnings ahead
    /// of the exit. If the run is dropped first, so is `last_step`.
    #[must_use]
    pub fn before_exit<F: Future<Output = Vec<Warning>> + Send>(
        self,
        last_step: impl FnOnce(Outcome) -> F + Send + 'static,
    ) -> Self {
        let Self { events: mut received, control } = self;
        let (sender, events) = mpsc::channel(1);
        tokio::spawn(async move {
            let ending = loop {
                let next = tokio::select! {
                    next = received.recv() => next,
                    () = sender.closed() => None,
                };
                match next {
                    Some(Event::Exit(ending)) => break ending,
                    Some(event) => drop(sender.send(event).await),
                    None => return,
                }
            };
            let warnings = last_step(ending.outcome).await.into_iter().map(Event::Warning);
            for event in warnings.chain([Event::Exit(ending)]) {
                let _ = sender.send(event).await;
            }
        });
        Self { events, control }
    }
}

impl Stream for Run {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        self.events.poll_recv(cx)
    }
}

/// A handle to cancel or resize a [`Run`]. Clones control the same run.
#[derive(Debug, Clone)]
pub struct RunControl {
    pub(super) exec: ExecControl,
    pub(super) cancelled: Arc<Notify>,
}

impl RunControl {
    /// Ends the command and its children: `SIGTERM`, and `SIGKILL` two seconds later. The events go
    /// on to an exit with [`Outcome::Cancelled`](super::Outcome::Cancelled).
    pub fn cancel(&self) {
        self.cancelled.notify_one();
    }

    /// Tells the command that its terminal has a new size.
    pub async fn resize(&self, size: TerminalSize) -> Result<()> {
        self.exec.resize(size).await
    }
}
