//! `berth done --merged`.

use std::process::ExitCode;

use provision::{Merged, MergedOptions, Removed};
use serde::Serialize;

use super::say_what_was_removed;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::{self, Progress};

#[derive(Debug, clap::Args)]
#[group(id = "merged_flags")]
pub(super) struct Flags {
    /// Remove every sandbox whose branch is merged, also by squash or rebase; it asks first
    #[arg(long, conflicts_with_all = ["name", "force", "keep_worktree"])]
    pub(super) merged: bool,
    /// With --merged: the branch that work is merged into [default: the default branch]
    #[arg(long, requires = "merged", value_name = "BRANCH")]
    into: Option<String>,
    /// With --merged: fetch from the remotes first
    #[arg(long, requires = "merged")]
    fetch: bool,
    /// With --merged: list them, and remove nothing
    #[arg(long, requires = "merged")]
    dry_run: bool,
    /// With --merged: do not ask
    #[arg(long, short, requires = "merged")]
    yes: bool,
}

#[derive(Debug, Serialize)]
struct Report {
    dry_run: bool,
    merged: Vec<Merged>,
    removed: Vec<Removed>,
}

impl Flags {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let options = MergedOptions::default().into_branch(self.into.clone()).fetch(self.fetch);
        let merged = context.berth.merged(&context.dir, &options).await?;
        if merged.is_empty() {
            ui::say("no sandbox's branch is merged");
            if !self.fetch {
                ui::say(ui::diagnostic::hint("to see what was merged on a remote, add --fetch"));
            }
        } else if !context.json {
            ui::print(ui::table(["BRANCH", "MERGED INTO", "SANDBOX"], merged.iter().map(row)))?;
        }

        let ready: Vec<_> = merged.iter().filter(|each| each.unsaved.is_empty()).collect();
        let mut removed = Vec::new();
        let mut code = ExitCode::SUCCESS;
        if self.may_remove(ready.len())? {
            for each in ready {
                match remove(context, each).await {
                    Ok(one) => removed.push(one),
                    Err(failure) => code = failure.report(),
                }
            }
        }
        context.report(&Report { dry_run: self.dry_run, merged, removed }, |_| Ok(()))?;
        Ok(code)
    }

    fn may_remove(&self, count: usize) -> Result<bool, Failure> {
        if self.dry_run || count == 0 {
            return Ok(false);
        }
        if self.yes {
            return Ok(true);
        }
        if !ui::can_ask() {
            return Err(Failure::failed("nothing was removed, as there is no terminal to ask at")
                .hint("to remove them with their data, add --yes"));
        }
        let worktrees = if count == 1 { "worktree" } else { "worktrees" };
        Ok(ui::confirm(&format!("Remove {count} {worktrees}, with the data?"))?)
    }
}

fn row(merged: &Merged) -> [String; 3] {
    let fate = match merged.unsaved.as_slice() {
        [] => "can be removed".to_owned(),
        [only] => format!("stays ({only})"),
        [first, rest @ ..] => format!("stays ({first}, and {} more)", rest.len()),
    };
    [merged.branch.clone(), merged.into.clone(), fate]
}

async fn remove(context: &Context, merged: &Merged) -> Result<Removed, Failure> {
    let progress = Progress::new();
    let removed = context.berth.remove_merged(merged, &|event| progress.show(event)).await?;
    drop(progress);
    say_what_was_removed(&removed, context);
    Ok(removed)
}
