//! Claude Code's two events, where no stack can start.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::world::{Ran, Run, World, write};

const COMPOSE: &str = "services:\n  web:\n    image: web\n";

fn create(world: &World, cwd: &Path, name: &str) -> Run {
    let event =
        json!({"session_id": "s", "hook_event_name": "WorktreeCreate", "cwd": cwd, "name": name});
    world.berth(&world.root, "hook claude").input(event.to_string())
}

fn remove(world: &World, path: &Path) -> Run {
    let event = json!({"hook_event_name": "WorktreeRemove", "cwd": path, "worktree_path": path});
    world.berth(&world.root, "hook claude").input(event.to_string())
}

fn path(ran: Ran) -> PathBuf {
    let path = PathBuf::from(ran.stdout.strip_suffix('\n').unwrap());
    assert!(path.is_absolute() && path.join(".git").is_file(), "{ran:?}");
    path
}

#[test]
fn without_an_engine_claude_gets_its_worktree_and_files() {
    let world = World::offline(&[
        ("compose.yaml", COMPOSE),
        ("src/a", ""),
        (".gitignore", "key\n"),
        (".worktreeinclude", "key\n"),
        ("key", ""),
    ]);
    let made = create(&world, &world.main.join("src"), "bold-oak-a3f2").ok();
    let dir = path(made.says("no Docker engine").says("&& berth up"));
    assert_eq!(dir, world.root.join("app-bold-oak-a3f2"));
    assert!(dir.join("key").exists());
    assert_eq!(path(create(&world, &dir, "bold-oak-a3f2").ok()), dir);

    write(dir.join("new"), "");
    world.commit(&dir);
    let branched = path(create(&world, &dir, "feat/x").ok());
    assert_eq!(branched, world.root.join("app-feat-x"));
    assert!(branched.join("new").exists());

    // Exit 0 would tell Claude Code that it is gone.
    remove(&world, &dir).exits(1).says("no Docker engine");
    assert!(dir.join("new").exists());
}

#[test]
fn a_project_without_compose_gets_plain_worktrees() {
    let world = World::offline(&[("src/a", "")]);
    let dir = path(create(&world, &world.main, "a").ok().says("no Compose file"));
    world.berth(&dir, "hook pre-remove").ok();

    write(dir.join("draft"), "");
    remove(&world, &dir).exits(1).says("untracked: draft").says("git worktree remove --force");
    world.git(&dir, "switch -q --detach").ok();
    world.commit(&dir);
    remove(&world, &dir).exits(1).says("a commit that no branch holds");
    world.git(&dir, "switch -q -C a").ok();
    world.git(&dir, "worktree lock .").ok();
    remove(&world, &dir).exits(1).says("locked");
    world.git(&dir, "worktree unlock .").ok();

    remove(&world, &dir.join("src")).exits(1).says("not the top of a git worktree");
    remove(&world, &world.root).exits(1).says("not the top of a git worktree");
    remove(&world, &world.main).exits(1).says("is the main checkout");
    for _ in 0..2 {
        assert_eq!(remove(&world, &dir).ok().stdout, "");
    }
    assert!(!dir.exists());
    world.git(&world.main, "show a:draft").ok();
}

#[test]
fn an_agents_edits_are_not_started_without_the_user() {
    let world = World::offline(&[("compose.yaml", COMPOSE)]);
    let dir = path(create(&world, &world.main, "a").ok());
    write(dir.join("infra.toml"), "[sandbox.secrets]\nA = 'cmd://touch ran'\n");
    world.commit(&dir);
    world.git(&dir, "branch from-a").ok();

    path(create(&world, &world.main, "a").ok().says("berth trust"));
    path(create(&world, &dir, "b").ok().says("not trusted"));
    path(create(&world, &world.main, "from-a").ok().says("infra.toml"));
    // Only the commit has it now.
    std::fs::remove_file(dir.join("infra.toml")).unwrap();
    path(create(&world, &dir, "c").ok().says("not trusted"));
    assert!(!world.main.join("ran").exists());

    world.git(&dir, "restore .").ok();
    world.berth(&dir, "trust").ok();
    path(create(&world, &dir, "d").ok().says("no Docker engine"));
    assert!(world.main.join("ran").exists());
}

#[test]
fn bad_input_gets_a_reason_and_no_path() {
    let world = World::offline(&[("compose.yaml", COMPOSE)]);
    let huge = " ".repeat(2 << 20);
    for (input, reason) in [
        ("", "EOF"),
        ("feature", "holds no worktree event"),
        (&huge, "larger than 1 MiB"),
        (r#"{"hook_event_name": "Stop"}"#, "expected `WorktreeCreate` or `WorktreeRemove`"),
        (r#"{"hook_event_name": "WorktreeCreate"}"#, "missing field `name`"),
        (r#"{"hook_event_name": "WorktreeCreate", "name": "../x"}"#, "not a valid branch name"),
        (r#"{"hook_event_name": "WorktreeCreate", "name": "main"}"#, "in the main checkout"),
        (r#"{"hook_event_name": "WorktreeRemove", "worktree_path": ""}"#, "not absolute"),
    ] {
        let ran = world.berth(&world.main, "hook claude").input(input).exits(2).says(reason);
        assert_eq!(ran.stdout, "");
    }
    create(&world, &world.root, "a").exits(2).says("not in a git repository");
}
