//! A command's input and output.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io};

use bollard::container::LogOutput;
use futures_util::stream::{BoxStream, Stream, StreamExt};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::ExecControl;
use crate::engine::failure;
use crate::{Chunk, Result};

/// A command's standard input. A write waits while the command does not read.
///
/// Dropping it does not end the input: call [`close`](Self::close).
pub struct ExecInput(Pin<Box<dyn AsyncWrite + Send>>);

impl ExecInput {
    pub(super) fn new(writer: Pin<Box<dyn AsyncWrite + Send>>) -> Self {
        Self(writer)
    }

    /// Ends the input. On a terminal this hangs up, which ends the output too.
    pub async fn close(&mut self) {
        // It can fail only once the connection has gone, which the output reports.
        let _ = self.0.shutdown().await;
    }
}

impl AsyncWrite for ExecInput {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.as_mut().poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_shutdown(cx)
    }
}

impl fmt::Debug for ExecInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExecInput").finish_non_exhaustive()
    }
}

/// A command's output, as a stream of chunks. The command waits while this is not read.
pub struct ExecOutput(BoxStream<'static, Result<Chunk>>);

type Frames = BoxStream<'static, Result<LogOutput, bollard::errors::Error>>;

impl ExecOutput {
    pub(super) fn new(frames: Frames, control: &ExecControl) -> Self {
        let operation = format!("read a command's output from {}", control.container);
        Self(
            frames
                .map(move |frame| frame.map(Chunk::read).map_err(|e| failure(&operation, e)))
                .boxed(),
        )
    }
}

impl Stream for ExecOutput {
    type Item = Result<Chunk>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(cx)
    }
}

impl fmt::Debug for ExecOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExecOutput").finish_non_exhaustive()
    }
}
