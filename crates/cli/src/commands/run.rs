use std::collections::BTreeMap;
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use futures_util::StreamExt;
use provision::agent::{Agent, AgentOptions, Network};
use runtime::Chunk;
use runtime::agent::{Ending, Event, Outcome as Cause, Prompt, Run, RunRequest};
use serde_json::Value;

use super::exec::assignment;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::terminal::{self, Console};
use crate::ui::{self, Progress};

const TIMED_OUT: u8 = 124;
/// How long a cancelled run may take to report its end. Nobody may be reading its output.
const LAST_WORDS: Duration = Duration::from_secs(10);

/// Run a command in the sandbox's locked-down container for agents
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  berth run -- make test
  berth run --events --message 'Fix the failing test' --token-from env://API_KEY -- ./agent
  berth run --default --session review -- sh")]
pub(crate) struct Args {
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
    /// End the command after this long, with exit code 124
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// End the command once it has been silent for this long, with exit code 124
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    idle_timeout: Option<Duration>,
    /// Run in this folder of the container
    #[arg(short, long, value_name = "DIR")]
    workdir: Option<String>,
    /// Set a variable
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = assignment)]
    env: Vec<(String, String)>,
    /// Give the command no terminal, even if there is one
    #[arg(short = 'T', long)]
    no_tty: bool,
    /// Use this image, whatever [agent] says
    #[arg(long)]
    image: Option<String>,
    /// Use this network, whatever [agent] says: none, stack or open
    #[arg(long, value_name = "MODE")]
    network: Option<Network>,
    /// Build the agent's image even if its Dockerfile has not changed
    #[arg(long, conflicts_with_all = ["image", "default"])]
    build: bool,
    /// The command and its arguments
    #[arg(last = true, required_unless_present = "remove")]
    command: Vec<String>,
    #[command(flatten)]
    briefing: Box<Briefing>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "What an agent is told")]
struct Briefing {
    /// Make one line of JSON with this message the command's whole input
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// Add a token to that line, from env://NAME, file://PATH, cmd://COMMAND or the like
    #[arg(long, value_name = "REFERENCE", requires = "message")]
    token_from: Option<String>,
    /// Add a system prompt to that line
    #[arg(long, value_name = "TEXT", requires = "message", allow_hyphen_values = true)]
    system_prompt: Option<String>,
    /// Add the id of an earlier session to that line
    #[arg(long, visible_alias = "resume", value_name = "ID", requires = "message")]
    resume_session_id: Option<String>,
    /// Add agents to that line: a JSON object of their definitions by name, or a file with one
    #[arg(long, value_name = "JSON|FILE", requires = "message")]
    agents: Option<String>,
    /// Add MCP servers in the same way. BERTH_MCP_SERVERS gets their names
    #[arg(long, value_name = "JSON|FILE")]
    mcp_servers: Option<String>,
    /// Set BERTH_AGENT_TYPE
    #[arg(long, value_name = "TYPE")]
    agent_type: Option<String>,
    /// Set BERTH_MODEL
    #[arg(long)]
    model: Option<String>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above 0")
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        if self.remove {
            context.berth.remove_default_agent().await?;
            return Ok(ExitCode::SUCCESS);
        }
        let events = self.events || context.json;
        let mut console = Console::new(!self.no_tty && !events && self.briefing.message.is_none())?;
        let request = RunRequest::new(&self.command).tty(console.size).raw_output(!events);
        let (agent, request) = tokio::select! {
            ending = console.endings.next() => return Err(ending.into()),
            prepared = self.prepare(request, context) => prepared?,
        };
        let run = agent.run(request);
        tokio::pin!(run);
        let run = tokio::select! {
            run = &mut run => run?,
            ending = console.endings.next() => {
                // The command may be starting at this moment, and would outlive berth.
                let cancel = async {
                    let run = run.await.ok()?;
                    run.control().cancel();
                    Some(run.count().await)
                };
                let _ = tokio::time::timeout(LAST_WORDS, cancel).await;
                return Err(ending.into());
            }
        };
        conclude(attend(run, console, &Relay { events, network: agent.network() }).await?)
    }

    async fn prepare(
        self,
        request: RunRequest,
        context: &Context,
    ) -> Result<(Agent, RunRequest), Failure> {
        let options =
            AgentOptions::default().image(self.image).network(self.network).build(self.build);
        let agent = if self.default {
            context.berth.default_agent(&context.dir, &options)?
        } else {
            let progress = Progress::new();
            context.berth.agent(&context.target(), &options, &|event| progress.show(event)).await?
        };
        let request = request.session(self.session).env(self.env);
        let request = request.timeout(self.timeout).idle_timeout(self.idle_timeout);
        let request = self.workdir.into_iter().fold(request, RunRequest::workdir);
        let request = self.briefing.add_to(request, &agent).await?;
        Ok((agent, request))
    }
}

impl Briefing {
    async fn add_to(self, mut request: RunRequest, agent: &Agent) -> Result<RunRequest, Failure> {
        request = self.agent_type.into_iter().fold(request, RunRequest::agent_type);
        request = self.model.into_iter().fold(request, RunRequest::model);
        for (name, definition) in definitions("--mcp-servers", self.mcp_servers)? {
            request = request.mcp_server(name, definition);
        }
        let Some(message) = self.message else { return Ok(request.stdin(tokio::io::stdin())) };
        let mut prompt =
            self.system_prompt.into_iter().fold(Prompt::new(message), Prompt::system_prompt);
        prompt = self.resume_session_id.into_iter().fold(prompt, Prompt::resume_session_id);
        for (name, definition) in definitions("--agents", self.agents)? {
            prompt = prompt.agent(name, definition);
        }
        if let Some(reference) = &self.token_from {
            prompt = agent.secret(reference).await?.into_iter().fold(prompt, Prompt::token);
        }
        Ok(request.prompt(prompt))
    }
}

/// Read here and not by clap, whose errors would quote a definition and the keys in it.
fn definitions(flag: &str, given: Option<String>) -> Result<BTreeMap<String, Value>, Failure> {
    let text = match given {
        None => return Ok(BTreeMap::new()),
        Some(json) if json.trim_start().starts_with('{') => json,
        Some(path) => std::fs::read_to_string(&path)
            .map_err(|error| Failure::usage(format!("{flag}: cannot read {path}: {error}")))?,
    };
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        Failure::usage(format!("{flag} is not a JSON object: see line {line}, column {column}"))
    })
}

/// Whatever cuts this short ends the command too, and waits until it has ended.
async fn attend(run: Run, mut console: Console, relay: &Relay) -> Result<Ending, Failure> {
    let control = run.control();
    let relayed = relay.to_the_end(run);
    tokio::pin!(relayed);
    let resize = async |size| control.resize(size).await;
    match console
        .attend(async { Ok(relayed.as_mut().await) }, resize, async |ending| Err(ending.into()))
        .await
    {
        Ok(ended) => ended,
        Err(failure) => {
            control.cancel();
            let _ = tokio::time::timeout(LAST_WORDS, relayed).await;
            Err(failure)
        }
    }
}

/// How a run's events are shown.
struct Relay {
    events: bool,
    network: Network,
}

impl Relay {
    async fn to_the_end(&self, mut run: Run) -> Result<Ending, Failure> {
        let mut shown = Ok(());
        while let Some(event) = run.next().await {
            if shown.is_ok() {
                shown = self.show(&event).await.inspect_err(|_| run.control().cancel());
            }
            if let Event::Exit(ending) = event {
                return Ok(shown.map(|()| ending)?);
            }
        }
        Err(Failure::failed("the run ended without a word of how"))
    }

    async fn show(&self, event: &Event) -> io::Result<()> {
        if matches!(event, Event::Started(start) if start.created) && self.network != Network::Open
        {
            let notice = format!(
                "made the agent container, with no way to the internet (network: {}); a hosted \
                 agent needs `network = \"open\"` under [agent], or --network open",
                self.network
            );
            // The terminal may be raw, where a line feed alone does not return to the margin.
            let end = if console::user_attended_stderr() { "\r" } else { "" };
            ui::say(format!("{}{end}", console::style(notice).dim().for_stderr()));
        }
        let chunk = match event {
            _ if self.events => Chunk::Stdout((serde_json::to_string(event)? + "\n").into()),
            Event::Stdout { data } => Chunk::Stdout(data.clone()),
            Event::Stderr { data } => Chunk::Stderr(data.clone()),
            _ => return Ok(()),
        };
        terminal::write(&chunk).await
    }
}

fn conclude(Ending { code, outcome, message, .. }: Ending) -> Outcome {
    let message = message.unwrap_or_default();
    let explain = || ui::say(ui::diagnostic::error(&message, None));
    match outcome {
        Cause::Exited => terminal::exit_code(code),
        Cause::OutOfMemory => {
            explain();
            ui::say(ui::diagnostic::hint("in infra.toml, under [agent], as in: memory = \"4g\""));
            terminal::exit_code(code)
        }
        Cause::TimedOut | Cause::Idle => {
            explain();
            Ok(ExitCode::from(TIMED_OUT))
        }
        _ => Err(Failure::failed(message)),
    }
}
