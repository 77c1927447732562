//! An engine on another host.

use std::net::TcpListener;

use crate::world::World;

#[test]
fn bind_mounts_are_warned_of() {
    let compose = "services:
  db: {image: x, volumes: ['data:/data']}
  web: {image: x, volumes: ['./site:/site:ro']}
volumes: {data: {}}
";
    let world = World::offline(&[("compose.yaml", compose), ("site/index.html", "")]);
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let up = |host: &str, services: &str| {
        let run = world.berth(&world.main, &format!("up --no-start {services}"));
        run.env("DOCKER_HOST", format!("tcp://{host}:{closed}")).ok()
    };
    // To berth this short form is a host's name, and to the system it is loopback.
    up("127.1", "").says("cannot see this worktree").says("mounts of web").says("compose.yaml:3");
    for (host, services) in [("127.1", "db"), ("127.0.0.1", "")] {
        assert!(!up(host, services).stderr.contains("another host"));
    }
}
