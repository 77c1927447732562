//! `berth ls`, and stopping many sandboxes at once.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::time::{Duration, SystemTime};

use super::{states, tiny};
use crate::world::{TestEngine, World, write};

#[test]
fn ls_has_a_line_a_sandbox_and_measures_on_request() {
    let compose = "\
services:
  app:
    image: berth-example/base
    init: true
    stop_grace_period: 0s
    command: sleep infinity
    volumes: [data:/data]
    ports: ['5432:5432', '9000-9005:9000-9005', '8080:80']
volumes: {data: {}}
";
    let world = World::new(&[("compose.yaml", compose)]);
    let sandbox = world.sandbox("feat/search");
    world.git(&sandbox.dir, "switch -q -c other").ok();
    write(sandbox.dir.join("draft.txt"), "");
    let fill = "head -c 3000000 /dev/urandom | tee /data/a > /b";
    world.berth(&sandbox.dir, "exec app -- sh -c").arg(fill).ok();

    let table = world.berth(&world.main, "ls").ok().stdout;
    let lines: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    let url = format!("http://localhost:{}", sandbox.port("app", 80));
    assert_eq!(lines.len(), 2, "{table}");
    assert_eq!(lines[0], ["BRANCH", "STATE", "HEALTH", "AGE", "URL"]);
    assert_eq!(lines[1][..5], ["feat/search", "(on", "other)", "running", "1/1"]);
    assert_eq!(lines[1][6..], [url.as_str(), "+7"]);
    assert!(table.lines().all(|line| line.len() <= 80), "{table}");

    let has_memory = TestEngine::current().has_limits();
    let measured = world.berth(&world.main, "ls --unsaved --memory --disk").ok();
    assert_eq!(measured.stdout.contains("MEMORY"), has_memory, "{measured:?}");
    assert_eq!(measured.stderr.contains("cannot measure"), !has_memory, "{measured:?}");
    let json = world.berth(&world.main, "ls --unsaved --memory --disk --json").ok().json();
    assert_eq!(json[0]["branch"], "other");
    assert_eq!(json[0]["unsaved"][0]["what"], "draft.txt");
    let is_measured = json[0]["memory_bytes"].as_u64().map(|it| (1..100_000_000).contains(&it));
    assert_eq!(is_measured, has_memory.then_some(true), "{json}");
    assert!((6_000_000..7_000_000).contains(&json[0]["disk_bytes"].as_u64().unwrap()), "{json}");
}

#[test]
#[ignore = "slow: a sandbox for each sign of use"]
fn only_sandboxes_without_a_sign_of_use_are_idle() {
    let world = tiny();
    let [_, edited, busy, visited] =
        ["idle", "edited", "busy", "visited"].map(|b| world.sandbox(b));
    world.berth(&busy.dir, "exec db -- true").ok();
    let ran = world.berth(&world.main, "stop --idle 1h --json").ok().prints("[]");
    ran.says("a container was started").says("a command was run in it");

    write(edited.dir.join("draft.txt"), "");
    let ahead = SystemTime::now() + Duration::from_secs(3600);
    File::open(edited.dir.join("draft.txt")).unwrap().set_modified(ahead).unwrap();
    let mut command = world.berth(&busy.dir, "exec db -- sh -c 'echo begun; cat'").spawn();
    BufReader::new(command.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    world.berth(&visited.dir, "exec web -- httpd -p 80").ok();
    let _visit = TcpStream::connect(("127.0.0.1", visited.port("web", 80))).unwrap();

    let ran = world.berth(&world.main, "stop --idle 1ms").ok();
    ran.says("a command is running").says("has a connection").says("worktree was changed");
    let expected = ["busy: running", "edited: running", "idle: stopped", "visited: running"];
    assert_eq!(states(&world), expected);
    command.wait().unwrap();

    world.berth(&world.main, "--sandbox busy stop --all").exits(2);
    let stopped = world.berth(&world.root, "stop --all --json").ok().json();
    assert_eq!(stopped.as_array().unwrap().len(), 3);
    assert!(states(&world).iter().all(|state| state.ends_with("stopped")));
}

#[test]
fn looking_for_edits_runs_no_git_inside_a_repository_that_an_agent_added() {
    let world = tiny();
    let (dir, ran) = (world.sandbox("a").dir, world.root.join("ran"));
    world.berth(&dir, "run --image berth-example/base --network none -- true").ok();
    let nested = dir.join("nested");
    write(nested.join("file"), "one");
    write(nested.join(".gitattributes"), "file filter=mark");
    world.git(&nested, "init -q").ok();
    world.commit(&nested);
    world.commit(&dir);
    world.git(&nested, "config filter.mark.clean 'touch ../../ran; cat'").ok();
    write(nested.join("file"), "two");

    world.berth(&world.main, "stop --idle 1h").ok();
    assert!(!ran.exists());
    world.git(&dir, "status").ok();
    assert!(ran.exists(), "the filter shows when it is run");
}
