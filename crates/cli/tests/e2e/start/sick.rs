//! A stack with a sick service is still a sandbox.

use super::{project, states};
use crate::world::write;

#[test]
fn the_rest_stays_up_and_optional_makes_it_a_success() {
    let world = project(
        "services:
  blind: {<<: *idle, healthcheck: {test: [CMD, no-curl, -f], interval: 1h}}
  dies: {<<: *idle, command: sh -c 'echo last words; exit 1'}
  off: {<<: *idle, scale: 0, depends_on: {blind: {condition: service_healthy}}}
  quiet: {<<: *idle, logging: {driver: none}}
  web:
    <<: *idle
    depends_on:
      dies: {condition: service_completed_successfully, required: false}
      quiet: {condition: service_healthy, required: false}",
        &[],
    );
    let dir = world.root.join("app-a");
    let new = world.berth(&world.main, "new a").exits(1);
    assert_eq!(new.stdout, format!("{}\n", dir.display()));
    for cause in ["no-curl", "exited with code 1", "last words", r#"optional = ["blind", "dies"]"#]
    {
        assert_eq!(new.stderr.matches(cause).count(), 1, "{cause}:\n{}", new.stderr);
    }
    let degraded =
        "degraded: blind running, dies exited, off completed, quiet running, web running";
    assert_eq!(states(&world, &dir), degraded);
    world.berth(&dir, "logs").ok().prints("last words");
    world.berth(&dir, "gc --yes").ok();

    write(dir.join("infra.toml"), "[sandbox]\noptional = ['blind', 'dies']");
    world.berth(&dir, "up").ok().says("the optional service `dies` exited with code 1");
    assert_eq!(states(&world, &dir), degraded);
    world.berth(&dir, "stop blind dies").ok();
    assert!(states(&world, &dir).starts_with("running: blind stopped, dies stopped"));
}

#[test]
fn what_is_unhealthy_or_crashes_for_a_while_is_waited_for() {
    let world = project(
        "services:
  db:
    <<: *idle
    command: sh -c 'sleep 5; exec httpd -f -p 80'
    healthcheck: {test: 'echo | nc 127.0.0.1 80', interval: 300ms, retries: 2}
  migrate: {<<: *idle, depends_on: {db: {condition: service_healthy}}}
  api: {<<: *idle, restart: always, command: sh -c 'echo | nc db 80 && exec sleep 600'}",
        &[],
    );
    world.berth(&world.main, "new a").ok().says("db: unhealthy").says("api: restarting");
    let dir = world.root.join("app-a");
    assert_eq!(states(&world, &dir), "running: api running, db running, migrate running");
}

#[test]
fn what_never_recovers_is_reported_when_the_time_is_up() {
    let world = project(
        "services:
  loops: {<<: *idle, network_mode: none, restart: always, command: 'false'}
  sick:
    <<: *idle
    network_mode: none
    healthcheck: {test: 'echo feverish; false', interval: 200ms, retries: 1}",
        &[("infra.toml", "sandbox.start_timeout = 10")],
    );
    let new = world.berth(&world.main, "new a --json").exits(1).says("`loops`").says("feverish");
    assert_eq!(new.json()["state"], "degraded");
}

#[test]
fn an_error_of_composes_is_shown_once() {
    let world =
        project("services: {app: {<<: *idle, network_mode: none, stop_signal: SIGNONE}}", &[]);
    let said = world.berth(&world.main, "new a").exits(1).stderr;
    assert_eq!(said.matches("Error response").count(), 1, "{said}");
    assert_eq!(world.objects(), [""; 0]);
}

#[test]
fn a_failed_pre_start_hook_holds_nothing_up() {
    let world = project(
        "services:
  app:
    <<: *idle
    volumes: ['data:/data', /scratch]
    pre_start: [{command: [sh, -c, 'echo no way; exit ${CODE:-3}']}]
volumes: {data: {}}",
        &[],
    );
    let dir = world.root.join("app-a");
    world.berth(&world.main, "new a").exits(1).says("no way").says("was removed");
    assert_eq!(world.objects(), [""; 0]);

    world.berth(&dir, "up --keep").exits(1);
    let project = world.berth(&dir, "up --json").env("CODE", "0").ok().json()["project"].clone();
    world.berth(&dir, "restart").exits(1);
    world.berth(&world.main, "done a").ok();
    assert_eq!(world.objects(), [""; 0]);
    let left = format!("ps -aq --filter label=com.docker.compose.project={project}");
    assert_eq!(world.docker(&left).ok().stdout, "");
}

#[test]
fn a_refused_from_leaves_nothing_for_gc() {
    let world = project(
        "services: {app: {<<: *idle, volumes: ['./data:/data']}}",
        &[(".gitignore", "data/")],
    );
    let sandbox = world.sandbox("a --no-start");
    write(sandbox.dir.join("data/row"), "mine");
    world.berth(&sandbox.dir, "up --from empty").exits(1).says("has data already");
    world.berth(&world.main, "gc --yes").ok();
    assert_eq!(states(&world, &sandbox.dir), "provisioned: app missing");
}

#[test]
fn a_service_whose_published_port_stays_closed_is_not_shown_as_ready() {
    let services = "services:
  idle: {<<: *idle, ports: ['80']}
  web: {<<: *idle, ports: ['80'], command: httpd -f -p 80}";
    let world = project(services, &[]);
    let new = world.berth(&world.main, "new a").ok();
    new.says("idle: running, but nothing listens on its ports").says("web: ready");
}
