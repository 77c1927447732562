//! Starting and stopping stacks that are not clean.

mod differential;
mod readiness;
mod sick;
mod stopping;

use std::path::Path;

use crate::world::World;

/// Anchors that every file can use: `*idle` runs until stopped.
const PRELUDE: &str = "x-idle: &idle
  {image: berth-example/base, init: true, stop_grace_period: 0s, command: [sleep, '600']}
";

fn project(compose: &str, others: &[(&str, &str)]) -> World {
    let compose = format!("{PRELUDE}{compose}");
    World::new(&[&[("compose.yaml", compose.as_str())], others].concat())
}

/// The state of a sandbox and of each service, as in `degraded: db running, job exited`.
fn states(world: &World, dir: &Path) -> String {
    let status = world.berth(dir, "status --json").ok().json();
    let services = status["services"].as_array().unwrap().iter();
    let services: Vec<_> =
        services.map(|each| format!("{} {}", each["name"], each["state"])).collect();
    let text = format!("{}: {}", status["state"], services.join(", "));
    // When the engine's first check runs is a matter of timing.
    text.replace("\"healthy\"", "running").replace('"', "")
}
