//! The result of one of `doctor`'s checks.

use std::fmt;

use serde::Serialize;

use crate::model::Result;

/// The result of one check.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// What was checked.
    pub subject: Subject,
    /// How it stands.
    pub verdict: Verdict,
    /// What was found.
    pub finding: String,
    /// What to do about it.
    pub fix: Option<String>,
}

/// What a [`Check`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Subject {
    /// The Docker engine.
    Engine,
    /// Which of berth's features work on the engine.
    Features,
    /// Who can reach the ports that are published on 127.0.0.1.
    Ports,
    /// Docker Compose.
    Compose,
    /// What Compose builds images with.
    Builder,
    /// The `git` program.
    Git,
    /// The relay, which a build of berth may lack.
    Relay,
    /// The registry and the slots' folders.
    Registry,
    /// Free space, for berth's state or for the engine's.
    Space,
    /// Snapshots, and the sandboxes' other saved copies.
    Snapshots,
    /// What `gc` would remove.
    Leftovers,
}

/// How a [`Check`] came out, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// All is well.
    Ok,
    /// berth works, but something needs attention or could not be told.
    Warning,
    /// berth will not work.
    Failed,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Check {
    /// A check that passed with a finding, or failed with an error.
    pub(super) fn new(subject: Subject, outcome: Result<String>) -> Self {
        match outcome {
            Ok(finding) => Self { subject, verdict: Verdict::Ok, finding, fix: None },
            Err(error) => {
                let fix = error.hints().into_iter().next();
                Self { subject, verdict: Verdict::Failed, finding: error.to_string(), fix }
            }
        }
    }

    pub(super) fn warning(subject: Subject, finding: String, fix: &str) -> Self {
        Self { subject, verdict: Verdict::Warning, finding, fix: Some(fix.to_owned()) }
    }
}
