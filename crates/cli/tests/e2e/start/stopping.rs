//! `stop` and `restart`, and what Compose would run on the way.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::{project, states};
use crate::world::{TestEngine, read, write};

#[test]
#[ignore = "slow: many stops and starts"]
fn single_services_stop_and_restart() {
    let world = project(
        r#"x-counted: &counted
  <<: *idle
  stop_grace_period: 5s
  command: sh -c 'trap exit TERM; echo >>/data/$$0; sleep 600 & wait'
services:
  db: {<<: *counted, volumes: ['data:/data']}
  api: {<<: *counted, volumes: [/data], depends_on: {db: {condition: service_started, restart: true}}}
  worker: {<<: *counted, volumes: [/data], depends_on: [db]}
volumes: {data: {}}"#,
        &[],
    );
    let sandbox = world.sandbox("a");
    let dir = &sandbox.dir;
    let starts = || {
        let count = |service| world.berth(dir, &format!("exec {service} cat /data/sh")).ok();
        ["db", "api", "worker"].map(|service| count(service).stdout.len())
    };

    world.berth(dir, "stop wroker").exits(2).says("did you mean `worker`?");
    world.berth(dir, "stop worker").ok();
    assert_eq!(states(&world, dir), "running: api running, db running, worker stopped");
    world.berth(dir, "up").ok();
    assert_eq!(starts(), [1, 1, 2]);
    world.berth(dir, "restart db").ok();
    assert_eq!(starts(), [2, 2, 2]);
    world.berth(dir, "restart").ok();
    assert_eq!(starts(), [3, 3, 3]);

    world.berth(dir, "stop").ok();
    // Podman keeps a network for as long as a container is on it, even a stopped one.
    let removal = world.docker(&format!("network rm {}_default", sandbox.project));
    removal.exits(TestEngine::current().is_podman().into());
    world.berth(dir, "up db").ok();
    assert_eq!(states(&world, dir), "running: api stopped, db running, worker stopped");
    world.berth(dir, "up").ok();
    assert_eq!(starts(), [4, 4, 4]);
    world.berth(&world.main, "done a").ok();
    assert_eq!(world.objects(), [""; 0]);
}

const PROVIDER: &str = r#"#!/bin/sh
case "$*" in
*metadata) echo '{"up": {}, "down": {}, "stop": {}}' ;;
*) echo "$3 $4 $REGION" >>"$0.log" ;;
esac"#;

#[test]
fn pre_stop_hooks_and_providers_run_and_block_nothing() {
    let world = project(
        r#"services:
  cloud: {provider: {type: fake-cloud, options: {size: '$$1'}}}
  app:
    <<: *idle
    network_mode: none
    volumes: ['.:/src']
    pre_stop:
      - {command: sh -c 'echo $$WORD $$(pwd) >>/src/hooks.log', working_dir: /tmp, environment: [WORD=bye]}
      - {command: [sh, -c, 'echo stuck; exit 4']}"#,
        &[(".gitignore", "*.log\n.env"), (".env", "REGION=north\n")],
    );
    let provider = world.root.join("bin/fake-cloud");
    write(&provider, PROVIDER);
    fs::set_permissions(&provider, Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", world.root.display(), std::env::var("PATH").unwrap());
    let berth = |words| world.berth(&world.main, words).env("PATH", &path).ok();
    let last_call =
        || read(world.root.join("bin/fake-cloud.log")).lines().last().unwrap().to_owned();

    berth("new a");
    berth("stop --sandbox a").says("the pre_stop hook of `app` exited with code 4: stuck");
    assert_eq!(read(world.root.join("app-a/hooks.log")), "bye /tmp\n");
    assert_eq!(last_call(), "stop --size=$1 north");

    berth("up --sandbox a");
    assert_eq!(last_call(), "up --size=$1 north");
    berth("done a").says("exited with code 4");
    assert_eq!(last_call(), "down --size=$1 north");
    assert_eq!(world.objects(), [""; 0]);
}

#[test]
fn a_change_to_a_model_has_compose_look_again() {
    let compose = "services: {app: {<<: *idle, network_mode: none}}\nmodels: {llm: {model: small}}";
    let world = project(compose, &[]);
    let logger = world.root.join("compose");
    write(&logger, "#!/bin/sh\necho \"$*\" >>\"$0.log\"; exec docker compose \"$@\"");
    fs::set_permissions(&logger, Permissions::from_mode(0o755)).unwrap();
    let creates = |words| {
        world.berth(&world.main, words).env("BERTH_COMPOSE", &logger).ok();
        read(world.root.join("compose.log")).matches(" create ").count()
    };
    assert_eq!([creates("new a"), creates("up --sandbox a")], [1, 1]);
    let file = world.root.join("app-a/compose.yaml");
    write(&file, &read(&file).replace("small", "large"));
    assert_eq!(creates("up --sandbox a"), 2);
}
