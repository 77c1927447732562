//! Runs Compose without a terminal, and reads what it prints.

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::Child;
use tokio::task::JoinSet;

use super::call_log::CallLog;
use super::lines::{error_of_object, explanation, is_routine_line};
use super::{Compose, ComposeProject};
use crate::error::mentions_subnet_overlap;
use crate::{Error, Result};

/// How many of Compose's last lines are kept to explain a failure.
const KEPT_LINES: usize = 20;
/// A line of more bytes than this is split.
const LONGEST_LINE: u64 = 16 * 1024;

impl Compose {
    /// Runs `command`, which performs `action` on `project`, with `input` as all of its standard
    /// input.
    ///
    /// Once that is read, any question gets the answer no. `--yes` is never passed: the one
    /// question that Compose asks is whether to recreate a volume and lose its data.
    pub(super) async fn run(
        &self,
        action: &'static str,
        project: Option<&ComposeProject>,
        mut command: Command,
        input: &str,
        mut on_line: impl FnMut(&str),
    ) -> Result<()> {
        // On the containerd store, BuildKit adds a record of the build to an image. With that, equal
        // builds would get different ids.
        command.env("BUILDX_NO_DEFAULT_ATTESTATIONS", "1");
        let mut log = CallLog::begin(action, project);
        let mut process = ComposeProcess::spawn(command, input)
            .map_err(|error| self.cannot_run(&error, &mut log))?;
        let run = async {
            while let Some(line) = process.next_line().await? {
                on_line(&line);
            }
            process.child.wait().await
        };
        let status = run.await.map_err(|error| self.cannot_run(&error, &mut log))?;

        if status.success() {
            log.end("ok");
            return Ok(());
        }
        log.end(status);
        Err(exit_error(action, process.last_lines.make_contiguous()))
    }

    fn cannot_run(&self, error: &io::Error, log: &mut CallLog<'_>) -> Error {
        log.end("failed");
        Error::ComposeMissing { program: self.name(), reason: error.to_string() }
    }
}

/// The error for a Compose that failed after it had printed `last_lines`.
fn exit_error(action: &'static str, last_lines: &[String]) -> Error {
    match last_lines.iter().rfind(|line| mentions_subnet_overlap(line)) {
        Some(line) => Error::SubnetOverlap { message: line.clone() },
        None => Error::ComposeFailed { action, output: explanation(last_lines) },
    }
}

/// A running Compose. Dropping it ends the process.
struct ComposeProcess {
    child: Child,
    /// Standard output and standard error together.
    output: BufReader<pipe::Receiver>,
    /// The last lines that were not routine.
    last_lines: VecDeque<String>,
    /// The task that writes the standard input. Dropping the set ends it.
    _writer: JoinSet<()>,
}

impl ComposeProcess {
    fn spawn(command: Command, input: &str) -> io::Result<Self> {
        // One pipe for both streams keeps a build's lines and its error in their order.
        let (reader, writer) = io::pipe()?;
        let output = BufReader::new(pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?);

        let mut command = tokio::process::Command::from(command);
        command.env("COMPOSE_ANSI", "never").env("COMPOSE_PROGRESS", "plain");
        command.env_remove("COMPOSE_IGNORE_ORPHANS");
        command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        let mut child = command.spawn()?;
        // It holds the pipe's writing end, which would keep the output from ever ending.
        drop(command);

        let mut writer = JoinSet::new();
        if let Some(mut stdin) = child.stdin.take() {
            let input = input.to_owned();
            writer.spawn(async move {
                // A child that exits without reading explains itself through its status.
                let _ = stdin.write_all(input.as_bytes()).await;
            });
        }
        Ok(Self { child, output, last_lines: VecDeque::new(), _writer: writer })
    }

    /// The next line to show, or `None` at the end. Blank lines are left out, and so is the error
    /// of a single object, which Compose repeats at its end.
    async fn next_line(&mut self) -> io::Result<Option<String>> {
        loop {
            let mut bytes = Vec::new();
            if (&mut self.output).take(LONGEST_LINE).read_until(b'\n', &mut bytes).await? == 0 {
                return Ok(None);
            }
            let line = String::from_utf8_lossy(&bytes).trim_end().to_owned();
            if line.is_empty() {
                continue;
            }

            if !is_routine_line(&line) {
                if self.last_lines.len() == KEPT_LINES {
                    self.last_lines.pop_front();
                }
                self.last_lines.push_back(line.clone());
            }
            if error_of_object(&line).is_none() {
                return Ok(Some(line));
            }
        }
    }
}

impl Drop for ComposeProcess {
    fn drop(&mut self) {
        // `docker` runs Compose as a child of its own. It passes SIGTERM on, and SIGKILL it cannot.
        if let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process(pid, Signal::TERM);
        }
    }
}
