//! The main job on a project that is unkind in every way at once: it has no health checks, a worker
//! that exits, a restart loop, a build that reads `.git`, and an env file that nothing names.

use std::net::TcpListener;
use std::path::Path;

use crate::world::{Ran, Sandbox, World, read, write};

/// `NAME` and `PORT` make the main stack this test run's own.
const COMPOSE: &str = "name: NAME
x-base: &base {init: true, stop_grace_period: 0s}
services:
  db:
    image: berth-example/postgres
    environment: {POSTGRES_USER: app, POSTGRES_PASSWORD: app}
    volumes: ['rows:/var/lib/postgresql/data']
  consumer:
    <<: *base
    image: berth-example/postgres
    command: sh -c 'pg_isready -h db && exec sleep 600'
    restart: always
    depends_on: [db]
  worker: {<<: *base, image: berth-example/base, command: sh -c 'echo no broker; exit 1'}
  web:
    <<: *base
    build: .
    command: httpd -f -p 80 -h /www
    ports: ['127.0.0.1:PORT:80']
    volumes: ['./server:/server']
    depends_on: [db]
volumes: {rows: {}}";

const DOCKERFILE: &str = "FROM berth-example/base
LABEL berth-test.unkind=NAME
COPY .git /src/.git
RUN mkdir -p /www && git -C /src describe --all --exact-match >/www/version
";

/// The main checkout's stack under plain Compose. Dropping it takes the stack down.
struct PlainStack<'a>(&'a World);

impl Drop for PlainStack<'_> {
    fn drop(&mut self) {
        self.0.docker("compose down -v -t 0 --rmi local").output();
    }
}

fn sql(world: &World, dir: &Path, query: &str) -> String {
    world.berth(dir, "exec db psql -U app -Atc").arg(query).ok().stdout
}

/// What the engine has of this project: by its name, by berth's label, or by the Dockerfile's.
fn engine_objects(world: &World, name: &str) -> Vec<String> {
    let lists = [
        format!("ps -a --format '{{{{.ID}}}} {{{{.Names}}}}' --filter name={name}"),
        format!("network ls -q --filter name={name}"),
        format!("volume ls -q --filter name={name}"),
        format!("images -aq --filter label=berth-test.unkind={name}"),
    ];
    let listed = lists.map(|list| world.docker(&list).ok().stdout).concat();
    let mut objects: Vec<_> = listed.lines().map(str::to_owned).chain(world.objects()).collect();
    objects.sort();
    objects
}

#[test]
fn two_sandboxes_of_an_unkind_project_run_beside_the_main_stack_and_leave_nothing() {
    let name = format!("berth-test-unkind-{}", std::process::id());
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let settings = |port: u16| format!("SITE=http://localhost:{port}/version\n");
    let world = World::new(&[
        ("compose.yaml", &COMPOSE.replace("NAME", &name).replace("PORT", &port.to_string())),
        ("Dockerfile", &DOCKERFILE.replace("NAME", &name)),
        (".gitignore", ".env\n"),
        ("server/app.py", ""),
        ("server/.env", &settings(port)),
    ]);
    let _main = PlainStack(&world);
    world.docker("compose up -d").ok();
    let before = engine_objects(&world, &name);

    for branch in ["a", "b"] {
        world.git(&world.main, &format!("switch -q -c {branch} main")).ok();
        if branch == "b" {
            write(world.main.join("infra.toml"), "sandbox.optional = ['worker']");
        }
        world.commit(&world.main);
    }
    world.git(&world.main, "switch -q main").ok();
    let starts = ["a", "b"].map(|branch| world.berth(&world.main, "new").arg(branch).spawn());
    let [a, b] = starts.map(Ran::from);
    assert_eq!([a.code, b.code], [Some(1), Some(0)], "{}\n{}", a.stderr, b.stderr);
    let started = [("a", a.says("no broker").says(r#"optional = ["worker"]"#)), ("b", b)];

    let fetch = |url: &str| {
        let curl = world.command(&world.root, "curl", "--silent --fail --noproxy '*'");
        curl.arg(url).ok().stdout
    };
    for (branch, new) in &started {
        let dir = Path::new(new.stdout.trim());
        sql(&world, dir, &format!("create table rows as select '{branch}' as branch"));
        let sandbox = Sandbox::from(world.berth(dir, "status --json").output().json());
        assert_eq!(sandbox.status["state"], "degraded");
        world.berth(dir, "exec consumer true").ok();

        let own = settings(sandbox.port("web", 80));
        assert_eq!(read(dir.join("server/.env")), own);
        assert_eq!(fetch(own.trim_start_matches("SITE=").trim()), format!("heads/{branch}\n"));
        assert_eq!(world.git(dir, "status --porcelain").ok().stdout, "");
    }
    for (branch, new) in &started {
        let dir = Path::new(new.stdout.trim());
        assert_eq!(sql(&world, dir, "select * from rows"), format!("{branch}\n"));
        world.berth(&world.main, "done").arg(branch).ok();
        assert!(!dir.exists());
    }

    // All that `done` keeps is the last build's layers, for the next `new`.
    assert_eq!(world.objects(), [""; 0]);
    world.berth(&world.main, "gc").ok();
    assert_eq!(engine_objects(&world, &name), before);
    assert_eq!(fetch(&format!("http://localhost:{port}/version")), "heads/main\n");
    let tables = "compose exec -T db psql -U app -Atc \"select to_regclass('rows') is null\"";
    assert_eq!(world.docker(tables).ok().stdout, "t\n");
    assert_eq!(read(world.main.join("server/.env")), settings(port));
}
