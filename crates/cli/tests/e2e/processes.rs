//! `[processes]` beside a stack: standing in for a service, and making way for an agent.

#[path = "../offline/processes/project.rs"]
pub(crate) mod project;

use serde_json::json;

use self::project::{SERVER, entry, get, unused_port, wait_until};
use crate::world::{Sandbox, World, read, write};

const FETCH: &str = "import urllib.request as r; print(r.urlopen('http://app').read().decode())";

/// `app` publishes `port`, and `client` needs it.
fn compose(port: u16) -> String {
    // Podman would split a word of `CMD` at its spaces.
    let check = format!("python3 -c {FETCH:?}");
    format!(
        "services:
  app:
    image: berth-example/python
    command: python3 -m http.server 80
    ports: ['{port}:80']
    healthcheck: {{test: 'true', interval: 1s}}
    stop_grace_period: 0s
  client:
    image: berth-example/python
    command: sleep 600
    depends_on: {{app: {{condition: service_healthy}}}}
    healthcheck: {{test: [CMD-SHELL, {check:?}], interval: 1s, retries: 30}}
    stop_grace_period: 0s
"
    )
}

#[test]
#[ignore = "slow: changes the stack several times"]
fn a_process_takes_a_services_place_and_gives_it_back() {
    let original = unused_port();
    let ports = format!("[sandbox.ports]\nPORT = {original}\n");
    let world = World::new(&[("compose.yaml", &compose(original)), ("infra.toml", &ports), SERVER]);
    let a = world.sandbox("a");
    let port = a.port("app", 80);
    let berth = |words: &str| world.berth(&a.dir, words);
    let up = || Sandbox::from(berth("up --json").ok().json());
    let fetch = || berth("exec client -- python3 -c").arg(FETCH).ok();

    let process = "[processes]\nweb = { run = 'perl server.pl $PORT', port = 'PORT' }\n";
    write(a.dir.join("infra.toml"), &format!("{ports}{process}"));
    let replaced = up();
    assert_eq!((replaced.port("web", 80), &replaced.status["state"]), (port, &json!("running")));
    assert_eq!(entry(&world, &a.dir, "web")["process"]["replaces"], json!(["app"]));
    assert_eq!(entry(&world, &a.dir, "app"), json!(null));
    let answer = get(port, "/");
    assert!(answer.starts_with("a "), "{answer}");
    fetch().prints(&answer);
    berth("logs app").ok().prints("listening");
    berth("status").ok().prints("web (host, for app)");

    berth("stop").ok();
    assert_eq!(get(port, "/"), "");
    berth("up web").ok();
    fetch().prints(&get(port, "/"));

    write(a.dir.join("infra.toml"), &ports);
    assert_eq!(up().port("app", 80), port);
    assert!(get(port, "/").contains("Directory listing"));

    // A server in the sandbox's shell keeps the port too.
    berth("stop app").ok();
    let mut server = berth(&format!("shell -- perl server.pl {port}")).spawn();
    wait_until(|| get(port, "/").starts_with("a "));
    berth("up").ok().says("so `app` does not publish it");
    berth("env").ok().prints(&format!("PORT={port}"));
    get(port, "/crash");
    server.wait().unwrap();
    assert_eq!(up().port("app", 80), port);
}

#[test]
#[ignore = "slow: starts a stack, a process and an agent"]
fn a_replaced_service_is_not_built_and_an_agents_run_stops_the_process() {
    let original = unused_port();
    let compose = compose(original).replacen("image: berth-example/python", "build: .", 1);
    let config = "[processes]\napp = { run = 'perl server.pl $BERTH_PORT_APP' }\n";
    let dockerfile = ("Dockerfile", "FROM berth-example/base\nRUN false\n");
    let world =
        World::new(&[("compose.yaml", &compose), ("infra.toml", config), dockerfile, SERVER]);
    let a = world.sandbox("a");
    let port = a.port("app", 80);
    let berth = |words: &str| world.berth(&a.dir, words);
    let run = |words: &str| berth(&format!("run --image berth-example/python {words}"));
    let state = || entry(&world, &a.dir, "app")["state"].take();
    assert_eq!(a.status["state"], "running");

    run("--keep-processes -- python3 -c").arg(FETCH).ok().prints(&get(port, "/"));
    let mut agent = run("-- sh -c").arg("echo up; read line; echo '#' >> server.pl").spawn();
    wait_until(|| state() == "stopped");
    berth("up app").output().says("what an agent is writing just now");
    assert_eq!(get(port, "/"), "");

    drop(agent.stdin.take());
    agent.wait().unwrap();
    assert!(read(a.dir.join("server.pl")).ends_with("#\n"));
    berth("up").ok().says("server.pl has changed since an agent began");
    assert_eq!((state(), get(port, "/")), (json!("untrusted"), String::new()));
    berth("trust").ok();
    berth("up").ok();
    assert!(get(port, "/").starts_with("a "));

    // Only the relay in the container of `app` is left.
    run("-- true").ok();
    berth("stop client").ok();
    assert_eq!(berth("status --json").ok().json()["state"], "stopped");

    berth("done --force").ok();
    assert_eq!((get(port, "/"), world.objects()), (String::new(), Vec::new()));
}

#[test]
#[ignore = "slow: waits for a health check that cannot pass"]
fn a_service_that_needs_an_untrusted_process_starts_and_fails_nothing() {
    let config = "[processes]\napp = { run = 'perl server.pl $BERTH_PORT_APP' }\n";
    let compose = compose(unused_port());
    let world = World::new(&[("compose.yaml", &compose), ("infra.toml", config), SERVER]);
    let a = world.sandbox("a");
    let berth = |words: &str| world.berth(&a.dir, words);
    berth("run --image berth-example/python -- sh -c").arg("echo '#' >> server.pl").ok();

    berth("stop").ok();
    for words in ["up", "restart client"] {
        berth(words).ok().says("`client` is not ready, and needs a process that is untrusted");
        berth("exec client true").ok();
    }
    berth("trust").ok();
    assert_eq!(berth("up --json").ok().json()["state"], "running");
}
