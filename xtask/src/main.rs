//! Sets up, demonstrates, tests and measures berth.

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "this program is run by people")]

mod bench;
mod berth;
mod checks;
mod demo;
mod example;
mod process;
mod setup;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::demo::Demo;

/// Sets up, demonstrates, tests and measures berth. Every task begins with `setup`.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Make the example's base images, and install Docker Compose if it is missing or too old
    Setup,
    /// Start two branches of the example side by side, and show that their data differ
    Demo {
        /// Only remove what an earlier demo left
        #[arg(long)]
        clean: bool,
    },
    /// Check the format and the lints, and run every test
    Test,
    /// Run the tests that need a Docker engine
    E2e {
        /// Parts of the names of the tests to run, and options for the test programs
        #[arg(allow_hyphen_values = true)]
        filter: Vec<String>,
    },
    /// Time berth against Docker Compose, and print a Markdown table
    Bench(bench::Options),
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    setup::run()?;
    match task {
        Task::Setup => Ok(()),
        Task::Demo { clean: false } => Demo::new()?.run(),
        Task::Demo { clean: true } => Demo::new()?.clean(),
        Task::Test => checks::all(),
        Task::E2e { filter } => checks::end_to_end(&filter),
        Task::Bench(options) => bench::run(&options),
    }
}
