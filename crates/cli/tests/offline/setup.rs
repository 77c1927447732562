//! Steps on the host, whose data is a file in the worktree.

use std::fs;

use crate::world::{World, read, write};

const SETTINGS: &str = "
[[setup]]
name = 'packages'
run = 'mkdir -p kept/a made && touch kept/a/file made/file made/own.db'
outputs = ['kept', 'made']

[[setup]]
name = 'migrate'
run = 'echo migrate >> db.sqlite3; echo migrate >> test.sqlite3'

[[setup]]
name = 'seed'
run = 'echo seed >> db.sqlite3'
once = true
";

fn project() -> World {
    World::offline(&[("infra.toml", SETTINGS), (".gitignore", "*.sqlite3\nkept/\nmade/\n")])
}

#[test]
fn the_steps_go_with_their_database_file() {
    let world = project();
    world.berth(&world.main, "new a").ok();
    let dir = &world.root.join("app-a");
    let database = &dir.join("db.sqlite3");
    let states = || {
        let status = world.berth(dir, "status --json").ok().json();
        [0, 1, 2].map(|step| status["steps"][step]["state"].as_str().unwrap().to_owned()).join(" ")
    };

    write(database, "migrate\nseed\nmine\n");
    fs::remove_file(dir.join("test.sqlite3")).unwrap();
    world.berth(dir, "up").ok();
    assert_eq!((&*states(), &*read(database)), ("passed passed passed", "migrate\nseed\nmine\n"));

    // A server that runs makes an empty one at once.
    fs::remove_file(database).unwrap();
    write(database, "");
    assert_eq!(states(), "passed pending pending");
    world.berth(dir, "up").ok();
    assert_eq!((&*states(), &*read(database)), ("passed passed passed", "migrate\nseed\n"));

    write(dir.join("other.sqlite3"), "theirs\n");
    fs::rename(dir.join("other.sqlite3"), database).unwrap();
    world.berth(dir, "up").ok().says("the step `seed` waits");
    assert_eq!((&*states(), &*read(database)), ("passed passed pending", "theirs\nmigrate\n"));
}

#[test]
fn done_deletes_the_outputs_that_nobody_has_changed() {
    let world = project();
    world.berth(&world.main, "new a").ok();
    let dir = &world.root.join("app-a");
    write(dir.join("kept/a/file"), "mine");
    world.berth(&world.main, "done a").ok();

    let trash = world.command(&world.home, "find", "trash -type f").ok().stdout;
    assert!(trash.contains("kept/a/file") && trash.contains("db.sqlite3"), "{trash}");
    assert!(!trash.contains("made/"), "{trash}");
}
