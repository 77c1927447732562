//! The commands, one file each.

pub(crate) mod completions;
mod compose;
mod detect;
mod docker_shim;
mod doctor;
mod done;
mod env;
mod exec;
mod focus;
mod gc;
mod hook;
mod init;
mod logs;
mod ls;
mod manual;
mod mcp;
mod new;
mod open;
mod path;
mod restart;
mod run;
mod sandbox;
mod schema;
mod serve;
mod setup;
mod shell;
mod smoke;
mod snapshot;
mod status;
mod stop;
mod template;
mod trust;
mod up;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::signals::{interruptible, resumable, resume_containers_on_suspend};
use crate::ui::{self, Progress};

// A doc comment on any of these three would become berth's own help.
#[derive(Debug, clap::Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
pub(crate) enum Command {
    #[command(flatten)]
    Project(ProjectCommand),
    #[command(flatten)]
    Reference(ReferenceCommand),
}

// The commands that need the current folder and berth's state.
#[derive(Debug, clap::Subcommand)]
pub(crate) enum ProjectCommand {
    #[command(visible_alias = "impl")]
    New(new::Args),
    Up(up::Args),
    Setup(setup::Args),
    Stop(stop::Args),
    Restart(restart::Args),
    Done(done::Args),
    Ls(ls::Args),
    Status(status::Args),
    Path(path::Args),
    Open(open::Args),
    Focus(focus::Args),
    Serve(serve::Args),
    Logs(logs::Args),
    Env(env::Args),
    Compose(compose::Args),
    Shell(shell::Args),
    Exec(exec::Args),
    Run(run::Args),
    Trust(trust::Args),
    Snapshot(snapshot::Args),
    Template(template::Args),
    Smoke(smoke::Args),
    Init(init::Args),
    Detect(detect::Args),
    Gc(gc::Args),
    Doctor(doctor::Args),
    Hook(hook::Args),
    Mcp(mcp::Args),
    #[command(hide = true)]
    DockerShim(docker_shim::Args),
    #[command(subcommand)]
    Sandbox(sandbox::Command),
}

// The commands that describe berth itself. They need no folder, state or engine, which matters
// because a shell runs `completions` wherever it starts.
#[derive(Debug, clap::Subcommand)]
pub(crate) enum ReferenceCommand {
    Completions(completions::Args),
    Manual(manual::Args),
    Schema(schema::Args),
}

impl ReferenceCommand {
    pub(crate) fn run(self) -> Outcome {
        match self {
            Self::Completions(args) => args.run(),
            Self::Manual(args) => args.run(),
            Self::Schema(args) => args.run(),
        }
    }
}

impl ProjectCommand {
    /// Whether berth's exit code is that of a command which it runs.
    pub(crate) fn passes_on_exit_code(&self) -> bool {
        matches!(self, Self::Shell(_) | Self::DockerShim(_) | Self::Exec(_) | Self::Run(_))
    }

    pub(crate) async fn run(self, context: &Context) -> Outcome {
        if context.target().is_named() && !self.takes_a_sandbox() {
            return Err(Failure::usage("--sandbox cannot be used with this command"));
        }
        if self.may_pause_a_stack() {
            resume_containers_on_suspend(&context.berth)?;
        }

        let command = async {
            self.handle_unfinished_restores(context).await?;
            self.dispatch(context).await
        };
        context
            .berth
            .with_recovery(&context.dir, &|event| Progress::new().show(event), command)
            .await
    }

    /// The commands that are not named here deal with an unfinished restore themselves.
    async fn handle_unfinished_restores(&self, context: &Context) -> Result<(), Failure> {
        match self {
            Self::Shell(_)
            | Self::DockerShim(_)
            | Self::Exec(_)
            | Self::Run(_)
            | Self::Smoke(_) => {
                let progress = Progress::new();
                context
                    .berth
                    .finish_restore(&context.target(), &|event| progress.show(event))
                    .await?;
            }
            Self::Ls(_) | Self::Status(_) => {
                // The command itself reports a registry that cannot be read.
                for sandbox in context.berth.unfinished_restores().unwrap_or_default() {
                    ui::say(ui::diagnostic::hint(&format!(
                        "`{}` has not received all of its data; finish that: berth up --sandbox {}",
                        sandbox.name(),
                        sandbox.project()
                    )));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn may_pause_a_stack(&self) -> bool {
        use ProjectCommand::{Hook, Mcp, New, Sandbox, Serve, Setup, Smoke, Snapshot, Up};
        matches!(
            self,
            New(_)
                | Up(_)
                | Setup(_)
                | Snapshot(_)
                | Smoke(_)
                | Hook(_)
                | Mcp(_)
                | Sandbox(_)
                | Serve(_)
        )
    }

    /// Whether `--sandbox` means anything to the command. The others refuse it: if they ignored it,
    /// `gc --sandbox a` would remove more than was meant.
    fn takes_a_sandbox(&self) -> bool {
        use ProjectCommand::{Detect, Doctor, Gc, Init, Ls, New, Serve, Template};
        !matches!(
            self,
            New(_) | Ls(_) | Init(_) | Detect(_) | Gc(_) | Doctor(_) | Template(_) | Serve(_)
        )
    }

    /// Each command's future is boxed, or this one would be a state machine that holds them all.
    fn dispatch(self, context: &Context) -> LocalBoxFuture<'_, Outcome> {
        match self {
            Self::New(args) => resumable(args.run(context)),
            Self::Up(args) => args.run(context).boxed_local(),
            Self::Setup(args) => resumable(args.run(context)),
            Self::Stop(args) => resumable(args.run(context)),
            Self::Restart(args) => resumable(args.run(context)),
            Self::Done(args) => resumable(args.run(context)),
            Self::Ls(args) => args.run(context).boxed_local(),
            Self::Status(args) => args.run(context).boxed_local(),
            Self::Path(args) => async { args.run(context) }.boxed_local(),
            Self::Open(args) => args.run(context).boxed_local(),
            Self::Focus(args) => resumable(args.run(context)),
            Self::Serve(args) => interruptible(args.run(context)),
            Self::Logs(args) => args.run(context).boxed_local(),
            Self::Env(args) => args.run(context).boxed_local(),
            Self::Compose(args) => args.run(context).boxed_local(),
            Self::Shell(args) => args.run(context).boxed_local(),
            Self::Exec(args) => args.run(context).boxed_local(),
            Self::Run(args) => args.run(context).boxed_local(),
            Self::Trust(args) => async { args.run(context) }.boxed_local(),
            Self::Snapshot(args) => interruptible(args.run(context)),
            Self::Template(args) => interruptible(args.run(context)),
            Self::Smoke(args) => args.run(context).boxed_local(),
            Self::Init(args) => async { args.run(context) }.boxed_local(),
            Self::Detect(args) => async { args.run(context) }.boxed_local(),
            Self::Gc(args) => args.run(context).boxed_local(),
            Self::DockerShim(args) => args.run(context).boxed_local(),
            Self::Doctor(args) => args.run(context).boxed_local(),
            Self::Hook(args) => args.run(context).boxed_local(),
            Self::Mcp(args) => args.run(context).boxed_local(),
            Self::Sandbox(command) => command.run(context).boxed_local(),
        }
    }
}
