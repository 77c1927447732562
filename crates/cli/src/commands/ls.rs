use std::time::{Duration, SystemTime, UNIX_EPOCH};

use provision::{Scope, Status};

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui;

/// List this repository's sandboxes
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  berth ls --all")]
pub(crate) struct Args {
    /// List those of every repository
    #[arg(long)]
    all: bool,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let scope = if self.all { Scope::All } else { Scope::Around(&context.dir) };
        context.report(&context.berth.list(scope).await?, |statuses| {
            if statuses.is_empty() {
                ui::say("no sandboxes; make one with `berth new BRANCH`");
                return Ok(());
            }
            ui::print(ui::table(
                ["NAME", "STATE", "AGE", "URL", "WORKTREE"],
                statuses.iter().map(row),
            ))
        })
    }
}

fn row(status: &Status) -> [String; 5] {
    let wanted = |service: &String| status.services.iter().any(|other| other.name == *service);
    let urls = ui::status::urls(status.ports.iter().filter(|port| wanted(&port.service)));
    let worktree = status.worktree.display().to_string();
    [
        status.name.to_string(),
        ui::status::state(status),
        age(status.created),
        urls.join("\n"),
        worktree,
    ]
}

/// In its largest unit alone.
fn age(created: u64) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let exact = humantime::format_duration(Duration::from_secs(now.saturating_sub(created)));
    exact.to_string().split(' ').next().unwrap_or_default().to_owned()
}
