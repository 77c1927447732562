use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;

use insta::assert_snapshot;
use smoke::Strictness::{Lenient, NoLeaks, Strict};
use smoke::{Event, Host, Matrix, Report, Selection, Smoke};

use crate::project::{Project, TOKEN};

#[test]
fn every_format_tells_the_same_story_and_keeps_the_secret() {
    let project = Project::new("blabs");
    project.edit(
        r#""book.list" = []"#,
        r#""book.list" = []
"book.stats" = { skip = "needs a week of data" }"#,
    );
    let selection = ["export", "audit", "book.stats", "wipe"].map(|path| path.parse().unwrap());
    let events = Mutex::new(Vec::new());
    let report = project.with(|smoke| {
        let listener = |event: Event<'_>| events.lock().unwrap().push(format!("{event:?}"));
        smoke.on_event(listener).run(project.state_dir(), &Selection::all().commands(selection))
    });
    let report = report.unwrap();
    let events = events.into_inner().unwrap();
    assert_eq!(events[0], "Planned { cases: 3 }");
    assert_eq!(events.iter().filter(|event| event.starts_with("Finished")).count(), 3);
    assert!(!events.concat().contains(TOKEN) && events.concat().contains("token [redacted]"));
    assert!(!project.read("calls").contains(TOKEN));

    assert_snapshot!("markdown", project.steady(&report.to_markdown(Lenient)));
    assert_snapshot!("json", project.steady(&report.to_json(Lenient).unwrap()));
    assert_snapshot!("junit", project.steady(&report.to_junit(Strict).unwrap()));
}

#[test]
fn a_file_name_that_is_not_utf8_is_reported() {
    let dir = tempfile::tempdir().unwrap();
    let name = OsStr::from_bytes(b"caf\xe9.toml");
    let matrix =
        Matrix::parse("program = { command = ['env'], runs_in = 'remote' }\nsafe.true = []", name)
            .unwrap();
    let report = Smoke::new(&matrix, &Host::new(".")).run(dir.path(), &Selection::all()).unwrap();
    assert!(report.to_json(Lenient).unwrap().contains("caf\u{fffd}.toml"));
}

/// Runs a matrix for `env` with these `SAFE` entries.
fn run_reads(entries: &str) -> Report {
    let dir = tempfile::tempdir().unwrap();
    let text = format!("program = {{ command = ['env'], runs_in = 'remote' }}\n[safe]\n{entries}");
    let matrix = Matrix::parse(&text, "smoke.toml").unwrap();
    Smoke::new(&matrix, &Host::new(".")).jobs(4).run(dir.path(), &Selection::all()).unwrap()
}

#[test]
fn a_skip_fails_no_run_and_a_gap_only_a_strict_one() {
    assert_eq!(run_reads("true = []\nls.skip = 'slow'").why_failed(Strict), None);
    let report = run_reads("true = []\nls = {}\ncat.guess = true");
    assert_eq!(report.why_failed(NoLeaks), None);
    assert_eq!(report.why_failed(Strict).unwrap(), "2 cases are not covered");
    assert_eq!(
        run_reads("false = []").why_failed(Lenient).unwrap(),
        "1 case failed, nothing passed"
    );
}

#[test]
fn no_format_has_a_raw_control_character() {
    let report = run_reads(
        r#"
        ls = { skip = "a\u001b[2J" }
        [safe.sh]
        label = "two\nlines\u0007"
        args = ["-c", 'printf "a\033]0;title\007b\000c\rd\302\233e\357\277\277" >&2; exit 1', "\u001b"]
        "#,
    );
    let call = report.results[1].call.as_ref().unwrap();
    assert_eq!(call.stderr, r"a\x1b]0;title\x07b\x00c\rd\x9be\u{ffff}");
    assert_eq!(report.results[1].title(), r"sh (two lines\x07)");
    let json = report.to_json(Strict).unwrap();
    for text in
        [call.to_string(), report.to_markdown(Strict), report.to_junit(Strict).unwrap(), json]
    {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
    }
}

#[test]
fn cases_with_equal_labels_have_names_of_their_own_in_the_order_of_the_file() {
    let labels = ["a", "a", "a #2", "case 5"].map(|label| format!("{{ label = '{label}' }}"));
    let report = run_reads(&format!("true = [{}, {{}}]", labels.join(",\n")));
    let junit = report.to_junit(Strict).unwrap();
    let names =
        junit.split("<testcase name=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
    assert_eq!(
        names.collect::<Vec<_>>(),
        ["true (a)", "true (a #2)", "true (a #2 #2)", "true (case 5)", "true (case 5 #2)"]
    );
}
