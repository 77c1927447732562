//! `berth serve` with containers, in a browser, and from another machine.

mod chromium;
mod containers;
mod page;
#[path = "../offline/serve/server.rs"]
#[allow(dead_code, reason = "the tests without an engine use the rest")]
pub(crate) mod server;
mod ssh;

use std::fs;
use std::os::unix::fs::symlink;

use self::server::{Serve, Stranger, name_of, park, status_of};
use crate::fleet::proxy::Proxy as EngineProxy;
use crate::world::{World, read, write};

/// `web` serves a line for each time that it was started. The engine picks the port of `admin_ui`.
const COMPOSE: &str = "\
x-tiny: &tiny {image: berth-example/base, init: true, stop_grace_period: 0s}
services:
  db:
    <<: *tiny
    command: httpd -f -p 5432
    ports: ['127.0.0.1::5432']
  web:
    <<: *tiny
    command: sh -c 'mkdir -p /www; echo start >> /www/index.html; exec httpd -f -p 80 -h /www'
    ports: ['127.0.0.1:8080:80']
    depends_on: [db]
  admin_ui:
    <<: *tiny
    command: httpd -f -p 80 -h /site
    ports: ['127.0.0.1::80']
    volumes: ['./site:/site:ro']
";

#[test]
fn a_parked_stack_wakes_once_and_as_it_was_whatever_the_engine_does() {
    let world = World::new(&[("compose.yaml", COMPOSE), ("site/index.html", "admin")]);
    let sandbox = world.sandbox("a");
    let [web, admin] = ["web", "admin_ui"].map(|service| name_of(&sandbox, service));
    assert_eq!(sandbox.status["names"].as_object().unwrap().len(), 2);
    park(&world, &sandbox);
    world.berth(&sandbox.dir, "exec web true").exits(125).says("`a` is parked");
    world.berth(&sandbox.dir, "shell -- true").ok().says("`a` is parked");

    let compose = sandbox.dir.join("compose.yaml");
    write(&compose, &read(&compose).replace("init: true", "privileged: true"));
    let engine = EngineProxy::start(&world);
    engine.take_over(&world);
    let serve =
        Serve::of(world.berth(&world.root, "serve --port 0").env("DOCKER_HOST", engine.address()));
    engine.cut(true);
    serve.get(web).is(503, "not available");
    engine.cut(false);

    let site = sandbox.dir.join("site");
    fs::rename(&site, world.root.join("elsewhere")).unwrap();
    symlink(world.root.join("elsewhere"), &site).unwrap();
    serve.get(web).is(503, "which now leads elsewhere");
    fs::remove_file(&site).unwrap();
    fs::rename(world.root.join("elsewhere"), &site).unwrap();

    for reply in serve.get_100_at_once(web) {
        assert_eq!((reply.status, &*reply.body), (200, "start\nstart\n"));
    }
    serve.get(admin).is(200, "admin");
    let privileged =
        format!("inspect --format {{{{.HostConfig.Privileged}}}} {}-web-1", sandbox.project);
    world.docker(&privileged).ok().prints("false");

    world.berth(&sandbox.dir, "stop admin_ui").ok();
    serve.get(admin).is(503, "is not running (stopped)");
    engine.cut(true);
    serve.get(web).is(200, "start");

    assert_eq!(serve.kill().matches("woke ").count(), 1);
    assert_eq!(status_of(&world, &sandbox)["state"], "running");

    let serve = Serve::start(&world, "");
    serve.get(web).is(200, "start");
    world.docker(&format!("kill {}-web-1", sandbox.project)).ok();
    let stranger = Stranger::at(&sandbox, "web");
    serve.get(web).is(503, "is not running (exited)");
    stranger.has_had_no_connection();
}

#[test]
#[ignore = "slow: starts and parks a stack twice"]
fn what_compose_stops_stays_down_though_it_was_parked() {
    let world = World::new(&[("compose.yaml", COMPOSE), ("site/index.html", "admin")]);
    let sandbox = world.sandbox("a");
    let [web, admin] = ["web", "admin_ui"].map(|service| name_of(&sandbox, service));
    let serve = Serve::start(&world, "");
    park(&world, &sandbox);
    world.berth(&sandbox.dir, "compose stop admin_ui").ok();
    serve.get(web).is(200, "start");
    serve.get(admin).is(503, "is not running (stopped)");

    park(&world, &sandbox);
    world.berth(&sandbox.dir, "compose stop").ok();
    serve.get(web).is(503, "is not running (stopped)");
}

#[test]
#[ignore = "slow: Compose runs a hook, twice"]
fn waking_runs_hooks_and_processes_in_order_and_fetches_no_secret() {
    let compose = "\
x-tiny: &tiny {image: berth-example/base, init: true, stop_grace_period: 0s}
services:
  api: {<<: *tiny, ports: ['127.0.0.1:8000:80']}
  front:
    <<: *tiny
    command: sh -c 'mkdir -p /www; wget -O /www/index.html http://api/ && exec httpd -f -p 80 -h /www'
    ports: ['127.0.0.1:8080:80']
    depends_on: [api]
    post_start: [{command: [sh, -c, 'mkdir -p /www; echo hook >> /www/hooks']}]
";
    let settings = "[sandbox.secrets]\nKEY = 'file://key.txt'\n[processes]\napi = { run = 'perl app.pl $BERTH_PORT_API' }\n";
    let world = World::new(&[
        ("compose.yaml", compose),
        ("infra.toml", settings),
        ("key.txt", "first-value"),
        server::APP,
    ]);
    let sandbox = world.sandbox("a");
    let front = name_of(&sandbox, "front");
    let serve = Serve::start(&world, "");
    let before = serve.get(front).is(200, "a ").body;

    park(&world, &sandbox);
    write(world.main.join("key.txt"), "second-value");
    assert_ne!(serve.get(front).is(200, "a ").body, before);
    serve.request(front, "GET /hooks", "").is(200, "hook\nhook\n");
    assert!(read(sandbox.slot_dir.join(".env.secrets")).contains("first-value"));
    assert_eq!(status_of(&world, &sandbox)["state"], "running");

    park(&world, &sandbox);
    write(sandbox.dir.join("compose.yaml"), &compose.replace("echo hook", "echo edited"));
    serve.get(front).is(503, "only Compose can start `front`");
}
