//! A database's own first start, which needs no configuration.

use super::{branch_with, lacks_templates, made, new, sh, sql, templates};
use crate::world::{Ran, World, write};

const COMPOSE: &str = "
services:
  db:
    image: berth-example/postgres
    environment:
      POSTGRES_PASSWORD: ${PASSWORD}
      POSTGRES_INITDB_ARGS: --no-sync
      SITE: http://localhost:${SITE_PORT:-15871}
    ports: ['${SITE_PORT:-15871}:5432']
    volumes: ['data:/var/lib/postgresql/data', './init:/docker-entrypoint-initdb.d']
volumes:
  data:
";
/// Each first start gets a number of its own.
const INIT: &str = "create table birth as select random() as id, 'first' as edition;";
const GENERATED: &str = "[sandbox.secrets]\nPASSWORD = 'generate://'\nOTHER = 'generate://'\n";

fn project(others: &[(&str, &str)]) -> World {
    let files = [
        ("compose.yaml", COMPOSE),
        ("init/1.sql", INIT),
        (".gitignore", ".env\n"),
        (".env", "PASSWORD=one\n"),
    ];
    World::new(&[&files, others].concat())
}

fn template_volume(world: &World) -> String {
    world.all_objects().into_iter().find(|name| name.starts_with("berth-template-")).unwrap()
}

#[test]
fn it_is_made_once_and_handed_on_with_its_password_and_nothing_of_the_users() {
    let world = project(&[("infra.toml", GENERATED)]);
    if lacks_templates(&world) {
        return;
    }
    let started = ["a", "b"].map(|name| world.berth(&world.main, "new --json").arg(name).spawn());
    let [(a, a_is_copy), (b, b_is_copy)] = started.map(|child| made(Ran::from(child)));
    assert_ne!(a_is_copy, b_is_copy);
    let birth = sql(&world, &a, "select id from birth");
    sql(&world, &a, "delete from birth");
    assert_eq!(sql(&world, &b, "delete from birth returning id").lines().next(), Some(&*birth));

    let (c, is_copy) = new(&world, "c");
    assert!(is_copy);
    assert_eq!(sql(&world, &c, "select id from birth"), birth);
    let other = |dir| world.berth(dir, "shell --no-redirect -- printenv OTHER").ok().stdout;
    assert_ne!(other(&a.dir), other(&b.dir), "a secret that the data does not need was handed on");

    let [listed] = templates(&world).try_into().unwrap();
    assert_eq!(listed["holds"], serde_json::json!(["data"]));
    world.berth(&world.main, "template ls").ok().prints("first start");
    world.berth(&world.main, "template rm nothing").exits(2).says("there is no template");
    world.berth(&world.main, "template rm").arg(listed["id"].as_str().unwrap()).ok();
    assert_eq!(world.all_objects(), world.objects());
}

#[test]
#[ignore = "slow: several first starts of a database"]
fn another_init_file_or_password_gets_a_first_start_of_its_own() {
    let world = project(&[]);
    if lacks_templates(&world) {
        return;
    }
    new(&world, "a");

    branch_with(&world, "b", &[("init/1.sql", &INIT.replace("first", "second"))]);
    let (b, is_copy) = new(&world, "b");
    assert_eq!((sql(&world, &b, "select edition from birth"), is_copy), ("second".into(), false));

    write(world.main.join(".env"), "PASSWORD=two\n");
    let (c, is_copy) = new(&world, "c");
    assert_eq!((sql(&world, &c, "select edition from birth"), is_copy), ("first".into(), false));
    assert_eq!(templates(&world).len(), 3);
}

#[test]
#[ignore = "slow: five first starts"]
fn a_damaged_or_vanished_one_gives_way_to_a_first_start() {
    let world = project(&[]);
    let in_template = |line: &str| {
        let run = format!("run --rm -v {}:/data berth-example/base sh -c", template_volume(&world));
        world.docker(&run).arg(line).ok();
    };
    let expect_first_start = |name: &str, warning: &str| {
        let ran = world.berth(&world.main, "new --json").arg(name).ok().says(warning);
        assert_eq!(sql(&world, &made(ran).0, "select edition from birth"), "first");
    };

    new(&world, "a");
    in_template("rm -r /data/base/5");
    expect_first_start("b", "the data has changed since it was saved");

    new(&world, "c");
    in_template("head -c 8192 /dev/zero > /data/global/pg_control");
    expect_first_start("d", "`db` does not start on it");

    // A volume that is made again under its name is empty.
    new(&world, "e");
    let volume = template_volume(&world);
    let keeper = world.docker(&format!("ps -aq --filter volume={volume}")).ok().stdout;
    world.docker(&format!("rm {keeper}")).ok();
    world.docker(&format!("volume rm {volume}")).ok();
    world.berth(&world.main, "gc --dry-run").ok().prints("would remove the template");
    world.docker(&format!("volume create {volume}")).ok();
    let (f, is_copy) = new(&world, "f");
    world.docker(&format!("volume rm {volume}")).ok();
    assert_eq!((sql(&world, &f, "select edition from birth"), is_copy), ("first".into(), false));
}

#[test]
#[ignore = "slow: six first starts"]
fn none_is_made_of_a_first_start_that_failed_or_is_one_sandboxs_own() {
    let world = project(&[]);
    let attempt = |branch: &str, file: &str, text: &str| {
        branch_with(&world, branch, &[(file, text)]);
        world.berth(&world.main, "new --json").arg(branch).output()
    };

    let failed = attempt("broken", "init/2.sql", "select nonsense;").says("nonsense");
    assert_eq!(failed.code, Some(1));
    let restarting = COMPOSE.replace("    ports:", "    restart: always\n    ports:");
    branch_with(&world, "again", &[("compose.yaml", &restarting), ("init/2.sql", "select no;")]);
    world.berth(&world.main, "new again").ok().says("`db` has crashed");
    attempt("outside", "init/2.sh", "touch /var/lib/postgresql/key").says("outside the data");

    let script = r#"psql -c "create table site as select '$SITE' as url""#;
    attempt("own", "init/2.sh", script).says("holds the sandbox's address");
    let (later, is_copy) = new(&world, "later --base own");
    assert!(!is_copy);
    assert_eq!(
        sql(&world, &later, "select url from site"),
        sh(&world, &later.dir, "db", "echo $SITE")
    );

    new(&world, "plain --no-template");
    assert_eq!(world.all_objects(), world.objects());
}

#[test]
#[ignore = "slow: two first starts, and two images"]
fn it_does_not_wait_for_a_build_and_is_not_saved_if_it_fails_meanwhile() {
    let app = "  app: {build: ./app, network_mode: none, init: true, command: sleep infinity}\n";
    let compose = COMPOSE.replace("services:\n", &format!("services:\n{app}"));
    let world =
        project(&[("compose.yaml", &compose), ("app/Dockerfile", "FROM berth-example/base")]);
    let (a, _) = new(&world, "a");
    let created = |service: &str| {
        let id = world.berth(&a.dir, "compose ps -q").arg(service).ok().stdout;
        world.docker("inspect -f {{.Created}}").arg(id.trim()).ok().stdout
    };
    assert!(created("db") < created("app"));
    let (b, is_copy) = new(&world, "b");
    let [a, b] = [&a, &b].map(|sandbox| sql(&world, sandbox, "select id from birth"));
    assert!(is_copy && a == b);

    branch_with(&world, "broken", &[("init/2.sql", "select nonsense;")]);
    world.berth(&world.main, "new broken").exits(1).says("nonsense");
    assert_eq!(templates(&world).len(), 1);
}
