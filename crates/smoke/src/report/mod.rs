//! What a run found. Every text in it is already redacted, and has no control character but line
//! feeds and tabs.

mod case;
mod failure;
mod junit;
mod leak;
mod markdown;

use std::time::Duration;

use serde::{Serialize, Serializer};

pub(crate) use self::case::title;
pub use self::case::{CaseResult, Status, Transcript};
use self::failure::failures;
pub use self::leak::{Leak, LeakCause};
use crate::{CommandPath, Error, Location};

/// The version of the JSON report.
const VERSION: u32 = 1;

/// The result of a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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
    /// How long the run took.
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub duration: Duration,
    #[serde(skip)]
    only_cleans_up: bool,
}

/// A `DANGEROUS` command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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

/// What counts as a failure of the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strictness {
    /// A failed case or clean-up, a problem, an interruption, or no pass at all.
    #[default]
    Lenient,
    /// Also any leak but a declared one that the reset erased.
    NoLeaks,
    /// Those leaks, and also a case that is not covered, unless it is skipped on purpose.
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
        failures(self, strictness).is_empty()
    }

    /// Why the run fails, in one line such as `2 cases failed, 1 thing leaked`.
    pub fn why_failed(&self, strictness: Strictness) -> Option<String> {
        let all: Vec<_> = failures(self, strictness).into_iter().map(|f| f.summary).collect();
        (!all.is_empty()).then(|| all.join(", "))
    }

    /// The reasons why the run fails, other than its cases.
    pub fn failure_reasons(&self, strictness: Strictness) -> Vec<String> {
        failures(self, strictness).into_iter().flat_map(|failure| failure.details).collect()
    }

    /// The report as a JSON object, with its `version`, `succeeded`, `why_failed` and `counts`.
    ///
    /// # Errors
    ///
    /// [`Error::Report`] if the serializer refuses a value.
    pub fn to_json(&self, strictness: Strictness) -> Result<String, Error> {
        #[derive(Serialize)]
        struct Document<'a> {
            version: u32,
            succeeded: bool,
            why_failed: Option<String>,
            counts: StatusCounts,
            #[serde(flatten)]
            report: &'a Report,
        }
        let why_failed = self.why_failed(strictness);
        let succeeded = why_failed.is_none();
        let counts = self.counts();
        let document = Document { version: VERSION, succeeded, why_failed, counts, report: self };
        serde_json::to_string_pretty(&document)
            .map_err(|error| Error::Report { reason: error.to_string() })
    }

    /// The report as GitHub-flavoured Markdown.
    pub fn to_markdown(&self, strictness: Strictness) -> String {
        markdown::render(self, strictness)
    }

    /// The report as JUnit XML, which holds a failure exactly when the run failed.
    ///
    /// # Errors
    ///
    /// [`Error::Report`] if the serializer refuses a value.
    pub fn to_junit(&self, strictness: Strictness) -> Result<String, Error> {
        junit::render(self, strictness).map_err(|error| Error::Report { reason: error.to_string() })
    }
}

fn seconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64((duration.as_secs_f64() * 1000.0).round() / 1000.0)
}
