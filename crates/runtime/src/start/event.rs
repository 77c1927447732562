//! What a start reports, while it runs and afterwards.

use std::fmt;
use std::time::Duration;

use crate::{Error, Redactor};

/// A service has entered a new phase.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct StartEvent {
    /// The service.
    pub service: String,
    /// What it is doing now.
    pub phase: Phase,
    /// The time since the start began.
    pub elapsed: Duration,
    /// Whether it is called ready though it publishes ports and listens on none.
    pub has_closed_ports: bool,
}

impl StartEvent {
    /// An event for something that the caller starts beside a stack.
    pub fn new(service: impl Into<String>, phase: Phase, elapsed: Duration) -> Self {
        Self { service: service.into(), phase, elapsed, has_closed_ports: false }
    }
}

/// What a service is doing. Phases can be skipped: one that is up already is `Ready` at once.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// It waits for these services. It is reported again as they become fewer.
    Waiting(Vec<String>),
    /// Its containers are being started or unpaused.
    Starting,
    /// It runs, and is watched until it is ready or has finished.
    Probing,
    /// It is unhealthy or keeps crashing, and is given time to recover.
    Recovering(Failure),
    /// It is up. It can still complete or fail while others start.
    Ready,
    /// It has exited with 0, now or earlier, or it has no containers to run.
    Completed,
    /// It has failed, or was not started because of another that has.
    Failed(Failure),
}

/// Why a service did not come up. It displays as the end of a sentence about the service.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// It exited with this code: an error, or 0 while another service needs it healthy.
    Exited(i64),
    /// It was killed for using more than its memory limit.
    OutOfMemory,
    /// Its restart policy keeps bringing it back.
    #[non_exhaustive]
    CrashLoop {
        /// How often it has been restarted.
        restarts: i64,
    },
    /// Its health check has used up its retries.
    #[non_exhaustive]
    Unhealthy {
        /// What the check last printed.
        output: String,
    },
    /// The program of its health check is missing, or cannot be run.
    #[non_exhaustive]
    CheckCannotRun {
        /// What the attempt printed.
        output: String,
    },
    /// It was not started, because this service did not meet its condition.
    Dependency(String),
    /// Another service waits for it to be healthy, and it has no health check.
    NoHealthCheck,
    /// Something else holds a port that it publishes. Another port may work.
    #[non_exhaustive]
    PortTaken {
        /// The host's port, if the engine named it.
        port: Option<u16>,
    },
    /// A network that it was on has been removed. Its container must be made anew.
    NetworkGone,
    /// The engine or Compose would not start it, with this message.
    NotStarted(String),
    /// It has no container, or that was removed meanwhile.
    Missing,
    /// It was not ready when this much time had passed.
    TimedOut(Duration),
}

impl Failure {
    /// The failure that a refusal by the engine or Compose describes.
    pub(super) fn refused(message: String) -> Self {
        let words: Vec<_> = message.split_whitespace().collect();
        let is_gone = |words: &[&str]| {
            matches!(words, ["network", _, "not", "found"] | [_, "network", "not", "found"])
        };
        if words.windows(4).any(is_gone) {
            return Self::NetworkGone;
        }

        const TAKEN: [&str; 2] = ["port is already allocated", "address already in use"];
        let Some((before, _)) = TAKEN.iter().find_map(|words| message.split_once(words)) else {
            return Self::NotStarted(message);
        };
        // The address is the last one before the complaint. Some versions append the container's.
        let port = before.split_whitespace().rev().find_map(|word| {
            let after_host = word.rsplit_once(']').map_or(word, |(_, rest)| rest);
            after_host.split([':', '/']).nth(1)?.parse().ok()
        });
        Self::PortTaken { port }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(0) => write!(f, "exited before it was healthy"),
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::OutOfMemory => write!(f, "ran out of memory"),
            Self::CrashLoop { restarts: ..=1 } => write!(f, "has exited and been restarted"),
            Self::CrashLoop { restarts } => write!(f, "keeps crashing ({restarts} restarts)"),
            Self::Unhealthy { output } if output.is_empty() => write!(f, "is unhealthy"),
            Self::Unhealthy { output } => write!(f, "is unhealthy (its check says: {output})"),
            Self::CheckCannotRun { output } => {
                write!(f, "is unhealthy: its health check cannot be run ({output})")
            }
            Self::Dependency(other) => write!(f, "was not started, as it waits for `{other}`"),
            Self::NoHealthCheck => {
                write!(f, "has no health check, but another service waits for it to be healthy")
            }
            Self::PortTaken { port: Some(port) } => {
                write!(f, "cannot publish port {port}, which is already in use")
            }
            Self::PortTaken { port: None } => write!(f, "cannot publish a port that is in use"),
            Self::NetworkGone => write!(f, "could not be started: its network has been removed"),
            Self::NotStarted(message) => write!(f, "could not be started: {message}"),
            Self::Missing => write!(f, "has no container"),
            Self::TimedOut(limit) => write!(f, "was not ready within {} s", limit.as_secs()),
        }
    }
}

/// What a start did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StartReport {
    /// The services that had to be started, in the plan's order. Empty if nothing changed.
    pub started: Vec<String>,
    /// The services that did not come up, in the plan's order. The others are up.
    pub failed: Vec<FailedService>,
}

/// A service that did not come up. It displays as a sentence, followed by the end of its log.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FailedService {
    /// The service.
    pub service: String,
    /// What happened to it.
    pub cause: Failure,
    /// The last lines of its log.
    pub logs: Vec<String>,
}

impl FailedService {
    /// The failure of something that the caller starts beside a stack.
    pub fn new(service: impl Into<String>, cause: Failure, logs: Vec<String>) -> Self {
        Self { service: service.into(), cause, logs }
    }

    /// This failure with the secrets hidden in its log, and in what its cause quotes.
    #[must_use]
    pub fn redacted(mut self, redactor: &Redactor) -> Self {
        match &mut self.cause {
            Failure::Unhealthy { output: text }
            | Failure::CheckCannotRun { output: text }
            | Failure::NotStarted(text) => *text = redactor.redact(text),
            Failure::Exited(_)
            | Failure::OutOfMemory
            | Failure::CrashLoop { .. }
            | Failure::Dependency(_)
            | Failure::NoHealthCheck
            | Failure::PortTaken { .. }
            | Failure::NetworkGone
            | Failure::Missing
            | Failure::TimedOut(_) => {}
        }
        for line in &mut self.logs {
            *line = redactor.redact(line);
        }
        self
    }
}

impl Error {
    /// The service that did not come up, if that is what this error is about.
    pub fn failed_service(&self) -> Option<FailedService> {
        let Self::ServiceFailed { service, cause, logs } = self else { return None };
        Some(FailedService { service: service.clone(), cause: cause.clone(), logs: logs.clone() })
    }
}

impl From<FailedService> for Error {
    fn from(FailedService { service, cause, logs }: FailedService) -> Self {
        Self::ServiceFailed { service, cause, logs }
    }
}

impl fmt::Display for FailedService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Error::from(self.clone()).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_taken_port_in_each_wording() {
        for message in [
            "on endpoint web (ab12): Bind for 127.0.0.1:8080 failed: port is already allocated",
            "userland proxy: listen tcp4 0.0.0.0:8080: bind: address already in use",
            "userland proxy: listen tcp6 [::1]:8080: bind: address already in use",
            "failed to bind host port for 0.0.0.0:8080:172.18.0.2:80/tcp: address already in use",
            "failed to bind host port 127.0.0.1:8080/tcp: address already in use",
        ] {
            let expected = Failure::PortTaken { port: Some(8080) };
            assert_eq!(Failure::refused(message.to_owned()), expected, "{message}");
        }
        assert_eq!(Failure::refused("no".to_owned()), Failure::NotStarted("no".to_owned()));
    }
}
