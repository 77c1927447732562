use provision::UpOptions;

use crate::context::Context;
use crate::failure::Outcome;
use crate::signals::interruptible;
use crate::ui::{self, Progress};

/// Bring this worktree's sandbox to the wanted state, whoever made the worktree
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  berth up --build api")]
pub(crate) struct Args {
    /// Start only these services and what they depend on
    #[arg(value_name = "SERVICE")]
    services: Vec<String>,
    /// Build images even where they exist
    #[arg(long, conflicts_with = "no_start")]
    pub(super) build: bool,
    /// Fetch every secret again, except the generated ones
    #[arg(long)]
    refresh_secrets: bool,
    #[command(flatten)]
    start: StartFlags,
}

// The flags that `new` has too. A doc comment here would become the command's help.
#[derive(Debug, clap::Args)]
pub(super) struct StartFlags {
    /// End after provisioning: pull, build and create nothing
    #[arg(long)]
    no_start: bool,
    /// If a first start fails, leave its containers and slot for a look
    #[arg(long)]
    keep: bool,
}

impl StartFlags {
    pub(super) fn options(&self) -> UpOptions {
        UpOptions::default().no_start(self.no_start).keep(self.keep)
    }
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        interruptible(self.work(context)).await
    }

    async fn work(self, context: &Context) -> Outcome {
        let options = self.start.options().services(self.services);
        let options = options.build(self.build).refresh_secrets(self.refresh_secrets);
        let status = {
            let progress = Progress::new();
            context.berth.up(&context.target(), &options, &|event| progress.show(event)).await?
        };
        context.report(&status, |status| ui::print(ui::status::summary(status)))
    }
}
