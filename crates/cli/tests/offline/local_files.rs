//! The git-ignored files that no Compose file names, links to env files, and whole folders.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::world::{Sandbox, World, read, write};

const DB: (&str, &str) = ("compose.yaml", "services: {db: {image: x, ports: ['5432:5432']}}");
const URL: &str = "URL=postgres://localhost:5432/app\n";

fn up(world: &World, dir: &Path) -> Sandbox {
    world.berth(dir, "up --no-start --json").ok().json().into()
}

#[track_caller]
fn assert_aimed_at(sandbox: &Sandbox, name: &str) {
    let text = read(sandbox.dir.join(name));
    let address = format!("localhost:{}/app", sandbox.port("db", 5432));
    assert!(text.contains(&address), "{name}: {text}");
}

fn assert_clean(world: &World, dir: &Path) {
    assert_eq!(world.git(dir, "status --porcelain").ok().stdout, "");
}

/// Offline, `done` gets as far as the engine if it finds no unsaved work.
fn assert_nothing_unsaved(world: &World, dir: &Path) {
    world.berth(dir, "done").exits(1).says("no Docker engine");
}

#[test]
fn local_settings_are_copied_and_aimed_at_the_sandbox() {
    let compose = "services: {db: {image: x, ports: ['5432:5432'], volumes: [./config:/c]}}";
    let copied = ["server/.env", "ui/.env.local", "only/.env", "settings/local.py", "conf/a.yml"];
    let left = [
        "server/.env.production",
        "server/notes.md",
        "node_modules/x/.env",
        "ui/node_modules/.env",
        ".venv/lib/local.py",
        "uploads/config.json",
        "config/database.yml",
        "tools/.env",
        "conf/compose.override.yml",
        "ui/.env.test",
    ];
    let ignore = ".env*\nlocal.py\nnotes.md\n/node_modules/\nuploads/*\nconfig/*\n!.gitkeep\n\
                  .trees/\nconf/";
    let mut files = vec![
        ("compose.yaml", compose),
        ("infra.toml", "[sandbox]\nskip_files = ['tools', '*.test']"),
        (".gitignore", ignore),
        (".venv/.gitignore", "*"),
    ];
    files.extend(["server/a", "ui/a", "uploads/.gitkeep", "config/.gitkeep"].map(|n| (n, "")));
    files.extend(copied.iter().chain(&left).map(|name| (*name, URL)));
    let world = World::offline(&files);
    world.git(&world.main, "worktree add -q .trees/nested").ok();
    write(world.main.join(".trees/nested/.env"), URL);
    write(world.main.join("server/big.env"), &"A=1\n".repeat(100_000));
    write(world.main.join(".git/info/exclude"), "big.env");

    world.berth(&world.main, "new --no-start a").ok().says("production: server/.env.production");
    let sandbox = world.sandbox("a");
    copied.iter().for_each(|name| assert_aimed_at(&sandbox, name));
    for name in left.iter().chain(&[".trees", "server/big.env"]) {
        assert!(!sandbox.dir.join(name).exists(), "{name}");
    }
    assert_clean(&world, &sandbox.dir);
    assert_nothing_unsaved(&world, &sandbox.dir);

    for name in ["server/.env", "settings/local.py", "ui/.env"] {
        write(world.main.join(name), &format!("{URL}LATER=1\n"));
        assert_aimed_at(&up(&world, &sandbox.dir), name);
        assert!(read(sandbox.dir.join(name)).contains("LATER"));
    }
    let edited = read(sandbox.dir.join("settings/local.py")) + "DEBUG = True\n";
    write(sandbox.dir.join("settings/local.py"), &edited);
    world.berth(&sandbox.dir, "done").exits(1).says("settings/local.py");
}

#[test]
fn a_branch_cannot_widen_what_is_copied_unasked() {
    let compose = "services: {app: {build: private/docker}}";
    let world = World::offline(&[
        ("compose.yaml", compose),
        ("infra.toml", "[sandbox]\nskip_files = ['own.env']"),
        (".gitignore", "own.env\nid_key\nprivate/\nother/"),
        ("own.env", "A=1"),
        ("id_key", "A=1"),
        ("other/Dockerfile", ""),
        ("private/key", ""),
        ("private/docker/Dockerfile", ""),
    ]);
    world.git(&world.main, "checkout -q -b theirs").ok();
    let wider = "services:
  app: {build: private/docker, volumes: [./private:/p], env_file: [{path: link.env, required: false}]}
  more: {build: other}";
    write(world.main.join("compose.yaml"), wider);
    write(world.main.join("infra.toml"), "");
    symlink("id_key", world.main.join("link.env")).unwrap();
    world.commit(&world.main);
    world.git(&world.main, "checkout -q main").ok();

    world.berth(&world.main, "new --no-start theirs").ok().says(r#""other" = "other""#);
    for name in ["own.env", "id_key", "other", "private/key"] {
        assert!(!world.root.join("app-theirs").join(name).exists(), "{name}");
    }
}

#[test]
fn a_link_to_the_main_checkouts_env_file_becomes_a_copy() {
    let compose = "services: {db: {image: x, ports: ['5432:5432'], env_file: [db.vars]}}";
    let originals = [".env", "db.vars", "ui/.env.local", ".env.shared"];
    let mut files = vec![("compose.yaml", compose), (".gitignore", ".env*\n*.vars"), ("ui/a", "")];
    files.extend(originals.map(|name| (name, URL)));
    let world = World::offline(&files);
    world.git(&world.main, "worktree add -q ../linked").ok();
    let dir = world.root.join("linked");
    symlink(world.main.join(".env"), dir.join(".env")).unwrap();
    symlink("../app/db.vars", dir.join("db.vars")).unwrap();
    symlink("../../app/ui/.env.local", dir.join("ui/.env.local")).unwrap();
    symlink(world.main.join(".env.shared"), dir.join("ui/.env")).unwrap();

    let sandbox = up(&world, &dir);
    for name in [".env", "db.vars", "ui/.env.local", "ui/.env"] {
        assert!(!dir.join(name).is_symlink(), "{name}");
        assert_aimed_at(&sandbox, name);
    }
    originals.iter().for_each(|name| assert_eq!(read(world.main.join(name)), URL));
    assert_nothing_unsaved(&world, &dir);

    write(world.main.join(".env.shared"), &format!("{URL}LATER=1\n"));
    fs::remove_file(dir.join(".env")).unwrap();
    symlink("../app/.env", dir.join(".env")).unwrap();
    let sandbox = up(&world, &dir);
    assert!(read(dir.join("ui/.env")).contains("LATER"));
    [".env", "ui/.env"].iter().for_each(|name| assert_aimed_at(&sandbox, name));
    assert_eq!(read(world.main.join(".env")), URL);
}

#[test]
fn a_tracked_link_gets_the_ignored_file_that_it_leads_to() {
    let compose = "services: {db: {image: x, ports: ['${PORT:?}:5432'], env_file: [db.env]}}";
    let world = World::offline(&[
        ("compose.yaml", compose),
        (".gitignore", "private/"),
        ("private/root", &format!("PORT=5432\n{URL}")),
        ("private/db", URL),
    ]);
    symlink("private/root", world.main.join(".env")).unwrap();
    symlink("private/db", world.main.join("db.env")).unwrap();
    world.commit(&world.main);

    let dir = world.sandbox("a").dir;
    let sandbox = up(&world, &dir);
    [".env", "db.env"].iter().for_each(|name| assert_aimed_at(&sandbox, name));
    assert_clean(&world, &dir);
    assert_nothing_unsaved(&world, &dir);
}

#[test]
fn env_files_can_be_named_by_the_config_or_the_shell() {
    let compose = "services: {db: {image: 'x:${TAG:?}', ports: ['5432:5432']}}";
    let world = World::offline(&[
        ("stack/compose.yaml", compose),
        (".gitignore", "src/\ninfra.toml"),
        ("stack/src/vars", &format!("TAG=1\nTOKEN=t0ken\n{URL}")),
    ]);
    let (stack, absolute) = (world.main.join("stack"), world.main.join("stack/src/vars"));
    for (name, list) in [("relative", Path::new("src/vars")), ("absolute", &absolute)] {
        let new = world.berth(&stack, "new --no-start").arg(name);
        new.env("COMPOSE_ENV_FILES", list).ok();
        let sandbox = up(&world, &world.root.join(format!("app-{name}")));
        assert_aimed_at(&sandbox, "stack/src/vars");
        world.berth(&sandbox.dir, "env").ok().prints(&format!("app-{name}/stack/src/vars"));
    }
    let left_over = world.berth(&world.root.join("app-relative"), "up --no-start");
    left_over.env("BERTH_SANDBOX", "other").env("COMPOSE_ENV_FILES", "/elsewhere/.env").ok();

    let config = "[sandbox]\nproject_dir = 'stack'\nenv_file = 'src/vars'\nsecrets.KEY = '$TOKEN'";
    write(world.main.join("infra.toml"), config);
    assert_aimed_at(&world.sandbox("configured"), "stack/src/vars");
}

#[test]
fn an_ignored_build_context_is_copied_and_is_the_tools_to_change() {
    let world = World::offline(&[
        ("compose.yaml", "services: {app: {build: vendor/sail/8.4}}"),
        (".gitignore", "/vendor"),
        ("vendor/sail/8.4/Dockerfile", "FROM x"),
        ("vendor/sail/8.4/php.ini", ""),
        ("vendor/other/code", ""),
    ]);
    let dir = world.sandbox("a").dir;
    let context = dir.join("vendor/sail/8.4");
    assert_eq!(read(context.join("Dockerfile")), "FROM x");
    assert!(!dir.join("vendor/other").exists());

    write(context.join("Dockerfile"), "FROM newer");
    fs::remove_file(context.join("php.ini")).unwrap();
    up(&world, &dir);
    assert!(!context.join("php.ini").exists());
    assert_nothing_unsaved(&world, &dir);
}

#[test]
fn hooks_in_an_ignored_folder_run_in_the_worktree() {
    let layouts = [
        (".husky/_", (".husky/_/.gitignore", "*")),
        ("./tools/hooks/", (".gitignore", "tools/")),
        ("hooks", ("hooks/.gitignore", "pre-commit")),
    ];
    for (folder, rule) in layouts {
        let hook = format!("{folder}/pre-commit");
        let world = World::offline(&[DB, rule, (&hook, "#!/bin/sh\necho linted; exit 1")]);
        fs::set_permissions(world.main.join(&hook), Permissions::from_mode(0o755)).unwrap();
        world.git(&world.main, "config core.hooksPath").arg(folder).ok();

        let dir = world.sandbox("a").dir;
        world.git(&dir, "commit --allow-empty -m x").exits(1).says("linted");
        assert_clean(&world, &dir);
    }
}

#[test]
fn an_included_folder_is_copied_whole_and_told_in_one_line() {
    let world = World::offline(&[
        DB,
        (".gitignore", "/private/\n*.part"),
        (".worktreeinclude", ".cache/\nprivate/\n*.part"),
        (".cache/.gitignore", "*"),
        (".cache/deep/file", "1"),
        ("parts/tracked", ""),
    ]);
    for number in 0..500 {
        write(world.main.join(format!("private/{}/{number}", number % 7)), "");
        write(world.main.join(format!("parts/{number}.part")), "");
    }
    symlink("deep", world.main.join(".cache/link")).unwrap();
    world.git(&world.main, "worktree add -q private/nested").ok();
    for folder in ["private", ".cache"].map(|name| world.main.join(name)) {
        fs::create_dir(folder.join("empty")).unwrap();
        fs::set_permissions(folder, Permissions::from_mode(0o700)).unwrap();
    }

    let made = world.berth(&world.main, "new --no-start a").ok();
    assert_eq!(made.stderr.matches("copied").count(), 1, "{}", made.stderr);
    let dir = world.root.join("app-a");
    for folder in ["private", ".cache"].map(|name| dir.join(name)) {
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        assert!(folder.join("empty").is_dir());
    }
    assert_eq!(read(dir.join(".cache/link/file")), "1");
    assert!(dir.join(".cache/link").is_symlink() && !dir.join("private/nested").exists());
    assert!(dir.join("private/2/499").exists() && dir.join("parts/499.part").exists());
    assert_clean(&world, &dir);
    write(dir.join(".cache/deep/file"), "rewritten");
    assert_nothing_unsaved(&world, &dir);
}
