use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use provision::upkeep::{Collected, Leftover};
use serde::Serialize;
use serde_json::{Value, json};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui;

/// Remove what belongs to worktrees that are gone, and to half-made or half-removed sandboxes
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  berth gc --dry-run")]
pub(crate) struct Args {
    /// List what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Delete data without asking
    #[arg(long, short)]
    yes: bool,
}

#[derive(Debug, Default, Serialize)]
struct Report {
    dry_run: bool,
    leftovers: Vec<Leftover>,
    removed: Vec<String>,
    spared: Vec<Value>,
    failed: Vec<Value>,
    expired_trash: Vec<PathBuf>,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let garbage = context.berth.garbage().await?;
        let mut report = Report {
            dry_run: self.dry_run,
            leftovers: garbage.leftovers,
            expired_trash: garbage.expired_trash,
            ..Report::default()
        };
        garbage.spared.iter().for_each(|each| report.spare(each.project.as_str(), &each.why));
        if !self.dry_run {
            self.collect(context, &mut report).await?;
        }
        let code = context.report(&report, Report::print)?;
        Ok(if report.failed.is_empty() { code } else { ExitCode::FAILURE })
    }

    async fn collect(&self, context: &Context, report: &mut Report) -> Result<(), Failure> {
        let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
        let mut agreed = Vec::new();
        for leftover in report.leftovers.clone() {
            if self.yes || !leftover.needs_consent || can_ask && ask(&leftover)? {
                agreed.push(leftover);
            } else {
                let why = format!("{}; `berth gc --yes` deletes its data", leftover.reason);
                report.spare(leftover.project.as_str(), &why);
            }
        }
        for (leftover, outcome) in agreed.iter().zip(context.berth.collect(&agreed).await?) {
            let project = leftover.project.as_str();
            match outcome {
                Collected::Spared(why) => report.spare(project, &why),
                Collected::Failed(error) => {
                    report.failed.push(json!({ "project": project, "error": error.to_string() }));
                    ui::say(format!("could not remove {project}:"));
                    Failure::from(error).report(false);
                }
                _ => report.removed.push(project.to_owned()),
            }
        }
        Ok(())
    }
}

impl Report {
    fn spare(&mut self, project: &str, why: &str) {
        ui::say(format!("kept {project}: {why}"));
        self.spared.push(json!({ "project": project, "why": why }));
    }

    fn print(&self) -> io::Result<()> {
        let verb = if self.dry_run { "would remove" } else { "removed" };
        for leftover in &self.leftovers {
            if self.dry_run || self.removed.contains(&leftover.project.to_string()) {
                ui::print(format!("{verb} {}", describe(leftover)))?;
            }
        }
        for folder in &self.expired_trash {
            ui::print(format!("{verb} {}, which has been kept for a week", folder.display()))?;
        }
        if self.leftovers.is_empty() && self.expired_trash.is_empty() {
            ui::say("nothing to remove");
        }
        Ok(())
    }
}

fn describe(leftover: &Leftover) -> String {
    let Leftover { project, name, worktree, reason, volumes, .. } = leftover;
    let title = name.as_ref().map_or(project.to_string(), |name| format!("`{name}` ({project})"));
    let worktree = worktree.iter().map(|path| format!("\n  worktree {}", path.display()));
    let volumes = volumes.iter().map(|volume| format!("\n  volume {volume}"));
    format!("{title}: {reason}{}", worktree.chain(volumes).collect::<String>())
}

fn ask(leftover: &Leftover) -> io::Result<bool> {
    ui::say(describe(leftover));
    let question = dialoguer::Confirm::new().with_prompt("Delete it and its data?").default(false);
    Ok(question.wait_for_newline(true).interact()?)
}
