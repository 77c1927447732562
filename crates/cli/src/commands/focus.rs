use std::process::ExitCode;

use provision::{FocusOptions, Focused, Sandbox, Scope, State, Target};
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::focus::port_list;
use crate::ui::{self, Progress};

/// Give the project's original ports on localhost to one sandbox
#[derive(Debug, clap::Args)]
#[command(after_help = "A forwarder in the background passes TCP connections on, for OAuth \
callbacks, database GUIs and emulators. The sandbox that had the focus loses it, with its open \
connections. If a port is in use, as by the main stack, nothing changes.

Examples:
  berth focus feat/search
  berth focus --skip 5432
  berth focus --off")]
pub(crate) struct Args {
    /// The sandbox [default: the current worktree's]
    name: Option<String>,
    /// Free the ports: those of the named sandbox, or else of any in this repository
    #[arg(long)]
    off: bool,
    /// Leave these original ports to whatever has them
    #[arg(long, value_name = "PORT", value_delimiter = ',', conflicts_with = "off")]
    skip: Vec<u16>,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let target = match self.name {
            Some(_) if context.target().is_named() => {
                return Err(Failure::usage("give either NAME or --sandbox"));
            }
            Some(name) => Target::at(&context.dir).named(name),
            None => context.target(),
        };
        if self.off {
            return unfocus(context, &target).await;
        }

        let focused = {
            let progress = Progress::new();
            let options = FocusOptions::default().skip(self.skip);
            context.berth.find(&target)?.focus(&options, &|event| progress.show(event)).await?
        };
        context.report(&focused, |focused| ui::print_prose(ui::focus::summary(focused)))?;
        advise(&focused);
        Ok(ExitCode::SUCCESS)
    }
}

fn advise(Focused { status, .. }: &Focused) {
    if !matches!(status.state, State::Running | State::Degraded) {
        ui::say(ui::diagnostic::plain_warning(&format!(
            "`{}` is not running; start it: berth up --sandbox {}",
            status.name, status.project
        )));
    }
    ui::say(ui::diagnostic::hint("the main stack cannot use these ports until: berth focus --off"));
}

async fn unfocus(context: &Context, target: &Target) -> Outcome {
    let berth = &context.berth;
    let sandboxes = if target.is_named() {
        vec![berth.find(target)?]
    } else {
        berth.sandboxes(Scope::Around(&context.dir))?
    };
    let unfocused = berth.unfocus(&sandboxes, &|event| Progress::new().show(event)).await?;

    for each in &unfocused {
        ui::say(format!("freed {}, which led to `{}`", port_list(&each.ports), each.name));
    }
    if unfocused.is_empty() {
        ui::say("there was no focus to end");
        berth.sandboxes(Scope::All)?.iter().for_each(point_to_focus);
    }
    context.report(&json!({ "unfocused": unfocused }), |_| Ok(()))
}

/// Says how to free the ports of `sandbox`, if it has the focus.
pub(super) fn point_to_focus(sandbox: &Sandbox) {
    if let Ok(Some(focus)) = sandbox.current_focus() {
        ui::say(ui::diagnostic::hint(&format!(
            "`{}` has the focus, and keeps {} until: berth focus --off {}",
            sandbox.name(),
            port_list(&focus.ports),
            sandbox.project()
        )));
    }
}
