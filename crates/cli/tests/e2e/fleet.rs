//! Many sandboxes on one machine: listing, stopping, collecting, repairing, and faults.

mod checkout;
mod faults;
#[cfg(target_os = "linux")]
mod full_disk;
mod gc;
mod listing;
pub(crate) mod proxy;
mod repair;

use serde_json::Value;

use crate::world::{Sandbox, World};

/// As small as a project can be and still have data, a health gate and a port.
const COMPOSE: &str = "\
x-tiny: &tiny {image: berth-example/base, init: true, stop_grace_period: 0s}
services:
  db:
    <<: *tiny
    command: sleep infinity
    volumes: [data:/data]
    healthcheck: {test: 'true', interval: 1s}
  web:
    <<: *tiny
    command: sleep infinity
    environment: {EDITION: '${EDITION}'}
    ports: ['127.0.0.1:8080:80']
    depends_on: {db: {condition: service_healthy}}
volumes: {data: {}}
";

fn tiny() -> World {
    project(COMPOSE)
}

fn project(compose: &str) -> World {
    World::new(&[
        ("compose.yaml", compose),
        (".gitignore", ".env\n*.local\n"),
        (".env", "EDITION=first\n"),
    ])
}

/// Writes the sandbox's project name into its volume.
fn plant_data(world: &World, sandbox: &Sandbox) {
    let script = format!("printf {} > /data/owner", sandbox.project);
    world.berth(&sandbox.dir, "exec db -- sh -c").arg(script).ok();
}

#[track_caller]
fn assert_has_its_data(world: &World, sandbox: &Sandbox) {
    let words = format!("--sandbox {} exec db -- cat /data/owner", sandbox.project);
    assert_eq!(world.berth(&world.main, &words).ok().stdout, sandbox.project);
}

fn list(world: &World) -> Vec<Value> {
    world.berth(&world.main, "ls --all --json").ok().json().as_array().unwrap().clone()
}

/// Each sandbox as `name: state`.
fn states(world: &World) -> Vec<String> {
    let line = |each: &Value| format!("{}: {}", each["name"], each["state"]).replace('"', "");
    let mut lines: Vec<_> = list(world).iter().map(line).collect();
    lines.sort();
    lines
}
