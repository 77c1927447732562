//! What `berth smoke run` prints, and when it fails.

use crate::world::{World, read};

const MATRIX: &str = r#"
[program]
command = ["env"]
runs_in = "remote"
[safe]
true = []
cat = {}
ls = { skip = "on purpose" }
touch = ["stray.txt"]
sh = { args = ["-c", 'printf "is healthy\033]0;x\007\000\r." >&2'], contains = "is healthy" }
"#;

#[test]
fn the_last_line_says_why_a_run_failed() {
    let world = World::offline(&[("smoke.toml", MATRIX)]);
    let why = |words: &str| {
        let _ = std::fs::remove_file(world.main.join("stray.txt"));
        let ran = world.berth(&world.main, &format!("smoke run {words}")).exits(1);
        let log = if words.contains("--json") { ran.stderr } else { ran.stdout };
        log.lines().last().unwrap().split_once("; because ").unwrap().1.to_owned()
    };
    assert_eq!(why("true cat --strict"), "1 case is not covered");
    assert_eq!(why("touch cat --fail-on-leaks"), "1 thing leaked");
    assert_eq!(why("sh touch --strict --json"), "1 case failed, 1 thing leaked");

    world.berth(&world.main, "smoke run true ls --strict").ok();
    std::fs::remove_file(world.main.join("stray.txt")).unwrap();
    world.berth(&world.main, "smoke run touch").ok().prints("stray.txt appeared in the repository");
    assert!(world.main.join("stray.txt").exists());
}

#[test]
fn a_failure_labels_its_streams_and_shows_no_control_character() {
    let world = World::offline(&[("smoke.toml", MATRIX)]);
    let ran = world.berth(&world.main, "smoke run sh --verbose --report r.md").exits(1);
    let ran = ran.prints(r#"on stdout; it is there with `stream = "stderr"`"#);
    for text in [ran.stdout, ran.stderr, read(world.main.join("r.md"))] {
        let labelled = text.split_once("stderr:\n").unwrap().1.trim_start();
        assert!(labelled.starts_with(r"is healthy\x1b]0;x\x07\x00\r."), "{text}");
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
    }
}
