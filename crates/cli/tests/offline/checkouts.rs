//! Repositories in which a plain `git worktree add` fails, or leaves something out.

use std::fs;
use std::path::Path;

use crate::world::{Sandbox, World, read, write};

const COMPOSE: (&str, &str) = ("compose.yaml", "services: {web: {image: x, ports: ['8080:80']}}");

fn script(world: &World, path: &Path, body: &str) {
    write(path, &format!("#!/bin/sh\n{body}\n"));
    world.command(&world.root, "chmod", "+x").arg(path).ok();
}

fn up(world: &World, dir: &Path) -> Sandbox {
    world.berth(dir, "up --no-start --json").ok().json().into()
}

fn assert_clean(world: &World, dir: &Path) {
    assert_eq!(world.git(dir, "status --porcelain").ok().stdout, "");
}

/// A repository `library` whose `code` is `old` on the branch `old`, and `new` on `main`.
fn add_library(world: &World, options: &str) {
    let library = world.root.join("library");
    write(library.join("code"), "old");
    world.git(&library, "init -q -b main").ok();
    world.git(&library, "config uploadpack.allowFilter true").ok();
    world.commit(&library);
    world.git(&library, "branch old").ok();
    write(library.join("code"), "new");
    world.commit(&library);
    let url = format!("file://{}", library.display());
    world.git(&world.main, &format!("clone -q {options}")).arg(&url).arg("lib").ok();
    world.git(&world.main, "submodule add -q").arg(&url).arg("lib").ok();
    world.git(&world.main, "submodule -q absorbgitdirs").ok();
    world.commit(&world.main);
}

/// Points `reference` at a commit that pins the library's `revision`.
fn pin(world: &World, reference: &str, revision: &str) {
    let commit = world.git(&world.root.join("library"), "rev-parse").arg(revision).ok().stdout;
    let entry = format!("160000,{},lib", commit.trim());
    world.git(&world.main, "update-index --cacheinfo").arg(entry).ok();
    world.git(&world.main, "commit -q --allow-empty -m pin").ok();
    world.git(&world.main, &format!("update-ref {reference} HEAD")).ok();
    world.git(&world.main, "reset -q HEAD~").ok();
}

#[test]
fn a_bare_repository_works_where_git_wants_it_named() {
    let world = World::offline(&[COMPOSE]);
    world.git(&world.root, "clone -q --bare app shop.git").ok();
    let (bare, main) = (world.root.join("shop.git"), world.root.join("main"));
    world.git(&bare, "worktree add -q ../main main").ok();
    let config = world.root.join("gitconfig");
    write(&config, "[safe]\nbareRepository = explicit");
    let berth = |dir: &Path, words| world.berth(dir, words).env("GIT_CONFIG_GLOBAL", &config);

    berth(&main, "new --no-start a").ok();
    berth(&bare, "new --no-start b").ok();
    berth(&world.root.join("shop-a"), "up --no-start").ok();
    berth(&world.root.join("shop-a"), "env --sandbox b").ok();

    world.command(&world.root, "cp", "-R shop.git app/planted").ok();
    world.commit(&world.main);
    berth(&world.main.join("planted"), "new --no-start c").exits(1).says("is committed to another");
}

#[test]
fn a_submodule_has_the_pinned_files_whatever_clone_the_main_checkout_has() {
    for options in ["--filter=blob:none", "--filter=tree:0", "--depth 1", ""] {
        let world = World::offline(&[COMPOSE]);
        add_library(&world, options);
        pin(&world, "refs/heads/older", "old");
        write(world.root.join("library/code"), "unfetched");
        world.commit(&world.root.join("library"));
        pin(&world, "refs/heads/newer", "main");

        for (branch, code) in [("older", "old"), ("newer", "unfetched"), ("same", "new")] {
            let dir = world.sandbox(branch).dir;
            assert_eq!(read(dir.join("lib/code")), code, "{options}");
            assert_clean(&world, &dir);
        }
    }
}

#[test]
fn a_submodule_that_cannot_be_filled_fails_until_it_can() {
    let world = World::offline(&[COMPOSE]);
    add_library(&world, "--filter=blob:none");
    pin(&world, "refs/heads/older", "old");
    let (library, away) = (world.root.join("library"), world.root.join("away"));
    fs::rename(&library, &away).unwrap();
    world.berth(&world.main, "new --no-start older").exits(1);
    world.berth(&world.main, "new --no-start older").exits(1);
    fs::rename(&away, &library).unwrap();
    assert_eq!(read(world.sandbox("older").dir.join("lib/code")), "old");
}

#[test]
fn a_submodule_gets_its_local_settings_and_one_that_stays_empty_is_named() {
    let world = World::offline(&[COMPOSE]);
    add_library(&world, "");
    write(world.main.join("lib/.gitignore"), ".env");
    world.commit(&world.main.join("lib"));
    world.commit(&world.main);
    write(world.main.join("lib/.env"), "A=1");
    assert_eq!(read(world.sandbox("a").dir.join("lib/.env")), "A=1");

    world.git(&world.main, "branch adds").ok();
    world.git(&world.main, "rm -qf lib").ok();
    world.commit(&world.main);
    world.berth(&world.main, "new --no-start adds").ok().says("git submodule update --init lib");
}

#[test]
fn a_submodule_follows_its_pull_request() {
    let world = World::offline(&[COMPOSE]);
    add_library(&world, "");
    world.git(&world.main, "remote add origin").arg(&world.main).ok();
    for (revision, code) in [("main", "new"), ("old", "old")] {
        pin(&world, "refs/pull/1/head", revision);
        assert_eq!(read(world.sandbox("'#1'").dir.join("lib/code")), code);
    }
}

#[test]
fn what_the_stack_needs_outside_a_sparse_checkout_is_checked_out() {
    let compose = "include: [ops/more.yaml]
services:
  web:
    build: {context: api, dockerfile: ../docker/api.Dockerfile}
    env_file: [env/app.env]
    volumes: [./db/init:/init, ./proxy/nginx.conf:/nginx.conf, .:/app]";
    let needed = [
        "api/main.py",
        "docker/api.Dockerfile",
        "env/app.env",
        "db/init/a.sql",
        "proxy/nginx.conf",
    ];
    for patterns in ["--cone web", "--no-cone /compose.yaml /web/"] {
        let mut files = vec![("compose.yaml", compose), ("ops/more.yaml", "services: {}")];
        files.extend(needed.iter().chain(&["web/a", "unused/a"]).map(|name| (*name, "A=1")));
        let world = World::offline(&files);
        world.git(&world.main, &format!("sparse-checkout set {patterns}")).ok();

        let dir = world.sandbox("a").dir;
        needed.iter().for_each(|name| assert_eq!(read(dir.join(name)), "A=1", "{patterns}"));
        assert!(!dir.join("unused").exists());
        assert_clean(&world, &dir);
        world.berth(&world.main, "up --no-start").exits(1).says("git sparse-checkout add");
        assert!(!world.main.join("ops").exists() && !world.main.join("db").exists());
    }
}

#[test]
fn a_failing_post_checkout_hook_is_a_warning() {
    let world = World::offline(&[COMPOSE]);
    script(&world, &world.main.join(".git/hooks/post-checkout"), "echo no npm here; exit 3");
    let made = world.berth(&world.main, "new --no-start a").ok().prints("app-a");
    made.says("post-checkout hook failed").says("no npm here");
    assert_clean(&world, &world.root.join("app-a"));
}

#[test]
fn a_filter_gets_its_key_and_a_failed_checkout_leaves_no_branch() {
    let world = World::offline(&[COMPOSE, (".gitattributes", "*.enc filter=git-crypt")]);
    let (key, filter) = (world.main.join(".git/git-crypt/keys/default"), world.root.join("filter"));
    write(&key, "");
    let needs_key = r#"test -f "$(git rev-parse --git-dir)/git-crypt/keys/default""#;
    script(&world, &filter, &format!("{needs_key} && tr a-z n-za-m"));
    for step in ["smudge", "clean"] {
        let command = format!("'{}'", filter.display());
        world.git(&world.main, &format!("config filter.git-crypt.{step}")).arg(command).ok();
    }
    world.git(&world.main, "config filter.git-crypt.required true").ok();
    write(world.main.join("a.enc"), "plain");
    world.commit(&world.main);

    let dir = world.sandbox("a").dir;
    assert_eq!(read(dir.join("a.enc")), "plain");
    write(dir.join("a.enc"), "plain");
    assert_clean(&world, &dir);

    fs::remove_file(key).unwrap();
    world.berth(&world.main, "new --no-start b").exits(1).says("git-crypt unlock");
    assert_eq!(world.git(&world.main, "branch --list b").ok().stdout, "");
    assert!(!world.root.join("app-b").exists());
}

#[test]
fn up_follows_a_plain_mv_of_the_worktree_or_the_repository() {
    let world = World::offline(&[COMPOSE]);
    add_library(&world, "");
    let made = world.sandbox("a");
    let assert_same = |dir: &Path| {
        let sandbox = up(&world, &dir.join("lib"));
        assert_eq!((&sandbox.project, sandbox.dir.as_path()), (&made.project, dir));
        assert_eq!(read(dir.join("lib/code")), "new");
        assert_clean(&world, dir);
    };
    let (deep, beside) = (world.root.join("deep/er"), world.root.join("beside"));
    fs::create_dir(world.root.join("deep")).unwrap();
    fs::rename(&made.dir, &deep).unwrap();
    assert_same(&deep);
    fs::rename(&deep, &beside).unwrap();
    assert_same(&beside);
    fs::rename(&world.main, world.root.join("renamed")).unwrap();
    assert_same(&beside);

    world.command(&world.root, "cp", "-R beside copy").ok();
    world.berth(&world.root.join("copy"), "up --no-start").exits(1).says("is a copy of");
    fs::rename(world.root.join("renamed"), &deep).unwrap();
    world.berth(&beside, "up --no-start").exits(1).says("git worktree repair");
}
