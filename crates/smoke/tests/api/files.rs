//! The files that commands write: `{tmp}`, and strays in the repository.

use std::fs;
use std::path::Path;
use std::process::Command;

use smoke::Strictness::{Lenient, NoLeaks};
use smoke::{Host, LeakCause, Matrix, Report, Selection, Smoke};

/// Runs a matrix for `env` in the folder `cli` of the repository at `root`.
fn run(root: &Path, tables: &str) -> Report {
    let head = "program = { command = ['env'], runs_in = 'remote' }\ntarget.guard.exec = ['true']";
    let dir = root.join("cli");
    fs::create_dir_all(&dir).unwrap();
    let matrix = Matrix::parse(&format!("{head}\n{tables}"), dir.join("smoke.toml")).unwrap();
    let state = tempfile::Builder::new().prefix("é tat").tempdir().unwrap();
    let host = Host::new(dir);
    let report = Smoke::new(&matrix, &host).repository(root).run(&state, &Selection::all());
    assert!(!state.path().join("generated").exists());
    report.unwrap()
}

#[test]
fn each_case_and_resource_has_an_empty_folder_that_its_later_steps_see() {
    let root = tempfile::tempdir().unwrap();
    let tables = r#"
        [resources.dump]
        create = ["touch", "{tmp}/{name}"]
        remove = ["rm", "{tmp}/{id}"]
        [safe]
        ls = { args = ["{dump.tmp}"], contains = "{dump}" }
        mkdir = [
            { args = ["{tmp}/a"], then = { exec = ["ls", "{tmp}"], matches = '\Aa\n\z' } },
            { args = ["{tmp}/a"] },
        ]
    "#;
    let report = run(root.path(), tables);
    assert!(report.counts().pass == 5 && report.succeeded(NoLeaks), "{report:?}");
}

#[test]
fn a_resource_called_tmp_keeps_its_placeholder() {
    let root = tempfile::tempdir().unwrap();
    let tables = r#"
        resources.tmp = { create = ["mkdir", "{name}"], remove = ["rmdir", "{id}"] }
        safe.test = ["{tmp}", "=", "{tmp.name}"]
    "#;
    assert_eq!(run(root.path(), tables).counts().pass, 3);
}

#[test]
fn a_stray_file_is_a_leak_and_stays_but_a_cache_is_none() {
    let root = tempfile::tempdir().unwrap();
    for folder in ["data", "other/.git", ".git"] {
        fs::create_dir_all(root.path().join(folder)).unwrap();
    }
    fs::write(root.path().join(".gitignore"), "*.db\ndata/\ndist/\n").unwrap();
    fs::write(root.path().join("run.log"), "").unwrap();
    let tables = r#"safe.sh = ["-c", """
        set -e
        touch out.csv; cd ..; touch ignored.db
        mkdir -p new/deep dist; touch new/deep/a new/b dist/c
        mkdir -p cli/__pycache__ .pytest_cache target; touch cli/__pycache__/a.pyc target/CACHEDIR.TAG
        touch data/wal other/file .git/index; echo more >>run.log
    """]"#;
    let report = run(root.path(), tables);

    let paths: Vec<_> = report.leaks.iter().map(|leak| leak.id.as_deref().unwrap()).collect();
    assert_eq!(paths, ["cli/out.csv", "dist", "ignored.db", "new"]);
    assert!(report.leaks.iter().all(|leak| leak.cause == LeakCause::StrayFile));
    assert!(paths.iter().all(|path| root.path().join(path).exists()));
    assert!(report.succeeded(Lenient));
    assert_eq!(report.why_failed(NoLeaks).unwrap(), "4 things leaked");
}

#[test]
fn a_tracked_file_that_is_changed_or_deleted_is_a_leak() {
    let root = tempfile::tempdir().unwrap();
    let prepare = "git init -q; mkdir __pycache__
        touch -t 200001010000 read longer touched 'gone é' absent hidden __pycache__/a
        git add -f .; git update-index --skip-worktree hidden; rm absent; touch output.txt";
    let prepared = Command::new("sh").args(["-ec", prepare]).current_dir(&root).status();
    assert!(prepared.unwrap().success());
    let tables = r#"safe.sh = ["-ec", """
        cd ..; cat read; touch touched; rm 'gone é'
        echo more | tee longer hidden output.txt __pycache__/a; touch -r read longer
    """]"#;
    let report = run(root.path(), tables);

    let leaks: Vec<_> = report.leaks.iter().map(ToString::to_string).collect();
    insta::assert_snapshot!(leaks.join("\n"), @"
    gone é, which git tracks, was deleted during the run
    longer, which git tracks, was changed during the run
    touched, which git tracks, was changed during the run
    ");
    assert!(report.leaks.iter().all(|leak| leak.cause == LeakCause::ChangedFile));
    assert!(report.succeeded(Lenient) && !report.succeeded(NoLeaks));
}
