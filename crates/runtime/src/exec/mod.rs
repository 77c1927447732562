//! Runs a command in a running container, as `docker exec` does.

mod control;
mod pump;
mod signal;
mod spec;
mod streams;
mod watchdog;

use bollard::exec::{StartExecOptions, StartExecResults};

pub use control::{ExecControl, Exit};
pub(crate) use pump::{AfterInput, pump_streams};
pub(crate) use signal::SIGNAL_MARKED;
pub use signal::Signal;
pub use spec::{ExecSpec, TerminalSize};
pub use streams::{ExecInput, ExecOutput};
pub(crate) use watchdog::{Watchdog, is_watchdog};

use self::signal::Mark;
use crate::engine::CHANGE_TIMEOUT;
use crate::{Engine, Error, Redactor, Result};

/// A running command. Its parts can go to different tasks.
///
/// The command outlives them all, as with `docker exec`: end it with [`ExecControl::kill`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Exec {
    /// Its standard input.
    pub input: ExecInput,
    /// Its output. Read this to its end, then call [`ExecControl::wait`].
    pub output: ExecOutput,
    /// Resizes, signals and waits.
    pub control: ExecControl,
}

/// A command that the engine knows of, and has not started.
#[derive(Debug)]
pub(crate) struct PendingExec {
    control: ExecControl,
    terminal: Option<TerminalSize>,
}

impl Engine {
    /// Starts a command in a running container, given by name or id.
    pub async fn exec(&self, container: &str, spec: &ExecSpec) -> Result<Exec> {
        self.prepare_exec(container, spec).await?.start().await
    }

    /// Creates an exec without starting it.
    pub(crate) async fn prepare_exec(
        &self,
        container: &str,
        spec: &ExecSpec,
    ) -> Result<PendingExec> {
        let mark = Mark::random();
        let config = spec.to_config(mark)?;
        let operation = format!("run a command in {container}");
        let created = self
            .call(operation, CHANGE_TIMEOUT, |docker| docker.create_exec(container, config))
            .await?;
        // It fails if nobody listens.
        let _ = self.own_execs.send(created.id.clone());
        let control = ExecControl {
            engine: self.clone(),
            container: container.to_owned(),
            id: created.id,
            user: spec.user.clone(),
            mark,
        };
        Ok(PendingExec { control, terminal: spec.terminal })
    }

    /// Runs a short command without input, and returns how it ended and its standard output.
    pub(crate) async fn capture(&self, container: &str, spec: &ExecSpec) -> Result<(Exit, String)> {
        let run = async { self.exec(container, spec).await?.finish().await };
        tokio::time::timeout(CHANGE_TIMEOUT, run).await.map_err(|_| Error::Deadline {
            operation: format!("run a command in {container}"),
            after: CHANGE_TIMEOUT,
        })?
    }
}

impl PendingExec {
    pub(crate) fn id(&self) -> &str {
        &self.control.id
    }

    /// Starts the command, attached to its standard streams.
    pub(crate) async fn start(self) -> Result<Exec> {
        let Self { control, terminal } = self;
        // `tty` here only turns the framing off. It stays on for a terminal too, because bollard
        // takes unframed output that begins with a byte below 3 for the head of a frame.
        let options =
            StartExecOptions { detach: false, tty: false, output_capacity: Some(64 << 10) };
        let operation = format!("run a command in {}", control.container);
        let (engine, id) = (&control.engine, control.id.as_str());
        let start = engine.call(&operation, CHANGE_TIMEOUT, move |docker| async move {
            if terminal.is_some()
                && let Some(started) = engine.start_podman_terminal(id).await?
            {
                return Ok(started);
            }
            docker.start_exec(id, Some(options)).await
        });
        let StartExecResults::Attached { output, input } = start.await? else {
            return Err(Error::Connection { operation, reason: "it did not attach".to_owned() });
        };
        if let Some(size) = terminal {
            // Engines before API 1.42 ignore the size given at creation. The command may be over.
            let _ = control.resize(size).await;
        }
        let (input, output) = streams::split(input, output, control.clone());
        Ok(Exec { input, output, control })
    }
}

impl Exec {
    /// Hides the secrets of `redactor` in the command's [`output`](Self::output).
    #[must_use]
    pub fn redact(self, redactor: &Redactor) -> Self {
        Self { output: self.output.redact(redactor), ..self }
    }
}
