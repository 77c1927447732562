//! Finds a program's leaf commands by reading its help.
//!
//! `page` cuts a help page into sections, `rows` and `subcommands` find the words that it offers,
//! and `walk` asks about each of those to see whether it is a command.

mod answer;
mod destructive;
mod flags;
mod page;
mod rows;
mod subcommands;
#[cfg(test)]
mod tests;
mod usage;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use self::answer::Answer;
pub(crate) use self::usage::Argument;
use crate::cancel::StopAt;
use crate::capture::{Captured, Incomplete};
use crate::command::shell_line;
use crate::redact::Redactor;
use crate::{Cancel, CommandPath, Error, Event, Invocation, Place, Sandbox, draft};

const DEFAULT_JOBS: usize = 8;

/// A command with no commands below it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Leaf {
    /// The words that lead to it.
    pub path: CommandPath,
    /// The first line of its description, if its group lists one.
    pub summary: String,
    /// The flags that its help lists, if that was read.
    #[serde(skip)]
    pub(crate) flags: Option<BTreeSet<String>>,
    /// The arguments that its help shows as required.
    #[serde(skip)]
    pub(crate) required: Vec<Argument>,
}

/// Walks a program's help. It runs nothing but requests for help.
pub struct Discovery<'a> {
    sandbox: &'a dyn Sandbox,
    program: Vec<String>,
    pub(crate) jobs: usize,
    cancel: Cancel,
    listener: Box<dyn Fn(Event<'_>) + Send + Sync + 'a>,
    pub(crate) timeout: Duration,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) redactor: Option<&'a Redactor>,
    /// Commands that are taken for leaves without asking for their help, in case the program
    /// ignores `--help` and runs them.
    pub(crate) never_run: BTreeSet<&'a CommandPath>,
    /// The groups and the `SAFE` commands of the matrix, which are asked whatever their names.
    pub(crate) harmless: BTreeSet<&'a [String]>,
}

impl<'a> Discovery<'a> {
    /// Prepares to walk `program`: its name, and any arguments that go before its commands.
    pub fn new(
        sandbox: &'a dyn Sandbox,
        program: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        // A wide, plain page keeps long names whole: Rich cuts them to fit.
        let widths = ["COLUMNS", "TERMINAL_WIDTH", "THOR_COLUMNS"].map(|name| (name, "200"));
        let env = widths.into_iter().chain([("NO_COLOR", "1"), ("PAGER", "cat")]);
        Self {
            sandbox,
            program: program.into_iter().map(Into::into).collect(),
            jobs: DEFAULT_JOBS,
            cancel: Cancel::new(),
            listener: Box::new(|_| {}),
            timeout: Duration::from_secs(60),
            env: env.map(|(name, value)| (name.into(), value.into())).collect(),
            redactor: None,
            never_run: BTreeSet::new(),
            harmless: BTreeSet::new(),
        }
    }

    /// The handle that interrupts the walk.
    #[must_use]
    pub fn cancel(mut self, cancel: Cancel) -> Self {
        self.cancel = cancel;
        self
    }

    /// Receives an [`Event::Note`] for each word that is left out, or whose help is not read.
    #[must_use]
    pub fn on_event(mut self, listener: impl Fn(Event<'_>) + Send + Sync + 'a) -> Self {
        self.listener = Box::new(listener);
        self
    }

    /// The leaves, sorted by path. Aliases and generated `help` commands are left out.
    ///
    /// # Errors
    ///
    /// [`Error::Discovery`] if the program cannot be run, lists no command or lists too many, or
    /// [`Error::Cancelled`].
    pub fn leaves(&self) -> Result<Vec<Leaf>, Error> {
        let mut leaves = walk::leaves(self)?;
        for leaf in &mut leaves {
            leaf.summary = self.redacted(&leaf.summary);
        }
        Ok(leaves)
    }

    /// Writes a `smoke.toml` for the program to `path`, with every category marked as a guess, and
    /// returns the leaves.
    ///
    /// # Errors
    ///
    /// [`Error::MatrixExists`], [`Error::Io`], and those of [`leaves`](Self::leaves).
    pub fn init(&self, place: &Place, path: impl AsRef<Path>) -> Result<Vec<Leaf>, Error> {
        let path = path.as_ref();
        if path.symlink_metadata().is_ok() {
            return Err(Error::MatrixExists { path: path.to_owned() });
        }
        let leaves = self.leaves()?;
        draft::create(path, &self.program, place, &leaves)?;
        Ok(leaves)
    }

    /// The flags that a command's help lists, if it has any help.
    pub(crate) fn flags(&self, path: &CommandPath) -> Result<Option<BTreeSet<String>>, Error> {
        let answer = self.help(path, false)?;
        if let Some(failure) = answer.failure.as_ref().filter(|_| !answer.looks_like_help) {
            self.note(&format!("the flags of `{path}` are not checked: its help {failure}"));
            return Ok(None);
        }
        Ok(Some(flags::listed(&answer.page)))
    }

    /// Asks with `WORDS --help`, or with a `help` command where the program wants that.
    fn help(&self, path: &CommandPath, needs_help_command: bool) -> Result<Answer, Error> {
        let words = path.words();
        let help = ["help".to_owned()];
        if needs_help_command {
            let (group, name) = words.split_at(words.len().saturating_sub(1));
            return self.run(&[group, &help, name].concat());
        }
        let answer = self.run(&[words, &["--help".to_owned()]].concat())?;
        let by_command = [&help, words].concat();
        if answer.refers_to(&by_command) { self.run(&by_command) } else { Ok(answer) }
    }

    /// It fails only if the program cannot be run at all.
    fn run(&self, words: &[String]) -> Result<Answer, Error> {
        if self.cancel.is_triggered() {
            return Err(Error::Cancelled);
        }
        let argv = [&self.program, words].concat();
        let invocation = Invocation {
            argv: &argv,
            env: &self.env,
            stdin: &[],
            timeout: self.timeout,
            cancel: &self.cancel,
            stop_at: StopAt::FirstTrigger,
            live: None,
        };
        let output = Captured::capture(self.sandbox, &invocation);
        let call = shell_line(&argv);
        match &output.incomplete {
            _ if self.cancel.is_triggered() => Err(Error::Cancelled),
            Some(cause @ (Incomplete::NotStarted(_) | Incomplete::SandboxFailed(_))) => {
                Err(self.failure(&call, &cause.to_string()))
            }
            _ => Ok(Answer::new(call, output)),
        }
    }

    fn note(&self, text: &str) {
        (self.listener)(Event::Note(&self.redacted(text)));
    }

    fn failure(&self, call: &str, reason: &str) -> Error {
        Error::Discovery { call: call.to_owned(), reason: self.redacted(reason) }
    }

    /// What a program printed, fit to be shown on one line.
    fn redacted(&self, text: &str) -> String {
        self.redactor.unwrap_or(&Redactor::default()).excerpt(text).replace('\n', " ")
    }
}

impl fmt::Debug for Discovery<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Discovery").field("program", &self.program).finish_non_exhaustive()
    }
}
