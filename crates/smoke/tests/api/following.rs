//! Commands that do not end by themselves, and the steps that run beside them.

use std::fs;

use smoke::{Category, Host, Matrix, Report, Selection, Smoke, Status};
use tempfile::TempDir;

use crate::project::assert_all_end;

/// A CLI over a log file. `follow` is slow to start and silent, as a client of a server is.
const SCRIPT: &str = r#"
echo $$ >>pids
case $1 in
follow) sleep 0.3; exec tail -n 0 -f log ;;
append) echo "$2" >>log ;;
append-once) mkdir "once-$2" && echo "$2" >>log ;;
broken) echo "error: no space" >&2; exit 1 ;;
announce) sleep 0.3; echo listening >&2; exec tail -n +1 -f log ;;
wait-for) until grep -q "$2" log; do sleep 0.05; done; echo got it ;;
hold)
    trap 'rmdir lock; echo "{\"error\": \"cancelled\"}"; exit 1' TERM
    mkdir lock && echo held
    sleep 300 & wait ;;
stubborn)
    trap '' TERM
    python3 -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(300)' |
        { read -r pid; echo "$pid" >>pids; echo up; sleep 300; } ;;
say) shift; printf '%s\n' "$@"; sleep 300 ;;
crash) echo up; exit 1 ;;
esac
"#;

fn run(entry: &str, selection: &Selection) -> (Report, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("cli.sh"), SCRIPT).unwrap();
    for file in ["log", "pids"] {
        fs::write(dir.path().join(file), "").unwrap();
    }
    let text = format!(
        "program = {{ command = ['sh', 'cli.sh'], runs_in = 'remote' }}\n\
         target.guard.exec = ['true']\n\
         write_sandbox = {{ append.skip = 'x', append-once.skip = 'x', broken.skip = 'x' }}\n\
         [safe]\n{entry}"
    );
    let matrix = Matrix::parse(&text, "smoke.toml").unwrap();
    let host = Host::new(dir.path());
    let report = Smoke::new(&matrix, &host).run(dir.path().join("state"), selection).unwrap();
    assert_all_end(&fs::read_to_string(dir.path().join("pids")).unwrap());
    (report, dir)
}

/// The status of the one case in `entry`, and the reason.
fn verdict(entry: &str) -> String {
    let (report, _dir) = run(entry, &Selection::all());
    let result = report.results.iter().find(|result| !result.skipped).unwrap();
    format!("{} {}", result.status, result.reason.as_deref().unwrap_or("")).trim().to_owned()
}

#[test]
fn a_silent_watcher_is_fed_until_it_answers() {
    assert_eq!(verdict("follow = { until = '{name}', meanwhile = ['append', '{name}'] }"), "PASS");
}

#[test]
fn a_watcher_that_says_when_it_is_ready_is_fed_once() {
    let entry = "announce = { ready = 'listening', until = 'a', meanwhile = ['append', 'a'] }";
    let (report, dir) = run(entry, &Selection::all());
    assert_eq!(report.counts().pass, 1);
    assert_eq!(fs::read_to_string(dir.path().join("log")).unwrap(), "a\n");
}

#[test]
fn a_step_that_cannot_be_repeated_has_to_pass_only_once() {
    assert_eq!(verdict("announce = { until = 'a', meanwhile = ['append-once', 'a'] }"), "PASS");
}

#[test]
fn a_command_with_no_output_is_ended_once_its_steps_have_passed() {
    assert_eq!(verdict("follow = { until = '', meanwhile.exec = ['test', '-s', 'pids'] }"), "PASS");
}

#[test]
fn a_command_that_blocks_may_end_by_itself() {
    let entry = "wait-for = { args = ['a'], contains = 'got it', meanwhile = ['append', 'a'] }";
    assert_eq!(verdict(entry), "PASS");
}

#[test]
fn a_case_that_writes_to_cause_its_output_is_a_write() {
    let entry = "follow = { until = 'a', meanwhile = ['append', 'a'] }";
    let (report, _dir) = run(entry, &Selection::all().categories([Category::Safe]));
    assert!(report.results.is_empty());
}

#[test]
fn a_stream_may_release_what_it_holds_and_its_last_words_are_not_judged() {
    let (report, dir) = run("hold.until = 'held'", &Selection::all());
    let result = report.results.iter().find(|result| !result.skipped).unwrap();
    assert_eq!(result.status, Status::Pass, "{result:?}");
    assert!(result.call.as_ref().unwrap().stdout.contains("cancelled"));
    assert!(!dir.path().join("lock").exists());
}

#[test]
fn one_that_will_not_end_is_killed_with_all_that_it_started() {
    assert_eq!(verdict("stubborn.until = 'up'"), "PASS");
}

#[test]
fn any_event_of_a_stream_may_be_the_awaited_one() {
    let entry = r#"say = { args = ['{"n": 1}', '{"n": 2}'], until = 'n', json = { '/n' = 2 } }"#;
    assert_eq!(verdict(entry), "PASS");
}

#[test]
fn each_way_to_fail_is_told() {
    for (entry, expected) in [
        (
            "follow = { until = 'b', timeout = 0.5 }",
            "FAIL timed out after 500ms, and did not print `b` on stdout",
        ),
        ("say = { args = ['a b'], until = 'a', lacks = 'b' }", "FAIL printed `b` on stdout"),
        (
            r#"say = { args = ['{"error": "a"}'], until = 'a' }"#,
            r#"FAIL printed an error in its JSON: /error is "a""#,
        ),
        ("crash = { until = 'down' }", "FAIL exited 1: up"),
        ("nothing = { until = 'a' }", "FAIL did not print `a` on stdout"),
        (
            "announce = { until = 'a', ready = 'listening', meanwhile = ['broken'] }",
            "FAIL needed `broken` meanwhile, which exited 1: error: no space",
        ),
        (
            "follow = { until = 'a', ready = 'r', meanwhile = ['append', 'a'], timeout = 0.5 }",
            "FAIL never printed `r`, so `meanwhile` was not run",
        ),
    ] {
        assert_eq!(verdict(entry), expected, "{entry}");
    }
}

#[test]
fn a_step_beside_a_case_is_checked_like_any_other() {
    let text = "program.command = ['x']\ndangerous.wipe = 'no'\n[safe]\n\
                a = { until = 'a', meanwhile = ['wipe'] }\n\
                b = { until = 'b', meanwhile = ['unknown', '{order}'] }\n\
                c = { ready = 'c' }";
    let matrix = Matrix::parse(text, "smoke.toml").unwrap();
    let dir = tempfile::tempdir().unwrap();
    let error = Smoke::new(&matrix, &Host::new(".")).run(dir.path(), &Selection::all());
    insta::assert_snapshot!(error.unwrap_err(), @"
    smoke.toml:4: this would run `wipe`, which is DANGEROUS
    smoke.toml:5: there is no resource `order`; define [resources.order], or write {{order}} for the text
    smoke.toml:5: `unknown` is in no category
    smoke.toml:6: `ready` starts the steps of `meanwhile`; to wait for text, use `until`
    ");
}
