use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::{self, Progress};

/// Stop the services gracefully, and keep the slot, its ports and its data
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  berth stop --sandbox feat/search")]
pub(crate) struct Args {}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let status = {
            let progress = Progress::new();
            context.sandbox()?.stop(&|event| progress.show(event)).await?
        };
        context.report(&status, |status| {
            ui::say(format!("stopped `{}`; `berth up` brings it back with its data", status.name));
            Ok(())
        })
    }
}
