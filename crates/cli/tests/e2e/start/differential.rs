//! Starts random small stacks with `docker compose up -d` and with berth. Wherever Compose exits
//! with 0, berth must keep the sandbox and leave the same services running.
//!
//! `BERTH_STACKS` is the number of stacks, and `BERTH_STACK_SEED` picks them.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::project;
use crate::world::{TestEngine, World};

/// How long the last of the short-lived services is given to end.
const PATIENCE: Duration = Duration::from_secs(60);

/// How one service behaves.
struct Service {
    /// The code with which it exits, or `None` if it runs until stopped.
    exit_code: Option<u8>,
    restart: &'static str,
    check: Option<&'static str>,
    replicas: usize,
}

impl Service {
    fn random(random: &mut Rng) -> Self {
        let checks =
            [None, None, Some("'true'"), Some("'true'"), Some("'false'"), Some("[CMD, absent]")];
        Self {
            exit_code: random.choice([None, None, None, Some(0), Some(0), Some(1)]).unwrap(),
            restart: random.choice(["no", "no", "on-failure", "on-failure:2", "always"]).unwrap(),
            check: random.choice(checks).unwrap(),
            replicas: random.choice([1, 1, 1, 1, 2, 0]).unwrap(),
        }
    }

    fn ends(&self) -> bool {
        match (self.exit_code, self.restart) {
            (None, _) | (_, "always") | (Some(1..), "on-failure") => false,
            (Some(_), _) => true,
        }
    }

    /// What another service can wait for without leaving Compose to wait for ever, or to a race
    /// between a health check and an exit.
    fn conditions(&self) -> Vec<&'static str> {
        let mut conditions = vec!["service_started"];
        conditions.extend(self.exit_code.is_none().then_some("service_healthy"));
        conditions.extend(self.ends().then_some("service_completed_successfully"));
        conditions
    }
}

/// A Compose file, and the names of its services that end for good.
fn random_stack(random: &mut Rng) -> (String, Vec<String>) {
    let services: Vec<_> = (0..random.usize(2..=4)).map(|_| Service::random(random)).collect();
    let mut yaml = "services:\n".to_owned();
    for (index, Service { exit_code, restart, check, replicas }) in services.iter().enumerate() {
        let mut line = |text: String| writeln!(yaml, "  {text}").unwrap();
        line(format!("s{index}:\n    <<: *idle\n    network_mode: none"));
        line(format!("  restart: '{restart}'\n    deploy: {{replicas: {replicas}}}"));
        if let Some(code) = exit_code {
            line(format!("  command: sh -c 'exit {code}'"));
        }
        if let Some(test) = check {
            line(format!("  healthcheck: {{test: {test}, interval: 500ms, retries: 2}}"));
        }
        let mut entries = Vec::new();
        for (other, service) in services.iter().enumerate().take(index) {
            if random.bool() {
                let condition = random.choice(service.conditions()).unwrap();
                let required = random.bool();
                entries.push(format!("s{other}: {{condition: {condition}, required: {required}}}"));
            }
        }
        line(format!("  depends_on: {{{}}}", entries.join(", ")));
    }
    let ending = services.iter().enumerate().filter(|(_, service)| service.ends());
    (yaml, ending.map(|(index, _)| format!("s{index}")).collect())
}

/// The service of each container that runs or is about to again, once those that end have ended.
fn running(world: &World, project: &str, ending: &[String]) -> Vec<String> {
    let list = format!(
        "ps --filter label=com.docker.compose.project={project} \
         --format '{{{{.Label \"com.docker.compose.service\"}}}} {{{{.Names}}}}'"
    );
    let began = Instant::now();
    loop {
        // Podman lists a container as stopped between two of its tries.
        let looks = if TestEngine::current().is_podman() { 20 } else { 1 };
        let seen: String = (0..looks).map(|_| world.docker(&list).ok().stdout).collect();
        let containers = BTreeSet::from_iter(seen.lines().filter_map(|line| line.split_once(' ')));
        let services = Vec::from_iter(containers.into_iter().map(|it| it.0.to_owned()));
        if !services.iter().any(|name| ending.contains(name)) || began.elapsed() > PATIENCE {
            return services;
        }
        thread::sleep(Duration::from_millis(100));
    }
}

/// A stack of plain Compose's, which is taken down when it is dropped.
struct Plain<'a> {
    world: &'a World,
    project: String,
}

impl Drop for Plain<'_> {
    fn drop(&mut self) {
        self.world.docker(&format!("compose -p {} down -t 0", self.project)).output();
    }
}

/// Returns whether Compose started the stack.
fn compare(yaml: &str, ending: &[String]) -> bool {
    let world = project(yaml, &[("infra.toml", "sandbox.start_timeout = 15")]);
    let plain = Plain { world: &world, project: format!("plain-{:08x}", fastrand::u32(..)) };
    if world.docker(&format!("compose -p {} up -d", plain.project)).output().code != Some(0) {
        return false;
    }
    let expected = running(&world, &plain.project, ending);
    drop(plain);

    let new = world.berth(&world.main, "new a --json").output();
    assert!(!new.stdout.is_empty(), "berth gave up on:\n{yaml}\n{}", new.stderr);
    let project = new.json()["project"].as_str().unwrap().to_owned();
    assert_eq!(running(&world, &project, ending), expected, "\n{yaml}\n{}", new.stderr);
    true
}

#[test]
#[allow(clippy::print_stdout, reason = "a long run shows how far it is")]
fn wherever_compose_starts_a_stack_berth_leaves_the_same_services_running() {
    let number = |name, default| std::env::var(name).map_or(default, |n| n.parse().unwrap());
    let (count, seed): (u64, u64) = (number("BERTH_STACKS", 3), number("BERTH_STACK_SEED", 1));
    let mut random = Rng::with_seed(seed);
    let mut compared = 0;
    for index in 0..count {
        let (yaml, ending) = random_stack(&mut random);
        compared += u64::from(compare(&yaml, &ending));
        println!("seed {seed}, stack {index}: {compared} started by Compose and compared so far");
    }
    assert!(compared > 0, "Compose started none of the stacks");
}
