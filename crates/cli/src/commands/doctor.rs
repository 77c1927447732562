use std::process::ExitCode;

use console::style;
use provision::doctor::{Check, Repaired, Verdict};
use serde::Serialize;

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui;

/// Check the engine, Compose, git, the registry and free space
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  berth doctor\n  berth doctor --repair")]
pub(crate) struct Args {
    /// First rebuild a lost or damaged registry from the slots' folders and the engine's labels
    #[arg(long)]
    repair: bool,
    /// First give up an engine that is gone for good; its sandboxes pass to this one, without data
    #[arg(long, value_name = "ADDRESS")]
    forget_engine: Option<String>,
}

#[derive(Debug, Serialize)]
struct Report {
    ok: bool,
    checks: Vec<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repaired: Option<Repaired>,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let repaired = if self.repair { Some(context.berth.repair().await?) } else { None };
        if let Some(repaired) = &repaired {
            say_what_was_repaired(repaired);
        }

        if let Some(address) = &self.forget_engine {
            for name in context.berth.forget_engine(address).await? {
                ui::say(format!("`{name}` is on the selected engine now, and has no data there"));
            }
        }

        let checks = context.berth.examine().await?;
        let ok = checks.iter().all(|check| check.verdict != Verdict::Failed);
        let code = context.report(&Report { ok, checks, repaired }, |report| {
            report.checks.iter().try_for_each(print)
        })?;
        Ok(if ok { code } else { ExitCode::FAILURE })
    }
}

fn say_what_was_repaired(Repaired { restored, set_aside, unresolved, .. }: &Repaired) {
    for path in set_aside {
        ui::say(format!("kept a damaged file as {}", path.display()));
    }
    for project in restored {
        ui::say(format!("restored {project}"));
    }
    for project in unresolved {
        ui::say(format!("found no worktree for {project}; `berth gc` offers to remove it"));
    }
    if restored.is_empty() && set_aside.is_empty() && unresolved.is_empty() {
        ui::say("nothing to repair");
    }
}

fn print(check: &Check) -> std::io::Result<()> {
    let mark = match check.verdict {
        Verdict::Ok => style("✓").green(),
        Verdict::Warning => style("!").yellow(),
        _ => style("✗").red(),
    };
    let fix = check.fix.as_ref().map(|fix| format!("\nfix: {fix}")).unwrap_or_default();
    let label = format!("{mark} {:<11}", check.subject.to_string());
    ui::print_beside(&label, format!("{}{fix}", check.finding))
}
