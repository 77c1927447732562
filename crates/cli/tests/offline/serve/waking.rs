//! Parking, and what a request starts.

use std::collections::BTreeSet;
use std::fs::File;
use std::time::{Duration, SystemTime};

use super::WEB;
use super::server::{APP, AS_BROWSER, Serve, name_of, park, status_of};
use crate::processes::Project;
use crate::processes::project::wait_until;
use crate::world::{read, write};

#[test]
fn many_requests_start_what_was_parked_once_and_nothing_else() {
    let config = "web = { run = 'echo web >> started.pid; exec perl app.pl $PORT', port = 'PORT' }\n\
        job = { run = 'echo job >> started.pid; exec sleep 600' }\n";
    let project = Project::new(config, &[APP]);
    let sandbox = project.start("a");
    let name = name_of(&sandbox, "web");
    project.berth(&sandbox.dir, "stop job").ok();
    park(&project, &sandbox);

    let settings = sandbox.dir.join("infra.toml");
    write(&settings, &read(&settings).replace("echo web", "echo edited"));
    write(sandbox.dir.join("started.pid"), "");
    let serve = Serve::start(&project, "");
    project.berth(&sandbox.dir, "ls").ok().prints("parked");
    let servers = serve.get_100_at_once(name).into_iter().map(|reply| reply.is(200, "").body);
    let servers: BTreeSet<_> =
        servers.map(|body| body.split(' ').nth(1).unwrap().to_owned()).collect();
    assert_eq!(servers.len(), 1);
    assert_eq!(read(sandbox.dir.join("started.pid")), "web\n");

    assert_eq!(serve.kill(), format!("woke {}\n", sandbox.project));
    let status = status_of(&project, &sandbox);
    assert_eq!((&status["state"], &status["parked"]), (&"running".into(), &false.into()));
}

#[test]
fn an_idle_sandbox_is_parked_and_a_browser_sees_it_wake() {
    let project = Project::new(WEB, &[APP]);
    let sandbox = project.start("a");
    let name = name_of(&sandbox, "web");
    let serve = Serve::start(&project, "--park-after 1s");
    wait_until(|| status_of(&project, &sandbox)["parked"] == true);
    assert_eq!(status_of(&project, &sandbox)["state"], "stopped");
    drop(serve);

    let serve = Serve::start(&project, "");
    serve.request(name, "GET /", AS_BROWSER).is(503, "Waking `a`");
    wait_until(|| serve.request(name, "GET /", AS_BROWSER).status == 200);

    let requested = File::open(sandbox.slot_dir.join("requested")).unwrap();
    drop(serve);
    // Only the latest sign is named, and the kernel has a trace of the connection too.
    requested.set_modified(SystemTime::now() + Duration::from_secs(3600)).unwrap();
    let stop = || project.berth(&project.main, "stop --idle 1h").ok();
    wait_until(|| stop().stderr.contains("it got a request"));
}

#[test]
fn stopping_a_parked_sandbox_keeps_it_down() {
    let project = Project::new(WEB, &[APP]);
    let sandbox = project.start("a");
    let serve = Serve::start(&project, "");
    for stop in ["stop", "stop web", "stop --all"] {
        project.berth(&sandbox.dir, "up").ok();
        park(&project, &sandbox);
        project.berth(&sandbox.dir, stop).ok();
        serve.get(name_of(&sandbox, "web")).is(503, "is not running (stopped)");
    }
}

#[test]
fn a_request_runs_no_code_that_has_lost_its_trust() {
    let project = Project::new(WEB, &[APP]);
    let sandbox = project.start("a");
    park(&project, &sandbox);
    project
        .git(&sandbox.dir, "commit -q --allow-empty -m change")
        .env("GIT_AUTHOR_EMAIL", "other@example.test")
        .env("GIT_COMMITTER_EMAIL", "other@example.test")
        .ok();

    let serve = Serve::start(&project, "");
    serve.get(name_of(&sandbox, "web")).is(503, "run: berth trust");
    assert_eq!(status_of(&project, &sandbox)["services"][0]["state"], "untrusted");
}
