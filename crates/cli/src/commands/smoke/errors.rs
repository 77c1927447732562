//! How the errors of the `smoke` and `smoke-sandbox` crates are shown.

use smoke::SandboxError;
use smoke_sandbox::Error;

use crate::failure::Failure;
use crate::ui;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Provision(error) => error.into(),
            Error::Smoke(error) => error.into(),
            Error::Container(error) => error.into(),
            Error::NoSandbox(error) => Self::from(error)
                .hint("for a program that needs none, put runs_in = \"remote\" under [program]"),
            Error::NotRunning { sandbox } => {
                let sandbox = ui::shell_quoted(sandbox.as_str());
                Self::failed(message).hint(format!("start it: berth up --sandbox {sandbox}"))
            }
            Error::Busy { .. } => {
                Self::failed(message).hint("wait for it to end, or use another sandbox")
            }
            Error::RunsOnHost { .. } => Self::usage(message)
                .hint(
                    "under [program], set runs_in = { service = \"NAME\" } or runs_in = \"agent\"",
                )
                .hint("whoever trusts the matrix can run it with `berth smoke run`"),
            Error::UnsupportedPlace
            | Error::OutsideWorktree { .. }
            | Error::UnreadableFile { .. } => Self::usage(message),
            Error::JournalFolder { .. } | Error::Io(_) | Error::Thread(_) => Self::failed(message),
        }
    }
}

impl From<smoke::Error> for Failure {
    fn from(error: smoke::Error) -> Self {
        match error {
            smoke::Error::Invalid { findings, .. } if findings.len() > 1 => {
                Self::usage(format!("the matrix has {} faults", findings.len())).details(findings)
            }
            smoke::Error::Sandbox { action, cause, .. } => {
                Self::from(cause).during(&format!("cannot {action} the sandbox"))
            }
            smoke::Error::Discovery { ref reason, .. } if sounds_confined(reason) => {
                Self::failed(error.to_string()).hint(
                    "help is read with no network, and no writes to the project; if the program \
                     has to be fetched or built, run it once yourself",
                )
            }
            error if error.is_usage() => Self::usage(error.to_string()),
            error => Self::failed(error.to_string()),
        }
    }
}

/// Whether a program may have failed for the limits under which its help is read.
fn sounds_confined(reason: &str) -> bool {
    let reason = reason.to_lowercase();
    ["refused", "permission denied", "failed to write"].iter().any(|sign| reason.contains(sign))
}

/// A boxed error of berth's own is unboxed, because its text alone lacks its hints.
impl From<SandboxError> for Failure {
    fn from(error: SandboxError) -> Self {
        match error.downcast::<provision::Error>() {
            Ok(own) => Self::from(*own),
            Err(other) => Self::failed(other.to_string()),
        }
    }
}
