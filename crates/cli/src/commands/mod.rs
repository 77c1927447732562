//! The commands, one file each.

mod compose;
mod detect;
mod doctor;
mod done;
mod env;
mod exec;
mod gc;
mod init;
mod logs;
mod ls;
mod new;
mod run;
mod sandbox;
mod smoke;
mod snapshot;
mod status;
mod stop;
mod trust;
mod up;

use crate::context::Context;
use crate::failure::Outcome;
use crate::signals::interruptible;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    #[command(visible_alias = "impl")]
    New(new::Args),
    Up(up::Args),
    Stop(stop::Args),
    Done(done::Args),
    Ls(ls::Args),
    Status(status::Args),
    Logs(logs::Args),
    Env(env::Args),
    Compose(compose::Args),
    Exec(exec::Args),
    Run(run::Args),
    Trust(trust::Args),
    Snapshot(snapshot::Args),
    Smoke(smoke::Args),
    Init(init::Args),
    Detect(detect::Args),
    Gc(gc::Args),
    Doctor(doctor::Args),
    #[command(subcommand)]
    Sandbox(sandbox::Command),
}

impl Command {
    /// Whether berth's exit code is that of a command which it runs.
    pub(crate) fn passes_on_exit_code(&self) -> bool {
        matches!(self, Self::Exec(_) | Self::Run(_))
    }

    pub(crate) async fn run(self, context: &Context) -> Outcome {
        match self {
            Self::New(args) => args.run(context).await,
            Self::Up(args) => args.run(context).await,
            Self::Stop(args) => interruptible(args.run(context)).await,
            Self::Done(args) => interruptible(args.run(context)).await,
            Self::Ls(args) => args.run(context).await,
            Self::Status(args) => args.run(context).await,
            Self::Logs(args) => args.run(context).await,
            Self::Env(args) => args.run(context),
            Self::Compose(args) => args.run(context).await,
            Self::Exec(args) => args.run(context).await,
            Self::Run(args) => args.run(context).await,
            Self::Trust(args) => args.run(context).await,
            Self::Snapshot(args) => args.run(context).await,
            Self::Smoke(args) => args.run(context).await,
            Self::Init(args) => args.run(context).await,
            Self::Detect(args) => args.run(context).await,
            Self::Gc(args) => args.run(context).await,
            Self::Doctor(args) => args.run(context).await,
            Self::Sandbox(command) => command.run(context).await,
        }
    }
}
