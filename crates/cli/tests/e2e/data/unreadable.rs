//! Folders that a service keeps to itself. Root reads them all the same, so they are closed to berth
//! only where the tests run as another user, as on the rootless engines.

use std::path::Path;

use super::scene::{STACK, Scene};

#[test]
fn a_services_private_folders_are_copied_and_never_dropped_unseen() {
    let stack = STACK.replace("./folder:/folder", "./db:/db, .:/app");
    let stack = stack.replace("init: true", "init: true\n    userns_mode: host");
    let ignored = "*.sqlite3\n*.pyc\ndb/*\n!.gitkeep\n";
    let scene = Scene::new(&[
        ("compose.yaml", &stack),
        (".gitignore", ignored),
        ("db/.gitkeep", ""),
        ("lib/code", ""),
    ]);
    let fill = |dir: &Path, folder: &str, file: &str, text: &str| {
        let script = format!(
            "mkdir -p {folder}; cd {folder}; echo {text} >{file}; chown -R 1234 .; chmod 700 ."
        );
        scene.sh(dir, "app", &script).ok();
    };
    let mark = |dir: &Path, text: &str| {
        fill(dir, "/app/instance", "app.sqlite3", text);
        fill(dir, "/db", "rows", text);
    };
    let marks = |dir: &Path| scene.sh(dir, "app", "cat /app/instance/*3 /db/rows").ok().stdout;

    let dir = scene.sandbox("a").dir;
    mark(&dir, "saved");
    scene.berth(&dir, "snapshot save s").ok();
    mark(&dir, "later");
    fill(&dir, "/app/instance", "work.py", "mine");
    scene.berth(&dir, "snapshot restore s").ok();
    assert_eq!(marks(&dir), "saved\nsaved\n");
    scene.sh(&dir, "app", "cat /app/instance/work.py").ok().prints("mine");
    assert_eq!(marks(&scene.sandbox("b --from a").dir), "saved\nsaved\n");

    let compile = "mkdir /app/__pycache__; cd /app/__pycache__; touch a.pyc b.pyc; chown -R 1234 .";
    scene.sh(&dir, "app", compile).ok();
    fill(&dir, "/app/lib", "code", "edited");
    let is_closed = dir.join("instance").read_dir().is_err();
    let refused = scene.berth(&scene.main, "done a").exits(1).says(": instance").says(": lib");
    assert!(!refused.stderr.contains(": db"), "{refused:?}");
    let removed = scene.berth(&scene.main, "done a --force --json").ok();
    assert!(!removed.stderr.contains("warning"), "{removed:?}");
    let kept = ["kept_count", "kept_unreadable"].map(|key| removed.json()[key].as_u64().unwrap());
    assert_eq!(kept, if is_closed { [0, 2] } else { [3, 0] });
    scene.berth(&scene.main, "done b --force").ok();
    scene.berth(&scene.main, "gc --empty-trash --yes").ok();
}

#[test]
fn a_private_folder_that_only_its_own_gitignore_ignores_is_data() {
    let stack = STACK.replace("init: true", "init: true\n    userns_mode: host");
    let rules = ("folder/.gitignore", "*\n!.git*\n");
    let scene = Scene::small(&[("compose.yaml", &stack), (".gitignore", ""), rules]);
    let dir = scene.sandbox("a").dir;
    scene.mark(&dir, "saved");
    scene.sh(&dir, "app", "chown -R 1234 /folder; chmod 700 /folder").ok();
    scene.berth(&dir, "snapshot save s").ok();
    scene.mark(&dir, "later");
    scene.berth(&dir, "snapshot restore s").ok();
    scene.expect_mark(&dir, "saved");
    scene.sh(&dir, "app", "cat /folder/.gitignore /folder/.gitkeep").ok().prints(rules.1);
    scene.berth(&scene.main, "done a").ok();
    scene.berth(&scene.main, "gc --empty-trash --yes").ok();
}
