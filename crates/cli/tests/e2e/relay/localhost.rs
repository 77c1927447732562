//! `localhost` in the agent container.

use std::net::TcpListener;

use super::{CLIENT, Client, SERVER, relays, server};
use crate::world::{MainStack, World, read, write};

const REFUSED: &str = "ConnectionRefusedError";

#[test]
#[ignore = "slow: starts a database in each stack"]
fn a_script_with_a_fixed_address_writes_to_its_own_database_only() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let compose = format!(
        "services:
  db:
    image: berth-example/postgres
    environment: {{POSTGRES_PASSWORD: test}}
    ports: ['127.0.0.1:{port}:5432']
    healthcheck: {{test: pg_isready -h 127.0.0.1, interval: 1s, retries: 120}}
    stop_grace_period: 0s
"
    );
    let url = format!("postgres://postgres:test@localhost:{port}");
    let script = format!(
        "set -e
psql {url} -c \"create table tracked_$BERTH_SANDBOX ()\"
. ./.env && psql $DATABASE_URL -c \"create table copied_$BERTH_SANDBOX ()\"
"
    );
    let world = World::new(&[
        ("compose.yaml", &compose),
        ("test.sh", &script),
        (".gitignore", ".env"),
        (".env", &format!("DATABASE_URL={url}\n")),
    ]);
    let main_project = format!("relay-main-{port}");
    let tables = |project: &str| {
        let psql = world.docker(&format!("exec {project}-db-1 psql -U postgres -tAc"));
        psql.arg("select tablename from pg_tables where schemaname = 'public' order by 1")
            .ok()
            .stdout
    };

    let run_in = |name: &str| {
        let sandbox = world.sandbox(name);
        assert!(!read(sandbox.dir.join(".env")).contains(&url));
        // Even a network that reaches the host does not lead `localhost` there.
        let is_closed = name == "a" && !world.refuses_closed_networks(&sandbox.dir);
        let network = if is_closed { "stack" } else { "open" };
        let flags = format!("--image berth-example/postgres --network {network}");
        world.berth(&sandbox.dir, &format!("run {flags} -- sh test.sh")).ok();
        sandbox
    };
    let main = MainStack::up(&world, &format!("-p {main_project}"));
    let (a, b) = std::thread::scope(|scope| {
        let b = scope.spawn(|| run_in("b"));
        (run_in("a"), b.join().unwrap())
    });

    main.compose("up --wait").ok();
    assert_eq!(tables(&a.project), "copied_a\ntracked_a\n");
    assert_eq!(tables(&b.project), "copied_b\ntracked_b\n");
    assert_eq!(tables(&main_project), "");
}

#[test]
#[ignore = "slow: changes the stack during a run"]
fn localhost_follows_the_services_during_a_run() {
    let compose = |more: &str| {
        let (one, two) = (server("one"), server("two"));
        format!("services:\n{one}    ports: [81:7000, 81:7000/udp]\n{two}    ports: [{more}]\n")
    };
    let config = "[sandbox.ports]\nPORT = 3000\n[agent]\nimage = 'berth-example/python'\n";
    let world = World::new(&[
        ("compose.yaml", &compose("8002:7000")),
        ("infra.toml", config),
        CLIENT,
        SERVER,
    ]);
    let sandbox = world.sandbox("a");
    let berth = |words: &str| world.berth(&sandbox.dir, words);
    assert_eq!(relays(&world, &sandbox.project), [""; 0]);

    let mut client = Client::start(berth("run -- python3 client.py"));
    for port in [81, sandbox.port("one", 7000)] {
        for way in ["tcp 127.0.0.1", "tcp ::1", "udp 127.0.0.1", "udp ::1"] {
            assert_eq!(client.ask(&format!("{way} {port}")), "one", "{way} {port}");
        }
    }
    assert_eq!(client.ask("upload ::1 8002"), "5000000");
    assert_eq!(client.ask("bind 0.0.0.0 3000"), "bound");
    assert_eq!(client.ask("held ::1 81"), "one");
    assert_eq!(berth("status --json").ok().json()["services"].as_array().unwrap().len(), 2);
    // Only loopback has gained IPv6: a link-local address could reach the host.
    let inside = berth("run -- sh -c").arg("grep CapEff /proc/self/status; cat /proc/net/if_inet6");
    let inside = inside.ok().prints("CapEff:\t0000000000000000\n").stdout;
    let is_open = world.refuses_closed_networks(&sandbox.dir);
    assert!(is_open || inside.lines().skip(1).all(|line| line.ends_with(" lo")), "{inside}");

    berth("stop two").ok();
    assert_eq!(client.ask("tcp 127.0.0.1 8002"), REFUSED);
    assert_eq!(client.ask("bind 0.0.0.0 8002"), "bound");
    write(sandbox.dir.join("compose.yaml"), &compose("8003:7000"));
    berth("up").ok();
    assert_eq!(client.ask("tcp 127.0.0.1 8003"), "two");
    assert_eq!(client.ask("tcp 127.0.0.1 8002"), REFUSED);
    assert_eq!(client.ask("held ::1 81"), "one");

    // Behind berth's back, the two get other addresses. On Docker they swap them.
    let mut containers = ["one", "two"].map(|name| format!("{}-{name}-1", sandbox.project));
    let address = |container: &String| {
        let network = format!("{}-agent-stack", sandbox.project);
        let format = format!("{{{{(index .NetworkSettings.Networks {network:?}).IPAddress}}}}");
        world.docker(&format!("inspect {container} -f")).arg(format).ok().stdout
    };
    containers.sort_by_key(address);
    let [lower, higher] = &containers;
    let before = address(lower);
    world.docker(&format!("stop {lower} {higher}")).ok();
    client.wait_for("tcp 127.0.0.1 81", REFUSED);
    world.docker(&format!("start {higher} {lower}")).ok();
    assert_ne!(address(lower), before);
    client.wait_for("tcp 127.0.0.1 8003", "two");
    client.wait_for("tcp ::1 81", "one");
    assert_eq!(client.ask("udp ::1 81"), "one");
    drop(client);

    // The relay goes with the agent's container, and the next run has one again.
    berth("run --network none -- python3 client.py").input("tcp 127.0.0.1 81").ok().prints(REFUSED);
    berth("run -- python3 client.py").input("tcp 127.0.0.1 81").ok().prints("one");
    assert_eq!(relays(&world, &sandbox.project).len(), 1);
    berth("stop").ok();
    assert_eq!(relays(&world, &sandbox.project), [""; 0]);
    berth("done --force").ok();
    assert_eq!(world.objects(), [""; 0]);
}
