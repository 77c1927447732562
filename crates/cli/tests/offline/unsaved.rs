//! The work that `done` refuses to lose, above all where `git status` hides it.

use std::fs;
use std::path::Path;

use crate::world::{World, read, write};

const COMPOSE: (&str, &str) = ("compose.yaml", "services: {web: {image: x}}");

/// What `ls --unsaved` finds in the only sandbox, as `kind what`.
fn unsaved(world: &World) -> Vec<String> {
    let listed = world.berth(&world.main, "done a").exits(1).stderr;
    listed.lines().filter_map(|line| Some(line.strip_prefix("  ")?.to_owned())).collect()
}

fn sh(world: &World, dir: &Path, script: &str) {
    world.command(dir, "sh", "-ec").arg(script).ok();
}

fn with_submodule() -> World {
    let world = World::offline(&[COMPOSE]);
    let script = "git init -q ../library; cd ../library; echo 1 >code; echo '*.log' >.gitignore
        git add -A; git commit -qm one; cd ../app
        git -c protocol.file.allow=always submodule add -q ../library lib";
    sh(&world, &world.main, script);
    world.commit(&world.main);
    world
}

#[test]
fn an_edit_that_the_index_hides_is_unsaved() {
    let files = [COMPOSE, ("skipped", "1"), ("assumed", "1"), ("same", "1"), ("absent", "1")];
    let world = World::offline(&files);
    sh(&world, &world.main, "ln -s same link");
    world.commit(&world.main);
    let dir = world.sandbox("a").dir;
    let script = "git update-index --skip-worktree skipped same absent link
        git update-index --assume-unchanged assumed
        echo 2 >skipped; echo 2 >assumed; rm absent; ln -sf skipped link";
    sh(&world, &dir, script);
    let hidden =
        ["assumed", "link", "skipped"].map(|f| format!("edited, but hidden from git: {f}"));
    let mut found = unsaved(&world);
    found.sort();
    assert_eq!(found, hidden);
}

#[test]
fn what_only_the_worktrees_git_folder_holds_is_unsaved() {
    for (script, expected) in [
        (
            "git checkout -q --detach; git commit -q --allow-empty -m x; git checkout -q a",
            "a commit",
        ),
        ("git update-ref refs/worktree/x $(git commit-tree -m x HEAD^{tree})", "a commit"),
        (
            "echo 2 >file; git rebase -q --autostash --root --exec false || :",
            "unfinished git rebase",
        ),
    ] {
        let world = World::offline(&[COMPOSE, ("file", "1")]);
        sh(&world, &world.sandbox("a").dir, script);
        let found = unsaved(&world);
        assert!(found.iter().any(|line| line.contains(expected)), "{script}: {found:?}");
    }
}

#[test]
fn amending_and_visiting_an_old_commit_leave_nothing_unsaved() {
    let world = World::offline(&[COMPOSE]);
    let script = "git commit -q --allow-empty -m x; git commit -q --amend --allow-empty -m y
        git checkout -q HEAD~; git checkout -q a";
    sh(&world, &world.sandbox("a").dir, script);
    world.berth(&world.main, "done a").exits(1).says("no Docker engine");
}

#[test]
fn work_in_a_submodule_is_unsaved() {
    let unpushed = "a submodule with commits that were never pushed: lib";
    for (script, expected) in [
        (
            "cd lib; git update-index --skip-worktree code; echo 2 >code",
            "hidden from git: lib/code",
        ),
        ("cd lib; echo 2 >new", "untracked: lib/new"),
        ("cd lib; echo 2 >code; git stash -q", unpushed),
        (
            "git -C lib branch x $(git -C lib commit-tree -m x HEAD^{tree}); git submodule -q deinit lib",
            unpushed,
        ),
        ("git submodule -q deinit lib; echo 2 >lib/notes", "untracked: lib/notes"),
    ] {
        let world = with_submodule();
        sh(&world, &world.sandbox("a").dir, script);
        let found = unsaved(&world);
        assert!(found.len() == 1 && found[0].contains(expected), "{script}: {found:?}");
    }
}

/// A worktree with no sandbox is removed with no engine.
#[test]
fn only_what_can_be_had_again_is_deleted() {
    let world = with_submodule();
    write(world.main.join(".gitattributes"), "*.ipynb filter=strip\n");
    write(world.main.join("study.ipynb"), "code\n");
    write(world.main.join("src/target/mod.rs"), "");
    write(world.main.join("src/pyvenv.cfg"), "");
    write(world.main.join(".gitignore"), "notes/\n*.local\nnode_modules\n/target\nout/\n");
    write(world.main.join("docs/.gitignore"), "target/");
    write(world.main.join("java/.gitignore"), "target/");
    write(world.main.join("java/pom.xml"), "");
    world.git(&world.main, "config filter.strip.clean 'grep -v output'").ok();
    world.commit(&world.main);
    world.git(&world.main, "worktree add -q ../plain").ok();
    let dir = world.root.join("plain");
    world.git(&dir, "-c protocol.file.allow=always submodule -q update --init").ok();

    let kept = [
        "docs/target/audience.md",
        "lib/run.log",
        "notes/plan.md",
        "notes/target/x",
        "out/x",
        "scratch.local/pyvenv.cfg",
        "scratch.local/train.py",
        "src/a.local",
        "src/target/x.local",
    ];
    let rebuilt = [
        "node_modules/x",
        "target/x",
        "java/target/x",
        "out/c/CACHEDIR.TAG",
        "env/pyvenv.cfg",
        "env/bin/x",
    ];
    kept.iter().chain(&rebuilt).for_each(|name| write(dir.join(name), "1"));
    write(dir.join("env/.gitignore"), "*");
    write(dir.join("study.ipynb"), "code\noutput\n");
    world.git(&dir, "add study.ipynb").ok();
    // A file that has only just changed stays in the trash.
    std::thread::sleep(std::time::Duration::from_millis(50));

    let event = serde_json::json!({"hook_event_name": "WorktreeRemove", "worktree_path": dir});
    world.berth(&world.main, "hook claude").input(event.to_string()).ok();
    assert!(!dir.exists());
    assert_eq!(world.git(&world.main, "worktree list").ok().stdout.lines().count(), 1);
    let trash = fs::read_dir(world.home.join("trash")).unwrap().next().unwrap().unwrap().path();
    let listed = world.command(&trash, "sh", "-c 'find * -type f | sort'").ok().stdout;
    assert_eq!(Vec::from_iter(listed.lines()), [&kept[..], &["study.ipynb"]].concat());
    assert_eq!(read(trash.join("study.ipynb")), "code\noutput\n");
}
