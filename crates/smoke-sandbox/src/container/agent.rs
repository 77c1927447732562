//! Runs a call in the agent container, as `berth run` would.

use std::io::Cursor;
use std::path::Path;

use futures_util::StreamExt;
use provision::agent::AgentOptions;
use provision::{Berth, Observer, Target};
use runtime::agent::{Event, Outcome, RunRequest};
use smoke::{Exit, SandboxError};

use super::call::{Call, Captured};
use crate::Result;

/// A sandbox's agent container, and the folder that calls start in.
pub(crate) struct Agent {
    agent: provision::agent::Agent,
    workdir: String,
}

impl Agent {
    /// `dir` is a folder of the host. The worktree is mounted at its own path, so `dir` has the
    /// same path in the container.
    pub(crate) async fn prepare(
        berth: &Berth,
        target: &Target,
        dir: &Path,
        observer: Observer<'_>,
    ) -> Result<Self> {
        let agent = berth.agent(target, &AgentOptions::default(), observer).await?;
        Ok(Self { agent, workdir: dir.canonicalize()?.to_string_lossy().into_owned() })
    }

    pub(super) async fn call(
        &self,
        call: &Call<'_>,
        captured: &mut Captured,
    ) -> Result<Exit, SandboxError> {
        let request = RunRequest::new(call.argv)
            .env(call.env)
            .workdir(&self.workdir)
            .stdin(Cursor::new(call.stdin.to_vec()))
            .raw_output(true);
        let mut run = self.agent.run(request).await?;

        let mut must_kill = std::pin::pin!(call.cancelled_or_timed_out());
        let mut kill_reason = None;
        // After a cancellation the events go on, until the command and its children are gone.
        let ending = loop {
            tokio::select! {
                event = run.next() => match event.ok_or("the agent container went away")? {
                    Event::Stdout { data } => captured.push_stdout(&data),
                    Event::Stderr { data } => captured.push_stderr(&data),
                    Event::Exit(ending) => break ending,
                    _ => {}
                },
                reason = &mut must_kill, if kill_reason.is_none() => {
                    kill_reason = Some(reason);
                    run.control().cancel();
                }
            }
            call.printed(captured);
        };

        if let Some(reason) = kill_reason {
            return Ok(reason);
        }
        match ending.code {
            Some(code) if ending.outcome == Outcome::Exited => Ok(Exit::Code(code)),
            _ => Err(ending.message.unwrap_or_default().into()),
        }
    }
}
