//! Starting processes, and what berth shows of them.

use std::net::TcpListener;

use serde_json::json;

use super::project::{SERVER, entry, get, wait_until};
use super::{Project, WEB};
use crate::integrations::client::Client;
use crate::world::{Sandbox, World, read, write};

const HEALTH: &str = "[sandbox.health]\nservice = 'web'\nendpoint = '/'\n";

#[test]
fn each_branch_has_its_own_server_which_shows_like_a_service() {
    let more = "worker = { run = ['sleep', '600'] }\n[sandbox.secrets]\nTOKEN = 'generate://'\n";
    let project = Project::new(&format!("{WEB}{more}{HEALTH}"), &[]);
    let (a, b) = (project.start("a"), project.start("b"));
    let port = a.port("web", project.port);
    let answer = get(port, "/");
    assert!(answer.starts_with("a "), "{answer}");
    assert!(get(b.port("web", project.port), "/").starts_with("b "));

    let berth = |words: &str| project.berth(&a.dir, words).ok();
    assert_eq!(a.status["state"], "running");
    berth("status").prints("web (host)").prints(&format!("http://localhost:{port}"));
    berth("ls --memory --disk").prints("2/2");
    berth("env").prints(&format!("BERTH_PORT_WEB={port}"));
    assert_eq!(berth("logs").stdout, "web | listening with [secret]\n");
    project.berth(&a.dir, "exec web -- true").output().says("a process on the host");
    project.berth(&a.dir, "logs wbe").exits(2).says("web, worker");

    let client = Client::connect(project.berth(&b.dir, "mcp --sandbox b"));
    assert_eq!(client.ok("status", json!({}))["services"][0]["on_host"], true);
    let logs = client.ok("logs", json!({"services": ["web"]}));
    assert_eq!(logs["logs"][0]["text"], "listening with [secret]\n");

    // Only what is named, or has changed, is started again.
    berth("up");
    berth("restart worker");
    berth("stop worker");
    assert_eq!(entry(&project, &a.dir, "worker")["state"], "stopped");
    berth("ls").prints("1/2");
    berth("up web").prints("`a` is partly running, with `worker` stopped");
    assert_eq!(entry(&project, &a.dir, "worker")["state"], "stopped");
    assert_eq!(get(port, "/"), answer);
    berth("restart web");
    let restarted = get(port, "/");
    assert!(restarted.starts_with("a ") && restarted != answer, "{restarted}");

    write(a.dir.join(".env"), "DATABASE=other\n");
    berth("up");
    assert_ne!(get(port, "/"), restarted);
    let restarted = get(port, "/");
    berth("up");
    assert_eq!(get(port, "/"), restarted);

    let config = a.dir.join("infra.toml");
    write(&config, &(read(&config).replace("worker", "other") + "\n[sandbox.env]\nMODE = 'new'\n"));
    berth("up");
    assert_ne!(get(port, "/"), restarted);
    assert_eq!(entry(&project, &a.dir, "worker"), json!(null));
    assert_eq!(entry(&project, &a.dir, "other")["state"], "running");
}

#[test]
#[cfg(target_os = "linux")]
fn a_fixed_port_is_the_sandboxs_own_also_when_started_from_a_shell() {
    let project = Project::new("web = { run = 'perl server.pl ORIGINAL', port = 'PORT' }", &[]);
    let _main_stack = TcpListener::bind(("127.0.0.1", project.port)).unwrap();
    let a = project.start("a");
    let port = a.port("web", project.port);
    assert!(get(port, "/").starts_with("a "));

    let restart = project.berth(&a.dir, "shell --").arg(env!("CARGO_BIN_EXE_berth"));
    restart.arg("restart").ok();
    assert!(get(port, "/").starts_with("a "));
}

#[test]
fn only_a_strangers_hold_moves_the_port() {
    let project = Project::new(WEB, &[]);
    let a = project.start("a");
    let port = a.port("web", project.port);
    let up =
        || Sandbox::from(project.berth(&a.dir, "up --json").ok().json()).port("web", project.port);
    assert_eq!(up(), port);

    project.berth(&a.dir, "stop").ok();
    let mut own = project.berth(&a.dir, &format!("shell -- perl server.pl {port}")).spawn();
    wait_until(|| !get(port, "/").is_empty());
    project.berth(&a.dir, "up").exits(1).says(&format!("has its port {port}"));
    get(port, "/crash");
    own.wait().unwrap();

    let _stranger = TcpListener::bind(("127.0.0.1", port)).unwrap();
    let moved = up();
    assert_ne!(moved, port);
    assert!(get(moved, "/").starts_with("a "));
}

#[test]
fn a_process_that_does_not_come_up_says_why_and_the_others_run() {
    let more = "\
broken = { run = 'echo no such module; exit 3' }
deaf = { run = 'perl server.pl 0', port = 'OTHER', timeout = 3 }
job = { run = 'true' }
lost = { run = 'true', dir = 'gone' }
unknown = { run = ['no-such-program'] }
";
    let project = Project::new(&format!("{WEB}{more}"), &[]);
    let config = project.main.join("infra.toml");
    write(&config, &read(&config).replace("[processes]", "OTHER = 9\n[processes]"));
    project.commit(&project.main);

    let (ran, a) = project.fail_to_start();
    ran.says("`broken` exited with code 3")
        .says("no such module")
        .says("`deaf` was not ready within 3 s")
        .says("and not on its port")
        .says("there is no folder")
        .says("cannot run no-such-program");
    assert_eq!(a.status["state"], "degraded");
    let states =
        ["broken", "deaf", "job", "web"].map(|name| entry(&project, &a.dir, name)["state"].take());
    assert_eq!(states, ["exited", "starting", "completed", "running"]);
}

#[test]
fn a_crash_starts_it_again_unless_the_code_now_needs_trust() {
    let project = Project::new(&format!("{WEB}{HEALTH}"), &[]);
    let a = project.start("a");
    let port = a.port("web", project.port);
    let web = || entry(&project, &a.dir, "web");

    get(port, "/crash");
    wait_until(|| web()["state"] == "running" && web()["process"]["restarts"] == 1);
    project.berth(&a.dir, "logs web").ok().prints("exited with code 7; starting it again");

    let commit = project.git(&a.dir, "commit -q --allow-empty -m theirs");
    commit.env("GIT_AUTHOR_EMAIL", "other@example.test").ok();
    get(port, "/crash");
    wait_until(|| web()["state"] == "untrusted");
    project.berth(&a.dir, "up").ok().says("starting `web` needs your trust");
    assert_eq!((web()["state"].take(), get(port, "/")), (json!("untrusted"), String::new()));

    project.berth(&a.dir, "trust").ok();
    project.berth(&a.dir, "up").ok();
    assert!(get(port, "/").starts_with("a "));
}

#[test]
fn it_starts_after_the_steps_and_again_with_new_packages() {
    let config = "\
web = { run = 'TOKEN=$(cat packages/version) perl server.pl $PORT', port = 'PORT' }
[[setup]]
name = 'packages'
run = 'test -s lock && mkdir -p packages && cp lock packages/version'
inputs = ['lock']
outputs = ['packages']
";
    let project = Project::new(config, &[("lock", "")]);
    let (_, a) = project.fail_to_start();
    assert_eq!(entry(&project, &a.dir, "web")["state"], "missing");

    for version in ["one", "two"] {
        write(a.dir.join("lock"), version);
        project.berth(&a.dir, "up").ok();
    }
    project.berth(&a.dir, "up").ok();
    let log = project.berth(&a.dir, "logs web").ok().stdout;
    assert_eq!(log, "listening with one\nlistening with two\n");
}

#[test]
fn a_log_is_bounded_and_can_be_followed_to_its_end() {
    let flood = "flood = { run = ['perl', '-e', 'print \"x\" x 999, \"\\n\" for 1..20000; print \"end\"'] }";
    let project = Project::new(flood, &[]);
    let a = project.start("a");
    let followed = project.berth(&a.dir, "logs --follow --tail 1 flood").ok().stdout;
    assert!(followed.ends_with("end\n"));

    let kept = project.berth(&a.dir, "logs flood").ok().stdout;
    assert!((3 << 20..8 << 20).contains(&kept.len()), "{}", kept.len());
    assert_eq!(project.berth(&a.dir, "logs --tail 1 flood").ok().stdout, "end\n");
}

#[test]
fn plain_compose_is_said_to_lack_only_variables_that_it_uses() {
    for (ports, is_said) in [("5432:5432", false), ("${PORT:-3000}:80", true)] {
        let compose = format!("services:\n  db: {{image: db, ports: ['{ports}']}}\n");
        let config = ("infra.toml", "[sandbox.ports]\nPORT = 3000\n");
        let world = World::offline(&[("compose.yaml", &compose), config]);
        let said = world.berth(&world.main, "new --no-start a").ok().stderr;
        assert_eq!(said.contains("lacks this sandbox's variables"), is_said, "{said}");
    }
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let compose = "\
services:
  app: {build: ., image: app, ports: ['8000:80']}
  jobs: {image: app}
  inner: {image: inner, expose: [80]}
";
    for (processes, expected) in [
        ("x = { run = 'x', port = 'PROT' }", "did you mean `PORT`?"),
        ("x = { run = 'x', replaces = 'ap' }", "did you mean `app`?"),
        ("inner = { run = 'x' }", "publishes no fixed TCP port"),
        (
            "x = { run = 'x', port = 'PORT' }\ny = { run = 'y', port = 'PORT' }",
            "both have the port",
        ),
        (
            "jobs = { run = 'x' }\n[[teardown]]\nrun = 'x'\nservice = 'jobs'",
            "nothing can run in it",
        ),
        ("app = { run = 'x' }", "another service needs the image of `app`"),
    ] {
        let config = format!("[sandbox.ports]\nPORT = 3000\n[processes]\n{processes}");
        let files = [
            ("compose.yaml", compose),
            ("Dockerfile", "FROM base"),
            ("infra.toml", &config),
            SERVER,
        ];
        let world = World::offline(&files);
        let ran = world.berth(&world.main, "new --no-start a").output().says(expected);
        assert_ne!(ran.code, Some(0));
    }
}
