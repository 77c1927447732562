//! The `berth` command: it parses arguments, calls a library, and renders the result.

mod commands;
mod context;
mod failure;
mod signals;
mod terminal;
mod ui;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::context::{Context, Globals};
use crate::failure::Failure;

/// A running copy of your Docker Compose stack for every git worktree
#[derive(Debug, Parser)]
#[command(name = "berth", version, max_term_width = 100)]
struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let Cli { globals, command } = Cli::parse();
    let passes_on_exit_code = command.passes_on_exit_code();
    run(globals, command).unwrap_or_else(|failure| failure.report(passes_on_exit_code))
}

fn run(globals: Globals, command: Command) -> Result<ExitCode, Failure> {
    let context = Context::new(globals)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command.run(&context));
    // A read of standard input cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
