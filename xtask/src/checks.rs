//! `cargo xtask test` and `cargo xtask e2e`.

use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use crate::engines::{Engine, TestHost};
use crate::process::{self, Run};
use crate::workspace;

const TEST_ARGUMENTS: &str = "test --locked --workspace --no-fail-fast";
/// Tests mostly wait for the engine and other programs, so the number of cores is no guide.
const THREADS: &str = "6";

/// Runs every check that a change must pass, the quickest first.
pub(crate) fn all() -> Result<()> {
    run_step(&mut cargo("fmt --all --check"))?;
    run_step(&mut cargo("clippy --locked --workspace --all-targets -- -D warnings"))?;
    // `--all-targets` leaves out the targets that say `test = false`, even when they are named.
    run_step(&mut cargo("clippy --locked --workspace --test e2e -- -D warnings"))?;
    run_step(&mut cargo("check --locked --workspace"))?;
    run_step(cargo("doc --locked --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"))?;
    run_step(cargo(TEST_ARGUMENTS).env("RUST_TEST_THREADS", THREADS))?;
    end_to_end(None, false, &[])
}

/// Runs every crate's tests that need an engine, on the machine's unless `engine` names another.
/// `arguments` go to the test programs.
///
/// The `slow` tests of every target come last, as their builds would take processor time from the
/// others.
pub(crate) fn end_to_end(engine: Option<Engine>, slow: bool, arguments: &[String]) -> Result<()> {
    let host = engine.map(TestHost::start).transpose()?;
    let tests = |target: &str| {
        let mut command = cargo(TEST_ARGUMENTS);
        // Cargo stays on the machine, where it can download, and only the tests run on the host.
        if let Some(host) = &host {
            let runner = json!(host.runner().map(|word| word.to_string_lossy().into_owned()));
            command.arg("--config").arg(format!("target.'cfg(all())'.runner={runner}"));
            // Its tests need no engine, and download programs.
            command.args(["--exclude", "smoke"]);
        }
        command.args(["--test", target, "--"]).args(arguments);
        command
    };

    run_step(tests("e2e").env("RUST_TEST_THREADS", THREADS))?;
    if slow {
        run_step(tests("*").arg("--ignored"))?;
    }
    Ok(())
}

fn cargo(words: &str) -> Command {
    let mut command = workspace::cargo();
    command.args(words.split(' '));
    command
}

/// Prints a command, runs it, and prints how long it took.
fn run_step(command: &mut Command) -> Result<()> {
    eprintln!("$ {}", process::command_line(command));
    let started = Instant::now();
    command.run()?;
    eprintln!("  passed in {:.1?}\n", started.elapsed());
    Ok(())
}
