use std::sync::Mutex;

use insta::assert_snapshot;
use smoke::Strictness::{Lenient, Strict};
use smoke::{Category, Error, Event, Matrix, Phase, Selection, Smoke, Variables};

use crate::project::Project;

/// What goes wrong in a whole run with this fault, which must fail it.
fn failure(fault: &str) -> String {
    let project = Project::new(fault);
    let report = project.run();
    assert!(!report.succeeded(Lenient));
    project.trouble(&report)
}

#[test]
fn a_sound_program_passes_and_leaves_only_what_is_declared() {
    for jobs in [1, 4] {
        let mut project = Project::new("");
        project.jobs = jobs;
        let report = project.run();
        assert_eq!(project.trouble(&report), "");
        assert_eq!(report.counts().pass, 14);
        assert!(report.succeeded(Lenient) && !report.succeeded(Strict));
        assert_eq!(project.remains(), ["audit"]);
        assert_eq!(report.manual[0].command.to_string(), "wipe");
    }
}

#[test]
fn a_reset_erases_what_cannot_be_removed() {
    let mut project = Project::new("");
    project.can_reset = true;
    assert!(project.run().succeeded(Strict));
    assert!(project.remains().is_empty());
}

#[test]
fn an_error_with_exit_0_fails() {
    assert_snapshot!(failure("error-with-exit-0"), @r#"
    FAIL book.rename: was read back by `book.show`, which exited 0 with an error in its JSON: /error is {"code":500,"message":"database is down"}
    FAIL book.show: exited 0 with an error in its JSON: /error is {"code":500,"message":"database is down"}
    "#);
}

#[test]
fn an_id_a_search_and_an_inventory_are_read_from_the_stream_that_is_named() {
    let project = Project::new("pretends-to-remove");
    project.edit(r#"["sh", "notes.sh"]"#, r#"["sh", "-c", 'exec sh notes.sh "$@" >&2', "sh"]"#);
    project.edit(r#"["whoami"], "#, r#"["whoami"], stream = "stderr", "#);
    for step in [r#"["book.add", "--title", "{name}"]"#, r#"["book.list"]"#, r#"["dump"]"#] {
        project.edit(step, &format!("{{ run = {step}, stream = 'stderr' }}"));
    }
    let report = project.run_only("book.rm");
    assert_eq!(
        report.results[0].reason.as_deref(),
        Some("reported success, but `find` still lists it")
    );

    let project = Project::new("litters");
    project.edit(r#"["dump"]"#, "{ exec = ['sh', '-c', 'ls store >&2'], stream = 'stderr' }");
    assert!(project.trouble(&project.run_only("book.rename")).ends_with("gained stray"));
}

#[test]
fn a_write_with_no_effect_fails() {
    assert_snapshot!(failure("ignores-rename"), @"FAIL book.rename: was read back by `book.show`, which did not print `NAME` on stdout");
}

#[test]
fn a_safe_command_that_writes_is_named_with_any_number_of_jobs() {
    for jobs in [1, 4] {
        let mut project = Project::new("safe-writes");
        project.jobs = jobs;
        let report = project.try_run(&Selection::all().categories([Category::Safe])).unwrap();
        assert_eq!(report.counts().fail, 1);
        let expected = "FAIL book.list: is SAFE but wrote: the inventory gained store/cache-N:x\n";
        assert!(project.trouble(&report).starts_with(expected), "{}", project.trouble(&report));
    }
}

#[test]
fn an_undeclared_leak_fails_a_strict_run_even_if_erased() {
    let mut project = Project::new("litters");
    project.can_reset = true;
    let report = project.run_only("book.rename");
    assert!(report.succeeded(Lenient) && !report.succeeded(Strict));
    assert_snapshot!(project.trouble(&report), @"an undeclared change was left for the reset to erase: the inventory gained store/stray:x");
}

#[test]
fn a_hang_fails_and_is_killed_with_its_children() {
    let project = Project::new("hang");
    project.edit("stdin =", "timeout = 3\nstdin =");
    assert_snapshot!(project.trouble(&project.run()), @"FAIL page.attach: timed out after 3s");
    project.assert_the_hang_was_killed();
    assert_eq!(project.remains(), ["audit"]);
}

#[test]
fn a_limitation_matches_exactly_and_never_a_usage_error() {
    for sign in ["code = 1000", "pattern = '1000'"] {
        let status = |fault| {
            let project = Project::new(fault);
            project.edit("code = 1000", sign);
            project.run_only("export").results[0].status.to_string()
        };
        let found = ["limited", "nearly-limited", "misused"].map(status);
        assert_eq!(found, ["SANDBOX_LIMITATION", "FAIL", "FAIL"]);
    }
    let project = Project::new("limited");
    project.edit(r#"commands = ["export", "#, "commands = [");
    assert_eq!(project.run_only("export").counts().fail, 1);
}

#[test]
fn a_failed_prerequisite_passes_its_status_on() {
    let project = Project::new("no-books");
    let report = project.run();
    assert!(report.succeeded(Lenient));
    assert_snapshot!(project.trouble(&report));
    assert_eq!(project.read("calls").matches("book add").count(), 1);
    assert!(
        failure("renamed-flag").contains("FAIL page.show: was not run, as its prerequisite `book`")
    );
}

#[test]
fn an_unproven_write_is_refused() {
    let refusal = |prepare: &dyn Fn(&mut Project)| {
        let mut project = Project::new("");
        prepare(&mut project);
        let error = project.try_run(&Selection::all()).unwrap_err();
        assert!(matches!(error, Error::Unproven { .. }));
        assert!(project.read("calls").lines().all(|call| call == "whoami"));
        project.steady(&error.to_string())
    };
    let refusals = [
        refusal(&|project| project.set("ACCOUNT", "production")),
        refusal(&|project| project.set("NOTES_URL", "http://localhost:4101")),
        refusal(&|project| project.set("NOTES_URL", "https://me:pw@notes.example:4100")),
        refusal(&|project| project.edit("\"NOTES_URL\"", "\"OTHER_URL\"")),
        refusal(&|project| project.edit("variable = \"NOTES_URL\"\nguard", "# guard")),
    ];
    assert_snapshot!(refusals.join("\n"));
}

#[test]
fn a_variable_that_the_program_ignores_proves_nothing() {
    let project = Project::new("ignores-url");
    let error = project.try_run(&Selection::all()).unwrap_err();
    assert_snapshot!(project.steady(&error.to_string()), @"smoke.toml:5: refusing to run, as nothing proves that the target is a sandbox: the program does not seem to use NOTES_URL: with that aimed at a dead port, `whoami` still passes");
    assert!(!project.read("calls").contains("add"));
}

#[test]
fn a_refused_connection_fails_the_run_whichever_step_tried_it() {
    let mut project = Project::new("");
    project.set("REFUSE", "book list");
    let as_case = project.trouble(&project.run_only("book.list"));
    assert_snapshot!(as_case, @"FAIL book.list: was refused a connection to 127.0.0.1:4101 (not this sandbox's, nor in `allow` under [target])");
    let as_find = project.run_only("book.rm");
    assert_eq!(as_find.problems, ["a step was refused a connection to 127.0.0.1:4101"]);
    assert!(!as_find.succeeded(Lenient));
}

#[test]
fn reads_that_nothing_confines_need_a_proof_too() {
    let project = Project::new("");
    project.edit("variable = \"NOTES_URL\"\nguard", "# guard");
    let refused = project.try_run(&Selection::all().commands(["export".parse().unwrap()]));
    assert!(matches!(refused, Err(Error::Unproven { .. })));
    assert_eq!(project.read("calls"), "");
}

#[test]
fn a_run_of_reads_takes_no_checkpoint_and_still_removes_its_resources() {
    let mut project = Project::new("");
    project.can_reset = true;
    let phases = Mutex::new(Vec::new());
    let note = |event: Event<'_>| {
        if let Event::Phase(phase) = event {
            phases.lock().unwrap().push(phase);
        }
    };
    let reads = Selection::all().categories([Category::Safe]);
    let matrix = Matrix::load(project.dir.join("smoke.toml")).unwrap();
    let variables = Variables::new().env_file(project.values.clone());
    let smoke = Smoke::new(&matrix, &project).variables(variables).on_event(note);
    assert_eq!(smoke.run(project.state_dir(), &reads).unwrap().counts().pass, 6);
    assert_eq!(*phases.lock().unwrap(), [Phase::Proving, Phase::Running, Phase::CleaningUp]);
    assert!(project.remains().is_empty());
}

#[test]
fn remote_reads_go_on_without_proof_but_get_no_fixtures() {
    let mut project = Project::new("");
    project.edit("secrets =", "runs_in = 'remote'\nsecrets =");
    project.edit("variable =", "# variable =");
    project.set("ACCOUNT", "production");
    let report = project.try_run(&Selection::all().categories([Category::Safe])).unwrap();
    assert_eq!((report.counts().pass, report.counts().not_covered), (4, 2));
    assert!(!project.read("calls").contains("add"));
}

#[test]
fn no_step_can_aim_the_proven_variable_elsewhere() {
    let project = Project::new("");
    project.edit(r#""export" = []"#, "export.env.NOTES_URL = 'http://localhost:4101'");
    let error = project.try_run(&Selection::all()).unwrap_err();
    assert_snapshot!(project.steady(&error.to_string()), @"smoke.toml:32: NOTES_URL proves the target, so no step can change it");
}

#[test]
fn a_dangerous_command_cannot_be_reached_through_a_placeholder() {
    let mut project = Project::new("");
    project.set("VERB", "wipe");
    project.edit(r#"["dump"]"#, "{ exec = ['sh', 'notes.sh', '{env.VERB}'] }");
    let error = project.try_run(&Selection::all()).unwrap_err();
    assert_snapshot!(project.steady(&error.to_string()), @"smoke.toml:8: the inventory was refused: it would run `wipe`, which is DANGEROUS");
}

#[test]
fn a_wrong_selection_or_a_missing_secret_runs_nothing() {
    let mut project = Project::new("");
    let stray = project.try_run(&Selection::all().commands(["book.shwo".parse().unwrap()]));
    project.values.retain(|(name, _)| name != "TOKEN");
    let errors = [stray.unwrap_err(), project.try_run(&Selection::all()).unwrap_err()];
    assert!(errors.iter().all(Error::is_usage));
    assert_snapshot!(project.steady(&errors.map(|error| error.to_string()).join("\n")), @"
    no command in the matrix is `book.shwo` or below it; did you mean `book.show`?
    smoke.toml:1: the variable TOKEN has no value; export it or set it in the env file
    ");
    assert_eq!(project.read("calls"), "");
}
