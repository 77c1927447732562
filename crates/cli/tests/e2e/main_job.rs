//! The example, from `new` to `done`.

use std::path::Path;

use crate::world::{Ran, Sandbox, World, read, write};

const AWKWARD: &str = "pa$$ ${X} 'single' \"double\" #hash \\back\nsecond-line";

/// The main checkout's stack under plain Compose. Dropping it takes the stack down.
struct PlainStack<'a>(&'a World, String);

impl<'a> PlainStack<'a> {
    fn up(world: &'a World) -> Self {
        let name = format!("berth-test-main-{}", std::process::id());
        // A top-level name must not aim anything of a sandbox's at this stack.
        let compose = world.main.join("compose.yaml");
        write(&compose, &format!("name: {name}\n{}", read(&compose)));
        world.commit(&world.main);
        let stack = Self(world, name);
        world.docker("compose up --wait").ok();
        stack
    }
}

impl Drop for PlainStack<'_> {
    fn drop(&mut self) {
        self.0.docker("compose down -v -t 0 --rmi local").output();
    }
}

fn sql(world: &World, dir: &Path, query: &str) -> String {
    let psql = "psql -U shop -Atc";
    let run = match dir == world.main {
        true => world.docker(&format!("compose exec -T db {psql}")),
        false => world.berth(dir, &format!("exec db -- {psql}")),
    };
    run.arg(query).ok().stdout
}

/// Every container, network, volume and tag on the engine whose name begins with `project`.
fn named(world: &World, project: &str) -> Vec<String> {
    let lists = [
        "ps -a --format {{.Names}}",
        "network ls --format {{.Name}}",
        "volume ls -q",
        "images --format {{.Repository}}",
    ];
    let all = lists.map(|list| world.docker(list).ok().stdout).concat();
    let mut own: Vec<_> =
        all.lines().filter(|name| name.starts_with(project)).map(Into::into).collect();
    own.sort();
    own
}

/// The volumes of a project's containers, anonymous ones too.
fn volumes(world: &World, project: &str) -> Vec<String> {
    let filter = format!("--filter label=com.docker.compose.project={project}");
    let ids = world.docker(&format!("ps -aq {filter}")).ok().stdout;
    let names = world
        .docker(&format!("inspect -f '{{{{range .Mounts}}}}{{{{.Name}}}} {{{{end}}}}' {ids}"))
        .ok();
    names.stdout.split_whitespace().map(Into::into).collect()
}

#[test]
fn two_sandboxes_run_beside_the_main_stack_and_leave_nothing_behind() {
    let world = World::shop();
    let main = PlainStack::up(&world);
    let before = named(&world, &main.1);

    let starts = ["feat/Ünï.x", "fix"]
        .map(|branch| world.berth(&world.main, "new --json").arg(branch).spawn());
    let sandboxes = starts.map(Ran::from).map(|ran| {
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        Sandbox::from(ran.json())
    });
    let dirs = [&world.main, &sandboxes[0].dir, &sandboxes[1].dir];
    for (number, dir) in dirs.iter().enumerate() {
        sql(&world, dir, &format!("create table marks as select {number} as mark"));
    }
    for (number, dir) in dirs.iter().enumerate() {
        assert_eq!(sql(&world, dir, "select * from marks"), format!("{number}\n"));
    }
    let listed = world.berth(&world.main, "ls --json").ok().json();
    assert_eq!([&listed[0]["state"], &listed[1]["state"]], ["running", "running"]);

    for sandbox in &sandboxes {
        // The database still answers to the name that the Compose file fixes.
        world.berth(&sandbox.dir, "exec db -- pg_isready -h shop-db").ok();
        assert_eq!(world.git(&sandbox.dir, "status --porcelain").ok().stdout, "");
        let volumes = volumes(&world, &sandbox.project);
        assert!(volumes.len() >= 2, "{volumes:?}");

        world.berth(&sandbox.dir, "done").env("COMPOSE_PROJECT_NAME", &main.1).ok();
        assert_eq!(named(&world, &sandbox.project), [""; 0]);
        let left = world.docker("volume ls -q").ok().stdout;
        assert!(volumes.iter().all(|volume| !left.contains(volume)), "{volumes:?}");
        assert!(!sandbox.dir.exists() && !sandbox.slot_dir.exists());
    }
    assert_eq!(world.objects(), [""; 0]);
    assert_eq!(named(&world, &main.1), before);
    assert_eq!(sql(&world, &world.main, "select * from marks"), "0\n");
    world.git(&world.main, "branch").ok().prints("feat/Ünï.x");
}

#[test]
fn a_missing_secret_is_supplied_later_and_arrives_byte_for_byte() {
    let world = World::shop();
    ["config.yaml", ".env"].iter().for_each(|name| {
        std::fs::rename(world.main.join(name), world.root.join(name)).unwrap();
    });
    world
        .berth(&world.main, "impl a")
        .exits(1)
        .says("APP_SECRET")
        .says("config.yaml.example")
        .says("&& berth up");
    let dir = world.root.join("shop-a");
    assert_eq!(world.berth(&dir, "status --json").ok().json()["state"], "incomplete");
    assert_eq!(world.objects(), [""; 0]);

    std::fs::rename(world.root.join("config.yaml"), world.main.join("config.yaml")).unwrap();
    let started = world.berth(&dir, "sandbox start --json").env("APP_SECRET", AWKWARD).ok();
    let sandbox = Sandbox::from(started.json());
    assert_eq!(read(dir.join("config.yaml")), read(world.main.join("config.yaml")));
    assert_eq!(read(sandbox.slot_dir.join(".env.sandbox")), "APP_ENV=sandbox\n");
    assert_eq!(
        read(sandbox.slot_dir.join(".env.secrets")),
        detect::dotenv::line("APP_SECRET", AWKWARD)
    );
    let seen = world.berth(&dir, "exec api -- printenv APP_ENV APP_SECRET").ok().stdout;
    assert_eq!(seen, format!("sandbox\n{AWKWARD}\n"));
    world.berth(&dir, "exec web -- printenv APP_ENV").exits(1);

    world.berth(&dir, "exec api -- sh -c 'printenv APP_SECRET > /proc/1/fd/1'").ok();
    world.berth(&dir, "logs api").ok().prints("[secret]");
    let commands = ["up", "up --json", "status", "status --json", "ls --json", "env", "logs"];
    let outputs = commands.map(|words| world.berth(&dir, words).ok()).into_iter().chain([started]);
    let files =
        ["override.yml", "stack.json", "references.json"].map(|name| sandbox.slot_dir.join(name));
    let files = files.into_iter().chain([dir.join(".env"), world.home.join("registry.json")]);
    for text in outputs.map(|ran| ran.stdout + &ran.stderr).chain(files.map(read)) {
        assert!(!text.contains("#hash") && !text.contains("second-line"), "{text}");
    }
}

/// The migration connects over TCP and does not retry, while the image first runs a server that
/// only its socket reaches, on which a plain `pg_isready` passes.
#[test]
#[ignore = "slow: starts Postgres ten times"]
fn ten_cold_starts_never_migrate_before_postgres_listens() {
    let world = World::shop();
    world.git(&world.main, "worktree add -q ../cold").ok();
    let dir = world.root.join("cold");
    for _ in 0..10 {
        world.berth(&dir, "up --no-template migrate").ok().says("migrate: completed");
        world.berth(&dir, "logs db").ok().prints("shutting down");
        world.berth(&dir, "done --keep-worktree").ok();
    }
}

#[test]
fn a_job_that_is_started_alone_is_waited_for() {
    let compose = "services:
  seed: {image: berth-example/base, network_mode: none, command: sh -c 'sleep 3; exit 3'}
  app: {image: berth-example/base, depends_on: {seed: {condition: service_completed_successfully}}}
";
    let world = World::new(&[("compose.yaml", compose)]);
    world.berth(&world.main, "up seed").exits(1).says("`seed` exited with code 3");
}
