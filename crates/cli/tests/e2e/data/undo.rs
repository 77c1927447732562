//! Replacing data can be undone.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use provision::{Berth, Target};

use super::kills::{COPIED, Moment};
use super::scene::{STACK, Scene};
use crate::world::{Sandbox, read, write};

/// What changes whenever a file is moved, written, or given another owner or mode.
fn identity(file: &Path) -> (u64, i64, i64) {
    let about = file.metadata().unwrap();
    (about.ino(), about.ctime(), about.ctime_nsec())
}

#[test]
fn a_restore_is_undone_after_a_prune_and_never_touches_the_branchs_files() {
    let ignored = "folder/*\n!folder/*.md\n";
    let scene = Scene::new(&[
        ("compose.yaml", STACK),
        (".gitignore", ignored),
        ("folder/README.md", "committed"),
    ]);
    let dir = scene.sandbox("work").dir;
    scene.berth(&dir, "snapshot undo").exits(1).says("there is nothing to undo");
    scene.mark(&dir, "saved");
    write(dir.join("folder/draft.md"), "only in the snapshot");
    scene.berth(&dir, "snapshot save before").ok();

    std::fs::remove_file(dir.join("folder/draft.md")).unwrap();
    let files = ["README.md", "new.md"].map(|name| dir.join("folder").join(name));
    files.iter().for_each(|file| write(file, "edited"));
    let identities = files.each_ref().map(|file| identity(file));
    scene.mark(&dir, "later");
    scene.prune();
    scene.berth(&dir, "snapshot restore before").ok().says("berth snapshot undo");
    scene.expect_mark(&dir, "saved");

    scene.prune();
    scene.berth(&dir, "snapshot undo").ok();
    scene.expect_mark(&dir, "later");
    scene.berth(&dir, "snapshot undo").ok();
    scene.expect_mark(&dir, "saved");
    assert_eq!(files.each_ref().map(|file| identity(file)), identities);
    assert!(!dir.join("folder/draft.md").exists());

    // The keepers are no services, and no leftovers.
    let status = scene.berth(&dir, "status --json").ok().json();
    assert_eq!(
        (&status["state"], status["services"].as_array().unwrap().len()),
        (&"running".into(), 1)
    );
    scene.berth(&dir, "gc --yes").ok().says("nothing to remove");
    scene.berth(&scene.main, "done work").exits(1).says("README.md");
    scene.berth(&scene.main, "done work --force").ok();
    scene.berth(&scene.main, "snapshot rm before").ok();
    assert_eq!((scene.objects(), scene.untagged_images()), (vec![], String::new()));
}

#[test]
#[ignore = "slow: a restore that fails, and its rollback"]
fn a_restore_whose_stack_does_not_come_up_is_rolled_back() {
    // The next major version, which refuses the files of the last. The worker never did work.
    let refuses = "command: sh -c 'if [ -e /named/mark-v1 ]; then echo incompatible files; exit 1; fi; exec sleep infinity'";
    let check = "\n    healthcheck: {test: 'test ! -e /named/mark-v1', interval: 1s}";
    let worker = "services:\n  worker: {image: berth-example/base, command: 'false'}\n";
    let scene = Scene::small(&[]);
    let dir = scene.sandbox("work").dir;
    scene.mark(&dir, "v1");
    scene.berth(&dir, "snapshot save old").ok();
    scene.mark(&dir, "v2");
    let next = STACK.replace("command: sleep infinity", &format!("{refuses}{check}"));
    write(dir.join("compose.yaml"), &next.replace("services:\n", worker));
    scene.berth(&dir, "up").exits(1);

    let failed = scene.berth(&dir, "snapshot restore old").exits(1).says("incompatible files");
    failed.says("back on the data that it had");
    scene.expect_mark(&dir, "v2");
    scene.berth(&dir, "snapshot undo").exits(1).says("there is nothing to undo");

    // A service that was sick before is no reason to go back.
    scene.berth(&dir, "up --from empty --force").exits(1).says("berth snapshot undo");
    assert_eq!(scene.sh(&dir, "app", "ls /named").ok().stdout, "");
}

#[test]
fn an_anonymous_volume_waits_for_its_service_and_goes_with_the_sandbox() {
    let other = "services:\n  other: {image: berth-example/base, init: true, command: sleep infinity, stop_grace_period: 0s}\n";
    let both = STACK.replace("services:\n", other);
    let scene = Scene::small(&[("compose.yaml", &both)]);
    let Sandbox { dir, project, .. } = scene.sandbox("work");
    let volume = || {
        let format =
            r#"'{{range .Mounts}}{{if eq .Destination "/anonymous"}}{{.Name}}{{end}}{{end}}'"#;
        scene.docker(&format!("inspect --format {format} {project}-app-1")).ok().stdout
    };
    let mut volumes = vec![volume()];
    scene.mark(&dir, "kept");
    write(dir.join("compose.yaml"), other);
    scene.berth(&dir, "up").ok();
    scene.docker(&format!("volume rm {}", volumes[0])).exits(1).says(volumes[0].trim());
    write(dir.join("compose.yaml"), &both);
    scene.berth(&dir, "up").ok();
    scene.expect_mark(&dir, "kept");

    volumes.push(volume());
    scene.docker(&format!("rm --force {project}-app-1")).ok();
    scene.berth(&dir, "compose up --detach").ok();
    volumes.push(volume());
    scene.berth(&dir, "compose down").ok();
    scene.berth(&scene.main, "done work").ok();
    let left = scene.docker("volume ls --quiet").ok().stdout;
    assert!(volumes.iter().all(|volume| !left.contains(volume)), "{volumes:?}");
    assert_eq!(scene.objects(), [""; 0]);
}

#[test]
#[ignore = "slow: five replacements"]
fn a_reset_keeps_what_it_replaces_beside_what_a_restore_did() {
    let scene = Scene::small(&[]);
    let dir = scene.sandbox("work").dir;
    scene.mark(&dir, "before-restore");
    scene.berth(&dir, "up --from empty --force").ok();
    let sandbox = Berth::new(&scene.home, std::env::vars_os()).find(&Target::at(&dir)).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    scene.mark(&dir, "checkpoint");
    runtime.block_on(sandbox.checkpoint(&drop)).unwrap();
    scene.mark(&dir, "during-smoke");
    scene.prune();
    runtime.block_on(sandbox.reset(&drop)).unwrap();

    for (words, mark) in [("", "during-smoke"), ("", "before-restore"), ("smoke", "checkpoint")] {
        scene.berth(&dir, &format!("snapshot undo {words}")).ok();
        scene.expect_mark(&dir, mark);
    }
}

#[test]
#[ignore = "slow: kills and repeats three copies"]
fn a_replacement_that_is_cut_short_is_undone_or_repeated_with_nothing_lost() {
    let scene = Scene::small(&[]);
    let dir = scene.sandbox("work").dir;
    scene.mark(&dir, "saved");
    scene.berth(&dir, "snapshot save s").ok();
    scene.mark(&dir, "own");
    for moment in [Moment::Journals("restores", 1), COPIED] {
        scene.kill_at(moment, &dir, "snapshot restore s");
        scene.berth(&dir, "snapshot undo").ok();
        scene.expect_mark(&dir, "own");
    }
    scene.kill_at(Moment::Said("app: starting"), &dir, "snapshot restore s");
    scene.berth(&dir, "snapshot restore s").ok();
    scene.berth(&dir, "snapshot undo").ok();
    scene.expect_mark(&dir, "own");
    assert_eq!(read(dir.join("folder/.gitkeep")), "");
}
