mod merged;

use provision::{DoneOptions, Error, Removed};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::{self, Progress};

/// Remove a sandbox, its data and its worktree, and keep the branch
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  berth done feat/search\n  berth done --merged --fetch")]
pub(crate) struct Args {
    /// The sandbox, or the branch that its worktree is on [default: this worktree's]
    name: Option<String>,
    /// Go ahead in spite of unsaved work or a run; unsaved files go to the trash
    #[arg(long)]
    force: bool,
    /// Remove the sandbox and its volumes, and leave the worktree
    #[arg(long)]
    keep_worktree: bool,
    #[command(flatten)]
    all: merged::Flags,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        // clap would not see this conflict when the global flag comes before the command.
        if (self.name.is_some() || self.all.merged) && context.target().is_named() {
            return Err(Failure::usage("--sandbox cannot be used with a NAME or --merged"));
        }
        if self.all.merged {
            return self.all.run(context).await;
        }
        let target = match self.name {
            Some(name) => context.target().named(name),
            None => context.target(),
        };
        let options = DoneOptions::default().force(self.force).keep_worktree(self.keep_worktree);

        let progress = Progress::new();
        let removed = context.berth.remove(&target, options, &|event| progress.show(event)).await;
        drop(progress);

        let removed = removed.map_err(|error| match error {
            // The error's own hint is to start a sandbox.
            Error::NoSandbox { .. } => Failure::failed(error.to_string())
                .hint("name one of those that `berth ls` lists: berth done NAME"),
            other => other.into(),
        })?;
        say_what_was_removed(&removed, context);
        context.report(&removed, |_| Ok(()))
    }
}

fn say_what_was_removed(removed: &Removed, context: &Context) {
    let and = if removed.worktree_removed { " and" } else { ", and left" };
    ui::say(format!("removed `{}`{and} {}", removed.name, removed.worktree.display()));
    if let Some(folder) = &removed.kept_files {
        let files = if removed.kept_count == 1 { "file" } else { "files" };
        let unreadable = match removed.kept_unreadable {
            0 => String::new(),
            1 => " and 1 folder that only a container can read".to_owned(),
            count => format!(" and {count} folders that only a container can read"),
        };
        ui::say(format!(
            "kept {} {files} that git does not have ({}){unreadable} for a week, in {}",
            removed.kept_count,
            ui::units::size(removed.kept_bytes),
            folder.display()
        ));
    }
    let is_inside = removed.worktree_removed && context.dir.starts_with(&removed.worktree);
    if let Some(above) = removed.worktree.parent().filter(|_| is_inside) {
        // `cd ..` would lead into the trash.
        let above = ui::shell_quoted(&above.to_string_lossy());
        let hint = format!("your shell is still in the worktree; leave it with: cd {above}");
        ui::say(ui::diagnostic::hint(&hint));
    }
}
