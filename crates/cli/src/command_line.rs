//! The top of the command tree, and the help that a newcomer sees first.

use std::env;
use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser};

use crate::commands::Command;
use crate::context::Globals;

const GETTING_STARTED: &str = "\
Getting started, in a git repository with a Compose file:
  cd \"$(berth new feat/search)\"  # a worktree with its own running stack
  berth status                   # its services and their URLs
  berth exec api sh              # a shell in its service `api`
  berth done                     # remove both, and keep the branch

A sandbox is one worktree's stack, with its own ports and data. A command acts on the sandbox of \
the worktree that it runs in. `berth help COMMAND` has examples, and `berth doctor` checks this \
machine.";

/// A running copy of your Docker Compose stack for every git worktree
#[derive(Debug, Parser)]
#[command(name = "berth", version, max_term_width = 100, after_help = GETTING_STARTED)]
pub(crate) struct CommandLine {
    #[command(flatten)]
    pub(crate) globals: Globals,
    #[command(subcommand)]
    pub(crate) command: Command,
}

impl CommandLine {
    /// Ends the process if the arguments are wrong, or ask for help.
    pub(crate) fn read() -> Self {
        let words: Vec<_> = env::args_os().collect();
        Self::parse_words(&words).unwrap_or_else(|mut error| {
            never_suggest_done(&mut error);
            if let Some(tip) = tip(&words, &error) {
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            error.exit()
        })
    }

    pub(crate) fn parse_words(words: &[OsString]) -> Result<Self, clap::Error> {
        Self::try_parse_from(words).or_else(|error| {
            let (options, command) = words.split_at(start_of_exec_command(words).ok_or(error)?);
            Self::try_parse_from([options, &["--".into()], command].concat())
        })
    }
}

fn subcommand(words: &[OsString]) -> Option<String> {
    let matches = CommandLine::command().ignore_errors(true).try_get_matches_from(words).ok()?;
    matches.subcommand_name().map(str::to_owned)
}

/// Where the `--` belongs in `exec db psql`, which `docker compose exec` lets people leave out:
/// before the first word that is neither an option nor the service.
fn start_of_exec_command(words: &[OsString]) -> Option<usize> {
    subcommand(words).filter(|name| name == "exec")?;
    let is_plain = |word: &OsString| !word.as_encoded_bytes().starts_with(b"-");
    let has_dashes = words.iter().any(|word| word == "--");
    let mut parser = CommandLine::command();
    let position = (1..words.len()).find(|last| {
        parser.try_get_matches_from_mut(&words[..=*last]).is_err_and(|error| match error.kind() {
            ErrorKind::UnknownArgument => true,
            // With `--host`, there is no service.
            ErrorKind::ArgumentConflict => !has_dashes,
            _ => false,
        })
    });
    position.filter(|position| is_plain(&words[*position]))
}

/// `done` removes a worktree, so nobody is led to it by a slip, such as Compose's `down`.
fn never_suggest_done(error: &mut clap::Error) {
    if let Some(ContextValue::Strings(mut names)) = error.remove(ContextKind::SuggestedSubcommand) {
        names.retain(|name| name != "done");
        if !names.is_empty() {
            error.insert(ContextKind::SuggestedSubcommand, ContextValue::Strings(names));
        }
    }
}

/// Help for the mistakes that come from habits with Compose.
fn tip(words: &[OsString], error: &clap::Error) -> Option<&'static str> {
    if error.get(ContextKind::InvalidSubcommand) == Some(&ContextValue::String("down".into())) {
        return Some("`berth stop` stops the services, and keeps their data");
    }
    let has_dashes = words.iter().any(|word| word == "--");
    let lacks_one = error.kind() == ErrorKind::MissingRequiredArgument;
    let is_misshapen = lacks_one || error.kind() == ErrorKind::UnknownArgument;
    Some(match subcommand(words).filter(|_| is_misshapen)?.as_str() {
        "run" if !has_dashes => "the command goes after `--`: berth run -- COMMAND",
        "exec" if lacks_one && has_dashes => {
            "for no service, but this machine: berth exec --host -- COMMAND"
        }
        _ => return None,
    })
}
