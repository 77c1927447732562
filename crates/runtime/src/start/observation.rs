//! One look at a container: the facts on which a start decides.

use std::time::Duration;

use bollard::models::{ContainerConfig, ContainerInspectResponse, RestartPolicyNameEnum};

use crate::container::{lost_verdict, read_port};
use crate::{ContainerDetails, Health, Protocol};

/// The engine's defaults for a health check.
const DEFAULT_RETRIES: i64 = 3;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Observation {
    pub(super) details: ContainerDetails,
    /// The id of its main process on the engine's host.
    pub(super) pid: i64,
    pub(super) restarts: i64,
    pub(super) oom_killed: bool,
    /// Whether its restart policy revives it even after an exit with 0.
    pub(super) always_restarts: bool,
    /// The TCP ports that its image or its service exposes or publishes.
    pub(super) declared_ports: Vec<u16>,
    pub(super) check: Option<HealthCheck>,
    /// Whether its check was passing when a pause took the engine's verdict away.
    pub(super) lost_verdict: bool,
    /// What the check last printed, once it has used up its retries.
    pub(super) failed_check: Option<String>,
}

#[derive(Debug)]
pub(super) struct HealthCheck {
    pub(super) command: Vec<String>,
    pub(super) timeout: Duration,
    retries: i64,
}

impl Observation {
    pub(super) fn read(raw: ContainerInspectResponse) -> Self {
        let details = ContainerDetails::read(&raw);
        let lost_verdict = lost_verdict(&raw);
        let config = raw.config.unwrap_or_default();
        let state = raw.state.unwrap_or_default();
        let health = state.health.unwrap_or_default();
        let check = HealthCheck::read(&config);
        // A pause also leaves a container unhealthy until its next check, with no failure behind it.
        let used_up = details.health == Some(Health::Unhealthy)
            && check.as_ref().is_some_and(|check| health.failing_streak >= Some(check.retries));
        let last_output = health.log.and_then(|mut log| log.pop()?.output).unwrap_or_default();
        let policy = raw.host_config.and_then(|host| host.restart_policy?.name);
        Self {
            details,
            pid: state.pid.unwrap_or_default(),
            restarts: raw.restart_count.unwrap_or_default(),
            oom_killed: state.oom_killed.unwrap_or_default(),
            always_restarts: matches!(
                policy,
                Some(RestartPolicyNameEnum::ALWAYS | RestartPolicyNameEnum::UNLESS_STOPPED)
            ),
            declared_ports: (config.exposed_ports.iter().flatten())
                .filter_map(|key| read_port(key))
                .filter_map(|(port, protocol)| (protocol == Protocol::Tcp).then_some(port))
                .collect(),
            check,
            lost_verdict,
            failed_check: used_up
                .then(|| last_output.trim().lines().last().unwrap_or("").to_owned()),
        }
    }
}

impl HealthCheck {
    fn read(config: &ContainerConfig) -> Option<Self> {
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
}
