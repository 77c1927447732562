//! Nothing enters a template after somebody else has been at the sandbox.

#![cfg(target_os = "linux")]

use std::thread::sleep;
use std::time::Duration;

use super::new;
use crate::world::{Ran, TestEngine, World, read, write};

const COMPOSE: &str = "
services:
  app:
    image: berth-example/python
    init: true
    stop_grace_period: 0s
    stdin_open: true
    command: python3 -m http.server 80
    healthcheck: {test: 'wget -qO /dev/null 127.0.0.1', interval: 500ms}
    post_start: [{command: 'true'}]
    ports: ['${SITE_PORT:-15873}:80']
    volumes: ['data:/data', './signals:/signals']
volumes:
  data:
";
/// What a step runs to give the test time to use the sandbox.
const WAIT: &str = "touch signals/begun.log; until [ -e signals/end.log ]; do sleep 0.1; done";
const SAVED: &str = "the step `seed` as a template";
/// Shell functions for a use of the sandbox.
const FUNCTIONS: &str = r#"
app=$(docker compose ps -q app)
about() { docker inspect -f "$1" $app; }
port=$(docker compose port app 80); port=${port##*:}
network=$(about '{{range $name, $_ := .NetworkSettings.Networks}}{{$name}}{{end}}')
address=$(about '{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}')
reset() { python3 -c "
import socket, struct
client = socket.create_connection(('$1', $2))
client.sendall(b'GET / HTTP/1.0\r\n\r\n')
client.recv(1)
client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))"; }
"#;

/// A project whose one step has these `settings`, does `work`, and then waits.
fn project(compose: &str, settings: &str, work: &str) -> World {
    let step =
        format!("[[setup]]\nname = 'seed'\nonce = true\n{settings}\nrun = '''{work}; {WAIT}'''");
    World::new(&[
        ("compose.yaml", compose),
        ("infra.toml", &step),
        ("signals/.keep", ""),
        (".gitignore", ".env\n*.log\n*.sqlite3\n"),
    ])
}

/// Runs `berth new NAME`, and `line` in its worktree while the step waits.
#[track_caller]
fn new_with_use(world: &World, name: &str, line: &str) -> Ran {
    let mut making = world.berth(&world.main, "new").arg(name).spawn();
    let dir = world.root.join(format!("app-{name}"));
    while !dir.join("signals/begun.log").exists() {
        assert_eq!(making.try_wait().unwrap(), None, "{:?}", Ran::from(making));
        sleep(Duration::from_millis(20));
    }
    let shell = world.command(&dir, "bash", "-ec").arg(format!("{FUNCTIONS}{line}"));
    let used = shell.env("BERTH", env!("CARGO_BIN_EXE_berth")).output();
    write(dir.join("signals/end.log"), "");
    assert_eq!(used.code, Some(0), "{used:?}");
    Ran::from(making)
}

#[test]
#[ignore = "slow: nine sandboxes"]
fn a_use_through_berth_or_the_engine_is_noticed_and_a_look_is_none() {
    let world = project(COMPOSE, "service = 'app'", "cd /");
    new_with_use(&world, "berth", "$BERTH exec app true").says("has been used meanwhile");
    for (name, line) in [
        ("exec", "docker compose exec -T app true"),
        ("copy", "docker compose cp compose.yaml app:/data/"),
        ("run", "docker compose run --rm -T app sleep 3"),
        ("attach", "timeout -s KILL 3 docker attach --no-stdin $app || true"),
        ("network", "docker run --rm --network $network berth-example/base true"),
        ("namespace", "docker run --rm --network container:$app berth-example/base true"),
        ("volume", "docker run --rm --volumes-from $app berth-example/base touch /data/mine"),
    ] {
        new_with_use(&world, name, line).says("through Docker");
    }
    let look = "$BERTH status; docker run --rm --volumes-from $app:ro berth-example/base ls /data";
    new_with_use(&world, "look", look).says(SAVED);
}

#[test]
#[ignore = "slow: seven sandboxes"]
fn a_use_beside_a_step_on_the_host_is_told_from_the_steps_own() {
    let work = r#"for host in localhost:15873 127.0.0.1:$BERTH_PORT_APP; do
        python3 -c "import urllib.request as r; r.urlopen('http://$host')" || exit; done
        docker exec $(docker compose ps -q app) touch /data/rows"#;
    let world = project(COMPOSE, "", work);
    if !TestEngine::current().has_reachable_containers() {
        new_with_use(&world, "alone", "true").says("cannot tell who has connected to `app`");
        return;
    }
    for (name, line, how) in [
        ("port", ": <>/dev/tcp/127.0.0.1/$port", "through its port"),
        ("reset", "reset 127.0.0.1 $port", "through its port"),
        ("direct", ": <>/dev/tcp/$address/80", "through a container's own address"),
        ("direct-reset", "reset $address 80", "through a container's own address"),
        ("exec", "docker exec $app true", "through Docker"),
    ] {
        new_with_use(&world, name, line).says(how);
    }
    new_with_use(&world, "alone", "true").says(SAVED);
    assert!(new(&world, "later").1);
}

#[test]
#[ignore = "slow: two sandboxes"]
fn where_this_machine_does_not_see_all_clients_the_container_must_have_had_none() {
    let with_udp = COMPOSE.replace(":80']", ":80', '15874:53/udp']");
    let world = project(&with_udp, "service = 'app'", "cd /");
    // The proxy passes the packet on a little later.
    let send = "port=$(docker compose port --protocol udp app 53)
        echo mine >/dev/udp/127.0.0.1/${port##*:}
        until grep -q eth0 /proc/$(about '{{.State.Pid}}')/net/arp; do sleep 0.1; done";
    new_with_use(&world, "udp", send).says("cannot tell who has connected to `app`");
    new_with_use(&world, "alone", "true").says(SAVED);
}

#[test]
#[ignore = "slow: two sandboxes"]
fn a_write_to_a_database_file_that_the_step_cannot_reach_is_noticed() {
    let create = "python3 -c \"import sqlite3; sqlite3.connect('db.sqlite3').execute('create table NAME (a)')\"";
    let migrate =
        format!("[[setup]]\nname = 'migrate'\nrun = '''{}'''\n", create.replace("NAME", "t"));
    let world = project(COMPOSE, "service = 'app'", "cd /");
    let settings = world.main.join("infra.toml");
    write(&settings, &format!("{migrate}{}", read(&settings)));
    world.commit(&world.main);

    new_with_use(&world, "write", &create.replace("NAME", "mine"))
        .says("by a write to ./db.sqlite3");
    new_with_use(&world, "alone", "true").says(SAVED);
}
