//! Ending all that a process has started, and nothing else.

use std::fs;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::project::{entry, get, wait_until};
use super::{Project, WEB};
use crate::world::{Sandbox, read, write};

/// Starts a child, and an orphan with a session of its own and no variables. It notes a `SIGTERM`.
const FAMILY: &str = "\
trap 'echo > asked.pid; exit' TERM
sleep 600 & echo $! > child.pid
env -i /usr/bin/perl -MPOSIX -e 'fork and exit; setsid; open F, q(>orphan.pid); print F $$; close F; sleep 600'
echo $$ > parent.pid
wait
";

/// The ids of the processes of [`FAMILY`].
fn family(sandbox: &Sandbox) -> Vec<String> {
    let file = |name: &str| fs::read_to_string(sandbox.dir.join(format!("{name}.pid")));
    let names = &["parent", "child", "orphan"][..if cfg!(target_os = "linux") { 3 } else { 2 }];
    wait_until(|| names.iter().all(|name| file(name).is_ok_and(|id| !id.is_empty())));
    names.iter().map(|name| file(name).unwrap().trim().to_owned()).collect()
}

fn runs(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "state=", "-p", pid]).output().unwrap().stdout;
    state.first().is_some_and(|state| *state != b'Z')
}

#[test]
fn stop_done_and_gc_each_end_one_whole_tree() {
    let project = Project::new("all = { run = 'sh family.sh' }", &[("family.sh", FAMILY)]);
    let [a, b, c] = ["a", "b", "c"].map(|branch| project.start(branch));
    let families = [&a, &b, &c].map(family);
    let running = || families.each_ref().map(|pids| pids.iter().filter(|pid| runs(pid)).count());
    let all = families[0].len();

    assert_eq!(project.berth(&a.dir, "stop --json").ok().json()["state"], "stopped");
    assert_eq!(running(), [0, all, all]);
    assert!(a.dir.join("asked.pid").exists());

    write(b.dir.join("unsaved"), "");
    project.berth(&project.main, "done b").output().says("unsaved");
    assert_eq!(running(), [0, all, all]);
    project.berth(&project.main, "done b --force").ok();
    assert_eq!(running(), [0, 0, all]);
    assert!(!b.dir.exists() && !b.slot_dir.exists());

    project.git(&project.main, "worktree remove --force").arg(&c.dir).ok();
    project.berth(&project.main, "gc").ok();
    assert_eq!(running(), [0, 0, 0]);
}

#[test]
fn a_tree_outlives_a_killed_supervisor_and_a_stranger_with_its_id_is_spared() {
    let project = Project::new(WEB, &[]);
    let a = project.start("a");
    let port = a.port("web", project.port);
    let web = || entry(&project, &a.dir, "web");
    let supervisor = web()["process"]["supervisor"].as_i64().unwrap();
    assert!(supervisor > 1);
    kill_process(Pid::from_raw(supervisor.try_into().unwrap()).unwrap(), Signal::KILL).unwrap();
    wait_until(|| web()["state"] == "unhealthy");

    let mut stranger = Command::new("sleep").arg("600").spawn().unwrap();
    let report = a.slot_dir.join("processes/web/report.json");
    write(&report, &read(&report).replace(&supervisor.to_string(), &stranger.id().to_string()));
    assert_eq!(web()["process"]["supervisor"], json!(null));

    let before = get(port, "/");
    project.berth(&a.dir, "up").ok();
    let after = get(port, "/");
    assert!(before.starts_with("a ") && after.starts_with("a ") && before != after);
    project.berth(&a.dir, "stop").ok();
    assert_eq!(get(port, "/"), "");
    assert_eq!(stranger.try_wait().unwrap(), None);
    stranger.kill().unwrap();
    stranger.wait().unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn a_visitor_is_use_and_a_busy_worker_is_not() {
    use std::net::TcpStream;

    let busy = "busy = { run = 'while :; do date | tee work.pid; sleep 0.1; done' }";
    let project = Project::new(&format!("{WEB}{busy}"), &[]);
    let [idle, visited] = ["idle", "visited"].map(|branch| project.start(branch));
    let states =
        |of: &Sandbox| ["web", "busy"].map(|name| entry(&project, &of.dir, name)["state"].take());
    project.berth(&project.main, "stop --idle 1h --json").ok().prints("[]");

    let _visit = TcpStream::connect(("127.0.0.1", visited.port("web", project.port))).unwrap();
    project.berth(&project.main, "stop --idle 1ms").ok().says("has a connection");
    assert_eq!(states(&idle), ["stopped", "stopped"]);
    assert_eq!(states(&visited), ["running", "running"]);
}

#[test]
fn one_that_ignores_the_request_is_killed() {
    let stubborn = "stubborn = { run = \"trap '' TERM; echo $$ > own.pid; sleep 600\" }";
    let project = Project::new(stubborn, &[]);
    let a = project.start("a");
    let file = a.dir.join("own.pid");
    wait_until(|| fs::read_to_string(&file).is_ok_and(|id| id.ends_with('\n')));
    project.berth(&project.main, "stop --all").ok().says("stopped `a`");
    assert!(!runs(read(&file).trim()));
}
