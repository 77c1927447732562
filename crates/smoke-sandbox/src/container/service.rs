//! Runs a call in a service, as `berth exec` would.

use std::future::ready;
use std::pin::pin;
use std::time::Duration;

use provision::Sandbox;
use runtime::{Chunk, Engine, ExecSpec, Signal};
use smoke::{Exit, SandboxError};

use super::call::{Call, Captured};

/// The time between `SIGTERM` and `SIGKILL`.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// One service of a sandbox.
pub(crate) struct Service {
    engine: Engine,
    sandbox: Sandbox,
    name: String,
}

impl Service {
    /// Fails for a service that is unknown or not running.
    pub(crate) async fn find(
        engine: &Engine,
        sandbox: &Sandbox,
        name: &str,
    ) -> provision::Result<Self> {
        sandbox.running_container(name).await?;
        Ok(Self { engine: engine.clone(), sandbox: sandbox.clone(), name: name.to_owned() })
    }

    pub(super) async fn call(
        &self,
        call: &Call<'_>,
        captured: &mut Captured,
    ) -> Result<Exit, SandboxError> {
        // The container is looked up for each call, because a reset may replace it.
        let container = self.sandbox.running_container(&self.name).await?;
        let exec = self.engine.exec(&container.id, &ExecSpec::new(call.argv).env(call.env)).await?;
        let control = exec.control.clone();

        let capture = |chunk| {
            match chunk {
                Chunk::Stderr(bytes) => captured.push_stderr(&bytes),
                other => captured.push_stdout(other.bytes()),
            }
            call.printed(captured);
            ready(Ok::<_, runtime::Error>(()))
        };
        let mut pump = pin!(exec.pump(call.stdin, capture));
        let exit = tokio::select! {
            ended = &mut pump => ended.map(|exit| exit.code().map(Exit::Code)),
            reason = call.cancelled_or_timed_out() => {
                // It may release what it holds. Whatever comes of that, it is killed below.
                if control.signal(Signal::Terminate).await.is_ok() {
                    let _ = tokio::time::timeout(GRACE_PERIOD, pump).await;
                }
                Ok(Some(reason))
            }
        };

        let has_exited = matches!(exit, Ok(Some(Exit::Code(_))));
        if !has_exited {
            control.kill().await?;
        }
        exit?.ok_or_else(|| format!("the container of `{}` went away", self.name).into())
    }
}
