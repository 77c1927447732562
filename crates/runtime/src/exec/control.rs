//! Waits for a running command, and resizes its terminal.

use std::time::Duration;

use bollard::models::ExecInspectResponse;
use bollard::query_parameters::ResizeExecOptions;
use tokio::time::Instant;

use super::TerminalSize;
use super::signal::Mark;
use crate::backoff::Backoff;
use crate::engine::QUERY_TIMEOUT;
use crate::{Engine, Result};

/// How long after the end of its output a command's exit code may take to show.
const EXIT_CODE_TIMEOUT: Duration = Duration::from_secs(10);
/// The time between two checks of whether a command has ended.
const POLL_INTERVAL: Duration = Duration::from_millis(300);

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// With this code. Death by signal N gives 128 + N, and a program that cannot start 126 or 127.
    Code(i32),
    /// It is not known: its container is gone, or its output was cut off while it ran.
    Lost,
}

impl Exit {
    /// The exit code, if it is known.
    pub fn code(self) -> Option<i32> {
        match self {
            Self::Code(code) => Some(code),
            Self::Lost => None,
        }
    }

    /// Whether the command is known to have exited with 0.
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

/// A handle to wait for, resize or signal a running command. Clones control the same command.
#[derive(Debug, Clone)]
pub struct ExecControl {
    pub(super) engine: Engine,
    pub(super) container: String,
    pub(super) id: String,
    pub(super) user: Option<String>,
    pub(super) mark: Mark,
}

impl ExecControl {
    /// Tells the command that its terminal has a new size.
    pub async fn resize(&self, size: TerminalSize) -> Result<()> {
        let options = ResizeExecOptions { h: size.rows.into(), w: size.columns.into() };
        self.engine
            .call("resize the terminal", QUERY_TIMEOUT, |docker| {
                docker.resize_exec(&self.id, options)
            })
            .await
    }

    /// How the command ended. Call it once the output has ended: a command that is still running
    /// some seconds after that is [`Exit::Lost`].
    pub async fn wait(&self) -> Result<Exit> {
        let ended = |state: &ExecInspectResponse| exit_code(state).is_some();
        let code = self.wait_until(ended).await?.as_ref().and_then(exit_code);
        Ok(code.map_or(Exit::Lost, Exit::Code))
    }

    /// Whether the command's process has ended, or the engine has forgotten it.
    pub(crate) async fn has_ended(&self) -> Result<bool> {
        Ok(self.engine.inspect_exec(&self.id).await?.is_none_or(|state| state.exit_code.is_some()))
    }

    /// Returns soon after the command's process has ended, even while its output is held up.
    pub(super) async fn ended(&self) {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            // Some engines keep the record locked while they wait for the output to be read.
            match tokio::time::timeout(POLL_INTERVAL * 2, self.has_ended()).await {
                Ok(Ok(false)) => {}
                _ => return,
            }
        }
    }

    /// Waits until the command has a process, or has ended. The engine attaches before that.
    pub(super) async fn wait_for_process(&self) -> Result<()> {
        let begun =
            |s: &ExecInspectResponse| s.pid.is_some_and(|pid| pid > 0) || s.exit_code.is_some();
        self.wait_until(begun).await.map(drop)
    }

    /// Polls until the exec's state is `reached`. `None` if the exec is gone, or that takes too
    /// long.
    async fn wait_until(
        &self,
        reached: impl Fn(&ExecInspectResponse) -> bool,
    ) -> Result<Option<ExecInspectResponse>> {
        let deadline = Instant::now() + EXIT_CODE_TIMEOUT;
        let mut backoff = Backoff::millis(2, 200);
        loop {
            match self.engine.inspect_exec(&self.id).await? {
                Some(state) if reached(&state) => return Ok(Some(state)),
                Some(_) if Instant::now() < deadline => backoff.sleep().await,
                _ => return Ok(None),
            }
        }
    }
}

/// The exit code of an exec that has ended.
fn exit_code(state: &ExecInspectResponse) -> Option<i32> {
    state.exit_code.filter(|_| state.running == Some(false))?.try_into().ok()
}
