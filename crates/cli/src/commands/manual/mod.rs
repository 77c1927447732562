//! `berth manual`: everything that `--help` says, as Markdown or as man pages.

mod after_help;
mod man;
mod markdown;
#[cfg(test)]
mod written_pages;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Command;

use crate::command_line::definition;
use crate::failure::{Failure, Outcome};
use crate::ui;

/// Print the reference of all commands as Markdown, or write man pages
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  berth manual | less
  berth manual --man-dir ~/.local/share/man/man1")]
pub(crate) struct Args {
    /// Write a man page for each command into this folder instead
    #[arg(long, value_name = "DIR")]
    man_dir: Option<PathBuf>,
}

impl Args {
    pub(super) fn run(self) -> Outcome {
        let commands = commands();
        match self.man_dir {
            None => ui::print(markdown::reference(&commands))?,
            Some(dir) => {
                let shown = dir.display();
                man::write(&commands, &dir).map_err(|error| {
                    Failure::failed(format!("cannot write man pages in {shown}: {error}"))
                })?;
                ui::say(format!("wrote {} man pages in {shown}", commands.len()));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// berth itself, and then each command before its own subcommands.
fn commands() -> Vec<Command> {
    fn with_descendants(command: &Command) -> Vec<Command> {
        [command.clone()]
            .into_iter()
            .chain(subcommands(command).flat_map(with_descendants))
            .collect()
    }
    let mut berth = definition().disable_help_subcommand(true);
    berth.build();
    with_descendants(&berth)
}

fn subcommands(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|command| !command.is_hide_set())
}

/// The command's name as it is typed, such as `berth snapshot save`.
fn full_name(command: &Command) -> &str {
    command.get_bin_name().unwrap_or(command.get_name())
}

/// A line for each way to call `command`.
fn usage(command: &Command) -> String {
    let usage = command.clone().render_usage().to_string();
    usage.trim_start_matches("Usage:").lines().map(str::trim).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::after_help::{self, Part};
    use super::*;
    use crate::command_line::CommandLine;

    /// The words of the call of berth in a line of shell.
    pub(super) fn call(line: &str) -> Option<Vec<String>> {
        let line = line.split("  # ").next()?.trim_end();
        let (before, call) = line.split_at(line.rfind("berth ")?);
        let call = if before.ends_with('(') { call.rsplit_once(')')?.0 } else { call };
        let is_operator =
            |word: &String| ["|", "<", ">", "2>", ">>", ">&2", "&&", "&"].contains(&word.as_str());
        Some(shlex::split(call)?.into_iter().take_while(|word| !is_operator(word)).collect())
    }

    #[test]
    fn every_command_has_an_example_of_itself_and_every_example_parses() {
        for command in commands() {
            let name = full_name(&command);
            let lines = after_help::of(&command).into_iter().flat_map(|part| match part {
                Part::Listing { lines, .. } => lines,
                Part::Prose(_) => Vec::new(),
            });
            let calls: Vec<_> = lines.filter_map(|line| call(&line)).collect();
            assert!(calls.iter().any(|call| call.join(" ").starts_with(name)), "`{name}` has none");
            for call in calls {
                let parsed = CommandLine::parse_words(&Vec::from_iter(call.iter().map(Into::into)));
                assert!(parsed.is_ok(), "{call:?}: {}", parsed.unwrap_err());
            }
        }
    }

    #[test]
    fn every_command_and_argument_is_explained() {
        for command in commands() {
            let name = full_name(&command);
            assert!(command.get_about().is_some(), "{name}");
            for argument in command.get_arguments() {
                assert!(argument.get_help().is_some(), "{name} {argument}");
            }
        }
    }
}
