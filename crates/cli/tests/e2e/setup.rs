//! `[[setup]]` and `[[teardown]]`.

mod cut_short;
mod data;
mod on_host;
mod services;

use std::path::Path;

use crate::world::{World, read, write};

/// A stack whose "database" is the folder `/data`.
const COMPOSE: &str = "x-idle: &idle
  image: berth-example/base
  init: true
  stop_grace_period: 0s
  network_mode: none
  command: [sleep, '600']
  volumes: ['data:/data']
volumes: {data: {}}
services:
  db: *idle
";

/// Each run adds a line to `/data/runs`.
const MIGRATE_AND_SEED: &str = "
[[setup]]
name = 'migrate'
service = 'db'
run = 'echo migrate >> /data/runs'
inputs = ['migrations/']

[[setup]]
name = 'seed'
service = 'db'
run = 'echo seed >> /data/runs'
once = true
";

fn project(more_services: &str, settings: &str) -> World {
    World::new(&[
        ("compose.yaml", &format!("{COMPOSE}{more_services}")),
        ("infra.toml", settings),
        (".gitignore", "packages/\n*.local\n"),
        ("migrations/1.sql", ""),
    ])
}

/// The lines of `/data/runs`, with spaces between them.
fn runs(world: &World, dir: &Path) -> String {
    let listed = world.berth(dir, "exec db sh -c 'cat /data/runs; true'").ok();
    listed.stdout.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The state of a sandbox and of each step, as in `degraded: migrate failed, seed pending`.
fn states(world: &World, dir: &Path) -> String {
    let status = world.berth(dir, "status --json").ok().json();
    let steps = status["steps"].as_array().unwrap().iter();
    let steps: Vec<_> = steps.map(|each| format!("{} {}", each["name"], each["state"])).collect();
    format!("{}: {}", status["state"], steps.join(", ")).replace('"', "")
}

#[test]
fn a_step_runs_when_it_has_changed_and_a_failed_one_is_gone_on_from() {
    let settings = format!(
        "sandbox.secrets.TOKEN = 'generate://'
        [[setup]]
        name = 'packages'
        run = 'mkdir -p packages && cp packages.lock packages/ && echo ran >> ../host-runs'
        inputs = ['packages.lock']
        outputs = ['packages']
        [[setup]]
        name = 'check'
        run = 'echo \"token $TOKEN\"; test ! -e broken.local && berth exec db true && berth compose run --rm db true'
        inputs = ['*.local']
        {MIGRATE_AND_SEED}
        [[teardown]]
        run = 'test ! -e broken.local'
        [[teardown]]
        service = 'db'
        run = 'echo farewell; exit 3'
        name = 'last'"
    );
    let world = project("", &settings);
    write(world.main.join("packages.lock"), "1");
    world.commit(&world.main);
    let program = Path::new(env!("CARGO_BIN_EXE_berth")).parent().unwrap().display();
    let path = format!("{program}:{}", std::env::var("PATH").unwrap());
    let dir = &world.root.join("app-a");
    let berth = |words: &str| world.berth(dir, words).env("PATH", &path);
    let host_runs = || read(world.root.join("host-runs")).lines().count();

    world.berth(&world.main, "new a").env("PATH", &path).ok().says("seed: passed");
    assert_eq!((host_runs(), runs(&world, dir).as_str()), (1, "migrate seed"));
    assert!(!berth("up").ok().stderr.contains("passed"));

    write(dir.join("migrations/2.sql"), "");
    write(dir.join("broken.local"), "");
    let failed = berth("up --json").exits(1).says("the step `check` exited with code 1");
    let log = read(failed.json()["steps"][1]["log"].as_str().unwrap());
    let secrets = read(Path::new(failed.json()["slot_dir"].as_str().unwrap()).join(".env.secrets"));
    let token = secrets.trim().trim_start_matches("TOKEN=").trim_matches(['"', '\'']);
    assert!(log.starts_with("token ") && !log.contains(token) && !failed.stderr.contains(token));
    let degraded = "degraded: packages passed, check failed, migrate pending, seed passed";
    assert_eq!(states(&world, dir), degraded);
    berth("ls").ok().prints("check failed");

    std::fs::remove_file(dir.join("broken.local")).unwrap();
    berth("setup").ok();
    assert_eq!((host_runs(), runs(&world, dir).as_str()), (1, "migrate seed migrate"));

    write(dir.join("packages.lock"), "2");
    berth("up --no-setup").ok().prints("pending");
    berth("up").ok();
    assert_eq!((host_runs(), read(dir.join("packages/packages.lock")).as_str()), (2, "2"));
    berth("setup --force").ok();
    assert_eq!((host_runs(), runs(&world, dir).as_str()), (3, "migrate seed migrate migrate"));
    berth("setup migrat").exits(2).says("did you mean `migrate`?");

    assert!(!berth("done").exits(1).stderr.contains("farewell"), "unsaved work comes first");
    world.commit(dir);
    berth("done").exits(1).says("the teardown `last` exited with code 3").says("farewell");
    assert_eq!(runs(&world, dir), "migrate seed migrate migrate");
    write(dir.join("broken.local"), "");
    world.berth(&world.main, "done --force a").ok().says("test ! -e").says("farewell");
    assert!(!dir.exists());
}

#[test]
fn done_remembers_an_agents_branch_only_if_it_has_commits() {
    let world = World::new(&[("infra.toml", "[[setup]]\nname = 'host'\nrun = 'true'\n")]);
    for (name, has_work) in [("worked", true), ("idle", false)] {
        let dir = world.sandbox(name).dir;
        world.berth(&dir, "run --image berth-example/base -- true").ok();
        if has_work {
            world.commit(&dir);
        }
        world.berth(&world.main, "done").arg(name).ok();

        let dir = world.sandbox(name).dir;
        world.commit(&dir);
        world.berth(&dir, "trust --check").exits(has_work.into());
    }
}

#[test]
fn a_colleagues_code_waits_for_trust_and_the_stack_does_not() {
    let settings = format!(
        "[[setup]]\nname = 'packages'\nrun = 'mkdir packages'\noutputs = ['packages']\n\
         {MIGRATE_AND_SEED}\n[[teardown]]\nrun = 'touch ../torn-down'"
    );
    let world = project("", &settings);
    let dir = &world.sandbox("a --no-start").dir;
    let commit = || {
        let commit = world.git(dir, "commit -q --allow-empty -m change");
        commit.env("GIT_AUTHOR_EMAIL", "colleague@example.test").ok();
    };

    commit();
    world.berth(dir, "up").ok().says("the step `packages` needs your trust");
    assert_eq!(states(&world, dir), "running: packages untrusted, migrate passed, seed passed");
    world.berth(dir, "setup").exits(1).says("for lack of trust");
    assert!(!dir.join("packages").exists());

    world.berth(dir, "trust").ok();
    world.berth(dir, "setup").ok();
    assert!(dir.join("packages").exists());

    commit();
    world.berth(&world.main, "done a").ok().says("is skipped");
    assert!(!world.root.join("torn-down").exists());
}
