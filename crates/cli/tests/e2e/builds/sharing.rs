//! An image is built once: for several sandboxes, and for them and the main stack.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::{BASE, Tag, run};
use crate::world::{Sandbox, World, conda_forge, read, write};

/// A step whose result tells one run of it from every other.
const STAMP: &str = "RUN cat /proc/sys/kernel/random/uuid >/stamp";

/// A project that copies everything, and then has `steps`. Among that are `.git`, an `.env` with
/// an address, and in a worktree the folder of a mount.
fn project(steps: &str) -> World {
    let compose = format!(
        "{BASE}services:
  api: {{<<: *base, build: ., ports: ['8000:8000'], volumes: ['./var/logs:/logs']}}"
    );
    World::new(&[
        ("compose.yaml", &compose),
        ("Dockerfile", &format!("FROM berth-example/base\nWORKDIR /app\nCOPY . .\n{steps}\n")),
        (".gitignore", ".env\nvar/\n"),
        (".env", "PUBLIC_URL=http://localhost:8000\n"),
        ("code", "1"),
    ])
}

/// Builds the main stack's image, under a name that no other test has.
fn build_main<'a>(world: &'a World, test: &str) -> Tag<'a> {
    let name = format!("berth-test-{test}-{}", std::process::id());
    write(
        world.main.join(".env"),
        &format!("COMPOSE_PROJECT_NAME={name}\nPUBLIC_URL=http://localhost:8000\n"),
    );
    world.docker("compose build").ok();
    Tag(world, format!("{name}-api"))
}

/// What `script` prints in a container of `image` that has no mounts.
fn in_image(world: &World, image: &str, script: &str) -> String {
    world.docker("run --rm --network none").arg(image).arg("sh").arg("-c").arg(script).ok().stdout
}

fn own_url(sandbox: &Sandbox) -> String {
    format!("PUBLIC_URL=http://localhost:{}\n", sandbox.port("api", 8000))
}

fn cached_images(world: &World) -> usize {
    world.all_objects().iter().filter(|name| name.starts_with("berth-cache/")).count()
}

#[test]
#[ignore = "slow: builds for several sandboxes"]
fn sandboxes_that_start_together_build_once_and_outlive_each_other() {
    let compose = format!(
        "{BASE}services: {{api: {{<<: *base, build: .}}, worker: {{<<: *base, build: .}}}}"
    );
    let dockerfile = format!("FROM berth-example/base\nCOPY . /app\n{STAMP}\n");
    let world =
        World::new(&[("compose.yaml", &compose), ("Dockerfile", &dockerfile), ("code", "1")]);
    let sandboxes = std::thread::scope(|scope| {
        let world = &world;
        ["a", "b", "c"]
            .map(|name| scope.spawn(move || world.sandbox(name)))
            .map(|it| it.join().unwrap())
    });
    let stamps =
        |sandbox: &Sandbox| ["api", "worker"].map(|it| run(&world, &sandbox.dir, it, "cat /stamp"));
    let all: BTreeSet<_> = sandboxes.iter().flat_map(stamps).collect();
    assert_eq!((all.len(), cached_images(&world)), (1, 1));
    let [_, b, c] = &sandboxes;
    assert_eq!(run(&world, &b.dir, "api", "ls -A /app"), ".git\nDockerfile\ncode\ncompose.yaml\n");

    // A mode is an input too, and its change in one sandbox reaches no other.
    fs::set_permissions(b.dir.join("code"), Permissions::from_mode(0o755)).unwrap();
    world.berth(&b.dir, "up").ok();
    assert_eq!(run(&world, &b.dir, "worker", "stat -c %a /app/code"), "755\n");
    world.berth(&world.main, "done --force a").ok();
    world.berth(&world.main, "done --force b").ok();
    world.berth(&world.main, "gc").ok();
    assert!(all.contains(&in_image(&world, &format!("{}-api", c.project), "cat /stamp")));
    assert_eq!(cached_images(&world), 1);

    world.berth(&world.main, "done c").ok();
    let again = world.berth(&world.main, "new d --verbose").ok();
    assert!(!again.stderr.contains("compose build"), "{}", again.stderr);
    world.berth(&world.main, "done d").ok();
    world.berth(&world.main, "gc").ok();
    assert_eq!(world.all_objects(), [""; 0]);
}

#[test]
#[ignore = "slow: builds for three stacks"]
fn the_main_stacks_build_serves_sandboxes_with_its_code_and_each_has_its_own_addresses() {
    let world = project(&format!("{STAMP} && chown -R 7:7 /app"));
    let mains = build_main(&world, "serves");
    let stamp = in_image(&world, &mains.1, "cat /stamp");
    let mode = in_image(&world, &mains.1, "stat -c '%u %a' .env");

    for name in ["a", "b"] {
        let sandbox = world.sandbox(name);
        let script = "cat /stamp; grep URL .env; stat -c '%u %a' .env";
        let found = in_image(&world, &format!("{}-api", sandbox.project), script);
        assert_eq!(found, format!("{stamp}{}{mode}", own_url(&sandbox)));
    }

    // Main's image is now out of date, though it is newer than the commit.
    write(world.main.join("code"), "not committed");
    world.docker("tag").arg(&mains.1).arg(format!("{}:old", mains.1)).ok();
    let _old = Tag(&world, format!("{}:old", mains.1));
    world.docker("compose build").ok();
    for words in ["done a", "done b", "gc"] {
        world.berth(&world.main, words).ok();
    }
    assert_eq!(world.all_objects(), [""; 0]);
    assert_eq!(run(&world, &world.sandbox("c").dir, "api", "cat code"), "1");
}

#[test]
fn a_token_in_the_main_stacks_image_stays_there() {
    let world = project(STAMP);
    world.git(&world.main, "remote add origin https://me:hunter2@example.test/app.git").ok();
    let _mains = build_main(&world, "token");
    assert_eq!(run(&world, &world.sandbox("a").dir, "api", "grep -r hunter2 . || true"), "");
}

#[test]
#[ignore = "slow: builds for several sandboxes"]
fn an_address_that_a_build_reads_is_the_sandboxs_own() {
    let compose = format!(
        "{BASE}services:
  api: {{<<: *base, build: ., ports: ['8000:8000']}}
  web: {{<<: *base, build: {{context: web, args: [PUBLIC_URL]}}}}"
    );
    let world = World::new(&[
        ("compose.yaml", &compose),
        ("Dockerfile", "FROM berth-example/base\nCOPY .env bundle /\nRUN sh /bundle\n"),
        ("bundle", "cat /.env >/baked"),
        ("web/Dockerfile", "FROM berth-example/base\nARG PUBLIC_URL\nENV PUBLIC_URL=$PUBLIC_URL\n"),
        (".gitignore", ".env\n"),
        (".env", "PUBLIC_URL=http://localhost:8000\n"),
    ]);
    for name in ["a", "b"] {
        let sandbox = world.sandbox(name);
        assert_eq!(run(&world, &sandbox.dir, "api", "cat /baked"), own_url(&sandbox));
        assert_eq!(run(&world, &sandbox.dir, "web", "env | grep PUBLIC_URL"), own_url(&sandbox));
    }
    world.berth(&world.main, "done a").ok();
    assert_eq!(cached_images(&world), 2, "no other sandbox could use those of a");
}

#[test]
#[ignore = "slow: builds five images"]
fn a_new_base_image_or_a_file_that_only_its_trigger_copies_is_a_new_key() {
    let base = format!("berth-test-trigger-{}", std::process::id());
    let world = World::new(&[
        ("compose.yaml", &format!("{BASE}services: {{api: {{<<: *base, build: api}}}}")),
        ("api/Dockerfile", &format!("FROM {base}\nCOPY Dockerfile /\n")),
        ("api/code", "1"),
    ]);
    let build_base = |edition: &str| {
        let text = format!("FROM berth-example/base\nENV EDITION={edition}\nONBUILD COPY code /\n");
        let tag = Tag(&world, format!("{base}:{edition}"));
        world.docker(&format!("build -q -t {base} -t {} -", tag.1)).input(text).ok();
        tag
    };
    let seen = |name| run(&world, &world.sandbox(name).dir, "api", "printf $EDITION; cat /code");

    let _tags = (build_base("a"), Tag(&world, base.clone()));
    assert_eq!(seen("a"), "a1");
    write(world.main.join("api/code"), "2");
    world.commit(&world.main);
    assert_eq!(seen("b"), "a2");
    let _newer = build_base("b");
    assert_eq!(seen("c"), "b2");
    for words in ["done a", "done b", "done c", "gc"] {
        world.berth(&world.main, words).ok();
    }
}

/// Compose 2 has BuildKit's client in it, and so needs no buildx.
#[test]
#[ignore = "slow: installs another Compose from conda-forge"]
fn buildkit_shares_the_main_stacks_layers_but_not_a_secret_with_ports() {
    let program = conda_forge("docker-compose=2.29").join("docker-compose");
    let world =
        project(&format!("{STAMP}\nRUN --mount=type=secret,id=urls cp /run/secrets/urls /baked"));
    let compose = read(world.main.join("compose.yaml"))
        .replace("build: .", "build: {context: ., secrets: [urls]}");
    write(
        world.main.join("compose.yaml"),
        &format!("{compose}\nsecrets: {{urls: {{file: .env}}}}"),
    );
    world.commit(&world.main);
    let mains = Tag(&world, format!("berth-test-buildkit-{}-api", std::process::id()));
    let name = format!("COMPOSE_PROJECT_NAME={}\n", mains.1.trim_end_matches("-api"));
    write(world.main.join(".env"), &(name + &read(world.main.join(".env"))));
    // BuildKit would start from what it has of another test's folder called `app`.
    let folder = world.root.join(&mains.1);
    world.command(&world.root, "cp", "-a app").arg(&folder).ok();
    world.command(&folder, &program, "build").env("DOCKER_BUILDKIT", "1").ok();
    let stamp = in_image(&world, &mains.1, "cat /stamp");

    for name in ["a", "b"] {
        let new = world.berth(&world.main, "new --json").arg(name).env("BERTH_COMPOSE", &program);
        let sandbox = Sandbox::from(new.env("DOCKER_BUILDKIT", "1").ok().json());
        let found = run(&world, &sandbox.dir, "api", "cat /stamp; grep -h URL .env /baked");
        assert_eq!(found, format!("{stamp}{0}{0}", own_url(&sandbox)));
    }
}
