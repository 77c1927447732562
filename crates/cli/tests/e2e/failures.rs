//! What each kind of failure leaves behind, and what `up` and `done` leave alone.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::world::{Sandbox, World, read, write};

const COMPOSE: &str = "x-base: &base {image: berth-example/base, init: true, stop_grace_period: 0s}
services:
  store:
    <<: *base
    command: httpd -f -p 80 -h /data
    ports: ['8080:80']
    volumes: ['data:/data', './files:/files']
  job:
    <<: *base
    command: sh -c 'echo last words of $$TOKEN; exit ${CODE:-0}'
    environment: [TOKEN]
    depends_on: [store]
  web:
    <<: *base
    command: sleep ${NAP:-600}
    ports: ['8081:81']
    depends_on: {job: {condition: service_completed_successfully}}
  debug: {<<: *base, command: sleep 600, profiles: [debug], volumes: [/scratch]}
volumes: {data: {}}";
const ENV: &str = "URL=http://localhost:8080\n";

fn world() -> World {
    World::new(&[
        ("compose.yaml", COMPOSE),
        ("infra.toml", "sandbox.secrets.TOKEN = 'hunter2'"),
        (".gitignore", ".env*\nfiles/\nbuild/\n*.txt"),
        (".env", ENV),
    ])
}

/// Each container's service, id and start time.
fn containers(world: &World, dir: &Path) -> Vec<String> {
    let ids = world.berth(dir, "compose ps -aq").ok().stdout;
    let format =
        r#"'{{index .Config.Labels "com.docker.compose.service"}} {{.Id}} {{.State.StartedAt}}'"#;
    let listed = world.docker(&format!("inspect -f {format} {ids}")).ok().stdout;
    let mut lines: Vec<_> = listed.lines().map(Into::into).collect();
    lines.sort();
    lines
}

fn script(path: PathBuf, body: &str) -> PathBuf {
    write(&path, &format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
    path
}

#[test]
fn a_failed_first_start_leaves_only_the_worktree() {
    let world = world();
    let failure = world.berth(&world.main, "new a").env("CODE", "3").exits(1);
    failure.says("`job` exited with").says("last words of [secret]").says("berth up --keep");
    let dir = world.root.join("app-a");
    assert_eq!(world.objects(), [""; 0]);
    assert_eq!(world.berth(&dir, "ls --json").ok().stdout.trim(), "[]");
    assert_eq!(world.home.join("slots").read_dir().unwrap().count(), 0);
    assert!(
        !read(dir.join(".env")).contains("localhost:8080"),
        "it must not lead to the main stack"
    );

    world.berth(&dir, "up --keep").env("CODE", "3").exits(1).says("berth logs");
    world.berth(&dir, "logs job").ok().prints("last words");
    assert_eq!(world.berth(&dir, "status --json").ok().json()["state"], "degraded");
}

#[test]
fn a_sandbox_that_has_run_keeps_its_data_through_edits_failures_and_a_lost_port() {
    let world = world();
    let first = world.sandbox("a");
    let dir = &first.dir;
    world.berth(dir, "exec store -- sh -c 'echo kept > /data/row'").ok();

    let before = containers(&world, dir);
    world.berth(dir, "up").ok();
    assert_eq!(containers(&world, dir), before);
    world.berth(dir, "up").env("NAP", "601").ok();
    let after = containers(&world, dir);
    assert!(after[..2] == before[..2] && after[2] != before[2], "{before:#?}{after:#?}");

    world.berth(dir, "up").env("CODE", "3").exits(1).says("no data was deleted");
    world.berth(dir, "status").ok().prints("degraded").prints("exited (3)");

    world.berth(dir, "stop").ok();
    let _stranger = TcpListener::bind(("127.0.0.1", first.port("store", 80))).unwrap();
    let moved = Sandbox::from(world.berth(dir, "up --json").ok().says("was taken").json());
    assert_ne!(moved.port("store", 80), first.port("store", 80));
    assert_eq!(moved.port("web", 81), first.port("web", 81));
    assert!(read(dir.join(".env")).contains(&format!("localhost:{}", moved.port("store", 80))));
    world.berth(dir, "exec store -- cat /data/row").ok().prints("kept");
}

#[test]
fn done_needs_no_compose_file_and_keeps_loose_files() {
    let world = world();
    let sandbox = world.sandbox("a");
    let dir = &sandbox.dir;
    world.berth(dir, "compose up -d debug").ok();
    world.berth(dir, "exec store -- sh -c 'mkdir /files/root && touch /files/root/file'").ok();
    write(dir.join("docs/notes.txt"), "ideas");
    write(dir.join(".env.local"), "A=1");
    write(dir.join("build/output"), "");
    fs::remove_file(dir.join("compose.yaml")).unwrap();

    let before = world.objects();
    world.berth(dir, "done").exits(1).says("uncommitted: compose.yaml");
    assert_eq!(world.objects(), before);

    world.commit(dir);
    let removed =
        world.berth(&world.main, "done a --json").env("BERTH_COMPOSE", "false").ok().json();
    let kept = Path::new(removed["kept_files"].as_str().unwrap());
    let listed = world.command(kept, "sh", "-c 'find . -type f | sort'").ok().stdout;
    assert_eq!(listed, "./.env.local\n./build/output\n./docs/notes.txt\n");
    assert_eq!(world.objects(), [""; 0]);
    assert!(!dir.exists());
    assert_eq!(world.git(&world.main, "worktree list").ok().stdout.lines().count(), 1);
}

#[test]
fn done_spares_the_main_checkout_and_a_later_worktree_at_the_same_path() {
    let world = world();
    world.berth(&world.main, "up --no-start").ok();
    world.berth(&world.main, "done --force").ok().says("and left");
    assert_eq!(read(world.main.join(".env")), ENV);

    let dir = world.sandbox("--no-start a").dir;
    world.git(&world.main, "worktree remove --force ../app-a").ok();
    world.git(&world.main, "worktree add -q ../app-a -b other").ok();
    world.berth(&world.main, "done a --force").ok();
    assert!(dir.join("compose.yaml").exists());
}

#[test]
fn the_audit_stops_a_stack_whose_override_misses_a_port() {
    let world = world();
    let tamper = r#"for file in "$BERTH_HOME"/slots/*/override.yml; do
        [ -f "$file" ] && sed -i.bak -e 's/published: "[0-9]*", target: 81/published: "8081", target: 81/' "$file"
    done
    exec docker compose "$@""#;
    let compose = script(world.root.join("compose"), tamper);
    let failure = world.berth(&world.main, "new a --keep").env("BERTH_COMPOSE", compose).exits(1);
    failure.says("not isolated").says("web publishes port 8081");
    let status = world.berth(&world.main, "status --json --sandbox a").ok().json();
    assert!(
        status["services"].as_array().unwrap().iter().all(|s| s["state"] == "created"),
        "{status}"
    );
}

#[test]
fn a_missing_prerequisite_gives_one_message_and_makes_nothing() {
    let world = world();
    let old = script(
        world.root.join("old"),
        "case \"$*\" in *--short*) echo 1.29.2;; *) echo docker-compose version 1.29.2;; esac",
    );
    let none = format!("unix://{}/none.sock", world.root.display());
    let cases =
        [("DOCKER_HOST", none.into()), ("BERTH_COMPOSE", old), ("BERTH_COMPOSE", "absent".into())];
    let messages = cases.map(|(name, value): (_, PathBuf)| {
        world.berth(&world.main, "new a").env(name, value).exits(1).stderr
    });
    insta::assert_snapshot!(world.tidy(&messages.join("\n")));
    assert!(!world.root.join("app-a").exists() && !world.home.join("slots").exists());
}

#[test]
fn compose_is_asked_its_version_once_and_again_when_it_fails() {
    let (world, name) = (world(), "BERTH_COMPOSE");
    let counting = r#"[ "$1" != version ] || echo asked >>"$0.log"; exec docker compose "$@""#;
    let compose = script(world.root.join("compose"), counting);
    world.berth(&world.main, "new a --no-start").ok();
    for _ in 0..2 {
        world.berth(&world.main, "compose --sandbox a config -q").env(name, &compose).ok();
    }
    assert_eq!(fs::read_to_string(world.root.join("compose.log")).unwrap(), "asked\n");

    script(compose.clone(), r#"[ "$1" = version ] && echo 1.29.2"#);
    world.berth(&world.main, "up --sandbox a").env(name, &compose).exits(1).says("Compose 1.29.2");
}

#[test]
fn a_socket_that_is_closed_to_the_user_gives_one_message() {
    use std::os::unix::process::CommandExt;
    const NOBODY: u32 = 65_534;

    let world = world();
    let socket = world.root.join("closed.sock");
    let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    fs::set_permissions(&socket, Permissions::from_mode(0o000)).unwrap();
    // No mode keeps root out, so root runs a copy of berth as another user.
    let berth = world.root.join("berth");
    world.command(&world.root, "cp", "").arg(env!("CARGO_BIN_EXE_berth")).arg(&berth).ok();
    let mut run = world.command(&world.main, berth, "new a").env("HOME", &world.root);
    if rustix::process::geteuid().is_root() {
        world.command(&world.root, "chown", &format!("-R {NOBODY} .")).ok();
        run.command.uid(NOBODY).gid(NOBODY);
    }
    let failure = run.env("DOCKER_HOST", format!("unix://{}", socket.display())).exits(1);
    insta::assert_snapshot!(world.tidy(&failure.stderr));
}
