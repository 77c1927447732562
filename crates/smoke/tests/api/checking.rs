use insta::assert_snapshot;
use smoke::{Discovery, Error, FindingKind, Matrix, Place, Selection, Status, Strictness};

use crate::project::Project;

fn findings(project: &Project) -> String {
    let report = project.with(|smoke| smoke.check()).unwrap();
    let lines: Vec<_> = report.findings.iter().map(ToString::to_string).collect();
    project.steady(&lines.join("\n"))
}

#[test]
fn a_sound_matrix_is_clean_and_only_help_is_run() {
    let mut project = Project::new("");
    project.values.clear();
    let report = project.with(|smoke| smoke.check()).unwrap();
    assert!(report.is_clean(), "{report:?}");
    let counts = report.counts;
    assert_eq!((counts.safe, counts.write_sandbox, counts.dangerous), (6, 7, 1));
    assert!(project.read("calls").lines().all(|call| call.ends_with("--help")));
    assert!(!project.read("calls").contains("wipe"));
}

#[test]
fn unconfined_discovery_lists_what_looks_destructive_without_running_it() {
    let project = Project::new("");
    let leaves = Discovery::new(&project, ["sh", "notes.sh"]).leaves().unwrap();
    let calls = project.read("calls");
    for words in ["wipe", "book rm"] {
        assert!(leaves.iter().any(|leaf| leaf.path.words().join(" ") == words));
        assert!(!calls.contains(words), "{calls}");
    }
    assert!(calls.contains("book rename --help"));
}

#[test]
fn a_new_command_is_named() {
    assert_snapshot!(findings(&Project::new("new-command")), @"smoke.toml:14: `book.archive` is in no category; add it to [safe], [write_sandbox] or [dangerous]");
}

#[test]
fn a_removed_command_is_named() {
    assert_snapshot!(findings(&Project::new("removed-command")), @"smoke.toml:35: the program has no command `page.show`");
}

#[test]
fn a_renamed_flag_is_named_wherever_it_is_used() {
    assert_snapshot!(findings(&Project::new("renamed-flag")), @"
    smoke.toml:14: the help of `book.add` does not list `--title`
    smoke.toml:41: the help of `book.rename` does not list `--title`
    ");
}

#[test]
fn a_list_command_stands_in_for_the_walk() {
    let project = Project::new("renamed-flag");
    let leaves = project.with(|smoke| smoke.discover()).unwrap();
    let list: String = leaves.iter().map(|leaf| leaf.path.words().join(" ") + "\r\n").collect();
    std::fs::write(project.dir.join("list"), list.replace("export", "exports")).unwrap();
    std::fs::write(project.dir.join("calls"), "").unwrap();
    project.edit("secrets =", "list = { exec = ['cat', 'list'] }\nsecrets =");
    assert_snapshot!(findings(&project), @"
    smoke.toml:15: the help of `book.add` does not list `--title`
    smoke.toml:33: the program has no command `export`; did you mean `exports`?
    smoke.toml:33: `exports` is in no category; add it to [safe], [write_sandbox] or [dangerous]
    smoke.toml:42: the help of `book.rename` does not list `--title`
    ");
    assert_eq!(project.read("calls"), "book add --help\nbook rename --help\n");
}

#[test]
fn a_draft_lists_every_command_and_runs_none() {
    let project = Project::new("");
    let path = project.dir.join("smoke.toml");
    let discovery = Discovery::new(&project, ["sh", "notes.sh"]);
    assert!(matches!(discovery.init(&Place::Host, &path), Err(Error::MatrixExists { .. })));
    std::fs::remove_file(&path).unwrap();
    discovery.init(&Place::Service("api".into()), &path).unwrap();
    assert_snapshot!(project.read("smoke.toml"));
    assert_eq!(Matrix::load(&path).unwrap().place(), &Place::Service("api".into()));

    let found = project.with(|smoke| smoke.check()).unwrap().findings;
    assert_eq!(found.iter().map(|f| f.kind).collect::<Vec<_>>(), [FindingKind::Unconfirmed; 14]);
    std::fs::write(project.dir.join("calls"), "").unwrap();
    let report = project.try_run(&Selection::all()).unwrap();
    assert!(report.results.iter().all(|result| result.status == Status::NotCovered));
    assert_eq!(report.failure_reasons(Strictness::Lenient), ["nothing passed"]);
    assert_eq!(project.read("calls"), "");
}
