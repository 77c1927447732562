//! The `exec` tool, which runs a command in a service.

use std::future::ready;
use std::time::Duration;

use rmcp::model::ToolAnnotations;
use runtime::{Chunk, ExecSpec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{OnCancel, Tool, writes};
use crate::call::Call;

use crate::tool_error::ToolError;
use crate::truncate::{OUTPUT_LIMIT, TruncatingBuffer};

/// How long a call without a time-out may take. Many clients give up after 60 seconds, and the
/// command must be killed and its output returned before that.
const DEFAULT_LIMIT: Duration = Duration::from_secs(50);
const MAX_SECONDS: u32 = 3600;

/// Run a command in a running service's container, and return its exit code and output. No
/// shell reads it: use ["sh", "-c", "..."] for pipes and variables. It is killed at its
/// time-out, so do not start servers with it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Exec {
    /// A name from `list`, or the absolute path of your working directory. It is needed unless
    /// there is only one worktree that it could mean.
    sandbox: Option<String>,
    /// A service from `status`.
    service: String,
    /// The program and its arguments.
    #[schemars(length(min = 1))]
    command: Vec<String>,
    /// Text for its standard input, which is otherwise empty.
    #[serde(default)]
    stdin: String,
    /// A folder of the container. Default: the service's own.
    workdir: Option<String>,
    /// A user, or user:group. Default: the service's own.
    user: Option<String>,
    /// Default: 50. Many clients give up on a call after 60, and the output is then lost.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    timeout_seconds: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ExecOutput {
    /// The sandbox that this is about.
    sandbox: String,
    /// Null if it timed out.
    exit_code: Option<i32>,
    /// Whether it was killed at its time-out. The output is what it had printed by then.
    timed_out: bool,
    stdout: String,
    stderr: String,
    /// Whether the middle of either stream was left out, for being over 16 KiB.
    truncated: bool,
}

impl Tool for Exec {
    type Output = ExecOutput;

    const NAME: &'static str = "exec";
    const TITLE: &'static str = "Run a command in a service";
    const ON_CANCEL: OnCancel = OnCancel::CleanUp;

    fn annotations() -> ToolAnnotations {
        writes().destructive(true).idempotent(false).open_world(true)
    }

    async fn run(self, call: &Call) -> Result<ExecOutput, ToolError> {
        let timeout = self.timeout()?;
        let spec = self.spec()?;
        let default_deadline = Instant::from_std(call.began) + DEFAULT_LIMIT;
        let found = call.unless_cancelled(call.sandbox_with_whole_data(self.sandbox.as_deref()));
        let found_by = timeout
            .map_or(default_deadline, |timeout| default_deadline.max(Instant::now() + timeout));
        let sandbox = timeout_at(found_by, found).await.map_err(|_| {
            ToolError::new("the sandbox is still getting its data, so the command was not run")
                .hint("`up` waits for that")
        })??;
        let container = sandbox.running_container(&self.service).await?;
        let redactor = sandbox.redactor()?;

        let exec = sandbox.engine().await?.exec(&container.id, &spec).await?;
        let control = exec.control.clone();
        call.set_progress(&format!("running in {}", self.service));

        let mut stdout = TruncatingBuffer::keep_both_ends(OUTPUT_LIMIT / 2);
        let mut stderr = TruncatingBuffer::keep_both_ends(OUTPUT_LIMIT / 2);
        let capture = |chunk| {
            match chunk {
                Chunk::Stderr(bytes) => stderr.push(&bytes),
                other => stdout.push(other.bytes()),
            }
            ready(Ok::<_, runtime::Error>(()))
        };
        let run_to_end = async {
            let exit = exec.redact(&redactor).pump(self.stdin.as_bytes(), capture).await?;
            let lost = || ToolError::new(format!("the container of `{}` went away", self.service));
            exit.code().ok_or_else(lost)
        };
        let deadline = timeout.map_or(default_deadline, |timeout| Instant::now() + timeout);
        let ended = tokio::select! {
            code = run_to_end => code.map(Some),
            () = sleep_until(deadline) => Ok(None),
            () = call.cancelled() => Err(ToolError::cancelled()),
        };

        let has_exited = matches!(ended, Ok(Some(_)));
        if !has_exited {
            control.kill().await?;
        }
        let exit_code = ended?;
        Ok(ExecOutput {
            sandbox: sandbox.name().to_string(),
            exit_code,
            timed_out: exit_code.is_none(),
            truncated: stdout.is_truncated() || stderr.is_truncated(),
            stdout: stdout.into_text(),
            stderr: stderr.into_text(),
        })
    }
}

impl Exec {
    fn timeout(&self) -> Result<Option<Duration>, ToolError> {
        let Some(seconds) = self.timeout_seconds else { return Ok(None) };
        if !(1..=MAX_SECONDS).contains(&seconds) {
            return Err(ToolError::new(format!("`timeout_seconds` must be 1 to {MAX_SECONDS}")));
        }
        Ok(Some(Duration::from_secs(seconds.into())))
    }

    fn spec(&self) -> Result<ExecSpec, ToolError> {
        if self.command.is_empty() {
            return Err(ToolError::new("`command` must name a program"));
        }
        let mut spec = ExecSpec::new(&self.command);
        if let Some(user) = &self.user {
            spec = spec.user(user);
        }
        if let Some(workdir) = &self.workdir {
            spec = spec.workdir(workdir);
        }
        Ok(spec)
    }
}
