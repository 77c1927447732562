use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use provision::Target;
use provision::init::{CodingAgent, Review};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui;
use crate::ui::init_prompts::{self, Choice};
use crate::ui::review::Report;

/// Write infra.toml, or report what it lacks
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  berth init                    # answer a few questions
  berth init --auto --dry-run   # see what --auto would write
  berth init --check            # in CI
  berth init --agent claude     # set up `berth run` for Claude Code")]
pub(crate) struct Args {
    /// Ask nothing, and take every suggestion
    #[arg(long)]
    auto: bool,
    /// Only report gaps and unused entries; exit 1 on gaps
    #[arg(long)]
    check: bool,
    /// Print what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Only add the settings and the Dockerfile with which `berth run` starts this coding agent
    #[arg(long, value_name = "NAME", value_parser = agent(), conflicts_with_all = ["auto", "check"])]
    agent: Option<CodingAgent>,
}

fn agent() -> impl TypedValueParser<Value = CodingAgent> {
    PossibleValuesParser::new(["claude", "codex"])
        .map(|name| if name == "claude" { CodingAgent::Claude } else { CodingAgent::Codex })
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Outcome {
        if let Some(agent) = self.agent {
            return self.set_up_agent(agent, context);
        }
        let review = context.berth.review(&context.dir)?;
        if self.check { check(&review, context) } else { self.write(&review, context) }
    }

    fn set_up_agent(&self, agent: CodingAgent, context: &Context) -> Outcome {
        let draft = context.berth.draft_agent(&context.dir, agent)?;
        let files = draft.paths();
        if !self.dry_run {
            // Where an agent has worked, an edit needs trust. This one is the user's own.
            let review = || context.berth.review_trust(&Target::at(&context.dir));
            let was_trusted = review().is_ok_and(|review| review.changes().is_empty());
            draft.write()?;
            if was_trusted {
                review()?.accept()?;
            }
        }

        for file in &files {
            let verb = if self.dry_run { "would write" } else { "wrote" };
            ui::say(format!("{verb} {}", ui::short_path(file)));
        }
        for warning in draft.warnings() {
            ui::say(ui::diagnostic::warning(warning));
        }
        let command = format!("berth run --new BRANCH -- {}", agent.command());
        ui::say(ui::diagnostic::hint(&format!("start it on a branch with: {command}")));

        let written = !self.dry_run && !files.is_empty();
        let report = serde_json::json!({ "files": files, "written": written, "command": command });
        context.report(&report, |_| {
            if self.dry_run { ui::print(draft.preview().trim_end()) } else { Ok(()) }
        })
    }

    fn write(&self, review: &Review, context: &Context) -> Outcome {
        let can_ask = !self.auto && !context.json && ui::can_ask();
        let Choice { entries, proposals } = if can_ask {
            init_prompts::choose(review)?
        } else if self.auto || self.dry_run {
            Choice::suggested(review)
        } else {
            return Err(Failure::usage("`berth init` asks questions, which needs a terminal")
                .hint("take every suggestion with: berth init --auto"));
        };

        let draft = review.draft_with(&entries, &proposals)?;
        let written = draft.is_change() && !self.dry_run;
        if written {
            draft.write()?;
        }

        ui::review::remarks(review, &entries);
        ui::review::outcome(&draft, written);
        context.report(&Report::of_draft(review, &draft, written), |_| {
            if draft.is_change() && !written {
                ui::print(draft.preview().trim_end())
            } else {
                Ok(())
            }
        })
    }
}

fn check(review: &Review, context: &Context) -> Outcome {
    ui::review::warnings(review);
    context.report(&Report::of_check(review), |_| ui::review::print_gaps(review))?;
    Ok(if review.gaps.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
