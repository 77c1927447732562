//! What a restore of version 1 left half done, and damaged files about data.

use std::fs::File;
use std::time::SystemTime;

use super::{Old, PROJECT};
use crate::world::{read, write};

#[test]
fn files_that_were_set_aside_are_put_back() {
    let old = Old::new();
    old.place("restore.json", &old.world.home.join("restores").join(PROJECT));
    for name in ["deleted.md", "overwritten.md", "edited.md"] {
        write(old.slot.join("set-aside/up").join(name), "the only copy");
    }
    let folder = old.worktree.join("up");
    for (name, time) in
        [("overwritten.md", SystemTime::UNIX_EPOCH), ("edited.md", SystemTime::now())]
    {
        write(folder.join(name), "another");
        let later = time + std::time::Duration::from_secs(1);
        File::open(folder.join(name)).unwrap().set_modified(later).unwrap();
    }

    old.berth("done").exits(1);
    for name in ["deleted.md", "overwritten.md", "edited.md.before-restore"] {
        assert_eq!(read(folder.join(name)), "the only copy");
    }
    assert_eq!(read(folder.join("edited.md")), "another");
    assert!(!old.slot.join("set-aside").exists());
}

#[test]
fn an_empty_manifest_or_restore_is_set_aside_by_the_repair() {
    let old = Old::new();
    let restore = old.world.home.join("restores").join(PROJECT);
    for file in [&old.snapshot, &restore, &old.slot.join("checkpoint.json")] {
        write(file, "");
        old.berth("doctor").exits(1).prints("✗ registry");
        old.berth("doctor --repair").exits(1).says("kept a damaged file").prints("✓ registry");
        assert!(!file.exists());
    }
    old.berth("snapshot ls").ok().says("no snapshots");
    old.assert_whole();

    write(&old.snapshot, "");
    write(&restore, "");
    old.berth("snapshot rm seeded").ok();
}
