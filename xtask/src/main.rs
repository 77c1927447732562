//! Sets up, demonstrates, tests, measures and packs berth.

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "this program is run by people")]

mod bench;
mod berth;
mod checks;
mod demo;
mod dist;
mod engines;
mod example;
mod generate;
mod interrupt;
mod parallel;
mod process;
mod setup;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::demo::Demo;
use crate::engines::{Engine, TestHost};

/// Sets up, demonstrates, tests, measures and packs berth. A task that needs Docker begins with
/// `setup`.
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
    /// Check the format, the lints and the API docs, and run every test but the slow ones
    Test,
    /// Run the tests that need a Docker engine
    E2e {
        /// Also run the slow tests, which install programs and build a release
        #[arg(long)]
        slow: bool,
        /// Run them on an engine of their own, which is removed afterwards. This needs root
        #[arg(long, value_name = "NAME")]
        engine: Option<Engine>,
        /// Parts of the names of the tests to run, and options for the test programs
        #[arg(allow_hyphen_values = true)]
        filter: Vec<String>,
    },
    /// Time berth against Docker Compose, and print a Markdown table
    Bench(bench::Options),
    /// Rewrite docs/commands.md and the JSON Schemas in schemas/
    Generate,
    /// Pack berth for this platform, and print the archive's path
    Dist(dist::Options),
    /// The client of the benchmark's row `shell`
    #[command(hide = true)]
    Connect { port: u16 },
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
    let needs_docker = !matches!(task, Task::Generate | Task::Dist(_) | Task::Connect { .. });
    if needs_docker && !TestHost::is_here() {
        setup::run()?;
    }
    match task {
        Task::Setup => Ok(()),
        Task::Demo { clean: false } => Demo::new()?.run(),
        Task::Demo { clean: true } => Demo::new()?.clean(),
        Task::Test => checks::all(),
        Task::E2e { slow, engine, filter } => checks::end_to_end(engine, slow, &filter),
        Task::Bench(options) => bench::run(&options),
        Task::Generate => generate::run(),
        Task::Dist(options) => dist::run(&options),
        Task::Connect { port } => bench::connect(port),
    }
}
