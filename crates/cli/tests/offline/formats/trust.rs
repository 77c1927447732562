//! A record of trust with every kind of grant that version 0.1.0 knew, as that version wrote it.

use std::os::unix::fs::symlink;
use std::path::Path;

use crate::world::{World, read, write};

#[test]
fn every_kind_of_grant_is_still_trusted() {
    let world = World::offline(&[
        ("compose.yaml", "services: {web: {image: web}}\n"),
        (".gitignore", "*.env\n"),
        ("prod.env", ""),
        ("conf/app.ini", ""),
        ("conf/keys.env", ""),
    ]);
    symlink("/berth-fixture/shared", world.main.join("door")).unwrap();
    let sandbox = world.sandbox("a");
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/offline/formats/v1/grants");
    for name in ["compose.yaml", "infra.toml"] {
        write(sandbox.dir.join(name), &read(fixtures.join(name)));
    }
    write(sandbox.dir.join(".worktreeinclude"), "prod.env\n");
    write(sandbox.dir.join("nested/.git"), "gitdir: /berth-fixture/repository\n");
    let record = sandbox.slot_dir.join("trust.json");
    let check = || world.berth(&sandbox.dir, "trust --check").env("CLOUD_KEY", "of-the-cloud");

    write(&record, r#"{"version": 1, "settings": {}, "hidden": [], "project": {}}"#);
    insta::assert_snapshot!(world.tidy(&check().exits(1).stdout));

    write(&record, &read(fixtures.join("trust.json")));
    assert_eq!(check().ok().stdout, "");
}
