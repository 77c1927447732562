use std::process::ExitCode;

use provision::DoneOptions;

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::{self, Progress};

/// Remove this worktree's sandbox and data, if any, and leave the worktree
#[derive(Debug, clap::Args)]
#[command(after_help = "For a tool that removes the worktree itself, and stops if its hook \
                        fails.\n\nExample:\n  berth hook pre-remove")]
pub(super) struct Args {}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let sandboxes = if context.target().is_named() {
            vec![context.sandbox()?]
        } else {
            context.berth.sandboxes_at(&context.dir)?
        };
        for sandbox in sandboxes {
            let progress = Progress::new();
            let options = DoneOptions::default().keep_worktree(true);
            sandbox.remove(options, &|event| progress.show(event)).await?;
            drop(progress);
            ui::say(format!("removed the sandbox `{}`", sandbox.name()));
        }
        Ok(ExitCode::SUCCESS)
    }
}
