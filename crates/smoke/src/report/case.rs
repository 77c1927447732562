//! The result of one case.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::{Strictness, seconds};
use crate::command::shell_line;
use crate::{Category, CommandPath, Location};

/// The result of one case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// The command under test.
    pub command: CommandPath,
    /// What distinguishes it from the command's other cases.
    pub label: Option<String>,
    /// The command's category.
    pub category: Category,
    /// How it went.
    pub status: Status,
    /// Why it did not pass.
    pub reason: Option<String>,
    /// Whether the matrix leaves it out on purpose, with `skip`.
    pub skipped: bool,
    /// Where it is defined.
    #[serde(flatten)]
    pub at: Location,
    /// A shell line that runs it again, with its resources.
    pub repeat: String,
    /// The call that decided the status: its own, a prerequisite's or a read-back.
    pub call: Option<Transcript>,
}

/// How a case went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum Status {
    /// It worked.
    Pass,
    /// It did not work.
    Fail,
    /// It gave an error that the matrix declares the sandbox to give.
    SandboxLimitation,
    /// It was not run.
    NotCovered,
}

/// One call, with long output shortened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Transcript {
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// Absent if it did not end by itself.
    pub exit_code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    /// The addresses outside the sandbox that it was kept from reaching.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<String>,
    /// How long it took.
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub duration: Duration,
}

impl CaseResult {
    /// The command, and the label if there is one.
    pub fn title(&self) -> String {
        title(&self.command, self.label.as_deref())
    }

    pub(super) fn fails(&self, strictness: Strictness) -> bool {
        let is_gap = self.status == Status::NotCovered && !self.skipped;
        self.status == Status::Fail || (is_gap && strictness == Strictness::Strict)
    }
}

pub(crate) fn title(command: &CommandPath, label: Option<&str>) -> String {
    label.map_or_else(|| command.to_string(), |label| format!("{command} ({label})"))
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "PASS",
            Self::Fail => "FAIL",
            Self::SandboxLimitation => "SANDBOX_LIMITATION",
            Self::NotCovered => "NOT_COVERED",
        })
    }
}

/// The command line after a `$`, then each stream that has output, indented below its name.
impl fmt::Display for Transcript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "$ {}", shell_line(&self.argv))?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.trim_end().is_empty() {
                write!(f, "\n{name}:\n  {}", text.trim_end().replace('\n', "\n  "))?;
            }
        }
        Ok(())
    }
}
