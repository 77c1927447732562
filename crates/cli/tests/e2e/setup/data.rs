//! The record of the steps follows the data, and `once` steps get empty data only.

use super::{MIGRATE_AND_SEED, project, runs, states};
use crate::world::write;

#[test]
#[ignore = "slow: runs the steps around several copies"]
fn the_record_follows_the_data() {
    let world = project("", MIGRATE_AND_SEED);
    let dir = &world.sandbox("a").dir;
    world.berth(dir, "snapshot save first").ok();
    write(dir.join("migrations/2.sql"), "");
    world.berth(dir, "up").ok();
    world.berth(dir, "exec db sh -c 'echo mine >> /data/runs'").ok();

    world.berth(dir, "snapshot restore first").ok();
    assert_eq!(runs(&world, dir), "migrate seed migrate");
    world.berth(dir, "snapshot undo").ok();
    assert_eq!(states(&world, dir), "running: migrate passed, seed passed");

    world.berth(dir, "compose down").ok();
    world.berth(dir, "up").ok();
    assert_eq!(runs(&world, dir), "migrate seed migrate mine");
    let plain = |words: &str| world.command(dir, "docker", &format!("compose {words}")).ok();
    plain("down -v");
    assert_eq!(states(&world, dir), "provisioned: migrate pending, seed pending");
    world.berth(dir, "up").ok();
    assert_eq!(runs(&world, dir), "migrate seed");

    // The volume has its old name, and may have been used.
    plain("down -v");
    plain("up -d");
    assert_eq!(states(&world, dir), "running: migrate pending, seed pending");
    world.berth(dir, "up").ok().says("the step `seed` waits");
    assert_eq!(runs(&world, dir), "migrate");
}

#[test]
#[ignore = "slow: it starts a stack four times"]
fn the_record_goes_with_a_deleted_folder_and_comes_back_with_an_undo() {
    let world = project("", MIGRATE_AND_SEED);
    write(world.main.join("compose.yaml"), &super::COMPOSE.replace("data:/", "./data.local:/"));
    world.commit(&world.main);
    let dir = &world.sandbox("a").dir;
    world.berth(dir, "exec db sh -c 'echo mine >> /data/runs'").ok();
    world.berth(dir, "stop").ok();
    std::fs::remove_dir_all(dir.join("data.local")).unwrap();
    assert_eq!(states(&world, dir), "stopped: migrate pending, seed pending");
    world.berth(dir, "up").ok();
    assert_eq!(runs(&world, dir), "migrate seed");

    // The copy from before a second try has half of the first.
    write(dir.join("infra.toml"), &MIGRATE_AND_SEED.replace("echo seed >> /data/runs", "false"));
    world.berth(dir, "up --from empty --force").exits(1);
    world.berth(dir, "setup").exits(1);
    world.berth(dir, "snapshot undo").ok();
    assert_eq!(states(&world, dir), "degraded: migrate passed, seed failed");
}

#[test]
#[ignore = "slow: runs the steps around several starts"]
fn a_once_step_runs_on_used_data_only_when_asked() {
    let world = project("", "");
    let old = &world.sandbox("old").dir;
    world.berth(old, "exec db sh -c 'echo mine >> /data/runs'").ok();
    write(old.join("infra.toml"), MIGRATE_AND_SEED);
    world.berth(old, "up").ok().says("skipped the step `seed`");
    world.berth(old, "setup --force").ok();
    assert_eq!(runs(&world, old), "mine migrate migrate");

    write(world.main.join("infra.toml"), MIGRATE_AND_SEED);
    world.commit(&world.main);
    let dir = &world.sandbox("new --no-setup").dir;
    world.berth(dir, "up").ok().says("the step `seed` waits");
    assert_eq!(states(&world, dir), "running: migrate passed, seed pending");
    world.berth(dir, "setup").ok().says("berth snapshot undo setup");
    assert_eq!(runs(&world, dir), "migrate seed");

    world.berth(dir, "up --from old --force").ok();
    world.berth(dir, "setup").ok();
    assert_eq!(states(&world, dir), "running: migrate passed, seed skipped");
    world.berth(dir, "setup --force seed").ok();
    assert_eq!(runs(&world, dir), "mine migrate migrate seed");
    world.berth(dir, "snapshot undo").ok();
    assert_eq!(runs(&world, dir), "mine migrate migrate");
}

#[test]
#[ignore = "slow: it starts three stacks"]
fn data_in_memory_is_set_up_again_after_a_stop() {
    let world = project("", MIGRATE_AND_SEED);
    let compose = super::COMPOSE.replace("volumes: ['data:/data']", "tmpfs: /data");
    write(world.main.join("compose.yaml"), &compose);
    world.commit(&world.main);
    let dir = &world.sandbox("a").dir;
    world.berth(dir, "up").ok();
    assert_eq!(runs(&world, dir), "migrate seed");
    world.berth(dir, "restart").ok();
    assert_eq!(runs(&world, dir), "migrate seed");
    assert_eq!(runs(&world, &world.sandbox("b").dir), "migrate seed");
}
