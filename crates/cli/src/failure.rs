//! How a command fails: what is shown, and the exit code.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use detect::Location;
use provision::{Error, ErrorKind, Problem};

use crate::ui;

/// What a command returns.
pub(crate) type Outcome = Result<ExitCode, Failure>;

const SIGPIPE: u8 = 13;
const FAILED: u8 = 1;
const USAGE: u8 = 2;
/// Stands for any failure of berth's where the other codes are the command's own.
const OWN_FAILURE: u8 = 125;
/// The rest of a long list is summed up.
const DETAILS_SHOWN: usize = 20;

#[derive(Debug)]
pub(crate) struct Failure(Box<Inner>);

#[derive(Debug)]
struct Inner {
    kind: Kind,
    message: String,
    at: Option<Location>,
    details: Vec<String>,
    problems: Vec<Problem>,
    hints: Vec<String>,
    /// The worktree whose files lack trust, if that is the cause.
    untrusted: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Failed,
    Usage,
    /// Ended as by this signal. There is no error to explain.
    Signalled(u8),
}

impl Failure {
    fn new(kind: Kind, message: String) -> Self {
        let (details, problems, hints) = Default::default();
        Self(Box::new(Inner { kind, message, at: None, details, problems, hints, untrusted: None }))
    }

    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self::new(Kind::Failed, message.into())
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(Kind::Usage, message.into())
    }

    pub(crate) fn signalled(number: u8) -> Self {
        Self::new(Kind::Signalled(number), String::new())
    }

    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hints.push(hint.into());
        self
    }

    /// Adds a hint to a failure that is an interruption.
    pub(crate) fn if_signalled(self, hint: impl Into<String>) -> Self {
        if matches!(self.0.kind, Kind::Signalled(number) if number != SIGPIPE) {
            self.hint(hint)
        } else {
            self
        }
    }

    /// Lines to list below the message.
    pub(crate) fn details(mut self, details: impl IntoIterator<Item = impl ToString>) -> Self {
        self.0.details.extend(details.into_iter().map(|detail| detail.to_string()));
        self
    }

    /// Leaves out those lines below the message's first that the user has seen already.
    pub(crate) fn without_lines(mut self, is_shown: impl Fn(&str) -> bool) -> Self {
        let mut lines = self.0.message.lines();
        let first = lines.next();
        let kept: Vec<_> =
            first.into_iter().chain(lines.filter(|line| !is_shown(line.trim()))).collect();
        self.0.message = kept.join("\n");
        self
    }

    /// Heads the message with what was being done.
    pub(crate) fn during(mut self, doing: &str) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }

    pub(crate) fn untrusted_worktree(&self) -> Option<&Path> {
        self.0.untrusted.as_deref()
    }

    /// Shows the failure on standard error, and gives its exit code.
    pub(crate) fn report(&self, passes_on_exit_code: bool) -> ExitCode {
        let Inner { kind, message, at, details, problems, hints, .. } = &*self.0;
        let code = match kind {
            Kind::Signalled(number) => {
                hints.iter().for_each(|hint| ui::say(ui::diagnostic::hint(hint)));
                return ExitCode::from(128 + number);
            }
            _ if passes_on_exit_code => OWN_FAILURE,
            Kind::Failed => FAILED,
            Kind::Usage => USAGE,
        };
        ui::say(ui::diagnostic::error(message, at.as_ref()));
        details.iter().take(DETAILS_SHOWN).for_each(|detail| ui::say(format!("  {detail}")));
        if details.len() > DETAILS_SHOWN {
            ui::say(format!("  and {} more", details.len() - DETAILS_SHOWN));
        }
        problems.iter().for_each(|problem| ui::say(ui::diagnostic::listed(problem)));
        hints.iter().for_each(|hint| ui::say(ui::diagnostic::hint(hint)));
        ExitCode::from(code)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let kind = if error.kind() == ErrorKind::Usage { Kind::Usage } else { Kind::Failed };
        let (message, details) = match &error {
            // Its own message begins with the place, which is shown apart.
            Error::Detect(error) => (error.kind().to_string(), Vec::new()),
            Error::UnsavedWork { work, .. } => {
                (error.to_string(), work.iter().map(ToString::to_string).collect())
            }
            _ => (error.to_string(), Vec::new()),
        };
        let (at, problems) = (error.location().cloned(), error.problems().to_vec());
        let untrusted = match &error {
            Error::Untrusted { worktree, .. } => Some(worktree.clone()),
            _ => None,
        };
        Self(Box::new(Inner {
            kind,
            message,
            at,
            details,
            problems,
            hints: error.hints(),
            untrusted,
        }))
    }
}

impl From<runtime::Error> for Failure {
    fn from(error: runtime::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::signalled(SIGPIPE),
            _ => Self::failed(error.to_string()),
        }
    }
}
