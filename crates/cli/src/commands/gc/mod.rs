mod snapshots;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use provision::Prebuild;
use provision::gc::{Collected, Leftover, Reason};
use serde::Serialize;

use self::snapshots::Abandoned;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui;

/// Remove what is left of deleted worktrees and of unfinished commands
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  berth gc --dry-run")]
pub(crate) struct Args {
    /// List what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Delete data without asking
    #[arg(long, short)]
    yes: bool,
    /// Also delete what `done` has kept in the trash for less than a week
    #[arg(long)]
    empty_trash: bool,
}

#[derive(Debug, Default, Serialize)]
struct Report {
    dry_run: bool,
    leftovers: Vec<Leftover>,
    removed: Vec<String>,
    spared: Vec<Spared>,
    failed: Vec<Failed>,
    snapshots: Vec<Abandoned>,
    templates: Vec<Prebuild>,
    expired_trash: Vec<PathBuf>,
    /// The younger folders of the trash that `--empty-trash` deletes.
    emptied_trash: Vec<PathBuf>,
    /// The folders of the trash that stay without `--empty-trash`.
    trash: Vec<PathBuf>,
}

#[derive(Debug, Serialize)]
struct Spared {
    project: String,
    why: String,
}

#[derive(Debug, Serialize)]
struct Failed {
    project: String,
    error: String,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let garbage = context.berth.garbage().await?;
        let mut report = Report {
            dry_run: self.dry_run,
            leftovers: garbage.leftovers,
            snapshots: Abandoned::find(context).await?,
            templates: garbage.templates,
            expired_trash: garbage.expired_trash,
            ..Report::default()
        };
        for spared in &garbage.spared {
            report.spare(spared.project.as_str(), &spared.why);
        }

        if !self.dry_run {
            self.collect(context, &mut report).await?;
        }
        if !self.empty_trash {
            report.trash = garbage.trash;
        } else if self.dry_run {
            report.emptied_trash = garbage.trash;
        } else {
            report.emptied_trash = context.berth.empty_trash().await?;
        }

        let code = context.report(&report, Report::print)?;
        Ok(if report.failed.is_empty() { code } else { ExitCode::FAILURE })
    }

    /// Removes the leftovers and snapshots, and asks first about those that hold data.
    async fn collect(&self, context: &Context, report: &mut Report) -> Result<(), Failure> {
        let mut agreed = Vec::new();
        for leftover in report.leftovers.clone() {
            if self.yes || !leftover.needs_consent || (ui::can_ask() && ask(&leftover)?) {
                agreed.push(leftover);
            } else {
                let why = format!("{}; `berth gc --yes` deletes its data", leftover.reason);
                report.spare(leftover.project.as_str(), &why);
            }
        }

        let outcomes = context.berth.collect(&agreed).await?;
        for (leftover, outcome) in agreed.iter().zip(outcomes) {
            let project = leftover.project.as_str();
            match outcome {
                Collected::Spared(why) => report.spare(project, &why),
                Collected::Failed(error) => {
                    report
                        .failed
                        .push(Failed { project: project.into(), error: error.to_string() });
                    ui::say(format!("could not remove {project}:"));
                    Failure::from(error).report();
                }
                _ => report.removed.push(project.to_owned()),
            }
        }

        for snapshot in &mut report.snapshots {
            snapshot.collect(context, self.yes).await?;
        }
        Ok(())
    }
}

impl Report {
    /// Records that a leftover stays, and says why.
    fn spare(&mut self, project: &str, why: &str) {
        let leftover = self.leftovers.iter().find(|each| each.project.as_str() == project);
        match leftover.and_then(|each| each.name.as_ref()) {
            Some(name) => ui::say(format!("kept `{name}` ({project}): {why}")),
            None => ui::say(format!("kept {project}: {why}")),
        }
        self.spared.push(Spared { project: project.into(), why: why.into() });
    }

    fn print(&self) -> io::Result<()> {
        let verb = if self.dry_run { "would remove" } else { "removed" };
        for leftover in &self.leftovers {
            if self.dry_run || self.removed.contains(&leftover.project.to_string()) {
                ui::print_prose(format!("{verb} {}", describe(leftover)))?;
                if !self.dry_run
                    && let Some(hint) = worktree_hint(leftover)
                {
                    ui::say(ui::diagnostic::hint(&hint));
                }
            }
        }
        for snapshot in &self.snapshots {
            snapshot.print(self.dry_run)?;
        }
        for Prebuild { id, bytes, .. } in &self.templates {
            ui::print_prose(format!("{verb} the template {id} ({})", ui::units::size(*bytes)))?;
        }
        for folder in &self.expired_trash {
            ui::print_prose(format!(
                "{verb} {}, which has been kept for a week",
                folder.display()
            ))?;
        }
        for folder in &self.emptied_trash {
            ui::print_prose(format!("{verb} {}", folder.display()))?;
        }

        if self.leftovers.is_empty()
            && self.snapshots.is_empty()
            && self.templates.is_empty()
            && self.expired_trash.is_empty()
            && self.emptied_trash.is_empty()
        {
            ui::say("nothing to remove, other than any built images that no sandbox uses");
        }
        if !self.trash.is_empty() {
            ui::say(ui::diagnostic::hint(&format!(
                "the trash has files of {} worktree(s); to delete them now: berth gc --empty-trash",
                self.trash.len()
            )));
        }
        Ok(())
    }
}

fn describe(leftover: &Leftover) -> String {
    let Leftover { project, name, worktree, reason, volumes, .. } = leftover;
    let title = name.as_ref().map_or(project.to_string(), |name| format!("`{name}` ({project})"));
    // A worktree that still exists is not listed, or it would seem to be removed too.
    let missing = worktree.iter().filter(|path| !path.exists());
    let missing = missing.map(|path| format!("\n  last seen at {}", path.display()));
    let volumes = volumes.iter().map(|volume| format!("\n  volume {volume}"));
    format!("{title}: {reason}{}", missing.chain(volumes).collect::<String>())
}

/// How to have git remove a leftover's worktree, which `gc` leaves alone.
fn worktree_hint(leftover: &Leftover) -> Option<String> {
    let worktree = leftover.worktree.as_ref()?;
    if worktree.exists() {
        let path = ui::shell_quoted(&worktree.to_string_lossy());
        Some(format!("its worktree is still there; to remove it: git worktree remove {path}"))
    } else if leftover.reason == Reason::WorktreeMissing {
        Some("if you deleted its worktree, free the branch in git: git worktree prune".to_owned())
    } else {
        None
    }
}

fn ask(leftover: &Leftover) -> io::Result<bool> {
    ui::say(describe(leftover));
    ui::confirm("Delete this sandbox and its data?")
}
