//! Kills `new` while it makes a template, and while it copies one.

use std::fs;
use std::os::unix::process::CommandExt;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use super::steps::{data, project, words};
use super::{lacks_templates, new, templates};
use crate::world::World;

/// Kills `berth new NAME`, `delay` after the first file in `folder` of the state has `text` in it.
fn kill_new(world: &World, name: &str, folder: &str, text: &str, delay: Duration) {
    let mut run = world.berth(&world.main, "new").arg(name);
    run.command.process_group(0);
    let mut child = run.spawn();
    let has_begun = || {
        let mut files = fs::read_dir(world.home.join(folder)).into_iter().flatten().flatten();
        files.any(|file| fs::read_to_string(file.path()).is_ok_and(|json| json.contains(text)))
    };
    while !has_begun() {
        assert_eq!(child.try_wait().unwrap(), None, "`new {name}` never got that far");
        sleep(Duration::from_millis(2));
    }

    sleep(delay);
    // It may have ended a moment ago.
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    child.wait().unwrap();
}

#[test]
#[ignore = "slow: eighteen kills"]
fn a_kill_leaves_no_half_of_a_template() {
    let world = project(&[]);
    if lacks_templates(&world) {
        return;
    }
    for delay in [0, 101, 301, 500, 701, 900, 1201, 1600, 2201] {
        let [maker, user] = ["maker", "user"].map(|name| format!("{name}{delay}"));
        let delay = Duration::from_millis(delay);
        kill_new(&world, &maker, "chores", "berth.template", delay);
        let [schema, rows] = data(&world, &new(&world, &maker).0);
        assert!(schema.starts_with("users") && rows.starts_with("ann"), "{schema} {rows}");
        new(&world, "whole");

        kill_new(&world, &user, "restores", "prebuild", delay);
        if delay.as_millis() % 2 == 1 {
            world.berth(&world.main, "template rm --all").ok();
        }
        assert_eq!(words(&data(&world, &new(&world, &user).0)), "users ann", "after {delay:?}");

        for name in [&maker, &user, "whole"] {
            world.berth(&world.main, "done --force").arg(name).ok();
        }
        // Each template has a volume and the container that keeps it.
        assert_eq!(world.all_objects().len(), 2 * templates(&world).len(), "after {delay:?}");
        world.berth(&world.main, "template rm --all").ok();
    }
}
