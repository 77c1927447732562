//! Nothing about data wedges berth, and nothing of it is left.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::kills::Moment;
use super::scene::{STACK, Scene};
use crate::world::{read, write};

impl Scene {
    /// The manifest of the snapshot `name`, with its path.
    fn manifest(&self, name: &str) -> (PathBuf, Value) {
        let shelves = fs::read_dir(self.home.join("snapshots")).unwrap().flatten();
        let files = shelves.flat_map(|shelf| fs::read_dir(shelf.path()).unwrap().flatten());
        let mut parsed = files.filter_map(|file| {
            Some((file.path(), serde_json::from_str::<Value>(&read(file.path())).ok()?))
        });
        parsed.find(|(_, manifest)| manifest["name"] == name).unwrap()
    }

    fn remove_keeper(&self, manifest: &Value) {
        let id = manifest["labels"]["berth.snapshot"].as_str().unwrap();
        self.docker(&format!("rm berth-keeper-{id}")).ok();
    }
}

#[test]
fn snapshots_that_are_old_broken_or_abandoned_are_seen_to() {
    let scene = Scene::small(&[]);
    let dir = scene.sandbox("work").dir;
    scene.mark(&dir, "saved");
    for name in ["old", "holed", "emptied"] {
        scene.berth(&dir, &format!("snapshot save {name}")).ok();
    }
    scene.mark(&dir, "later");

    // As release 0.1.0 left it. Any command gives it a keeper.
    let (path, mut old) = scene.manifest("old");
    scene.remove_keeper(&old);
    old["version"] = json!(1);
    old.as_object_mut().unwrap().retain(|key, _| !key.starts_with("has_"));
    write(path, &old.to_string());
    scene.berth(&dir, "ls").ok();
    scene.remove_keeper(&scene.manifest("holed").1);
    scene.prune();
    let listed = scene.berth(&dir, "snapshot ls").ok().says("`holed` cannot be restored");
    assert_eq!(listed.stdout.matches("volume missing").count(), 1);
    scene.berth(&dir, "doctor").output().prints("a volume is missing from the snapshot `holed`");
    scene.berth(&dir, "snapshot restore holed").exits(1).says("is gone");
    scene.berth(&scene.main, "new fork --from holed").exits(1).says("is gone");
    scene.expect_mark(&dir, "later");
    scene.berth(&dir, "snapshot rm holed").ok();

    write(scene.manifest("emptied").0, "");
    scene.berth(&dir, "snapshot ls").ok().says("berth doctor --repair").prints("old");
    scene.berth(&dir, "doctor --repair").output().says("kept a damaged file");
    scene.berth(&dir, "gc --yes").ok().prints("the volumes of the snapshot `emptied-");
    scene.berth(&scene.main, "done work").ok();

    // They follow a rename, and not a copy.
    let [renamed, copy] = ["renamed", "copy"].map(|name| scene.root.join(name));
    fs::rename(&scene.main, &renamed).unwrap();
    scene.berth(&renamed, "gc --yes").ok().says("nothing to remove");
    scene.command(&scene.root, "cp", "-R renamed copy").ok();
    scene.berth(&copy, "snapshot ls").ok().says("no snapshots");
    scene.berth(&renamed, "snapshot ls").ok().prints("old");
    fs::remove_dir_all(&renamed).unwrap();
    fs::create_dir(&scene.main).unwrap();
    scene.berth(&scene.root, "gc").ok().says("kept the snapshot `old`");
    scene.berth(&scene.root, "gc --yes").ok().prints("removed the snapshot `old`");
    assert_eq!((scene.objects(), scene.untagged_images()), (vec![], String::new()));
}

#[test]
fn a_fork_that_is_cut_short_after_its_copy_is_repeated() {
    let waits = "command: sleep infinity\n    healthcheck: {test: 'test ! -e /named/hold', interval: 1s, retries: 99}";
    let scene = Scene::small(&[("compose.yaml", &STACK.replace("command: sleep infinity", waits))]);
    let source = scene.sandbox("source").dir;
    scene.mark(&source, "source");
    scene.sh(&source, "app", "touch /named/hold").ok();
    scene.kill_at(Moment::Said("app: starting"), &scene.main, "new fork --from source");

    let fork = scene.root.join("app-fork");
    scene.berth(&fork, "up --from empty").exits(1).says("has data already");
    scene.berth(&fork, "compose run --rm app rm /named/hold").ok();
    scene.berth(&scene.main, "new fork --from source").ok();
    scene.expect_mark(&fork, "source");
}

#[test]
fn a_refused_copy_does_not_make_a_sandbox_half_made() {
    let scene = Scene::small(&[]);
    let dir = scene.sandbox("work --no-start").dir;
    write(dir.join("folder/upload"), "mine");
    scene.berth(&dir, "up --from empty").exits(1).says("has data already");
    scene.berth(&dir, "gc --yes").ok().says("nothing to remove");
}
