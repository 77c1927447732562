//! The data that `[[setup]]` steps make.

use super::{branch_with, lacks_templates, made, new, sh, sql, templates};
use crate::world::{Ran, Sandbox, World, read, write};

const COMPOSE: &str = "
services:
  app:
    image: berth-example/base
    init: true
    stop_grace_period: 0s
    command: sleep infinity
    environment: {SITE: 'http://localhost:${SITE_PORT:-15872}', PASSWORD: '${PASSWORD}'}
    ports: ['${SITE_PORT:-15872}:80/udp']
    volumes: ['data:/data', '.:/code']
volumes:
  data:
";
/// Each run of a step adds a line: what its input said, and a number of its own.
const STEPS: &str = r#"
[[setup]]
name = "migrate"
service = "app"
run = "echo $(cat /code/migrations/*) $(cat /proc/sys/kernel/random/uuid) >> /data/schema"
inputs = ["migrations/"]

[[setup]]
name = "seed"
service = "app"
run = "echo $(sh /code/seed.sh) $(cat /proc/sys/kernel/random/uuid) >> /data/rows"
inputs = ["seed.sh"]
once = true
"#;

pub(super) fn project(others: &[(&str, &str)]) -> World {
    let files = [
        ("compose.yaml", COMPOSE),
        ("infra.toml", STEPS),
        ("migrations/1", "users"),
        ("seed.sh", "echo ann"),
        (".gitignore", ".env\n*.local\n"),
        (".env", "PASSWORD=one\n"),
    ];
    World::new(&[&files, others].concat())
}

/// What the runs of `migrate` and of `seed` have left.
pub(super) fn data(world: &World, sandbox: &Sandbox) -> [String; 2] {
    let both = sh(world, &sandbox.dir, "app", "cat /data/schema; echo -n '|'; cat /data/rows");
    let (schema, rows) = both.split_once("\n|").unwrap();
    [schema.to_owned(), rows.to_owned()]
}

/// The data without the numbers of the runs.
pub(super) fn words(data: &[String; 2]) -> String {
    let words = data.iter().flat_map(|text| text.split_whitespace());
    Vec::from_iter(words.filter(|word| word.len() != 36)).join(" ")
}

#[test]
#[ignore = "slow: starts a database for each branch"]
fn a_sandbox_starts_from_the_longest_prefix_that_its_branch_has() {
    let world = project(&[]);
    if lacks_templates(&world) {
        return;
    }
    branch_with(&world, "newer", &[("migrations/2", " orders")]);
    let newer = data(&world, &new(&world, "newer").0);
    assert_eq!(words(&newer), "users orders ann");

    // Two at once run the steps once, and get nothing of the migration that they lack.
    let started = ["a", "b"].map(|name| world.berth(&world.main, "new --json").arg(name).spawn());
    let [a, b] = started.map(|child| made(Ran::from(child)).0);
    let first = data(&world, &a);
    assert_eq!((words(&first), data(&world, &b)), ("users ann".to_owned(), first.clone()));

    for sandbox in [a, b] {
        sh(&world, &sandbox.dir, "app", "echo mine >> /data/rows");
    }
    branch_with(&world, "edited", &[("README.md", "Nothing that shapes data.")]);
    assert_eq!(data(&world, &new(&world, "edited").0), first);

    branch_with(&world, "reseeded", &[("seed.sh", "echo bob")]);
    let reseeded = data(&world, &new(&world, "reseeded").0);
    assert_eq!((words(&reseeded), &reseeded[0]), ("users bob".to_owned(), &first[0]));
    assert_eq!(templates(&world).len(), 5);
}

#[test]
#[ignore = "slow: seven sandboxes, and an image"]
fn another_image_or_password_runs_the_steps_and_so_does_a_flag() {
    let compose = COMPOSE.replace("image: berth-example/base", "build: ./image");
    let dockerfile = "FROM berth-example/base\nENV EDITION=first\n";
    let world = project(&[("compose.yaml", &compose), ("image/Dockerfile", dockerfile)]);
    let first = data(&world, &new(&world, "a").0);
    assert_eq!(data(&world, &new(&world, "b").0), first);
    let expect_own_run = |arguments: &str| {
        let (sandbox, is_copy) = new(&world, arguments);
        let own = data(&world, &sandbox);
        assert!(!is_copy && own[0] != first[0] && words(&own) == "users ann", "{own:?}");
    };

    expect_own_run("c --no-template");
    expect_own_run("d --from empty");
    assert_eq!(templates(&world).len(), 2);

    branch_with(&world, "e", &[("image/Dockerfile", &dockerfile.replace("first", "second"))]);
    expect_own_run("e");
    write(world.main.join(".env"), "PASSWORD=two\n");
    expect_own_run("f");
}

#[test]
#[ignore = "slow: nine sandboxes"]
fn what_is_one_sandboxs_own_or_outside_the_data_is_not_handed_on() {
    let world = project(&[]);
    for (name, seed, why) in [
        ("address", "echo $SITE", "holds the sandbox's address"),
        ("number", "echo ${SITE##*:}", "may hold the sandbox's port"),
        ("container", "touch /etc/seeded", "`app` wrote /etc/seeded outside the data"),
        ("worktree", "touch /code/key.local", "key.local was written"),
    ] {
        branch_with(&world, name, &[("seed.sh", seed)]);
        let first = made(world.berth(&world.main, "new --json").arg(name).ok().says(why)).0;
        let second = new(&world, &format!("{name}-2 --base {name}")).0;
        let ([schema, rows], own) = (data(&world, &first), data(&world, &second));
        assert!(own[0] == schema && own[1] != rows, "{name}: {own:?}");
    }
}

#[test]
#[ignore = "slow: twenty sandboxes"]
fn twenty_at_once_run_the_steps_once() {
    let compose =
        COMPOSE.replace("    ports: ['${SITE_PORT:-15872}:80/udp']", "    network_mode: none");
    let world = project(&[("compose.yaml", &compose)]);
    let start = |number| world.berth(&world.main, &format!("new --json b{number}")).spawn();
    let started: Vec<_> = (0..20).map(start).collect();
    let all: Vec<_> = started.into_iter().map(|child| made(Ran::from(child))).collect();

    let first = data(&world, &all[0].0);
    assert_eq!(words(&first), "users ann");
    assert!(all.iter().all(|(sandbox, _)| data(&world, sandbox) == first));
    assert_eq!(all.iter().filter(|(_, is_copy)| !is_copy).count(), 1);
    assert_eq!(templates(&world).len(), 2);
}

#[test]
#[ignore = "slow: four sandboxes"]
fn a_strangers_branch_makes_none_and_a_step_that_is_not_about_data_always_runs() {
    let allow = "[[setup]]\nname = 'allow'\nrun = 'echo $BERTH_PORT_APP >> \"$ALLOWED\"'\n\
                 inputs = ['.envrc']\n";
    let world = project(&[]);
    world.git(&world.main, "switch -q -c theirs").ok();
    let commit = world.git(&world.main, "commit -q --allow-empty -m theirs");
    commit.env("GIT_AUTHOR_EMAIL", "a@b.test").env("GIT_COMMITTER_EMAIL", "a@b.test").ok();
    world.git(&world.main, "switch -q main").ok();
    new(&world, "theirs");
    assert_eq!(templates(&world).len(), 0);

    branch_with(&world, "a", &[("infra.toml", &format!("{allow}{STEPS}"))]);
    let allowed = world.root.join("allowed");
    let [a, b] = ["a", "b --base a"].map(|words| {
        let run = world.berth(&world.main, &format!("new --json {words}"));
        made(run.env("ALLOWED", &allowed).output()).0
    });
    assert_eq!((data(&world, &a), read(&allowed).lines().count()), (data(&world, &b), 2));
}

#[test]
#[ignore = "slow: seeds 100 MB"]
fn the_example_starts_from_its_rows_without_recovery() {
    let world = World::shop_with_steps();
    world.berth(&world.main, "new a").ok().says("after the step `seed` as a template");
    let (b, is_copy) = new(&world, "b");
    assert!(is_copy && !b.slot_dir.join("setup/seed.log").exists());
    let rows = sh(&world, &b.dir, "db", "psql -U shop -Atc 'select count(*) from page_views'");
    assert_eq!(rows, "600000");
    world.berth(&b.dir, "logs db").ok().prints("database system was shut down");
}

#[test]
#[ignore = "slow: two PostgreSQL servers"]
fn the_rows_of_an_unlogged_table_and_a_generated_password_go_along() {
    let compose = "services:\n  db:\n    image: berth-example/postgres\n    \
                   environment: [POSTGRES_PASSWORD]\n";
    let settings = "[sandbox.secrets]\nPOSTGRES_PASSWORD = 'generate://'\n\
                    [[setup]]\nname = 'seed'\nservice = 'db'\nonce = true\n\
                    run = ['psql', '-U', 'postgres', '-c', \
                    'create unlogged table t as select random()']\n";
    let world = World::new(&[("compose.yaml", compose), ("infra.toml", settings)]);
    let [a, b] = ["a", "b"].map(|name| sql(&world, &new(&world, name).0, "select * from t"));
    assert!(a == b && !a.is_empty(), "{a} and {b}");
}

#[test]
#[ignore = "slow: two sandboxes"]
fn a_mysql_that_cannot_be_made_to_write_its_files_is_stopped_for_the_copy() {
    // This server has no client, and holds its rows in memory until it is stopped.
    let server = "trap 'mv /tmp/rows /var/lib/mysql; exit 0' TERM; while :; do sleep 0.1; done";
    let compose = format!(
        "services:\n  db:\n    image: berth-example/base\n    volumes: [/var/lib/mysql]\n    \
         entrypoint: [sh, -c, \"{server}\"]\n    command: [mysqld]\n"
    );
    let seed =
        "[[setup]]\nname = 'seed'\nservice = 'db'\nonce = true\nrun = 'echo ann > /tmp/rows'\n";
    let world = World::new(&[("compose.yaml", &compose), ("infra.toml", seed)]);
    new(&world, "a");
    let (b, is_copy) = new(&world, "b");
    assert_eq!(
        (sh(&world, &b.dir, "db", "cat /var/lib/mysql/rows"), is_copy),
        ("ann".into(), true)
    );
}
