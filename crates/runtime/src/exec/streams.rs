//! A command's input and output.

use std::collections::VecDeque;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::{fmt, io};

use bollard::container::LogOutput;
use futures_util::future::{FusedFuture, FutureExt};
use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};

use super::ExecControl;
use crate::engine::request_error;
use crate::{Chunk, Redactor, Result};

/// How many chunks of output may wait for the reader.
const QUEUED_CHUNKS: usize = 8;
/// The most output, in bytes, that is fetched ahead of the reader once the command has ended. It is
/// well above the 1.5 MB or so that the engine and its pipes hold for one command.
const MAX_READ_AHEAD: usize = 8 << 20;

/// A command's standard input. A write waits while the command does not read.
///
/// Dropping it does not end the input: call [`close`](Self::close).
pub struct ExecInput {
    writer: Pin<Box<dyn AsyncWrite + Send>>,
    /// Tells the output's task when this is dropped.
    _alive: oneshot::Sender<()>,
}

impl ExecInput {
    /// Ends the input. On a terminal this hangs up, which ends the output too.
    pub async fn close(&mut self) {
        // It can fail only once the connection has gone, which the output reports.
        let _ = self.writer.shutdown().await;
    }
}

impl AsyncWrite for ExecInput {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.writer.as_mut().poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.as_mut().poll_shutdown(cx)
    }
}

impl fmt::Debug for ExecInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExecInput").finish_non_exhaustive()
    }
}

/// A command's output, as a stream of chunks. The command waits while this is not read.
///
/// A reader may be as slow as it likes, as long as it does not block the runtime's thread. Once
/// this is dropped, the output is discarded.
pub struct ExecOutput(BoxStream<'static, Result<Chunk>>);

impl ExecOutput {
    pub(super) fn redact(self, redactor: &Redactor) -> Self {
        Self(redactor.redact_stream(self.0).boxed())
    }
}

impl fmt::Debug for ExecOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExecOutput").finish_non_exhaustive()
    }
}

type Frames = BoxStream<'static, Result<LogOutput, bollard::errors::Error>>;

/// Splits an exec's connection into its input and its output, and starts the task that reads the
/// output.
pub(super) fn split(
    writer: Pin<Box<dyn AsyncWrite + Send>>,
    mut frames: Frames,
    control: ExecControl,
) -> (ExecInput, ExecOutput) {
    // Podman hangs up at the command's end, which resets the connection if input is left unread.
    if control.engine.is_podman() {
        frames = frames.take_while(|frame| std::future::ready(!is_reset(frame))).boxed();
    }
    let (sender, mut receiver) = mpsc::channel(QUEUED_CHUNKS);
    let (alive, input_dropped) = oneshot::channel();
    tokio::spawn(async move {
        tokio::select! {
            () = sender.closed() => {}
            _ = forward(&mut frames, &sender, &control) => {}
        }
        drop(sender);
        // While the input exists, the connection stays open. Its output is discarded, because
        // unread output would hold up the engine, and any kill.
        tokio::select! {
            _ = input_dropped => {}
            _ = frames.take_while(|frame| std::future::ready(frame.is_ok())).count() => {}
        }
    });
    let chunks = stream::poll_fn(move |cx| receiver.poll_recv(cx));
    (ExecInput { writer, _alive: alive }, ExecOutput(chunks.boxed()))
}

fn is_reset(frame: &Result<LogOutput, bollard::errors::Error>) -> bool {
    let Err(bollard::errors::Error::IOError { err }) = frame else { return false };
    err.kind() == io::ErrorKind::ConnectionReset
}

impl Stream for ExecOutput {
    type Item = Result<Chunk>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(cx)
    }
}

/// Passes frames on at the reader's pace while the command runs. Two seconds after it has ended,
/// the engine throws away what it could not deliver, so then the rest is fetched at once.
async fn forward(
    frames: &mut Frames,
    sender: &mpsc::Sender<Result<Chunk>>,
    control: &ExecControl,
) -> Result<(), mpsc::error::SendError<()>> {
    let operation = format!("read a command's output from {}", control.container);
    let mut chunks =
        frames.map(|frame| frame.map(Chunk::read).map_err(|e| request_error(&operation, e))).fuse();
    let mut fetched = VecDeque::new();
    // One future serves the whole loop. With a slow but steady reader each wait is short, and a new
    // future would never get as far as its first check.
    let mut ended = pin!(control.ended().fuse());
    loop {
        let chunk = match fetched.pop_front() {
            Some(chunk) => chunk,
            None => match chunks.next().await {
                Some(chunk) => chunk,
                None => return Ok(()),
            },
        };

        let fetch_the_rest = async {
            if !ended.is_terminated() {
                ended.as_mut().await;
            }
            let size =
                |chunk: &Result<Chunk>| chunk.as_ref().map_or(0, |chunk| chunk.bytes().len());
            let mut held: usize = fetched.iter().map(size).sum();
            while held < MAX_READ_AHEAD
                && let Some(chunk) = chunks.next().await
            {
                held += size(&chunk);
                fetched.push_back(chunk);
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            room = sender.reserve() => room?.send(chunk),
            () = fetch_the_rest => {}
        }
    }
}
