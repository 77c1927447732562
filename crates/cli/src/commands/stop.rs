use std::process::ExitCode;
use std::time::Duration;

use provision::Scope;
use provision::{StopOutcome, Stopped};

use super::focus::point_to_focus;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags;
use crate::ui::units::roughly;
use crate::ui::{self, Progress};

/// Stop the services gracefully, and keep their ports and data
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  berth stop worker\n  berth stop --sandbox feat/search\n  berth stop --all --idle 2h"
)]
pub(crate) struct Args {
    /// Stop only these services
    #[arg(value_name = "SERVICE", conflicts_with_all = ["all", "idle"])]
    services: Vec<String>,
    /// Stop the sandboxes of every repository
    #[arg(long)]
    all: bool,
    /// Stop those of this repository that have not been used for so long, such as 30m or 2h
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    idle: Option<Duration>,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        if self.all || self.idle.is_some() {
            return self.stop_many(context).await;
        }
        let sandbox = context.sandbox()?;
        let status = {
            let progress = Progress::new();
            sandbox.stop_services(&self.services, &|event| progress.show(event)).await?
        };
        context.report(&status, |status| {
            let names = if self.services.is_empty() {
                status.name.to_string()
            } else {
                self.services.join("`, `")
            };
            let how_to_undo = if self.services.len() > 1 {
                "`berth up` brings them back with their data"
            } else {
                "`berth up` brings it back with its data"
            };
            ui::say(format!("stopped `{names}`; {how_to_undo}"));
            if self.services.is_empty() {
                point_to_focus(&sandbox);
            }
            Ok(())
        })
    }

    async fn stop_many(self, context: &Context) -> Outcome {
        // clap would not see this conflict when the global flag comes before the command.
        if context.target().is_named() {
            return Err(Failure::usage("--sandbox cannot be used with --all or --idle"));
        }
        let scope = if self.all { Scope::All } else { Scope::Around(&context.dir) };
        let running = {
            let progress = Progress::new();
            context.berth.stop_all(scope, self.idle, &|event| progress.show(event)).await?
        };
        if running.is_empty() {
            ui::say("no sandbox is running");
        }

        let mut statuses = Vec::new();
        let mut code = ExitCode::SUCCESS;
        for Stopped { name, project, outcome, .. } in running {
            let title = format!("`{name}` ({project})");
            match outcome {
                StopOutcome::Stopped(status) => {
                    ui::say(format!("stopped {title}"));
                    statuses.push(status);
                }
                StopOutcome::InUse(last) if last.ago.is_zero() => {
                    ui::say(format!("left {title}: {}", last.sign));
                }
                StopOutcome::InUse(last) => {
                    ui::say(format!("left {title}: {} {} ago", last.sign, roughly(last.ago)));
                }
                StopOutcome::Failed(error) => {
                    ui::say(format!("could not stop {title}:"));
                    code = Failure::from(error).report();
                }
                _ => {}
            }
        }
        context.berth.sandboxes(scope)?.iter().for_each(point_to_focus);
        context.report(&statuses, |_| Ok(()))?;
        Ok(code)
    }
}
