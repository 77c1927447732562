use std::process::{Command, Stdio};
use std::{fs, thread};

use insta::assert_snapshot;
use smoke::Strictness::Lenient;
use smoke::{Cancel, Error, LeakCause, Selection};

use crate::programs;
use crate::project::Project;

#[test]
fn clean_up_runs_in_reverse_order_of_creation() {
    let project = Project::new("");
    project.run_only("page.show");
    let calls = project.read("calls");
    let writes = calls.lines().filter(|call| call.contains(" add ") || call.contains(" rm "));
    let verbs: Vec<_> = writes.map(|call| &call[..7]).collect();
    assert_eq!(verbs, ["book ad", "page ad", "page rm", "book rm"]);
}

#[test]
fn a_broken_clean_up_fails_the_run_and_is_finished_once_mended() {
    let mut project = Project::new("broken-clean-up");
    let report = project.run_only("page.show");
    assert!(report.counts().fail == 0 && !report.succeeded(Lenient));
    assert_snapshot!(project.trouble(&report), @r#"
    page page-N (NAME) leaked: `page.rm` exited 1: /error is {"code":500,"message":"cannot remove"}
    book book-N (NAME) leaked: `book.rm` exited 1: /error is {"code":409,"message":"it has pages"}
    "#);
    assert!(!project.clean_up().succeeded(Lenient));

    project.set("FAULT", "");
    let report = project.clean_up();
    assert!(report.succeeded(Lenient) && report.recovered == 2);
    assert!(project.remains().is_empty());
}

#[test]
fn a_removal_that_only_claims_success_fails() {
    let project = Project::new("pretends-to-remove");
    assert_snapshot!(project.trouble(&project.run_only("book.rm")), @"
    FAIL book.rm (removes book): reported success, but `find` still lists it
    book book-N (NAME) leaked: `book.rm` reported success, but `find` still lists it
    ");
    assert_eq!(smoke::forget(project.state_dir()).unwrap().len(), 1);
    assert!(project.clean_up().succeeded(Lenient));
}

#[test]
fn nothing_is_removed_from_an_unproven_target() {
    let mut project = Project::new("pretends-to-remove");
    project.run_only("book.rm");
    project.set("FAULT", "");
    project.set("ACCOUNT", "production");
    let refused = project.with(|smoke| smoke.clean_up(project.state_dir()));
    assert!(matches!(refused, Err(Error::Unproven { .. })));
    assert_eq!(project.remains(), ["book"]);
}

#[test]
fn a_creation_that_times_out_is_found_by_name_or_else_reported() {
    let project = Project::new("hang-adding-book");
    let create = r#"["book.add", "--title", "{name}"]"#;
    project.edit(create, &format!("{{ run = {create}, timeout = 2 }}"));
    assert!(project.run_only("book.add").leaks.is_empty());
    assert!(project.remains().is_empty());

    project.edit("find =", "# find =");
    assert_eq!(project.run_only("book.add").leaks[0].cause, LeakCause::Unidentified);
}

#[test]
fn a_resource_with_no_name_is_found_by_its_parents_and_not_mistaken_for_a_stranger() {
    let project = Project::new("hang-adding-page");
    fs::write(project.dir.join("store/page-0"), "book-0\n").unwrap();
    let lister =
        r#"for page in store/page-*; do echo "$page of $(cat "store/$(cat "$page")")"; done"#;
    let create = "{ run = ['page.add', '{book}'], timeout = 2 }";
    let find = format!("find.exec = ['sh', '-c', '{lister}']");
    project.edit(r#"["page.add", "{book}"]"#, &format!("{create}\n{find}"));
    assert!(project.run_only("page.add").leaks.is_empty());
    assert_eq!(
        (project.remains(), project.read("store/page-0")),
        (vec!["page".into()], "book-0\n".into())
    );
}

#[test]
fn cancelling_kills_the_case_and_cleans_up() {
    let project = Project::new("hang-in-group");
    let cancel = Cancel::new();
    let report = thread::scope(|scope| {
        scope.spawn(|| {
            project.wait_for_the_hang();
            let second = project.try_run(&Selection::all());
            cancel.trigger();
            assert!(matches!(second, Err(Error::Busy { .. })));
        });
        project
            .with(|smoke| smoke.cancel(cancel.clone()).run(project.state_dir(), &Selection::all()))
    });
    let report = report.unwrap();
    assert!(report.interrupted && !report.succeeded(Lenient));
    assert_snapshot!(project.trouble(&report), @"
    FAIL page.attach: was interrupted
    NOT_COVERED page.rm: was interrupted
    ");
    project.assert_the_hang_was_killed();
    assert_eq!(project.remains(), ["audit"]);
}

/// Kills a run with SIGKILL where `fault` makes it hang, then mends the fault.
fn kill_a_run(fault: &str, can_reset: bool) -> Project {
    let mut project = Project::new(fault);
    let mut runner = Command::new(programs::build("notes_run"))
        .arg(&project.dir)
        .args([fault, &can_reset.to_string()])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    project.wait_for_the_hang();
    runner.kill().unwrap();
    runner.wait().unwrap();
    project.assert_the_hang_was_killed();
    assert!(project.remains().contains(&"book".to_owned()));
    project.set("FAULT", "");
    project
}

#[test]
fn a_run_killed_while_creating_testing_or_removing_is_cleaned_up_by_the_next() {
    for fault in ["hang-adding-book", "hang-in-group", "hang-removing"] {
        let project = kill_a_run(fault, false);
        let report = project.run_only("whoami");
        assert_eq!(project.trouble(&report), "", "{fault}");
        assert!(report.recovered > 0 && report.succeeded(Lenient), "{fault}");
        assert_eq!(project.remains(), ["audit"], "{fault}");
        assert!(!project.state_dir().join("generated").exists());
    }
}

#[test]
fn the_checkpoint_of_a_killed_run_is_restored() {
    // A page has no `find`, so only the reset can undo this one.
    let project = kill_a_run("hang-adding-page", true);
    let report = project.clean_up();
    assert!(report.succeeded(smoke::Strictness::Strict), "{report:?}");
    assert!(project.remains().is_empty());
}

#[test]
fn a_newer_or_damaged_journal_is_refused_untouched() {
    for text in [r#"{"version": 3, "things": []}"#, r#"{"version": 1, "reco"#] {
        let project = Project::new("");
        fs::create_dir(project.state_dir()).unwrap();
        fs::write(project.state_dir().join("journal.json"), text).unwrap();
        assert!(matches!(project.try_run(&Selection::all()), Err(Error::Journal { .. })));
        assert_eq!(
            (project.read("state/journal.json"), project.read("calls")),
            (text.into(), "".into())
        );
    }
}
