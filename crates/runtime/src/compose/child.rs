//! Runs Compose without a terminal, and reads what it prints.

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::Child;

use super::Compose;
use super::lines::{error_of_object, explanation, is_routine_line};
use crate::error::names_subnet_overlap;
use crate::{Error, Result};

const KEPT_LINES: usize = 20;
const LONGEST_LINE: u64 = 16 * 1024;

impl Compose {
    /// Runs `command`, which performs `action`, with `input` as all of its standard input.
    ///
    /// Once that is read, any question gets the answer no. `--yes` is never passed: the one
    /// question that Compose asks is whether to recreate a volume and lose its data.
    pub(super) async fn run(
        &self,
        action: &'static str,
        command: Command,
        input: &str,
        mut on_line: impl FnMut(&str),
    ) -> Result<()> {
        let mut last = VecDeque::new();
        let succeeded = converse(command, input, |line| {
            if error_of_object(line).is_none() {
                on_line(line);
            }
            if is_routine_line(line) {
                return;
            }
            if last.len() == KEPT_LINES {
                last.pop_front();
            }
            last.push_back(line.to_owned());
        })
        .await
        .map_err(|error| Error::ComposeMissing {
            program: self.name(),
            reason: error.to_string(),
        })?;
        if succeeded {
            return Ok(());
        }
        Err(match last.iter().rfind(|line| names_subnet_overlap(line)) {
            Some(line) => Error::SubnetOverlap { message: line.clone() },
            None => Error::ComposeFailed { action, output: explanation(last.make_contiguous()) },
        })
    }
}

async fn converse(
    command: Command,
    input: &str,
    mut on_line: impl FnMut(&str),
) -> io::Result<bool> {
    // One pipe for both streams keeps a build's lines and its error in their order.
    let (reader, writer) = io::pipe()?;
    let mut command = tokio::process::Command::from(command);
    command.env("COMPOSE_ANSI", "never").env("COMPOSE_PROGRESS", "plain");
    command.env_remove("COMPOSE_IGNORE_ORPHANS");
    command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
    let mut child = EndOnDrop(command.spawn()?);
    // It holds the pipe's writing end, which would keep the output from ever ending.
    drop(command);

    let stdin = child.0.stdin.take();
    let write = async {
        if let Some(mut stdin) = stdin {
            // A child that exits without reading explains itself through its status.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
    };
    let read = async {
        let mut output = BufReader::new(pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?);
        let mut line = Vec::new();
        while (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut line).await? > 0 {
            let text = String::from_utf8_lossy(&line);
            if !text.trim().is_empty() {
                on_line(text.trim_end());
            }
            line.clear();
        }
        io::Result::Ok(())
    };
    tokio::join!(write, read).1?;
    Ok(child.0.wait().await?.success())
}

/// Ends a child that is no longer waited for.
struct EndOnDrop(Child);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        // `docker` runs Compose as a child of its own. It passes SIGTERM on, and SIGKILL it cannot.
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process(pid, Signal::TERM);
        }
    }
}
