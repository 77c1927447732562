//! `berth run`: runs a command in the agent container.

mod agent_flags;
mod output;

use std::process::ExitCode;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use futures_util::StreamExt;
use provision::agent::{Agent, AgentOptions, Network};
use provision::{NewOptions, Observer, SetupOptions, Target, UpOptions};
use runtime::agent::{Ending, Outcome as RunOutcome, Run, RunRequest};

use self::agent_flags::AgentFlags;
use self::output::RunOutput;
use super::up::start_offering_trust;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::{self, ProcessFlags};
use crate::signals::SignalListener;
use crate::terminal::{self, Attachment};
use crate::ui::{self, Progress};

/// The exit code after a time-out, as with `timeout`.
const TIMED_OUT: u8 = 124;
/// How long a cancelled run may take to report its end. It is limited because nobody may be
/// reading its output.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(10);

/// Run a command in the sandbox's locked-down container for agents
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  berth run -- make test
  berth run --new feat/search -- claude
  berth run --events -m 'Fix the test' --token-from env://API_KEY -- ./agent
  berth run --default --session review -- sh")]
pub(crate) struct Args {
    /// First start a sandbox for this branch, as `berth new` does, and run in that
    #[arg(long, value_name = "BRANCH", conflicts_with = "default")]
    new: Option<String>,
    /// Use the shared container, which has no worktree and needs no repository
    #[arg(long)]
    default: bool,
    /// Remove the shared container and every session's folder, instead of running anything
    #[arg(long, requires = "default", conflicts_with = "command")]
    remove: bool,
    /// Name the session. In the shared container, each has a folder of its own
    #[arg(long, value_name = "ID", default_value = "default")]
    session: String,
    /// Print events as lines of JSON instead of the command's output
    #[arg(long)]
    events: bool,
    /// End the command after this long, such as 90s or 10m, with exit code 124
    #[arg(long, value_name = "DURATION", value_parser = flags::time_limit)]
    timeout: Option<Duration>,
    /// End the command once it has been silent for this long, with exit code 124
    #[arg(long, value_name = "DURATION", value_parser = flags::time_limit)]
    idle_timeout: Option<Duration>,
    #[command(flatten)]
    process: ProcessFlags,
    /// Use this image, whatever infra.toml says
    #[arg(long)]
    image: Option<String>,
    /// Use this network, whatever infra.toml says
    #[arg(long, value_name = "MODE", value_parser = network())]
    network: Option<Network>,
    /// Build the agent's image even if its Dockerfile has not changed
    #[arg(long, conflicts_with_all = ["image", "default"])]
    build: bool,
    /// Leave the processes on the host running, though one that reloads runs what the command writes
    #[arg(long, conflicts_with = "default")]
    keep_processes: bool,
    /// The command and its arguments
    #[arg(last = true, required_unless_present = "remove")]
    command: Vec<String>,
    #[command(flatten)]
    agent_flags: Box<AgentFlags>,
}

fn network() -> impl TypedValueParser<Value = Network> {
    PossibleValuesParser::new(["none", "stack", "allow", "open"])
        .try_map(|name| name.parse::<Network>())
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        if self.default && context.target().is_named() {
            return Err(Failure::usage("--sandbox cannot be used with --default"));
        }
        if self.new.is_some() && context.target().is_named() {
            return Err(Failure::usage("--sandbox cannot be used with --new"));
        }
        if self.remove {
            context.berth.remove_default_agent().await?;
            return Ok(ExitCode::SUCCESS);
        }

        let target = match &self.new {
            Some(branch) => Box::pin(start_sandbox(branch, context)).await?,
            None => context.target(),
        };
        let as_events = self.events || context.json;
        let wants_terminal = !self.process.no_tty && !as_events && !self.agent_flags.has_message();
        let mut attachment = Attachment::new(wants_terminal)?;
        let request = RunRequest::new(&self.command).tty(attachment.size).raw_output(!as_events);
        let (agent, request) = tokio::select! {
            signal = attachment.signals.next() => return Err(signal.into()),
            prepared = self.prepare(request, &target, context) => prepared?,
        };

        let run = start(&agent, request, &mut attachment.signals).await?;
        let output = RunOutput::new(as_events, attachment.size.is_some(), agent.network());
        let ending = run_attached(run, attachment, &output).await;
        output.finish();
        report_ending(ending?)
    }

    /// Finds the agent container, and completes `request` from the flags.
    async fn prepare(
        self,
        request: RunRequest,
        target: &Target,
        context: &Context,
    ) -> Result<(Agent, RunRequest), Failure> {
        let options =
            AgentOptions::default().image(self.image).network(self.network).build(self.build);
        let options = options.keep_processes(self.keep_processes);
        let agent = if self.default {
            context.berth.default_agent(&context.dir, &options)?
        } else {
            let progress = Progress::new();
            context.berth.agent(target, &options, &|event| progress.show(event)).await?
        };

        let mut request = request
            .session(self.session)
            .env(self.process.env)
            .timeout(self.timeout)
            .idle_timeout(self.idle_timeout);
        if let Some(workdir) = self.process.workdir {
            request = request.workdir(workdir);
        }
        let request = self.agent_flags.add_to(request, &agent).await?;
        Ok((agent, request))
    }
}

/// Starts the sandbox of `branch`. One that is degraded will do: mending it may be the run's job.
async fn start_sandbox(branch: &str, context: &Context) -> Result<Target, Failure> {
    let options = NewOptions::new(branch).up(UpOptions::default().stack_optional(true));
    let create =
        async |observer: Observer<'_>| context.berth.create(&context.dir, &options, observer).await;
    let status =
        start_offering_trust(context, false, &SetupOptions::default(), create).await?.status;
    ui::say(ui::status::summary(&status) + "\n");
    Ok(Target::at(&status.worktree).named(status.project.to_string()))
}

/// Starts the command. After a signal it lets the start finish and then cancels the command, which
/// would otherwise outlive berth.
async fn start(
    agent: &Agent,
    request: RunRequest,
    signals: &mut SignalListener,
) -> Result<Run, Failure> {
    let mut starting = Box::pin(agent.run(request));
    let signal = tokio::select! {
        run = &mut starting => return Ok(run?),
        signal = signals.next() => signal,
    };

    let cancel = async {
        if let Ok(mut run) = starting.await {
            run.control().cancel();
            while run.next().await.is_some() {}
        }
    };
    let _ = tokio::time::timeout(CANCEL_TIMEOUT, cancel).await;
    Err(signal.into())
}

/// Prints the run until it ends. After a signal it cancels the command, and waits for its end.
async fn run_attached(
    run: Run,
    mut attachment: Attachment,
    output: &RunOutput,
) -> Result<Ending, Failure> {
    let control = run.control();
    let mut printing = Box::pin(output.print_all(run));
    let resize = async |size| control.resize(size).await;

    match attachment.run_until(&mut printing, resize, async |signal| Err(signal.into())).await {
        Ok(ended) => ended,
        Err(failure) => {
            control.cancel();
            let _ = tokio::time::timeout(CANCEL_TIMEOUT, printing).await;
            Err(failure)
        }
    }
}

/// Explains an end that the command did not choose, and returns the exit code.
fn report_ending(Ending { code, outcome, message, .. }: Ending) -> Outcome {
    let message = message.unwrap_or_default();
    let explain = || ui::say(ui::diagnostic::error(&message, None));
    match outcome {
        RunOutcome::Exited => terminal::exit_code(code),
        RunOutcome::OutOfMemory => {
            explain();
            ui::say(ui::diagnostic::hint("in infra.toml, under [agent], as in: memory = \"4g\""));
            terminal::exit_code(code)
        }
        RunOutcome::TimedOut | RunOutcome::Idle => {
            explain();
            Ok(ExitCode::from(TIMED_OUT))
        }
        RunOutcome::Exposed => {
            let hint = "run it again, and that file is guarded as it is now; if it is the agent's \
                        own, list it or its folder under [agent] secrets";
            Err(Failure::failed(message).hint(hint))
        }
        _ => Err(Failure::failed(message)),
    }
}
