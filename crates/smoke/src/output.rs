use std::io::{self, ErrorKind::NotFound, ErrorKind::PermissionDenied};
use std::time::Duration;

use serde_json::Value;

use crate::{Exit, Invocation, Output, Sandbox};

/// Compiles a pattern that is written in this crate's source, once.
macro_rules! pattern {
    ($source:expr) => {{
        #[allow(clippy::expect_used, reason = "a constant, which the tests compile")]
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a valid pattern"));
        &*COMPILED
    }};
}
pub(crate) use pattern;

/// A finished call as text, without terminal colours. It is not redacted.
#[derive(Default)]
pub(crate) struct Printed {
    /// Absent when the call was cut short or never began, which `broken` then explains.
    pub(crate) code: Option<i32>,
    pub(crate) broken: Option<Broken>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// Why a call has no answer that could be judged.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Broken {
    #[error("could not be run: {0}")]
    NotStarted(String),
    /// The sandbox failed, perhaps after the command had begun.
    #[error("could not be run to its end: {0}")]
    Lost(String),
    #[error("timed out after {0:?}")]
    TimedOut(Duration),
    #[error("was killed by signal {0}")]
    Signal(i32),
    #[error("printed more than {} MiB", Output::LIMIT >> 20)]
    Flooded,
    #[error("was interrupted")]
    Cancelled,
}

impl Printed {
    pub(crate) fn capture(sandbox: &dyn Sandbox, invocation: &Invocation<'_>) -> Self {
        let broken = |why| Self { broken: Some(why), ..Self::default() };
        let output = match sandbox.run(invocation) {
            Ok(output) => output,
            Err(error) => {
                return broken(match error.downcast_ref().map(io::Error::kind) {
                    Some(NotFound | PermissionDenied) => Broken::NotStarted(error.to_string()),
                    _ => Broken::Lost(error.to_string()),
                });
            }
        };
        // None of it is kept: the cut may have split a secret, which redaction would then miss.
        if output.stdout.len().max(output.stderr.len()) > Output::LIMIT {
            return broken(Broken::Flooded);
        }
        let ending = match output.exit {
            Exit::Code(code) => Self { code: Some(code), ..Self::default() },
            Exit::Signal(signal) => broken(Broken::Signal(signal)),
            Exit::TimedOut => broken(Broken::TimedOut(invocation.timeout)),
            Exit::Cancelled => broken(Broken::Cancelled),
        };
        Self { stdout: plain(&output.stdout), stderr: plain(&output.stderr), ..ending }
    }

    /// The last thing that the command said, which is where most put their complaint.
    pub(crate) fn complaint(&self) -> &str {
        let lines = || self.stderr.lines().rev().chain(self.stdout.lines().rev()).map(str::trim);
        let named = lines().find(|line| pattern!(r"(?i)\berror:").is_match(line));
        named.or_else(|| lines().find(|line| line.contains(char::is_alphanumeric))).unwrap_or("")
    }
}

fn plain(bytes: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    pattern!(r"\x1b\[[0-9;?]*[A-Za-z]").replace_all(&text, "").replace("\r\n", "\n")
}

/// The JSON documents that begin a line of `text`: one, JSON Lines, or either after a banner.
pub(crate) fn documents(text: &str) -> Vec<Value> {
    let mut found = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        if rest.starts_with(['{', '[']) {
            let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            if let Some(Ok(document)) = stream.next() {
                let after = rest[stream.byte_offset()..].trim_start_matches([' ', '\t']);
                // `[1] Done` is a log line, not a list.
                if after.is_empty() || after.starts_with(['\n', '{']) {
                    found.push(document);
                    rest = after.trim_start();
                    continue;
                }
            }
        }
        rest = rest.split_once('\n').map_or("", |(_, after)| after);
    }
    found
}

/// A string, number or boolean as it would be typed.
pub(crate) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
