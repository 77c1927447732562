use std::process::ExitCode;

use provision::Problem;
use serde_json::json;

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui;

/// Show and accept the changes since an agent ran that give the project more access to the host
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  berth trust --check\n  berth trust")]
pub(crate) struct Args {
    /// Only show the changes, and exit with 1 if there are any
    #[arg(long)]
    check: bool,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let review = context.berth.review_trust(&context.target())?;
        let changes = review.changes();
        let is_trusted = !self.check || changes.is_empty();
        let listed: Vec<_> = changes.iter().map(as_json).collect();
        // Shown first: what could not be shown is not accepted.
        context.report(&json!({ "changes": listed, "trusted": is_trusted }), |_| {
            changes.iter().try_for_each(|change| ui::print(ui::diagnostic::listed(change)))
        })?;
        if !self.check {
            review.accept()?;
        }
        ui::say(match (changes.is_empty(), is_trusted) {
            (true, _) => "nothing has gained access to the host",
            (false, true) => "these changes are now trusted",
            (false, false) => "these changes are not trusted; accept them with `berth trust`",
        });
        Ok(if is_trusted { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn as_json(change: &Problem) -> serde_json::Value {
    let at = change.at.as_ref();
    json!({
        "change": change.message,
        "file": at.map(|at| at.file.to_string_lossy()),
        "line": at.map(|at| at.line),
    })
}
