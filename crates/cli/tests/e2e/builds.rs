//! Built images: whose they are, when they are built again, and what is left of them.

mod order;
mod sharing;

use std::collections::BTreeSet;
use std::path::Path;

use crate::world::{Ran, TestEngine, World, eventually, read, write};

const BASE: &str = "x-base: &base\n  {command: sleep 600, init: true, stop_grace_period: 0s}\n";

/// A tag that only this test uses. Dropping it removes the image.
struct Tag<'a>(&'a World, String);

impl Drop for Tag<'_> {
    fn drop(&mut self) {
        self.0.docker("rmi").arg(&self.1).output();
    }
}

fn run(world: &World, dir: &Path, service: &str, script: &str) -> String {
    world.berth(dir, &format!("exec {service} -- sh -c")).arg(script).ok().stdout
}

/// Runs `up`, and returns whether it had anything for Compose to do.
fn up_builds(world: &World, dir: &Path) -> bool {
    let status = world.berth(dir, "up --json --timings").ok().json();
    status["timings"]["steps"].as_array().unwrap().iter().any(|step| step["step"] == "create")
}

#[test]
#[ignore = "slow: builds a chain of images more than once"]
fn an_image_that_is_made_from_another_services_gets_the_sandboxs_and_follows_it() {
    let tag = format!("berth-test-base-{}", std::process::id());
    let compose = format!(
        "{BASE}services:
  toolbox: {{build: base, image: {tag}, profiles: [build]}}
  api: {{<<: *base, build: api, pre_start: [{{image: {tag}, command: cp /base /out/hook}}],
    volumes: ['out:/out']}}
volumes: {{out: {{}}}}"
    );
    let dockerfile = format!(
        "ARG PARENT={tag}\nFROM $PARENT:latest\nCOPY --from=docker.io/library/{tag} /base /copied\n"
    );
    let world = World::new(&[
        ("compose.yaml", &compose),
        ("base/Dockerfile", "FROM berth-example/base\nCOPY base /base\n"),
        ("base/base", "main"),
        ("api/Dockerfile", &dockerfile),
    ]);
    let mains = Tag(&world, tag);
    world.docker("build -q base -t").arg(&mains.1).ok();
    write(world.main.join("base/base"), "a");
    world.commit(&world.main);

    let dir = world.sandbox("a").dir;
    assert_eq!(run(&world, &dir, "api", "cat /base /copied /out/hook"), "aaa");
    write(dir.join("base/base"), "b");
    world.berth(&dir, "up").ok();
    assert_eq!(run(&world, &dir, "api", "cat /base /copied /out/hook"), "bbb");
    assert_eq!(read(dir.join("api/Dockerfile")), dockerfile);
    assert_eq!(world.docker("run --rm").arg(&mains.1).arg("cat").arg("/base").ok().stdout, "main");
}

#[test]
fn up_builds_when_what_the_dockerfile_copies_has_changed_and_only_then() {
    let compose = format!(
        "{BASE}services:
  api:
    <<: *base
    build: {{context: ., args: [EDITION]}}
    ports: ['8000:8000']
    volumes: ['./src:/app/src', './logs:/logs']"
    );
    let dockerfile = "FROM berth-example/base\nCOPY src/needs.txt /\nCOPY . /app\n";
    let world = World::new(&[
        ("compose.yaml", &compose),
        ("Dockerfile", dockerfile),
        (".dockerignore", "docs\n"),
        (".gitignore", ".env\nlogs/\nnode_modules/\n"),
        (".env", "URL=http://localhost:8000\n"),
        ("src/needs.txt", "1"),
        ("src/code", "1"),
        ("unmounted", "1"),
    ]);
    let dir = world.sandbox("a").dir;
    assert!(!up_builds(&world, &dir));
    for covered in ["src/code", "src/new", "docs/page", "logs/today", "node_modules/x/y"] {
        write(dir.join(covered), "2");
    }
    world.commit(&dir);
    assert!(!up_builds(&world, &dir));

    for (edited, seen_at) in [("unmounted", "/app/unmounted"), ("src/needs.txt", "/needs.txt")] {
        write(dir.join(edited), "2");
        assert!(up_builds(&world, &dir));
        assert_eq!(run(&world, &dir, "api", &format!("cat {seen_at}")), "2");
    }
    write(dir.join("Dockerfile"), &format!("{dockerfile}ARG EDITION\nENV SEEN=$EDITION\n"));
    for edition in ["one", "two"] {
        world.berth(&dir, "up").env("EDITION", edition).ok();
        assert_eq!(run(&world, &dir, "api", "printf $SEEN"), edition);
    }
}

#[test]
#[ignore = "slow: builds more than once"]
fn a_build_reads_this_worktrees_commit_and_no_token() {
    let dockerfile = "FROM berth-example/base
COPY .git/HEAD /head
COPY . /src
RUN cd /src && git describe --tags --dirty >/version
";
    let world = World::new(&[
        ("compose.yaml", &format!("{BASE}services: {{api: {{<<: *base, build: .}}}}")),
        ("Dockerfile", dockerfile),
    ]);
    world.git(&world.main, "tag v1").ok();
    world.git(&world.main, "remote add origin https://me:hunter2@example.test/app.git").ok();
    world.git(&world.main, "config http.extraHeader 'Authorization: hunter2'").ok();
    let sandbox = world.sandbox("a");
    let dir = &sandbox.dir;
    let pointer = read(dir.join(".git"));
    assert_eq!(run(&world, dir, "api", "cat /head /version"), "ref: refs/heads/a\nv1\n");
    assert_eq!(run(&world, dir, "api", "grep -r hunter2 /src || true"), "");

    world.commit(dir);
    assert!(up_builds(&world, dir) && !up_builds(&world, dir));
    let version = world.git(dir, "describe --tags").ok().stdout;
    assert_eq!(run(&world, dir, "api", "cat /version"), version);
    assert_eq!(read(dir.join(".git")), pointer);
    assert!(!sandbox.slot_dir.join("staging").exists());
    world.berth(dir, "compose build").ok();
}

#[test]
#[ignore = "slow: it builds many images"]
fn builds_leave_one_cache_until_gc_and_take_no_image_of_anothers() {
    // The label tells this test's steps from those of tests that run beside it.
    let mark = format!("berth-test.steps={}", std::process::id());
    let start = format!("FROM berth-example/base\nLABEL {mark}\n");
    let dockerfile = format!(
        "{start}COPY input /\nRUN grep -q good /input && cat /proc/sys/kernel/random/uuid >/stamp
{start}COPY --from=0 /stamp /\n"
    );
    let world = World::new(&[
        ("compose.yaml", &format!("{BASE}services: {{api: {{<<: *base, build: .}}}}")),
        ("Dockerfile", &dockerfile),
        ("input", "good"),
        ("other/Dockerfile", &start),
    ]);
    let list = |what: &str| {
        let listed = world.docker(&format!("{what} -aq --filter label={mark}")).ok().stdout;
        listed.lines().map(str::to_owned).collect::<BTreeSet<_>>()
    };
    // The user's own untagged image, which the sandbox's build takes from the cache.
    let users = Tag(&world, world.docker("build -q other").ok().stdout.trim().to_owned());
    let before = list("images");

    let dir = world.sandbox("a").dir;
    // A sandbox's first image stays for the next sandbox. Those that replace it do not.
    write(dir.join("input"), "good, too");
    world.berth(&dir, "up").ok();
    let two_builds = list("images").len();
    write(dir.join("input"), "bad");
    world.berth(&dir, "up").exits(1);
    assert_eq!(list("ps").len(), 1, "only the service's container");
    write(dir.join("input"), "good again");
    world.berth(&dir, "up").ok();
    assert_eq!(list("images").len(), two_builds);
    let stamp = run(&world, &dir, "api", "cat /stamp");
    world.commit(&dir);
    world.berth(&world.main, "done a").ok();

    let dir = world.sandbox("a").dir;
    assert_eq!(run(&world, &dir, "api", "cat /stamp"), stamp);
    world.berth(&world.main, "done a").ok();
    world.berth(&world.main, "gc").ok();
    assert_eq!(list("images"), before);
    drop(users);
}

#[test]
#[ignore = "slow: builds an image twice"]
fn a_build_outlasts_the_removal_of_a_step_that_it_needs() {
    let mark = format!("berth-test.lost-{}", std::process::id());
    let dockerfile = format!(
        "FROM berth-example/base\nLABEL {mark}=needed
FROM berth-example/base\nLABEL {mark}=waiting
RUN timeout 120 sh -c 'until test -e /go; do sleep 0.1; done'\nCOPY --from=0 /etc/passwd /\n"
    );
    let world = World::new(&[
        ("compose.yaml", &format!("{BASE}services: {{api: {{<<: *base, build: .}}}}")),
        ("Dockerfile", &dockerfile),
    ]);
    // Podman's steps run in no container that a client can reach.
    if TestEngine::current().is_podman() {
        return;
    }
    let find = |what: &str, value: &str| {
        world.docker(&format!("{what} -q --filter label={mark}={value}")).ok().stdout
    };

    let start = world.berth(&world.main, "new a").env("DOCKER_BUILDKIT", "0").spawn();
    eventually(|| !find("ps", "waiting").is_empty());
    world.docker(&format!("rmi {}", find("images", "needed"))).ok();
    // The step may end before `exec` has reported.
    world.docker(&format!("exec {} touch /go", find("ps", "waiting"))).output();
    let ran = Ran::from(start);
    assert_eq!((ran.code, ran.stderr.matches("Step 1/").count()), (Some(0), 2), "{}", ran.stderr);
}

#[test]
fn the_replacement_of_an_external_volume_has_the_subpaths_that_are_mounted() {
    let compose = format!(
        r#"{BASE}services:
  api:
    <<: *base
    image: berth-example/base
    volumes:
      - all:/all
      - {{type: volume, source: all, target: /part, volume: {{subpath: "it's/$$a"}}}}
volumes: {{all: {{external: true}}}}"#
    );
    let world = World::new(&[("compose.yaml", &compose)]);
    let dir = world.sandbox("a").dir;
    assert_eq!(run(&world, &dir, "api", "find /all -mindepth 2"), "/all/it's/$a\n");
}
