//! The flags that several `smoke` commands share: which matrix, and where its program runs.

use std::path::{Path, PathBuf};

use smoke::{FILE_NAME, Matrix, Place};
use smoke_sandbox::{AllowedFolders, default_place, load_matrix, nearest_matrix};

use crate::context::Context;
use crate::failure::Failure;
use crate::ui;

// Which matrix a command is about. A doc comment here would become the command's help.
#[derive(Debug, clap::Args)]
pub(super) struct MatrixFlags {
    /// The matrix [default: the nearest smoke.toml]
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    #[arg(from_global)]
    sandbox: Option<String>,
}

impl MatrixFlags {
    /// The path for a new matrix.
    pub(super) fn new_path(&self, context: &Context) -> Result<PathBuf, Failure> {
        self.path_or(context, |start| start.join(FILE_NAME))
    }

    pub(super) fn load(
        &self,
        context: &Context,
        allowed: &AllowedFolders,
    ) -> Result<Matrix, Failure> {
        Ok(load_matrix(&self.path_or(context, nearest_matrix)?, allowed)?)
    }

    /// `berth smoke WORDS`, with the flags that select the same matrix and sandbox.
    pub(super) fn command(&self, words: &[&str]) -> Vec<String> {
        let mut command = vec!["berth".to_owned(), "smoke".to_owned()];
        command.extend(words.iter().map(ToString::to_string));
        if let Some(file) = &self.file {
            command.extend(["--file".to_owned(), file.display().to_string()]);
        }
        if let Some(sandbox) = &self.sandbox {
            command.extend(["--sandbox".to_owned(), sandbox.clone()]);
        }
        command
    }

    /// [`Self::command`] as a line to paste into a shell.
    pub(super) fn shell_command(&self, words: &[&str]) -> String {
        let quoted: Vec<_> =
            self.command(words).iter().map(|word| ui::shell_quoted(word)).collect();
        quoted.join(" ")
    }

    /// The path of `--file`, or else what `find` makes of the folder that the command is about.
    fn path_or(&self, context: &Context, find: fn(&Path) -> PathBuf) -> Result<PathBuf, Failure> {
        if let Some(file) = &self.file {
            return Ok(file.clone());
        }
        let path = if self.sandbox.is_some() {
            find(context.sandbox()?.worktree())
        } else {
            find(&context.dir)
        };
        Ok(path.strip_prefix(&context.dir).unwrap_or(&path).to_owned())
    }
}

// Where a program runs, before there is a matrix to say so.
#[derive(Debug, clap::Args)]
#[group(multiple = false, requires = "program")]
pub(super) struct PlaceFlags {
    /// The program runs in this service, not on the host
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// It runs in the agent container
    #[arg(long)]
    agent: bool,
    /// It runs against a vendor's sandbox, with no Docker
    #[arg(long)]
    remote: bool,
}

impl PlaceFlags {
    /// The place of a program that starts in `dir`.
    pub(super) fn place(&self, dir: &Path) -> Place {
        self.named().unwrap_or_else(|| default_place(dir))
    }

    /// The place that a flag names, if one does.
    pub(super) fn named(&self) -> Option<Place> {
        match &self.service {
            Some(name) => Some(Place::Service(name.clone())),
            None if self.agent => Some(Place::Agent),
            None if self.remote => Some(Place::Remote),
            None => None,
        }
    }
}
