use std::path::{Path, PathBuf};

use serde::Serialize;
use smoke::{Leaf, Matrix};
use smoke_sandbox::AllowedFolders;

use super::flags::{MatrixFlags, PlaceFlags};
use super::help;
use super::render::counted;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui;

/// Draft smoke.toml from a program's --help, or add what it lacks
#[derive(Debug, clap::Args)]
#[command(
    after_help = "\
Examples:
  berth smoke init -- ./shop
  berth smoke init --remote -- stripe
  berth smoke init             # add the program's new commands",
    mut_arg("file", |file| file.help("Where to write it [default: smoke.toml]"))
)]
pub(super) struct Args {
    #[command(flatten)]
    place: PlaceFlags,
    #[command(flatten)]
    matrix: MatrixFlags,
    /// The program and its first arguments [default: the matrix's]
    program: Vec<String>,
}

#[derive(Serialize)]
struct Report {
    file: PathBuf,
    /// Those that were added.
    commands: Vec<Leaf>,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let check = self.matrix.shell_command(&["check"]);
        let file = self.matrix.new_path(context)?;
        let is_new = !self.program.is_empty() && !file.exists();
        let report =
            if is_new { self.create(context, file).await? } else { self.extend(context).await? };

        context.report(&report, |Report { file, commands }| {
            let (file, count) = (file.display(), counted(commands.len(), "command"));
            if is_new {
                ui::say(format!("wrote {file} with {count}"));
            } else if commands.is_empty() {
                ui::say(format!("{file} lacks no command"));
                return Ok(());
            } else {
                ui::say(format!("added {count} to {file}"));
            }
            ui::say("each category is a guess, and no guess is run until you confirm it there");
            ui::say(ui::diagnostic::hint(&format!("see what is left: {check}")));
            Ok(())
        })
    }

    async fn create(self, context: &Context, file: PathBuf) -> Result<Report, Failure> {
        // The program runs in the matrix's folder from now on, so a path in it means the same
        // later.
        let folder = context.dir.join(file.parent().unwrap_or(Path::new("")));
        let Some(dir) = folder.canonicalize().ok().filter(|dir| dir.is_dir()) else {
            return Err(Failure::usage(format!("there is no folder {}", ui::short_path(&folder))));
        };

        let program = help::of_program(context, self.program, self.place.place(&dir), &dir).await?;
        let commands =
            help::read(async |options| program.draft_matrix(file.clone(), options).await).await?;
        Ok(Report { file, commands })
    }

    async fn extend(self, context: &Context) -> Result<Report, Failure> {
        let matrix = self.matrix.load(context, &AllowedFolders::All)?;
        let file = matrix.path().to_owned();
        if !self.agrees_with(&matrix) {
            let message =
                format!("{} already exists, for another program or place", file.display());
            let init = self.matrix.shell_command(&["init"]);
            return Err(Failure::usage(message)
                .hint(format!("add what it lacks: {init}"))
                .hint("or draft another matrix with --file"));
        }
        let matrix = help::of_matrix(context, matrix).await?;
        let commands = help::read(async |options| matrix.add_missing(options).await).await?;
        Ok(Report { file, commands })
    }

    /// Whether the program and its place, so far as they are given, are those of `matrix`.
    fn agrees_with(&self, matrix: &Matrix) -> bool {
        matrix.command().starts_with(&self.program)
            && self.place.named().is_none_or(|place| place == *matrix.place())
    }
}
