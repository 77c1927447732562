use smoke::Leaf;
use smoke_sandbox::AllowedFolders;

use super::flags::{MatrixFlags, PlaceFlags};
use super::help;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui;

/// List a program's commands, by reading its --help
#[derive(Debug, clap::Args)]
#[command(after_help = "\
It runs nothing but requests for help, and a matrix's `list` step.

Examples:
  berth smoke discover -- ./shop
  berth smoke discover --service api -- python3 -m shop")]
pub(super) struct Args {
    #[command(flatten)]
    place: PlaceFlags,
    #[command(flatten)]
    matrix: MatrixFlags,
    /// The program and its first arguments [default: the matrix's]
    #[arg(conflicts_with = "file")]
    program: Vec<String>,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let commands = self.discover(context).await?;
        context.report(&commands, |commands| {
            commands.iter().try_for_each(|command| ui::print(&command.path))
        })
    }

    async fn discover(self, context: &Context) -> Result<Vec<Leaf>, Failure> {
        if self.program.is_empty() {
            let matrix = self.matrix.load(context, &AllowedFolders::All)?;
            let matrix = help::of_matrix(context, matrix).await?;
            return help::read(async |options| matrix.discover(options).await).await;
        }
        let place = self.place.place(&context.dir);
        let program = help::of_program(context, self.program, place, &context.dir).await?;
        help::read(async |options| program.discover(options).await).await
    }
}
