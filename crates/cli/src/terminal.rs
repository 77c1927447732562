//! Connecting this process's standard streams and terminal to a command in a container.

use std::io::{self, IsTerminal};

use runtime::{Chunk, TerminalSize};
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The user's terminal in raw mode, so that every key, Ctrl-C too, reaches the command. Dropping
/// it puts the terminal back.
#[derive(Debug)]
pub(crate) struct RawTerminal {
    resizes: Signal,
}

/// The terminal's size, if both input and output are one.
pub(crate) fn size() -> Option<TerminalSize> {
    let is_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let (rows, columns) = is_terminal.then(|| console::Term::stdout().size())?;
    Some(TerminalSize { columns, rows })
}

impl RawTerminal {
    pub(crate) fn enter() -> io::Result<Self> {
        let resizes = signal(SignalKind::window_change())?;
        crossterm::terminal::enable_raw_mode()?;
        Ok(Self { resizes })
    }

    /// The next size of `terminal`. Without a terminal there never is one.
    pub(crate) async fn resized(terminal: &mut Option<Self>) -> Option<TerminalSize> {
        match terminal {
            Some(terminal) => terminal.resizes.recv().await.and_then(|()| size()),
            None => std::future::pending().await,
        }
    }
}

impl Drop for RawTerminal {
    fn drop(&mut self) {
        // If the terminal is gone, there is nothing to put back.
        let _ = crossterm::terminal::disable_raw_mode();
    }
}

/// Passes a command's output on. It waits for a slow reader without blocking the runtime, which
/// must go on reading from the engine.
pub(crate) async fn write(chunk: &Chunk) -> io::Result<()> {
    async fn to(mut stream: impl AsyncWriteExt + Unpin, bytes: &[u8]) -> io::Result<()> {
        stream.write_all(bytes).await?;
        stream.flush().await
    }
    match chunk {
        Chunk::Stderr(bytes) => to(tokio::io::stderr(), bytes).await,
        other => to(tokio::io::stdout(), other.bytes()).await,
    }
}
