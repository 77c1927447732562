//! BuildKit builds services side by side, so berth must say what comes first.

use super::{BASE, run};
use crate::world::{TestEngine, World, write};

/// A project with `services`, and one with `base_settings` that builds `berth-test/base`.
fn project(base_settings: &str, services: &str) -> World {
    let base = format!("base: {{build: base, image: berth-test/base, {base_settings}}}");
    World::new(&[
        ("compose.yaml", &format!("{BASE}services:\n  {base}\n  {services}")),
        ("base/Dockerfile", "FROM berth-example/base\nCOPY edition /\n"),
        ("base/edition", "1"),
        ("app/Dockerfile", "ARG BASE=parent\nFROM $BASE\nRUN cp /edition /seen\n"),
    ])
}

/// The services that a verbose command had Compose build, in order.
fn built(stderr: &str) -> Vec<&str> {
    let images = stderr.lines().filter_map(|line| line.trim_end().strip_suffix(" Built"));
    images.filter_map(|image| image.rsplit('-').next()).collect()
}

#[test]
fn a_base_is_there_before_compose_builds_and_one_tag_is_built_once() {
    let world = project(
        "profiles: [build]",
        "api: &app {<<: *base, image: berth-test/app, pull_policy: build,
    build: {context: app, args: {BASE: berth-test/base}}}
  worker: *app",
    );
    let dir = world.sandbox("a --no-start").dir;
    world.berth(&dir, "compose build api").ok();

    write(dir.join("base/edition"), "2");
    let up = world.berth(&dir, "up --verbose").ok();
    assert_eq!(built(&up.stderr), ["base", "api"], "{}", up.stderr);
    assert_eq!(run(&world, &dir, "worker", "cat /seen"), "2");
}

#[test]
#[ignore = "slow: builds for two sandboxes"]
fn images_with_a_base_as_their_context_are_built_after_it_and_shared() {
    let world = project(
        "<<: *base",
        "by-image: {<<: *base, build: {context: app,
    additional_contexts: {parent: 'docker-image://berth-test/base'}}}
  by-service: {<<: *base, build: {context: app, additional_contexts: {parent: 'service:base'}}}",
    );
    let first = world.berth(&world.main, "new a");
    if !TestEngine::current().has_buildkit() {
        first.exits(1).says("additional contexts");
        return;
    }
    first.ok();

    let second = world.berth(&world.main, "new b --verbose").ok();
    assert_eq!(built(&second.stderr), [""; 0], "{}", second.stderr);
    let dir = world.sandbox("b").dir;
    write(dir.join("base/edition"), "2");
    world.berth(&dir, "up").ok();
    for service in ["by-image", "by-service"] {
        assert_eq!(run(&world, &dir, service, "cat /seen"), "2");
    }
}
