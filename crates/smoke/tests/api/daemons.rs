//! Processes that leave their call, and would outlive the run.

use std::fs;
use std::path::Path;
use std::process::Command;

use smoke::Strictness::{Lenient, NoLeaks};
use smoke::{
    Host, Invocation, LeakCause, Matrix, Output, Report, Sandbox, SandboxError, Selection, Smoke,
};

use crate::project::assert_all_end;

/// Starts a process in a session of its own, which ignores `SIGTERM` and keeps making `written`.
const DETACH: &str = r#"
import subprocess
loop = "trap '' TERM; for i in $(seq 3000); do : >written; sleep 0.02; done"
with open("pid", "w") as file:
    print(subprocess.Popen(["sh", "-c", loop], start_new_session=True).pid, file=file)
"#;

/// The host, with a reset that removes `written`.
struct Resets<'a>(&'a Path);

impl Sandbox for Resets<'_> {
    fn run(&self, invocation: &Invocation<'_>) -> Result<Output, SandboxError> {
        Host::new(self.0).run(invocation)
    }

    fn checkpoint(&self) -> Result<bool, SandboxError> {
        Ok(true)
    }

    fn reset(&self) -> Result<(), SandboxError> {
        assert_all_end(&fs::read_to_string(self.0.join("pid"))?);
        Ok(fs::remove_file(self.0.join("written"))?)
    }
}

fn run(dir: &Path, tables: &str) -> Report {
    fs::write(dir.join("detach.py"), DETACH).unwrap();
    let text = format!("program.command = ['env']\ntarget.guard.exec = ['true']\n{tables}");
    let matrix = Matrix::parse(&text, "smoke.toml").unwrap();
    Smoke::new(&matrix, &Resets(dir)).run(dir, &Selection::all()).unwrap()
}

#[test]
fn a_daemon_serves_later_cases_and_is_ended_before_the_reset() {
    let dir = tempfile::tempdir().unwrap();
    let tables = r#"
        safe.python3 = ["detach.py"]
        write_sandbox.sh = ["-c", "rm -f written; until [ -e written ]; do sleep 0.02; done"]
    "#;
    let report = run(dir.path(), tables);

    assert!(report.counts().pass == 2 && report.succeeded(Lenient), "{report:?}");
    assert!(!report.succeeded(NoLeaks) && !dir.path().join("written").exists());
    let pid = fs::read_to_string(dir.path().join("pid")).unwrap();
    let leak = report.leaks.iter().find(|leak| leak.id.as_deref() == Some(pid.trim())).unwrap();
    assert_eq!((leak.cause, leak.erased), (LeakCause::StrayProcess, false));
    assert!(leak.to_string().ends_with("sh) was left running, and has been killed"), "{leak}");
}

#[test]
fn a_run_with_no_reset_ends_its_daemons_and_no_others() {
    let dir = tempfile::tempdir().unwrap();
    let mut other = Command::new("sleep").arg("60").env("BERTH_SMOKE_RUN", "/a:1").spawn().unwrap();
    let report = run(dir.path(), "safe.python3 = ['detach.py']");
    let was_spared = other.try_wait().unwrap().is_none();
    other.kill().unwrap();
    other.wait().unwrap();

    assert!(was_spared && !report.succeeded(NoLeaks));
    assert_all_end(&fs::read_to_string(dir.path().join("pid")).unwrap());
}

#[test]
fn a_daemon_that_its_resource_stops_is_no_leak() {
    let dir = tempfile::tempdir().unwrap();
    let tables = r#"
        [resources.server]
        create = ["python3", "detach.py", "{name}"]
        remove = ["sh", "-c", "touch written; kill -s KILL -- -$(cat pid)"]
    "#;
    let report = run(dir.path(), tables);
    assert!(report.counts().pass == 2 && report.succeeded(NoLeaks), "{report:?}");
}
