//! `berth doctor`, with an engine to read labels from.

use std::fs;

use super::{assert_has_its_data, list, plant_data, tiny};
use crate::world::write;

#[test]
#[ignore = "slow: loses and repairs a slot twice"]
fn the_labels_bring_back_a_slot_that_lost_its_record_or_its_whole_folder() {
    let world = tiny();
    let all = ["whole", "recordless", "folderless"].map(|branch| world.sandbox(branch));
    all.iter().for_each(|sandbox| plant_data(&world, sandbox));
    world.berth(&world.main, "doctor --json").ok().prints(r#""ok": true"#);
    let objects = world.objects();

    write(world.home.join("registry.json"), "");
    write(all[1].slot_dir.join("slot.json"), "{");
    fs::remove_dir_all(&all[2].slot_dir).unwrap();
    world.berth(&world.main, "gc --yes").exits(1).says("berth doctor --repair");
    world.berth(&world.main, "doctor").exits(1).prints("fix: rebuild it");
    world.berth(&world.main, "doctor --repair").ok().prints("3 sandboxes");
    world.berth(&world.main, "gc --yes").ok().says("nothing to remove");

    let ports = |name: &str| {
        list(&world).iter().find(|each| each["name"] == name).unwrap()["ports"].clone()
    };
    for sandbox in &all {
        world.berth(&sandbox.dir, "up").ok();
        assert_has_its_data(&world, sandbox);
    }
    assert_eq!(ports("whole"), all[0].status["ports"]);
    assert_eq!(ports("recordless"), all[1].status["ports"]);
    assert_eq!(world.objects(), objects);
}

#[test]
fn the_drafts_that_a_kill_leaves_are_not_unsaved_work() {
    let world = tiny();
    let sandbox = world.sandbox("a --no-start");
    write(sandbox.dir.join(".berth-draft"), "");
    write(sandbox.dir.join("data/.berth-copy/file"), "");
    world.berth(&world.main, "done a").ok();
}
