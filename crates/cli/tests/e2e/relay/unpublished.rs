//! The host's way to services that publish no port.

use std::net::TcpListener;

use serde_json::Value;

use super::{CLIENT, Client, SERVER, relays, server};
use crate::world::{World, write};

fn port(variables: &Value, name: &str) -> u16 {
    variables[name].as_str().unwrap_or_else(|| panic!("no {name}")).parse().unwrap()
}

#[test]
#[ignore = "slow: changes the stack several times"]
fn a_port_is_opened_when_a_program_on_the_host_is_given_it() {
    let compose = format!(
        "services:
{}    expose: [7000, 7000/udp]
    networks: [inner]
  cache:
    image: berth-example/redis
    stop_grace_period: 0s
networks:
  inner: {{internal: true}}
",
        server("db")
    );
    let world = World::new(&[("compose.yaml", &compose), CLIENT, SERVER]);
    let sandbox = world.sandbox("a");
    let berth = |words: &str| world.berth(&sandbox.dir, words);
    assert!(world.objects().iter().all(|name| !name.contains("berth-")), "`new` made a relay");

    // With no engine the numbers are there. One that is taken meanwhile is not used.
    let no_engine = format!("unix://{}/none.sock", world.root.display());
    world.move_sandboxes_to(&no_engine);
    let offline = berth("env --json").env("DOCKER_HOST", no_engine).ok();
    assert_eq!(offline.stderr, "");
    let taken = port(&offline.json(), "BERTH_PORT_DB");
    let _stranger = TcpListener::bind(("127.0.0.1", taken)).unwrap();

    let variables = berth("env --json").ok().json();
    let db = port(&variables, "BERTH_PORT_DB");
    assert_ne!(db, taken);
    assert_eq!(port(&variables, "BERTH_PORT_DB_7000"), db);
    let mut client = Client::start(world.command(&sandbox.dir, "python3", "client.py"));
    assert_eq!(client.ask(&format!("tcp 127.0.0.1 {db}")), "db");
    assert_eq!(client.ask(&format!("udp 127.0.0.1 {db}")), "db");
    let cache = port(&variables, "BERTH_PORT_CACHE_6379");
    assert!(client.ask(&format!("tcp 127.0.0.1 {cache}")).starts_with(['-', '*']));

    // It is on loopback only, and takes no service to a network that it is not on.
    let relay = format!("{}-berth-ports", sandbox.project);
    let bindings = world.docker(&format!("port {relay}")).ok().stdout;
    assert_eq!(bindings.matches("-> 127.0.0.1:").count(), bindings.lines().count(), "{bindings}");
    let from_cache = format!("echo hello | nc -w 5 {relay} {db}; nc -w 5 {relay} {db} </dev/null");
    assert_eq!(berth("exec cache -- sh -c").arg(from_cache).output().stdout, "");

    // A shell may hold the numbers, so they are back after a stop, and after an edit of a network.
    berth("stop").ok();
    berth("env").ok();
    assert_eq!(relays(&world, &sandbox.project), [""; 0]);
    berth("up").ok();
    assert_eq!(client.ask(&format!("tcp 127.0.0.1 {db}")), "db");
    write(sandbox.dir.join("compose.yaml"), &compose.replace("internal: true", "labels: [a=b]"));
    berth("up").ok();
    assert_eq!(client.ask(&format!("tcp 127.0.0.1 {db}")), "db");

    berth("done --force").ok();
    assert_eq!(world.objects(), [""; 0]);
}

#[test]
fn up_opens_a_port_that_the_settings_name() {
    let compose = format!("services:\n{}", server("db"));
    let config = |placeholder: &str| format!("[sandbox.env]\nDB_PORT = '{placeholder}'\n");
    let world = World::new(&[
        ("compose.yaml", &compose),
        ("infra.toml", &config("{port.db:7000}")),
        CLIENT,
        SERVER,
    ]);
    let sandbox = world.sandbox("a");
    let berth = |words: &str| world.berth(&sandbox.dir, words);
    assert_eq!(relays(&world, &sandbox.project).len(), 1);

    let variables = berth("env --json").ok().json();
    let db = port(&variables, "DB_PORT");
    assert_eq!(port(&variables, "BERTH_PORT_DB"), db);
    let mut client = Client::start(berth("exec --host -- python3 client.py"));
    client.wait_for(&format!("tcp 127.0.0.1 {db}"), "db");

    // A project's scripts start the stack with Compose, after which berth is not there.
    for ending in ["compose down", "stop"] {
        berth(ending).ok();
        berth("compose up -d").ok();
        client.wait_for(&format!("tcp 127.0.0.1 {db}"), "db");
    }
    drop(client);

    write(sandbox.dir.join("infra.toml"), &config("{port.db}"));
    berth("up").exits(1).says("`db` neither publishes nor exposes a port").says("{port.db:8080}");
}
