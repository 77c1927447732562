//! Runs a command in a sandbox, and captures its output as text.

use std::io::{self, ErrorKind::NotFound, ErrorKind::PermissionDenied};
use std::time::Duration;

use crate::pattern::pattern;
use crate::{Exit, Invocation, Output, Sandbox};

/// A finished call as text, without terminal colours. It is not redacted.
#[derive(Default)]
pub(crate) struct Captured {
    /// Absent when the call was cut short or never began, which `incomplete` then explains.
    pub(crate) code: Option<i32>,
    pub(crate) incomplete: Option<Incomplete>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    /// The addresses that it was kept from reaching.
    pub(crate) refused: Vec<String>,
}

/// Why a call has no exit code and output that could be judged.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Incomplete {
    #[error("could not be run: {0}")]
    NotStarted(String),
    /// The sandbox failed, perhaps after the command had begun.
    #[error("could not be run to its end: {0}")]
    SandboxFailed(String),
    #[error("timed out after {0:?}")]
    TimedOut(Duration),
    #[error("was killed by signal {0}")]
    Signal(i32),
    #[error("printed more than {} MiB", Output::LIMIT >> 20)]
    TooMuchOutput,
    #[error("was interrupted")]
    Cancelled,
}

impl Captured {
    pub(crate) fn capture(sandbox: &dyn Sandbox, invocation: &Invocation<'_>) -> Self {
        let incomplete = |cause| Self { incomplete: Some(cause), ..Self::default() };
        let output = match sandbox.run(invocation) {
            Ok(output) => output,
            Err(error) => {
                return incomplete(match error.downcast_ref().map(io::Error::kind) {
                    Some(NotFound | PermissionDenied) => Incomplete::NotStarted(error.to_string()),
                    _ => Incomplete::SandboxFailed(error.to_string()),
                });
            }
        };
        // None of it is kept: the cut may have split a secret, which redaction would then miss.
        if output.stdout.len().max(output.stderr.len()) > Output::LIMIT {
            return incomplete(Incomplete::TooMuchOutput);
        }
        let ending = match output.exit {
            Exit::Code(code) => Self { code: Some(code), ..Self::default() },
            Exit::Signal(signal) => incomplete(Incomplete::Signal(signal)),
            Exit::TimedOut => incomplete(Incomplete::TimedOut(invocation.timeout)),
            Exit::Cancelled => incomplete(Incomplete::Cancelled),
        };
        let refused = output.refused;
        Self { stdout: plain(&output.stdout), stderr: plain(&output.stderr), refused, ..ending }
    }

    /// Whether it was still running when its time was up, or when it was cancelled.
    pub(crate) fn was_ended(&self) -> bool {
        matches!(self.incomplete, Some(Incomplete::TimedOut(_) | Incomplete::Cancelled))
    }

    /// The line that most likely says what went wrong: the last with "error:", or else the last.
    pub(crate) fn error_line(&self) -> &str {
        let lines = || self.stderr.lines().rev().chain(self.stdout.lines().rev()).map(str::trim);
        let named = lines().find(|line| pattern!(r"(?i)\berror:").is_match(line));
        named.or_else(|| lines().find(|line| line.contains(char::is_alphanumeric))).unwrap_or("")
    }
}

/// `bytes` as text, without terminal escapes or carriage returns at line ends.
pub(crate) fn plain(bytes: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    pattern!(r"\x1b\[[0-9;?]*[A-Za-z]").replace_all(&text, "").replace("\r\n", "\n")
}
