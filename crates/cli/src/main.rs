//! The `berth` command: it parses arguments, calls a library, and renders the result.

mod command_line;
mod commands;
mod context;
mod failure;
mod flags;
mod forwarder;
mod launcher;
mod logging;
mod on_host;
mod overview;
mod signals;
mod terminal;
mod trust_prompt;
mod ui;

use std::process::ExitCode;

use crate::command_line::CommandLine;
use crate::commands::{Command, ProjectCommand, completions};
use crate::context::{Context, Globals};
use crate::failure::Outcome;

fn main() -> ExitCode {
    if completions::is_requested() {
        return completions::answer();
    }
    ui::honour_no_color();
    if let Some(code) = launcher::run_if_requested() {
        return code;
    }
    // In a `berth shell`, berth itself must see the machine's ports as they are.
    redirect::leave();
    if let Some(code) = launcher::supervise_if_requested().or_else(forwarder::run_if_requested) {
        return code;
    }

    if std::env::args_os().len() <= 1 {
        ui::say(overview::text(&command_line::definition()));
        return ExitCode::from(failure::USAGE);
    }

    let CommandLine { globals, command, verbose } = CommandLine::read();
    logging::start(verbose);

    match command {
        Command::Project(command) => {
            let passes_on_exit_code = command.passes_on_exit_code();
            match run(globals, command) {
                Ok(code) => code,
                Err(failure) if passes_on_exit_code => failure.report_as_own(),
                Err(failure) => failure.report(),
            }
        }
        Command::Reference(command) => command.run().unwrap_or_else(|failure| failure.report()),
    }
}

fn run(globals: Globals, command: ProjectCommand) -> Outcome {
    let context = Context::new(globals)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(trust_prompt::run(command, &context));
    // A read of standard input cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
