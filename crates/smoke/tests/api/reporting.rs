use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;

use insta::assert_snapshot;
use smoke::Strictness::{Lenient, Strict};
use smoke::{Event, Host, Matrix, Selection, Smoke};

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
