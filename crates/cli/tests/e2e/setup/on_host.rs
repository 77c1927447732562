//! A database file that steps and processes on the host use is data like any other.

use std::path::Path;

use super::{COMPOSE, states};
use crate::world::{World, write};

const SETTINGS: &str = "
[[setup]]
name = 'migrate'
run = 'python3 database.py migrate'
inputs = ['database.py']

[[setup]]
name = 'seed'
run = 'python3 database.py seeded'
inputs = ['database.py']
once = true

[processes.worker]
run = 'python3 database.py work'
";

fn project(others: &[(&str, &str)]) -> World {
    let files = [
        ("infra.toml", SETTINGS),
        ("database.py", include_str!("database.py")),
        (".gitignore", "db.sqlite3*\n"),
    ];
    World::new(&[&files, others].concat())
}

fn database(world: &World, dir: &Path, command: &str) -> String {
    world.command(dir, "python3", "database.py").arg(command).ok().stdout
}

#[test]
#[ignore = "slow: copies and restores beside a process"]
fn it_is_copied_while_a_process_writes_and_is_replaced() {
    let world = project(&[]);
    let a = &world.sandbox("a").dir;
    database(&world, a, "mine");
    world.berth(a, "snapshot save s").ok();
    assert_eq!(states(&world, a), "running: migrate passed, seed passed");

    world.berth(a, "up --from empty --force").ok().says("seed: passed");
    assert_eq!(database(&world, a, "list"), "seeded");
    world.berth(a, "snapshot restore s").ok();
    assert_eq!(database(&world, a, "list"), "seeded mine");
}

#[test]
#[ignore = "slow: eight sandboxes"]
fn it_is_in_templates_and_forks_with_or_without_a_stack() {
    for others in [&[][..], &[("compose.yaml", COMPOSE)]] {
        let world = project(others);
        let a = &world.sandbox("a").dir;
        database(&world, a, "mine");
        world.berth(&world.main, "new b").ok().says("copied the data of a template");
        assert_eq!(database(&world, &world.root.join("app-b"), "list"), "seeded");
        assert_eq!(database(&world, &world.sandbox("c --from a").dir, "list"), "seeded mine");

        database(&world, &world.main, "migrate");
        database(&world, &world.main, "main");
        assert_eq!(database(&world, &world.sandbox("d --from main").dir, "list"), "main");

        // berth does not pause what it has not started.
        let before = world.main.join("db.sqlite3-wal");
        let mut server = world.command(&world.main, "python3", "database.py work").spawn();
        while !before.exists() {
            assert_eq!(server.try_wait().unwrap(), None);
        }
        let refused = world.berth(a, "up --from main --force").output();
        server.kill().unwrap();
        server.wait().unwrap();
        assert_eq!(refused.says("keeps changing while it is copied").code, Some(1));
        assert_eq!(database(&world, a, "list"), "seeded mine");
    }
}

#[test]
fn a_copy_that_matches_nothing_fails_and_replaces_nothing() {
    let world = World::new(&[
        ("infra.toml", "[sandbox.data]\ninclude = ['./one']\n[[setup]]\nname = 'a'\nrun = 'true'"),
        (".gitignore", "one\nother\n"),
    ]);
    let dir = &world.sandbox("a").dir;
    write(dir.join("one/rows"), "saved");
    world.berth(dir, "snapshot save s").ok();
    write(
        dir.join("infra.toml"),
        "[sandbox.data]\ninclude = ['./other']\n[[setup]]\nname = 'a'\nrun = 'true'",
    );

    let failure = "nothing was copied: the snapshot `s` has ./one";
    world.berth(dir, "up --from s").exits(1).says(failure);
    world.berth(dir, "up").ok();
    write(dir.join("other/rows"), "mine");
    world.berth(dir, "snapshot restore s").exits(1).says(failure);
    assert!(dir.join("other/rows").exists());
}
