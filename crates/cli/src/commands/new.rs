use provision::NewOptions;

use super::up::StartFlags;
use crate::context::Context;
use crate::failure::Outcome;
use crate::signals::interruptible;
use crate::ui::{self, Progress};

/// Give a branch its own worktree and running stack, and print the worktree's path
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  cd \"$(berth new feat/search)\"")]
pub(crate) struct Args {
    /// A local branch, a remote's branch, or a new one
    branch: String,
    /// Where a new branch starts [default: the current HEAD]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Fetch the remotes first, to find a branch that was pushed since the last fetch
    #[arg(long)]
    fetch: bool,
    #[command(flatten)]
    start: StartFlags,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        interruptible(self.work(context)).await
    }

    async fn work(self, context: &Context) -> Outcome {
        let options =
            NewOptions::new(self.branch).base(self.base).fetch(self.fetch).up(self.start.options());
        let status = {
            let progress = Progress::new();
            context.berth.create(&context.dir, &options, &|event| progress.show(event)).await?
        };
        ui::say(ui::status::summary(&status) + "\n");
        context.report(&status, |status| ui::print(status.worktree.display()))
    }
}
