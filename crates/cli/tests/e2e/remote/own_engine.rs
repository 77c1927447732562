//! A sandbox stays with its engine.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::far_engine::FarEngine;
use super::{selecting, world};
use crate::world::{Sandbox, World, read, write};

/// Each sandbox's name and state, as `ls` gives them with the tests' own engine selected.
fn states(world: &World) -> Vec<String> {
    let listed = world.berth(&world.main, "ls --json").ok().json();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let all = listed.as_array().unwrap().iter();
    all.map(|each| format!("{}: {}", text(&each["name"]), text(&each["state"]))).collect()
}

/// Makes the records as release 0.1.0 wrote them.
fn drop_engines_from_records(world: &World) {
    world.edit_records(|record| drop(record.as_object_mut().unwrap().remove("engine")));
}

#[test]
fn a_sandbox_needs_no_selected_engine_and_an_old_one_is_adopted_where_it_is_found() {
    let world = world();
    let sandbox = world.sandbox("a");
    drop_engines_from_records(&world);
    assert_eq!(states(&world), ["a: running"]);

    let none = [("DOCKER_HOST", format!("unix://{}/none.sock", world.root.display()))];
    let berth = |words: &str| selecting(world.berth(&sandbox.dir, words), &none);
    berth("ls").ok().prints("ENGINE").prints("running");
    berth("exec web cat /data/index.html").ok().prints("hello");
    berth("shell -- docker compose exec web cat /data/index.html").ok().prints("hello");
    berth("done").ok();
    assert_eq!(world.objects(), [""; 0]);
}

#[test]
#[ignore = "slow: starts a second engine"]
fn every_command_uses_the_sandboxes_own_engine() {
    let world = world();
    let far = FarEngine::start(&world);
    let berth = |words: &str| world.berth(&world.main, words);
    let a: Sandbox = far.select(berth("new a --json")).ok().json().into();
    world.sandbox("b");
    let here = world.all_objects();

    assert_eq!(states(&world), ["a: running", "b: running"]);
    assert_eq!(berth("status --sandbox a --json").ok().json()["engine"], far.address());
    assert_eq!(berth("env --sandbox a --json").ok().json()["DOCKER_HOST"], far.address());
    let in_a = |words: &str| world.berth(&a.dir, words).ok();
    in_a("exec web touch /data/saved");
    in_a("snapshot save one");
    in_a("exec web rm /data/saved");
    in_a("snapshot restore one");
    in_a("shell -- docker compose exec web ls /data").prints("saved");
    in_a("shell -- docker ps").prints(&a.project);
    in_a("compose ps").prints(&a.project);
    in_a("run --image berth-example/base -- true");
    far.select(berth("stop --all")).ok();
    assert_eq!(states(&world), ["a: stopped", "b: stopped"]);
    in_a("up");
    berth("gc --yes").ok();
    assert_eq!(world.all_objects(), here);

    assert_eq!(berth("snapshot ls --json").ok().json()[0]["lost"], json!([]));
    for source in ["a", "one"] {
        berth("new c --from").arg(source).exits(1).says("is on another engine");
    }

    // What a killed copy has left paused is resumed where it is.
    let web = format!("{}-web-1", a.project);
    far.docker("pause").arg(&web).ok();
    let registry: Value = serde_json::from_str(&read(world.home.join("registry.json"))).unwrap();
    let action = json!({
        "version": 1, "kind": "release", "paused": [web], "helpers": {"berth.copy": a.project},
        "engine": registry["slots"][0]["engine"],
    });
    write(world.home.join("chores/0123456789abcdef0123456789abcdef"), &action.to_string());
    assert_eq!(states(&world), ["a: running", "b: stopped"]);

    world.git(&world.main, "worktree remove --force").arg(&a.dir).ok();
    berth("gc --yes").ok();
    berth("snapshot rm one").ok();
    assert_eq!(states(&world), ["b: stopped"]);
    assert_eq!(far.objects(), "");
}

#[test]
#[ignore = "slow: starts two more engines"]
fn an_engine_that_does_not_answer_is_unknown_until_it_is_found_or_forgotten() {
    let world = world();
    let far = FarEngine::start(&world);
    let berth = |words: &str| world.berth(&world.main, words);
    let at = |socket: &std::path::Path| [("DOCKER_HOST", format!("unix://{}", socket.display()))];
    let [link, moved] = ["link.sock", "moved.sock"].map(|name| far.folder.path().join(name));
    symlink(far.socket(), &link).unwrap();
    let a: Sandbox = selecting(berth("new a --json"), &at(&link)).ok().json().into();
    far.select(berth("snapshot save one --sandbox a")).ok();
    fs::remove_file(&link).unwrap();
    assert_eq!(states(&world), ["a: running"]);
    berth("doctor --forget-engine").arg(far.address()).exits(1).says("nothing was done");

    drop_engines_from_records(&world);
    for words in ["done a --force", "up --sandbox a", "--sandbox a compose up -d"] {
        let ran = berth(words).output().says("has no record of its engine");
        assert_ne!(ran.code, Some(0));
    }
    assert_eq!(states(&world), ["a: unknown"]);
    far.select(berth("ls")).ok();
    assert_eq!(states(&world), ["a: running"]);

    fs::rename(far.socket(), &moved).unwrap();
    let way_out = "berth doctor --forget-engine";
    berth("ls").ok().prints("unknown").says(way_out);
    berth("done a --force").exits(1).says(way_out);
    berth("snapshot rm one").exits(1).says(way_out);
    berth("stop --all").exits(1);
    fs::rename(&a.dir, world.root.join("away")).unwrap();
    berth("gc --yes").ok();
    fs::rename(world.root.join("away"), &a.dir).unwrap();
    selecting(berth("--sandbox a exec web true"), &at(&moved)).ok();
    assert_eq!(berth("status --sandbox a --json").ok().json()["engine"], at(&moved)[0].1);

    // Another engine takes its address.
    let other = FarEngine::start(&world);
    fs::rename(&moved, far.socket()).unwrap();
    fs::hard_link(other.socket(), &moved).unwrap();
    for words in ["done a --force", "up --sandbox a"] {
        berth(words).exits(1).says("is not the one that has `a`");
    }
    assert_eq!((other.objects(), world.objects()), (String::new(), Vec::new()));

    berth("doctor --forget-engine").arg(&at(&moved)[0].1).output().says("`a` is on the selected");
    berth("up --sandbox a").ok();
    assert!(!world.objects().is_empty());
    berth("snapshot rm one").ok();
}
