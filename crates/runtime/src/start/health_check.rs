//! A container's health check: running it early, and making sense of its results.

use std::time::Duration;

use bollard::models::{ContainerConfig, Health, HealthStatusEnum};
use tokio::time::timeout;

use super::Failure;
use crate::container::DEFAULT_RETRIES;
use crate::{Engine, ExecSpec, Exit};

/// The engine's default for the time-out of a health check.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// An early probe that takes longer than this saves no time, and is not tried again.
const MAX_PROBE_TIME: Duration = Duration::from_secs(10);

/// A container's health check, as it is configured.
#[derive(Debug)]
pub(super) struct HealthCheck {
    command: Vec<String>,
    timeout: Duration,
    retries: i64,
}

/// The result of one early run of a check.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Probe {
    Passed,
    Failed,
    /// It is not worth running early.
    TooSlow,
    /// Its program is missing, so it can never pass.
    Broken(Failure),
}

impl HealthCheck {
    /// The health check of a container, or `None` if it has none or has it turned off.
    pub(super) fn read(config: &ContainerConfig) -> Option<Self> {
        let check = config.healthcheck.as_ref()?;
        let (kind, words) = check.test.as_ref()?.split_first()?;
        let mut command = match (kind.as_str(), &config.shell) {
            ("CMD", _) => Vec::new(),
            ("CMD-SHELL", Some(shell)) if !shell.is_empty() => shell.clone(),
            ("CMD-SHELL", _) => vec!["/bin/sh".to_owned(), "-c".to_owned()],
            _ => return None,
        };
        command.extend_from_slice(words);
        let nanos = check.timeout.and_then(|nanos| u64::try_from(nanos).ok()).filter(|n| *n > 0);
        Some(Self {
            command,
            timeout: nanos.map_or(DEFAULT_TIMEOUT, Duration::from_nanos),
            retries: check.retries.filter(|retries| *retries > 0).unwrap_or(DEFAULT_RETRIES),
        })
    }

    /// What the engine's record shows to be wrong: a missing program, or retries used up.
    pub(super) fn failure_in(&self, health: &Health) -> Option<Failure> {
        // The log of checks outlasts a restart of the container, and the count of failures in a row
        // does not. A pause also leaves a container unhealthy, with no failure behind it.
        let streak = health.failing_streak.filter(|streak| *streak > 0)?;
        let last = health.log.as_ref()?.last()?;
        let output = last.output.as_deref().unwrap_or_default();
        let used_up = health.status == Some(HealthStatusEnum::UNHEALTHY) && streak >= self.retries;
        let unhealthy = used_up.then(|| Failure::Unhealthy { output: last_line(output) });
        self.broken(last.exit_code?, output).or(unhealthy)
    }

    /// Runs the check as an ordinary exec, so that a failure uses up none of its retries.
    pub(super) async fn probe(&self, engine: &Engine, container: &str) -> Probe {
        // Whatever keeps it from running shows when the container is next inspected.
        let Ok(exec) = engine.exec(container, &ExecSpec::new(&self.command)).await else {
            return Probe::Failed;
        };
        let control = exec.control.clone();
        match timeout(self.timeout.min(MAX_PROBE_TIME), exec.finish_with_last_line()).await {
            Ok(Ok((Exit::Code(0), _))) => Probe::Passed,
            Ok(Ok((Exit::Code(code), line))) => {
                self.broken(code.into(), &line).map_or(Probe::Failed, Probe::Broken)
            }
            Ok(_) => Probe::Failed,
            Err(_) => {
                let _ = control.kill().await;
                if self.timeout < MAX_PROBE_TIME { Probe::Failed } else { Probe::TooSlow }
            }
        }
    }

    /// The failure, if a run that ended with `code` and `output` could not find or run its program.
    fn broken(&self, code: i64, output: &str) -> Option<Failure> {
        const CANNOT_RUN: [&str; 3] = ["not found", "no such file", "permission denied"];
        let line = last_line(output);
        let is_broken = if line.contains("OCI runtime") {
            // The runtime gives the same codes when the container has just ended.
            CANNOT_RUN.iter().any(|words| line.contains(words))
        } else {
            // `curl … || exit 1` hides the code, and `curl … || wget …` may yet pass.
            let script = self.command.join(" ");
            let has_fallback = script.matches("||").count() > script.matches("|| exit").count();
            let is_from_shell = line.split(':').next().is_some_and(|name| name.ends_with("sh"));
            let hides_code = is_from_shell && line.ends_with(" not found") && !has_fallback;
            hides_code || matches!(code, 126 | 127)
        };

        // What comes before `exec: "curl": …` names only the runtime's own layers.
        let reason = line.split_once("exec: ").map_or(line.as_str(), |(_, reason)| reason);
        let output = match reason.trim_end_matches(": unknown") {
            // Podman can lose the runtime's words, and report its broken connection to that.
            lost if lost.contains("read unixpacket") => self.command.join(" "),
            reason => reason.to_owned(),
        };
        is_broken.then_some(Failure::CheckCannotRun { output })
    }
}

fn last_line(output: &str) -> String {
    output.trim().lines().last().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_broken(script: &str, code: i64, output: &str) -> bool {
        let command = vec![script.to_owned()];
        HealthCheck { command, timeout: DEFAULT_TIMEOUT, retries: 3 }.broken(code, output).is_some()
    }

    #[test]
    fn a_missing_program_is_told_from_a_failing_one() {
        let missing = "/bin/sh: 1: curl: not found";
        assert!(is_broken("curl x", 127, missing));
        assert!(is_broken("curl x || exit 1", 1, missing));
        assert!(is_broken("curl", -1, "OCI runtime exec failed: executable file not found"));
        assert!(!is_broken("curl x || wget -q x || exit 1", 1, missing));
        assert!(!is_broken("wget x", 1, "wget: server returned error: 404 not found"));
        assert!(!is_broken("curl", 126, "OCI runtime exec failed: container is stopped"));
    }
}
