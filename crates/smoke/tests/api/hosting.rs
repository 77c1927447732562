//! Single calls on the host: how each way of ending is judged.

use smoke::{Host, Matrix, Selection, Smoke, Variables};

/// Runs `script` as a SAFE command, and gives its status and the reason.
fn verdict(script: &str, case: &str, more: &str) -> String {
    let dir = tempfile::tempdir().unwrap();
    let text = format!(
        "[program]\nruns_in = 'remote'\ncommand = ['sh', '-c', '''{script}''']\n{more}\n[safe]\nit = {case}"
    );
    let matrix = Matrix::parse(&text, "smoke.toml").unwrap();
    let host = Host::new(dir.path());
    let pair = |value| [("PORT", value)];
    let variables =
        Variables::new().shell(pair("shell")).sandbox(pair("slot")).env_file(pair("file"));
    let report = Smoke::new(&matrix, &host).variables(variables).run(dir.path(), &Selection::all());
    let result = &report.unwrap().results[0];
    format!("{} {}", result.status, result.reason.as_deref().unwrap_or("")).trim().to_owned()
}

#[test]
fn endings_are_judged() {
    let limited = "[[limitations]]\ncommands = 'it'\ncode = 1000\nreason = 'r'";
    let envelope = "[errors]\nunless = { '/code' = 0 }";
    for (script, case, more, expected) in [
        ("kill -9 $$", "[]", "", "FAIL was killed by signal 9"),
        ("head -c 17000000 /dev/zero", "[]", "", "FAIL printed more than 16 MiB"),
        (
            "echo Error 1000; exit 127",
            "[]",
            limited,
            "FAIL could not be run: exited 127: Error 1000",
        ),
        (
            "echo Error 1000: no; exit 1",
            "[]",
            limited,
            "SANDBOX_LIMITATION hit a declared limit: r",
        ),
        ("echo took 1000 ms; exit 1", "[]", limited, "FAIL exited 1: took 1000 ms"),
        ("echo Error 1000", "{ contains = 'x' }", limited, "FAIL did not print `x` on stdout"),
        (
            "echo 'Error: unknown flag: --a' >&2; exit 1",
            "{ exit = 1 }",
            "",
            "FAIL was used wrongly: exited 1: Error: unknown flag: --a",
        ),
        ("true", "{ exit = 1 }", "", "FAIL exited 0, not 1"),
        (r#"echo '{"error": null, "errors": []}' "#, "[]", "", "PASS"),
        (
            r#"printf '[1] hi\n{\n "ok": false\n}' "#,
            "[]",
            "",
            "FAIL exited 0 with an error in its JSON: /ok is false",
        ),
        (
            r#"echo '{"code": 7}' "#,
            "[]",
            envelope,
            "FAIL exited 0 with an error in its JSON: /code is 7",
        ),
        (r#"echo '{"code": 0, "a": 2.0}' "#, "{ json = { '/a' = 2 } }", envelope, "PASS"),
        (
            r#"echo "$1""#,
            r#"{ args = ['{"a":{"b":"{env.PORT}"}}'], json = { '/a/b' = 'slot' } }"#,
            "",
            "PASS",
        ),
        (
            r#"echo "$1""#,
            "{ args = ['$(x); *'], matches = '^..x.; .$', lacks = ';' }",
            "",
            "FAIL printed `;` on stdout",
        ),
        (
            r#"echo '{"a": {"y": null, "x": [1]}}' "#,
            r#"{ json = { '/a' = '{"y": null, "x": [1]}', '/a/x' = '[1]', '/a/y' = 'null' } }"#,
            "",
            "PASS",
        ),
        (
            r#"echo '{"a": {"y": 2, "x": 1}}' "#,
            "{ json = { '/a' = '{}' } }",
            "",
            r#"FAIL printed {"x":1,"y":2} at /a on stdout, not `{}`"#,
        ),
        (
            "echo is healthy >&2",
            "{ contains = 'healthy' }",
            "",
            r#"FAIL did not print `healthy` on stdout; it is there with `stream = "stderr"`"#,
        ),
        ("echo a; echo b >&2", "{ stream = 'stderr', contains = 'b', lacks = 'a' }", "", "PASS"),
        ("echo a; echo b >&2", "{ stream = 'both', contains = ['a', 'b'] }", "", "PASS"),
        ("echo b >&2; exit 1", "{ exit = 1, contains = 'b' }", "", "PASS"),
        ("echo b >&2; exit 1", "{ exit = 1, stream = 'stdout', lacks = 'b' }", "", "PASS"),
        ("echo $PORT", "{ env.PORT = 'own {env.PORT}', contains = 'own slot' }", "", "PASS"),
        ("echo $PORT", "{ contains = 'slot' }", "", "PASS"),
        ("sleep 300 & echo left", "{ contains = 'left' }", "", "PASS"),
    ] {
        assert_eq!(verdict(script, case, more), expected, "{script}");
    }
}

#[test]
fn a_program_that_cannot_start_fails() {
    let dir = tempfile::tempdir().unwrap();
    let text = "program.command = ['./absent']\ntarget.guard.exec = ['true']\n\
        resources.it = { create = ['add'], id = '/id', remove = ['rm', '{id}'] }";
    let matrix = Matrix::parse(text, "smoke.toml").unwrap();
    let host = Host::new(dir.path());
    let smoke = Smoke::new(&matrix, &host);
    let report = smoke.run(dir.path(), &Selection::all()).unwrap();
    assert_eq!((report.counts().fail, report.leaks.len()), (2, 0));
    let error = smoke.check().unwrap_err().to_string();
    assert!(error.contains("`./absent --help` could not be run"), "{error}");
}
