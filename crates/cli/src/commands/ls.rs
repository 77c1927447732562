use provision::{MeasuredStatus, Measures, Scope};

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui;

/// List this repository's sandboxes
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  berth ls --all --memory")]
pub(crate) struct Args {
    /// List those of every repository
    #[arg(long)]
    all: bool,
    /// Count the files and commits that `berth done` would refuse to lose
    #[arg(long)]
    unsaved: bool,
    /// Show the memory that the containers use
    #[arg(long)]
    memory: bool,
    /// Measure the volumes, the data folders and what the containers have written
    #[arg(long)]
    disk: bool,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let scope = if self.all { Scope::All } else { Scope::Around(&context.dir) };
        let measures =
            Measures::default().unsaved(self.unsaved).memory(self.memory).disk(self.disk);
        let all = context.berth.survey(scope, measures).await?;
        context.report(&all, |all| {
            if all.is_empty() {
                ui::say("no sandboxes; make one with `berth new BRANCH`");
                return Ok(());
            }
            ui::print(ui::listing::table(all))?;
            all.iter().filter_map(|each| each.status.unknown.as_ref()).for_each(ui::say);
            let is_unmeasured = |each: &MeasuredStatus| {
                each.memory_bytes.is_none() && each.status.unknown.is_none()
            };
            if self.memory && all.iter().any(is_unmeasured) {
                ui::say("an engine that cannot limit memory cannot measure it; see `berth doctor`");
            }
            Ok(())
        })
    }
}
