//! What works on the engine, and whether Compose can build for it.

use std::time::Duration;

use runtime::{EngineDescription, EngineKind, IdMapping};

use super::verdict::{Check, Subject};
use crate::base::process::Process;
use crate::state::Host;

/// From this version on, Compose refuses to build with a buildx that is older than the next.
const COMPOSE_THAT_CHECKS: [u32; 3] = [2, 40, 2];
const OLDEST_BUILDX: [u32; 3] = [0, 17, 0];
const BUILDX_DEADLINE: Duration = Duration::from_secs(30);

/// A warning for each thing that the engine lacks, and a line on how it treats users.
pub(super) fn check_features(engine: &EngineDescription) -> Vec<Check> {
    let warning = |finding: &str, fix| Check::warning(Subject::Features, finding.to_owned(), fix);
    let needs_cgroups = "give the engine cgroup v2 with all controllers, and systemd as its driver";
    let mut lacks = Vec::new();
    if !engine.ignored_limits.is_empty() {
        let finding = format!("an agent gets no {} limit", engine.ignored_limits.join(", no "));
        lacks.push(warning(&finding, needs_cgroups));
    }
    if !engine.can_pause {
        let finding = "containers cannot be paused, so only a stopped sandbox's data is copied";
        lacks.push(warning(finding, needs_cgroups));
    }
    if engine.kind == EngineKind::Podman && engine.id_mapping != IdMapping::Rootless {
        let finding =
            "an agent's networks `stack` and `allow` are refused: it could reach the host";
        lacks.push(warning(finding, "use rootless Podman"));
    }
    if engine.kind == EngineKind::Podman {
        let finding = "no template of the data is made, as Podman does not report `docker cp`";
        lacks.push(warning(finding, "start from a snapshot instead, with `berth new --from`"));
    }

    let works = if lacks.is_empty() { "all work" } else { "all others work" };
    let users = match engine.id_mapping {
        IdMapping::Rootless => "; an agent is root in its container, which is you on the host",
        IdMapping::Remapped => "; agents and copies of data opt out of userns-remap",
        _ => "",
    };
    lacks.push(Check::new(Subject::Features, Ok(format!("{works}{users}"))));
    if engine.exposes_loopback_ports() {
        let finding = "before Engine 28, machines on your LAN can reach ports on 127.0.0.1";
        let fix = "upgrade Docker, or work only on networks that you trust";
        lacks.push(Check::warning(Subject::Ports, finding.to_owned(), fix));
    }
    lacks
}

/// Holds buildx against what Compose `compose` needs. A stack that builds nothing works either way.
pub(super) async fn check_builder(host: &Host, engine: &EngineDescription, compose: &str) -> Check {
    let is_classic = match host.env().get("DOCKER_BUILDKIT").unwrap_or_default() {
        "" => engine.kind == EngineKind::Podman,
        value => ["0", "f", "false"].contains(&value.to_lowercase().as_str()),
    };
    if is_classic {
        return Check::new(Subject::Builder, Ok("the classic builder".to_owned()));
    }

    let mut command = host.env().command("docker");
    command.args(["buildx", "version"]);
    let run = Process::new(command).deadline(BUILDX_DEADLINE).output_in_own_group().await;
    let printed = run.ok().filter(|run| run.status.success()).map(|run| run.stdout);
    judge_buildx(&String::from_utf8_lossy(&printed.unwrap_or_default()), compose)
}

/// `printed` is the output of `docker buildx version`, or empty if that failed.
fn judge_buildx(printed: &str, compose: &str) -> Check {
    let Some(buildx) = printed.split_whitespace().nth(1) else {
        return Check::new(
            Subject::Builder,
            Ok("the classic builder, as buildx is missing".into()),
        );
    };
    // A Compose without a number is one that was built from recent source.
    let is_checked = numbers(compose).is_none_or(|version| version >= COMPOSE_THAT_CHECKS);
    if is_checked && numbers(buildx).is_none_or(|version| version < OLDEST_BUILDX) {
        let finding = format!("builds fail: Compose {compose} needs buildx 0.17, and has {buildx}");
        let fix = "install a current buildx plugin, or set DOCKER_BUILDKIT=0";
        return Check::warning(Subject::Builder, finding, fix);
    }
    Check::new(Subject::Builder, Ok(format!("BuildKit, with buildx {buildx}")))
}

fn numbers(version: &str) -> Option<[u32; 3]> {
    let mut parts = version.trim_start_matches('v').split(['.', '-', '+', '~']).map(str::parse);
    Some([parts.next()?.ok()?, parts.next()?.ok()?, parts.next()?.ok()?])
}

#[cfg(test)]
mod tests {
    use super::super::Verdict;
    use super::*;

    #[test]
    fn only_a_compose_that_checks_needs_a_current_buildx() {
        let passes = |buildx: &str, compose| {
            let printed = format!("github.com/docker/buildx {buildx} 1a2b3c");
            judge_buildx(&printed, compose).verdict == Verdict::Ok
        };
        assert!(passes("0.13.1+ds1", "2.26.1-4") && passes("v0.16.2", "2.40.1"));
        assert!(passes("v0.17.0", "2.40.2") && passes("v0.29.1-desktop.1", "dev"));
        assert!(!passes("v0.16.2", "2.40.2") && !passes("0.13.1+ds1", "5.5.1"));
        assert!(!passes("v0.0.0+unknown", "dev"));
        assert_eq!(judge_buildx("", "5.5.1").verdict, Verdict::Ok);
    }
}
