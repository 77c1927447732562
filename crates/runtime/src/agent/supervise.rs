//! Supervises a started command: passes its input and output on, enforces its time limits, and
//! reports how it ended.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt, stream};
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, timeout};

use super::barrier::Barrier;
use super::event::{Ending, Event, Outcome};
use super::framing::Framer;
use super::oom::OomWatch;
use super::request::{Reader, RunOptions};
use super::run::RunControl;
use crate::exec::{AfterInput, pump_streams};
use crate::{Chunk, Exec, ExecOutput, Exit, Result, Signal};

/// The time between `SIGTERM` and `SIGKILL`.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
/// The most chunks of output that pass the barrier with one check.
const CHUNKS_PER_CHECK: usize = 16;
/// Death by a signal gives this code plus the signal's number.
const SIGNALLED: i32 = 128;
/// The exit code after `SIGKILL`.
const KILLED: i32 = SIGNALLED + 9;

/// Supervises one run.
pub(super) struct Supervisor<'a> {
    pub(super) options: &'a RunOptions,
    pub(super) control: &'a RunControl,
    pub(super) events: &'a mpsc::Sender<Event>,
    pub(super) barrier: &'a Arc<Barrier>,
    /// The container's limit, in bytes.
    pub(super) memory: u64,
}

impl Supervisor<'_> {
    /// Returns once the command and its children have ended and all their output has been sent.
    pub(super) async fn run_to_end(&self, exec: Exec, input: Reader, oom: OomWatch) -> Ending {
        let idle = Notify::new();
        let mut relay = pin!(self.relay(exec, input, &idle));
        let ending = async {
            let reason = tokio::select! {
                result = &mut relay => {
                    result?;
                    return self.explain_exit(oom).await;
                }
                () = sleep(self.options.timeout) => Outcome::TimedOut,
                () = idle.notified() => Outcome::Idle,
                () = self.control.cancelled.notified() => Outcome::Cancelled,
                () = self.barrier.closed() => Outcome::Exposed,
                () = self.events.closed() => Outcome::Cancelled,
            };
            // The command may be long over, with only its output still on the way.
            if self.control.exec.has_ended().await? {
                relay.await?;
                return self.explain_exit(oom).await;
            }
            let (code, ()) = tokio::try_join!(self.end(reason), relay)?;
            Ok(self.ending(reason, code))
        };

        match ending.await {
            Ok(ending) if ending.outcome == Outcome::Lost || self.barrier.is_open().await => ending,
            // The command chooses its exit code, so that does not pass either.
            Ok(_) => self.ending(Outcome::Exposed, None),
            Err(error) => {
                let state = match self.control.exec.kill().await {
                    Ok(()) => "the command is no longer running",
                    Err(_) => "the command may still be running",
                };
                let message = Some(format!("{error}; {state}"));
                Ending { code: None, outcome: Outcome::Lost, message }
            }
        }
    }

    /// Feeds the command, and passes its output on to the end, or discards it once nobody listens.
    async fn relay(&self, exec: Exec, input: Reader, idle: &Notify) -> Result<()> {
        let has_terminal = self.options.terminal.is_some();
        let is_raw = self.options.raw_output || has_terminal;
        let after_input = if has_terminal { AfterInput::KeepOpen } else { AfterInput::Close };
        let output = notify_when_idle(exec.output, self.options.idle_timeout, idle);
        let output = through_barrier(output, self.barrier);

        let mut framer = Framer::default();
        let on_output = |chunk| {
            let events = match chunk {
                Chunk::Stdout(data) if is_raw => vec![Event::Stdout { data }],
                Chunk::Stderr(data) if is_raw => vec![Event::Stderr { data }],
                chunk => framer.push(&chunk),
            };
            self.send(events).map(Ok)
        };
        let result = pump_streams(input, exec.input, after_input, output, on_output).await;
        self.send(framer.finish()).await;
        result
    }

    /// Sends events to the caller, or discards them if the caller has gone.
    async fn send(&self, events: Vec<Event>) {
        for event in events {
            let _ = self.events.send(event).await;
        }
    }

    /// Ends the command with `SIGTERM`, and with `SIGKILL` if that is not enough. One that is
    /// exposed gets no time to finish. Returns its exit code.
    async fn end(&self, reason: Outcome) -> Result<Option<i32>> {
        let exec = &self.control.exec;
        if reason != Outcome::Exposed {
            exec.signal(Signal::Terminate).await?;
            if let Ok(exit) = timeout(GRACE_PERIOD, exec.wait()).await
                && let Some(code) = exit?.code().filter(|code| *code != KILLED)
            {
                return Ok(Some(code));
            }
        }
        exec.kill().await?;
        Ok(exec.wait().await?.code())
    }

    /// Finds out why a command ended that was neither cancelled nor timed out.
    async fn explain_exit(&self, oom: OomWatch) -> Result<Ending> {
        let exec = &self.control.exec;
        let exit = exec.wait().await?;
        if exit.code().is_some_and(|code| code <= SIGNALLED) {
            return Ok(self.ending(Outcome::Exited, exit.code()));
        }

        // The shell that clears up after the command may have been killed along with it.
        let out_of_memory = async { exit == Exit::Code(KILLED) && oom.ran_out_of_memory().await };
        let (killed, out_of_memory) = tokio::join!(exec.kill(), out_of_memory);
        killed?;
        Ok(if exit == Exit::Lost || !exec.container_runs().await? {
            self.ending(Outcome::Lost, None)
        } else if out_of_memory {
            self.ending(Outcome::OutOfMemory, exit.code())
        } else {
            self.ending(Outcome::Exited, exit.code())
        })
    }

    /// The ending for `outcome`, with its message for the user.
    fn ending(&self, outcome: Outcome, code: Option<i32>) -> Ending {
        let message = match outcome {
            Outcome::Exited => None,
            Outcome::OutOfMemory => Some(format!(
                "the command ran out of memory: its container may use {} MiB. \
                 To allow more, raise `memory` in the agent's settings",
                self.memory >> 20
            )),
            Outcome::TimedOut => {
                Some(format!("the command was ended after {:?}", self.options.timeout))
            }
            Outcome::Idle => Some(format!(
                "the command was ended after {:?} without output",
                self.options.idle_timeout
            )),
            Outcome::Cancelled => Some("the command was cancelled".to_owned()),
            Outcome::Exposed => {
                self.barrier.exposure().map(|reason| format!("the command was killed: {reason}"))
            }
            Outcome::Lost => Some(
                "the command's container was stopped or removed, or cut off from it".to_owned(),
            ),
        };
        Ending { code, outcome, message }
    }
}

/// Passes `output` on while `barrier` is open, and reads the rest to its end.
fn through_barrier(
    output: impl Stream<Item = Result<Chunk>>,
    barrier: &Arc<Barrier>,
) -> impl Stream<Item = Result<Chunk>> {
    let check = move |mut batch: Vec<Result<Chunk>>| async move {
        if !barrier.lets_out(batch.iter().flatten().cloned().collect()).await {
            batch.retain(Result::is_err);
        }
        stream::iter(batch)
    };
    output.ready_chunks(CHUNKS_PER_CHECK).then(check).flatten()
}

/// Passes `output` on, and notifies `idle` when a wait for the next chunk takes longer than
/// `limit`.
fn notify_when_idle(
    output: ExecOutput,
    limit: Duration,
    idle: &Notify,
) -> impl Stream<Item = Result<Chunk>> {
    stream::unfold(output, move |mut output| async move {
        let next = match timeout(limit, output.next()).await {
            Ok(next) => next,
            Err(_) => {
                idle.notify_one();
                output.next().await
            }
        };
        Some((next?, output))
    })
}
