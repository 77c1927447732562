//! `berth run`, from inside its container. Each guard is also shown to make the difference.

mod git;
mod images;
mod keys;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::world::{MainStack, Ran, Run, TestEngine, World, read, write};

const IMAGE: &str = "berth-example/base";
const AGENT: &str = "[agent]\nimage = 'berth-example/base'\n";
const STACK: &str = "services:
  db:
    image: berth-example/postgres
    environment: {POSTGRES_PASSWORD: test}
    expose: [5432]
    healthcheck: {test: pg_isready -h 127.0.0.1, interval: 1s, retries: 120}
    stop_grace_period: 0s
";
const WEB: &str = "services:
  web:
    image: berth-example/base
    command: busybox httpd -f -p 80
    init: true
    stop_grace_period: 0s
";

/// `berth run FLAGS -- sh -c SCRIPT`.
fn sh(world: &World, dir: &Path, flags: &str, script: &str) -> Run {
    world.berth(dir, &format!("run {flags} -- sh -c")).arg(script)
}

/// A script that prints the name of each check that succeeds.
fn probe(checks: &[(&str, &str)]) -> String {
    let lines =
        checks.iter().map(|(name, test)| format!("({test}) >/dev/null 2>&1 && echo {name}\n"));
    lines.chain(["true".to_owned()]).collect()
}

/// A check that a server takes a connection. After this request, any of them hangs up.
fn answers(host: &str, port: &str) -> String {
    format!(r"printf 'GET / HTTP/1.0\r\n\r\n' | nc -w 2 {host} {port}")
}

fn passed(run: Run) -> String {
    run.ok().stdout.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The same script in a container with Docker's defaults, whose root owns the tests' files.
fn unguarded(world: &World, flags: &str, mounted: &Path, script: &str) -> Run {
    let run = world
        .docker(&format!("run --rm --userns host {flags} -v"))
        .arg(format!("{0}:{0}", mounted.display()));
    run.arg(IMAGE).arg("sh").arg("-c").arg(script)
}

#[test]
fn the_agent_reaches_its_own_services_and_no_others() {
    let published = format!("{WEB}    network_mode: bridge\n    ports: [80]\n");
    let world =
        World::new(&[("compose.yaml", STACK), ("infra.toml", AGENT), ("main.yaml", &published)]);
    let (own, other) = std::thread::scope(|scope| {
        let other = scope.spawn(|| world.sandbox("other"));
        (world.sandbox("own"), other.join().unwrap())
    });
    if world.refuses_closed_networks(&own.dir) {
        return;
    }
    let main_project = format!("{}-main", own.project);
    let main = MainStack::up(&world, &format!("-p {main_project} -f main.yaml"));
    let port =
        main.compose("port web 80").ok().stdout.trim().rsplit(':').next().unwrap().to_owned();
    let address = |container: &str, field: &str| {
        let format = format!("{{{{range .NetworkSettings.Networks}}}}{{{{.{field}}}}}{{{{end}}}}");
        world.docker(&format!("inspect {container} -f")).arg(format).ok().stdout.trim().to_owned()
    };
    let other_db = address(&format!("{}-db-1", other.project), "IPAddress");
    // This is where a container finds the port that the main stack's container publishes.
    let gateway = address(&format!("{}-web-1", main_project), "Gateway");

    let script = probe(&[
        ("own", &answers("db", "5432")),
        ("other", &answers(&other_db, "5432")),
        ("main", &answers(&gateway, &port)),
        ("route", "ip route | grep default"),
    ]);
    assert_eq!(passed(sh(&world, &own.dir, "", &script)), "own");
    assert_eq!(passed(sh(&world, &own.dir, "--network none", &script)), "");
    let open = passed(sh(&world, &own.dir, "--network open", &script));
    // Rootless Docker publishes ports outside the namespace that has the gateways.
    let end = if TestEngine::current() == TestEngine::Rootless { "route" } else { "main route" };
    assert!(open.starts_with("own") && open.ends_with(end), "{open}");
    let on_theirs = format!("--network {}_default", other.project);
    let script = probe(&[("other", &answers(&other_db, "5432"))]);
    assert_eq!(passed(unguarded(&world, &on_theirs, &own.dir, &script)), "other");
}

#[test]
fn a_run_under_way_finds_a_service_that_up_replaced() {
    let world = World::new(&[("compose.yaml", WEB), ("infra.toml", AGENT)]);
    let sandbox = world.sandbox("a");
    if world.refuses_closed_networks(&sandbox.dir) {
        return;
    }
    let script = &format!("echo ready; read go; {}", answers("web", "80"));
    let mut run = sh(&world, &sandbox.dir, "", script).spawn();
    BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();

    write(sandbox.dir.join("compose.yaml"), &format!("{WEB}    environment: [A=b]\n"));
    world.berth(&sandbox.dir, "up").ok();
    run.stdin.as_mut().unwrap().write_all(b"go\n").unwrap();
    let ran = Ran::from(run).says("a hosted agent needs");
    assert_eq!(ran.code, Some(0), "{ran:?}");

    let registry: Value = serde_json::from_str(&read(world.home.join("registry.json"))).unwrap();
    let inspect = format!("network inspect {}-agent-stack", sandbox.project);
    let subnet = &world.docker(&inspect).ok().json()[0]["IPAM"]["Config"][0]["Subnet"];
    let claims = registry["slots"][0]["subnets"].as_array().unwrap();
    assert!(claims.iter().any(|claim| claim["subnet"] == *subnet), "{subnet} in {claims:?}");

    world.berth(&sandbox.dir, "stop").ok();
    let running = format!("ps -q --filter label=berth.sandbox={}", sandbox.project);
    assert_eq!(world.docker(&running).ok().stdout, "");
    world.berth(&world.main, "done a --force").ok();
    assert_eq!(world.objects(), [""; 0]);
}

#[test]
fn the_container_is_locked_down_and_has_what_it_is_given() {
    let infra = "[sandbox.secrets]\nGIVEN = 'cmd://echo given'\nKEPT = 'kept'
[agent]\nbuild = 'agent'\nprocesses = 32\nsecrets = ['GIVEN']\nenv = {WHO = '{name}', A = 1}
hide = ['private']\nplugins = ['../tools']\nmounts = ['../tools:/tools:ro']\n";
    let dockerfile = format!("FROM {IMAGE}\nRUN touch /built\n");
    let world = World::new(&[
        ("infra.toml", infra),
        ("agent/Dockerfile", &dockerfile),
        ("private/key", "key"),
        ("../tools/tool", "tool"),
    ]);
    // The main checkout has no Compose project, and no sandbox yet.
    let script = "echo $GIVEN,$KEPT,$WHO,$A,$HOST; cat /tools/tool /plugins/*/tool; ls /built";
    let given = sh(&world, &world.main, "-e A=2", script).env("HOST", "host");
    assert_eq!(passed(given), "given,,main,2, tooltool/built");

    let main = world.main.display();
    let script = probe(&[
        ("capabilities", "grep '^Cap' /proc/self/status | grep -v ':.0*$'"),
        ("privileges", "grep 'NoNewPrivs:.0' /proc/self/status"),
        ("root", "touch /usr/new"),
        ("hooks", &format!("touch '{main}/.git/hooks/new'")),
        ("config", &format!("touch '{main}/.git/config'")),
        ("private", &format!("cat '{main}/private/key'")),
        ("processes", "for i in $(seq 40); do sleep 9 & done"),
    ]);
    let unlimited = if TestEngine::current().has_limits() { "" } else { "processes" };
    assert_eq!(passed(sh(&world, &world.main, "", &script)), unlimited);
    assert_eq!(
        passed(unguarded(&world, "--network none", &world.main, &script)),
        "capabilities privileges root hooks config private processes"
    );

    write(world.main.join("infra.toml"), &format!("{AGENT}mounts = ['.:/again']\n"));
    world.berth(&world.main, "trust").ok();
    sh(&world, &world.main, "", "true").exits(125).says("would make").says(".git writable");
    world.berth(&world.main, "done").ok();
    assert_eq!(world.objects(), [""; 0]);
}

#[test]
fn git_works_as_far_as_allowed_and_its_controls_are_out_of_reach() {
    let world = World::new(&[("infra.toml", AGENT), ("hooks/post-merge", ""), ("../lib/a", "")]);
    let (main, lib) = (&world.main, world.root.join("lib"));
    world.git(&lib, "init -q").ok();
    world.commit(&lib);
    world.git(main, "-c protocol.file.allow=always submodule add -q ../lib vendor/lib").ok();
    world.commit(main);
    world.git(main, "config core.hooksPath hooks").ok();
    let dir = world.sandbox("feat/a").dir;

    let (common, own) = (main.join(".git"), main.join(".git/worktrees/app-feat-a"));
    let places =
        format!("cd '{}'; c='{}'; g='{}'\n", dir.display(), common.display(), own.display());
    let controls = places
        + &probe(&[
            ("pointer", "test -f .git && : >> .git"),
            ("hooks", r#": >> "$c/hooks/pre-push""#),
            ("hooks-path", ": >> hooks/post-merge"),
            ("config", r#"test -f "$c/config" && : >> "$c/config""#),
            ("commondir", r#"test -f "$g/commondir" && : >> "$g/commondir""#),
            ("gitdir", r#"test -f "$g/gitdir" && : >> "$g/gitdir""#),
            ("mark", r#"touch -c "$g"/berth-*; test -w "$g"/berth-*"#),
            ("sub-pointer", ": >> vendor/lib/.git"),
            ("sub-config", r#": >> "$g/modules/vendor/lib/config""#),
            ("sub-folder", "mv vendor moved && mv moved vendor"),
        ]);
    let work = probe(&[
        ("read", "git status && git diff && git log && git -C vendor/lib log"),
        ("commit", "date > new && git add new && git commit -m inside"),
    ]);
    for (mode, works) in [("read", "read"), ("none", ""), ("commit", "read commit")] {
        write(dir.join("infra.toml"), &format!("{AGENT}git = '{mode}'\n"));
        world.berth(&dir, "trust").ok();
        assert_eq!(passed(sh(&world, &dir, "", &format!("{controls}\n{work}"))), works, "{mode}");
    }
    world.git(main, "log -1 --format=%s/%an feat/a").ok().prints("inside/test");
    assert_eq!(world.git(&dir, "status --short").ok().stdout, " M infra.toml\n");
    assert_eq!(
        passed(unguarded(&world, "--network none", &world.root, &controls)).split(' ').count(),
        10
    );
}

#[test]
fn runs_are_briefed_and_end_truthfully() {
    let world = World::new(&[("infra.toml", &format!("{AGENT}memory = '64m'\n"))]);
    let sh = |flags: &str, script: &str| sh(&world, &world.main, flags, script);
    let flags = r#"--events --session s1 --model m --agent-type t -m hi --system-prompt sp
        --resume r --token-from env://TOKEN --mcp-servers '{"a":{"url":"u"}}' --agents '{"b":{}}'"#;
    let script = "cat; env | grep -c hunter2; echo $BERTH_SESSION_ID $BERTH_MODEL \
                  $BERTH_AGENT_TYPE $BERTH_MCP_SERVERS >&2; exit 3";
    let ran = sh(flags, script).env("TOKEN", "hunter2").exits(3);
    let events: Vec<Value> = ran.stdout.lines().map(|l| serde_json::from_str(l).unwrap()).collect();
    let data = |kind: &str| &events.iter().find(|event| event["type"] == kind).unwrap()["data"];
    let payload = json!({
        "message": "hi", "token": "hunter2", "system_prompt": "sp", "resume_session_id": "r",
        "capabilities": {"mcp_servers": {"a": {"url": "u"}}, "agents": {"b": {}}, "plugin_dirs": []},
    });
    assert_eq!(
        [data("message"), data("stdout"), data("stderr")],
        [&payload, &json!("0\n"), &json!("s1 m t a\n")]
    );
    assert_eq!(events[0]["type"], "started");
    assert_eq!(events.last(), Some(&json!({"type": "exit", "code": 3, "outcome": "exited"})));

    let ran = sh("", "cat").input("{\"a\": 1}\nrest").ok();
    assert_eq!((&*ran.stdout, &*ran.stderr_of_run()), ("{\"a\": 1}\nrest", ""));
    let refused = sh("-m hi --token-from hunter2", "cat").exits(125).says("by reference");
    assert!(!refused.stderr.contains("hunter2"));
    sh("--timeout 0.5", "while echo; do sleep 0.1; done").exits(124);
    sh("--idle-timeout 0.5 --events", "sleep 600").exits(124).prints("\"idle\"");

    let mut run = sh("--events", "echo ready; sleep 600").spawn();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.contains("ready")).unwrap();
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert!(lines.last().unwrap().contains("\"cancelled\""));
    assert_eq!(run.wait().unwrap().code(), Some(130));

    let mut run = sh("", "sleep 600 & yes").spawn();
    drop(run.stdout.take());
    assert_eq!(run.wait().unwrap().code(), Some(141));
    sh("", "ps -o args | grep -x 'sleep 600'").exits(1);

    // Either watchdog is enough: the one in the container, and the one on the host.
    nothing_outlives_a_killed_run(&sh, ":", true);
    // It lingers for some seconds, and is no run.
    world.berth(&world.main, "done").ok();
    nothing_outlives_a_killed_run(&sh, KILL_WATCHDOG, false);
    if TestEngine::current().has_limits() {
        sh("", "exec tail /dev/zero").exits(137).says("64 MiB").says("[agent]");
    } else {
        sh("", "true").ok().says("no memory, no CPU, no process limit");
    }
}

#[test]
#[ignore = "slow: waits 20 s twice"]
fn a_command_ends_itself_only_if_it_has_no_watchdog() {
    let world = World::new(&[("infra.toml", AGENT)]);
    let sh = |flags: &str, script: &str| sh(&world, &world.main, flags, script);
    sh("", "sleep 23").ok();
    nothing_outlives_a_killed_run(&sh, KILL_WATCHDOG, true);
}

const KILL_WATCHDOG: &str = "dog=${dog#/proc/}; kill -9 ${dog%/*}";

/// Kills berth once its command has found the watchdog in the container, and has run `then`.
fn nothing_outlives_a_killed_run(sh: &dyn Fn(&str, &str) -> Run, then: &str, with_children: bool) {
    let find = "until dog=$(echo $BERTH_EXEC_MARK | grep -lsf - /proc/[0-9]*/cmdline); [ $dog ]
                do sleep 0.1; done";
    let script = format!("{find}; {then}; setsid sleep 601 & trap '' TERM; echo; sleep 601");
    let mut run = sh("--timeout 60s", &script).spawn();
    BufReader::new(run.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let children = read(format!("/proc/{0}/task/{0}/children", run.id()));
    assert_ne!(children, "");
    for child in children.split_whitespace().filter(|_| with_children) {
        let _ = kill_process(Pid::from_raw(child.parse().unwrap()).unwrap(), Signal::KILL);
    }
    run.kill().unwrap();
    run.wait().unwrap();
    sh("--timeout 60s", "while ps -o args | grep -qx 'sleep 601'; do sleep 0.1; done").ok();
}

/// The shared container is no sandbox's, so the world would leave it.
struct Shared<'a>(&'a World);

impl Drop for Shared<'_> {
    fn drop(&mut self) {
        self.0.berth(&self.0.root, "run --default --remove").output();
    }
}

#[test]
fn the_default_container_needs_no_repository() {
    let world = World::new(&[("../state/infra.toml", AGENT)]);
    let shared = Shared(&world);
    let sh = |id: &str, script: &str| {
        sh(&world, &world.root, &format!("--default --session {id}"), script)
    };
    let folder = sh("a", "echo mine > note; pwd").ok().stdout;
    sh("b", &format!("cat {}/note", folder.trim())).exits(1).says("Permission denied");
    sh("a", "cat note").ok().prints("mine");
    drop(shared);
    assert_eq!(world.objects(), [""; 0]);
}
