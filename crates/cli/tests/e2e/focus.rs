//! `berth focus` with containers, beside the main stack.

use std::fs;
use std::net::TcpStream;

use serde_json::json;

use crate::processes::project::{get, unused_port};
use crate::world::{MainStack, World, write};

#[test]
fn the_main_stack_and_a_sandbox_take_turns_on_the_original_port() {
    let port = unused_port();
    let compose = format!(
        "name: berth-test-focus-{port}
services:
  web:
    image: berth-example/base
    command: httpd -f -p 80 -h /site
    init: true
    stop_grace_period: 0s
    ports: ['127.0.0.1:{port}:80', '127.0.0.1:{port}:80/udp']
    volumes: ['./site:/site:ro']
"
    );
    let world = World::new(&[("compose.yaml", &compose), ("site/index.html", "main")]);
    let a = world.sandbox("a");
    write(a.dir.join("site/index.html"), "a");

    let main = MainStack::up(&world, "");
    let container = format!("the main stack's container `berth-test-focus-{port}-web-1`");
    let stop = format!("docker compose -p berth-test-focus-{port} stop");
    world.berth(&a.dir, "focus").exits(1).says(&container).says(&stop);
    main.compose("stop").ok();

    let focused = world.berth(&a.dir, "focus --json").ok().json();
    let left = json!([{ "port": port, "reason": "not_tcp" }]);
    assert_eq!(focused["focus"], json!({ "ports": [port], "left": left }));
    assert_eq!(get(port, "/"), "a");

    fs::remove_dir_all(&a.dir).unwrap();
    world.berth(&world.main, "gc --yes").ok();
    assert!(TcpStream::connect(("localhost", port)).is_err());
}
