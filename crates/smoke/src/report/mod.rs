//! What a run found. Every text in it is already redacted.

mod junit;
mod markdown;

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::command::shell_line;
use crate::{Category, CommandPath, Error, Location};

/// Of the JSON report.
const VERSION: u32 = 1;

/// The result of a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The word that ends every name that this run made up.
    pub run: String,
    /// One for each selected case, by command.
    pub results: Vec<CaseResult>,
    /// The selected `DANGEROUS` commands, for a person to try.
    pub manual: Vec<ManualCheck>,
    /// What the clean-up left behind.
    pub leaks: Vec<Leak>,
    /// Failures that belong to no one case. Any of them fails the run.
    pub problems: Vec<String>,
    /// How many resources of earlier runs were cleaned up.
    pub recovered: usize,
    /// Whether it was cancelled.
    pub interrupted: bool,
    /// From start to end.
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub duration: Duration,
    #[serde(skip)]
    only_cleans_up: bool,
}

/// The result of one case.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// The command under test.
    pub command: CommandPath,
    /// What tells it from the command's other cases.
    pub label: Option<String>,
    /// The command's category.
    pub category: Category,
    /// How it went.
    pub status: Status,
    /// Why it did not pass.
    pub reason: Option<String>,
    /// Where it is defined.
    #[serde(flatten)]
    pub at: Location,
    /// A shell line that runs it again, with its resources.
    pub repeat: String,
    /// The call that decided the status: its own, a prerequisite's or a read-back.
    pub call: Option<Transcript>,
}

/// How a case went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    /// It worked.
    Pass,
    /// It did not.
    Fail,
    /// It gave an error that the matrix declares the sandbox to give.
    SandboxLimitation,
    /// It was not run.
    NotCovered,
}

/// One call, with long output shortened.
#[derive(Clone, Debug, Serialize)]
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
    /// How long it took.
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub duration: Duration,
}

/// A `DANGEROUS` command.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ManualCheck {
    /// The command.
    pub command: CommandPath,
    /// Why it is never run.
    pub reason: String,
    /// Where it is classified.
    #[serde(flatten)]
    pub at: Location,
}

/// Something that the clean-up did not undo.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Leak {
    /// Which resource of the matrix it is an instance of, if any.
    pub resource: Option<String>,
    /// Its unique name.
    pub name: Option<String>,
    /// Its id, if that was ever seen.
    pub id: Option<String>,
    /// The sort of leak.
    pub cause: LeakCause,
    /// The particulars.
    pub reason: String,
    /// Whether resetting the sandbox took it away after all.
    pub erased: bool,
}

/// The sorts of [`Leak`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LeakCause {
    /// The matrix says why it cannot be removed.
    Kept,
    /// Its removal failed, which fails the run. Unless it was erased, the next run tries again.
    CleanupFailed,
    /// It may exist, but its id was never seen.
    Unidentified,
    /// The inventory changed in a way that no resource accounts for.
    Undeclared,
    /// It was dropped from the journal by [`forget`](crate::forget).
    Forgotten,
}

/// Results by status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StatusCounts {
    /// Those with [`Status::Pass`].
    pub pass: usize,
    /// Those with [`Status::Fail`].
    pub fail: usize,
    /// Those with [`Status::SandboxLimitation`].
    pub sandbox_limitation: usize,
    /// Those with [`Status::NotCovered`].
    pub not_covered: usize,
}

/// How much fails a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    /// A failed case or clean-up, a problem, an interruption, or no pass at all.
    Lenient,
    /// Also a case that is not covered, and any leak but a declared one that the reset erased.
    Strict,
}

impl Report {
    pub(crate) fn new(run: String, only_cleans_up: bool) -> Self {
        Self {
            run,
            results: Vec::new(),
            manual: Vec::new(),
            leaks: Vec::new(),
            problems: Vec::new(),
            recovered: 0,
            interrupted: false,
            duration: Duration::ZERO,
            only_cleans_up,
        }
    }

    /// The results by status.
    pub fn counts(&self) -> StatusCounts {
        let count = |status| self.results.iter().filter(|result| result.status == status).count();
        StatusCounts {
            pass: count(Status::Pass),
            fail: count(Status::Fail),
            sandbox_limitation: count(Status::SandboxLimitation),
            not_covered: count(Status::NotCovered),
        }
    }

    /// Whether the run should exit 0.
    pub fn succeeded(&self, strictness: Strictness) -> bool {
        !self.results.iter().any(|result| result.fails(strictness))
            && self.objections(strictness).is_empty()
    }

    /// All that fails the run, other than its cases.
    pub fn objections(&self, strictness: Strictness) -> Vec<String> {
        let leaks = self.leaks.iter().filter(|leak| leak.fails(strictness));
        let mut all: Vec<String> =
            leaks.map(Leak::to_string).chain(self.problems.clone()).collect();
        if self.interrupted {
            all.push("the run was interrupted".into());
        } else if self.counts().pass == 0 && !self.only_cleans_up {
            all.push("nothing passed".into());
        }
        all
    }

    /// The report as a JSON object, with its `version`, `succeeded` and `counts`.
    pub fn to_json(&self, strictness: Strictness) -> Result<String, Error> {
        #[derive(Serialize)]
        struct Document<'a> {
            version: u32,
            succeeded: bool,
            counts: StatusCounts,
            #[serde(flatten)]
            report: &'a Report,
        }
        let (succeeded, counts) = (self.succeeded(strictness), self.counts());
        let document = Document { version: VERSION, succeeded, counts, report: self };
        serde_json::to_string_pretty(&document).map_err(|error| Error::Report(error.to_string()))
    }

    /// The report as GitHub-flavoured Markdown.
    pub fn to_markdown(&self, strictness: Strictness) -> String {
        markdown::render(self, strictness)
    }

    /// The report as JUnit XML, which holds a failure exactly when the run failed.
    pub fn to_junit(&self, strictness: Strictness) -> Result<String, Error> {
        junit::render(self, strictness).map_err(|error| Error::Report(error.to_string()))
    }
}

impl CaseResult {
    /// The command, and the label if there is one.
    pub fn title(&self) -> String {
        title(&self.command, self.label.as_deref())
    }

    fn fails(&self, strictness: Strictness) -> bool {
        self.status == Status::Fail
            || (self.status == Status::NotCovered && strictness == Strictness::Strict)
    }
}

impl Leak {
    fn fails(&self, strictness: Strictness) -> bool {
        let is_harmless = self.cause == LeakCause::Kept && self.erased;
        self.cause == LeakCause::CleanupFailed || (strictness == Strictness::Strict && !is_harmless)
    }
}

pub(crate) fn title(command: &CommandPath, label: Option<&str>) -> String {
    label.map_or_else(|| command.to_string(), |label| format!("{command} ({label})"))
}

fn seconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64((duration.as_secs_f64() * 1000.0).round() / 1000.0)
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

/// The command line after a `$`, then the output.
impl fmt::Display for Transcript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "$ {}", shell_line(&self.argv))?;
        let streams = [&self.stdout, &self.stderr].map(|text| text.trim_end());
        streams.iter().filter(|text| !text.is_empty()).try_for_each(|text| write!(f, "\n{text}"))
    }
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.resource.as_deref().unwrap_or("an undeclared change"))?;
        self.id.iter().try_for_each(|id| write!(f, " {id}"))?;
        let name = self.name.iter().filter(|name| self.id.as_ref() != Some(name));
        name.into_iter().try_for_each(|name| write!(f, " ({name})"))?;
        let fate = if self.erased { "was left for the reset to erase" } else { "leaked" };
        write!(f, " {fate}: {}", self.reason)
    }
}
