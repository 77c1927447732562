//! `cargo xtask test` and `cargo xtask e2e`.

use std::time::Instant;

use anyhow::Result;

use crate::process::{self, Run};
use crate::workspace;

/// Everything that a change must pass, the quickest first.
pub(crate) fn all() -> Result<()> {
    cargo("fmt --all --check", &[])?;
    cargo("clippy --locked --workspace --all-targets -- -D warnings", &[])?;
    // `--all-targets` leaves out the targets that say `test = false`, even when they are named.
    cargo("clippy --locked --workspace --test e2e -- -D warnings", &[])?;
    cargo("check --locked --workspace", &[])?;
    cargo("test --locked --workspace --no-fail-fast", &[])?;
    end_to_end(&[])
}

/// Every crate's tests that need the engine. `arguments` go to the test programs.
pub(crate) fn end_to_end(arguments: &[String]) -> Result<()> {
    cargo("test --locked --workspace --no-fail-fast --test e2e --", arguments)
}

fn cargo(words: &str, more: &[String]) -> Result<()> {
    let mut command = workspace::cargo();
    command.args(words.split(' ')).args(more);
    eprintln!("$ {}", process::line(&command));
    let started = Instant::now();
    command.run()?;
    eprintln!("  passed in {:.1?}\n", started.elapsed());
    Ok(())
}
