//! berth and its libraries, installed and used as their users would.

mod cargo;
mod libraries;
pub(crate) mod machines;
mod packages;
mod prompt;

use std::path::Path;

use crate::world::{Run, Sandbox, World, read};

const COMPOSE: &str = "services:
  store:
    image: berth-example/base
    init: true
    stop_grace_period: 0s
    command: sh -c 'echo listening; exec httpd -f -p 80 -h /volume'
    ports: ['8080:80']
    volumes: ['volume:/volume', './data:/data']
    healthcheck: {test: 'touch /volume/index.html && wget -qO- http://store/', interval: 5s}
  web:
    build: web
    init: true
    stop_grace_period: 0s
    command: sleep 600
    container_name: web
    environment: [TOKEN]
    depends_on: {store: {condition: service_healthy}}
volumes: {volume: {}}";

fn world() -> World {
    World::new(&[
        ("compose.yaml", COMPOSE),
        ("web/Dockerfile", "FROM berth-example/base\n"),
        ("infra.toml", "sandbox.secrets.TOKEN = 'a $ecret'\nagent.image = 'berth-example/base'"),
        (".gitignore", "data/\n"),
    ])
}

/// From `new` to `done`, with whichever berth `berth` runs in a folder.
fn main_job(world: &World, berth: impl Fn(&Path, &str) -> Run) {
    let sandbox = Sandbox::from(berth(&world.main, "new a --json").ok().json());
    assert_eq!(sandbox.status["state"], "running");
    assert_ne!(sandbox.port("store", 80), 8080);
    let berth_there = |words: &str| berth(&sandbox.dir, words).ok();
    berth_there("exec web -- printenv TOKEN").prints("a $ecret");

    // The service runs as root, so nobody else can read or remove what it writes here.
    let write = |text: &str| {
        let files = "/data/own/row /volume/row";
        berth_there(&format!(
            "exec store -- sh -c 'mkdir -pm 700 /data/own; echo {text} | tee {files}'"
        ))
    };
    write("saved");
    berth_there("snapshot save one");
    write("later");
    berth_there("snapshot restore one");
    berth_there("exec store -- cat /data/own/row").prints("saved");
    berth_there(&world.with_network("run -- wget -qO fetched http://store/row"));
    assert_eq!(read(sandbox.dir.join("fetched")), "saved\n");

    berth_there("snapshot rm one");
    std::fs::remove_file(sandbox.dir.join("fetched")).unwrap();
    berth(&world.main, "done a").ok();
    assert!(!sandbox.dir.exists());
    assert_eq!(world.objects(), [""; 0]);
}
