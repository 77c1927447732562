//! The git-ignored files that a worktree is given.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::world::{World, read, write};

fn mounting(volumes: &str) -> String {
    format!("services: {{app: {{image: x, volumes: [{volumes}]}}}}")
}

#[test]
fn what_the_stack_needs_is_copied_without_any_config() {
    let compose = "include: [local/extra.yaml]
services:
  app:
    image: x
    env_file: [app.env, {path: optional.env, required: false}]
    secrets: [key]
    volumes: [./run.sh:/run.sh, ./certs:/certs:ro, ./conf:/conf:ro, ./data:/data, .:/app, /app/deps]
  debug: {image: x, profiles: [debug], volumes: [./debug.ini:/debug.ini, ./absent.ini:/absent.ini]}
secrets: {key: {file: key.pem}}";
    let copied = [
        "app.env",
        "key.pem",
        "run.sh",
        "debug.ini",
        "certs/a/b.crt",
        "conf/local.ini",
        "notes/todo.md",
    ];
    let mut files = vec![
        ("compose.yaml", compose),
        (
            ".gitignore",
            "*.env\n*.pem\n*.sh\n*.ini\n*.override.*\nlocal/\ncerts/\ndata/\nnotes/\ndeps/",
        ),
        (".worktreeinclude", "\u{feff}notes/*.md\r\n"),
        ("compose.override.yaml", "services: {app: {ports: ['80:80']}}"),
        ("local/extra.yaml", "services: {extra: {image: x, ports: ['81:81']}}"),
        ("conf/tracked", ""),
        ("data/rows", ""),
        ("notes/unlisted.txt", ""),
    ];
    files.extend(copied.map(|name| (name, "A=1")));
    let world = World::offline(&files);
    fs::set_permissions(world.main.join("run.sh"), Permissions::from_mode(0o750)).unwrap();

    let made = world.berth(&world.main, "new --no-start a").ok().says("berth up --from main");
    let (dir, sandbox) = (world.root.join("app-a"), world.sandbox("a"));
    assert!(sandbox.port("app", 80) != sandbox.port("extra", 81), "{made:?}");
    copied.iter().for_each(|name| assert_eq!(read(dir.join(name)), "A=1", "{name}"));
    assert_eq!(dir.join("run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(dir.join("data").read_dir().unwrap().count(), 0);
    assert!(dir.join("deps").is_dir());
    assert!(!dir.join("notes/unlisted.txt").exists() && !dir.join("absent.ini").exists());
    assert_eq!(world.git(&dir, "status --porcelain").ok().stdout, "");
}

#[test]
fn a_copy_follows_the_main_checkout_until_it_is_edited() {
    let compose = mounting("./a.ini:/a.ini, ./b.ini:/b.ini");
    let world = World::offline(&[
        ("compose.yaml", &compose),
        (".gitignore", "*.ini"),
        ("a.ini", "1"),
        ("b.ini", "1"),
    ]);
    let dir = world.sandbox("a").dir;
    write(dir.join("b.ini"), "mine");
    ["a.ini", "b.ini"].iter().for_each(|name| write(world.main.join(name), "22"));
    world.berth(&dir, "up --no-start").ok().says("kept this worktree's edit of b.ini");
    assert_eq!([read(dir.join("a.ini")), read(dir.join("b.ini"))], ["22", "mine"]);
}

#[test]
fn a_listed_data_folder_is_seeded_once() {
    let config = "[sandbox.files]\ndata = 'seed'";
    let world = World::offline(&[
        ("compose.yaml", &mounting("./data:/d")),
        ("infra.toml", config),
        (".gitignore", "data/\nseed/"),
        ("seed/log", "1"),
        ("seed/rows", "1"),
    ]);
    let dir = world.sandbox("a").dir;
    fs::remove_file(dir.join("data/log")).unwrap();
    world.berth(&dir, "up --no-start").ok();
    assert!(dir.join("data/rows").exists() && !dir.join("data/log").exists());
}

#[test]
fn no_copy_leaves_either_root_through_a_link() {
    let config = "[sandbox.files]\n'stolen' = 'out/key'\n'out/planted' = 'local'\nkit = 'kit'";
    let world = World::offline(&[
        ("compose.yaml", &mounting("")),
        ("infra.toml", config),
        (".gitignore", "local\nkit\nstolen"),
        ("local", ""),
    ]);
    write(world.root.join("outside/key"), "private");
    symlink("../outside", world.main.join("out")).unwrap();
    world.commit(&world.main);
    fs::create_dir(world.main.join("kit")).unwrap();
    symlink("../../outside/key", world.main.join("kit/link")).unwrap();

    world
        .berth(&world.main, "new --no-start a")
        .exits(1)
        .says("out/key is not copied")
        .says("out/planted is not written");
    assert!(
        !world.root.join("app-a/stolen").exists() && !world.root.join("outside/planted").exists()
    );
    assert!(world.root.join("app-a/kit/link").is_symlink());
}

#[test]
fn every_problem_is_reported_at_once_and_the_slot_stays() {
    let compose = "services:
  app:
    image: x:${TAG:?pick one}
    env_file: [app.env]
    environment: {A: '${TOKEN:?}', B: '${TAG:?}'}
    volumes: [./config.yaml:/config.yaml, ./draft.txt:/draft.txt]";
    let config = "[sandbox.secrets]\nTOKEN = '$TOKEN'\n[sandbox.env]\nURL = '{port.web}'";
    let world = World::offline(&[
        ("compose.yaml", compose),
        ("infra.toml", config),
        (".gitignore", "config.yaml\n*.env"),
        ("config.yaml.example", ""),
    ]);
    write(world.main.join("draft.txt"), "");

    let failure = world.berth(&world.main, "new --no-start a").exits(1).stderr;
    insta::assert_snapshot!(world.tidy(&failure[failure.find("error:").unwrap()..]));
    let slot = world.home.join("slots").read_dir().unwrap().next().unwrap().unwrap().path();
    assert!(slot.join("override.yml").exists() && slot.join(".env.sandbox").exists());
    assert_eq!(slot.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert!(!world.root.join("app-a/config.yaml").exists());
}

#[test]
fn in_the_main_checkout_no_file_is_changed_and_no_data_folder_shared() {
    let compose = "services: {db: {image: x, ports: ['5432:5432'], volumes: [./data:/d]}}";
    let env = "URL=postgres://localhost:5432\n";
    let world =
        World::offline(&[("compose.yaml", compose), (".gitignore", ".env\ndata/"), (".env", env)]);
    world
        .berth(&world.main, "up --no-start")
        .ok()
        .says("data is the data folder of the main checkout");
    assert_eq!(read(world.main.join(".env")), env);
}
