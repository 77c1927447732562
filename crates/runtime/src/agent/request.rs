//! The command, input and options of a run.

use std::fmt;
use std::io::Cursor;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::io::AsyncRead;

use super::barrier::Guard;
use super::container_spec::{ContainerSpec, require_plain_name};
use super::home::Account;
use super::prompt::{Definitions, Prompt};
use super::proxy::{RunProxy, Variables};
use crate::environment::Environment;
use crate::exec::SIGNAL_MARKED;
use crate::{Error, ExecSpec, Result, TerminalSize};

/// The script that wraps every command.
const RUN_SCRIPT: &str = include_str!("run.sh");

pub(super) type Reader = Pin<Box<dyn AsyncRead + Send>>;

/// A command for an agent container.
///
/// Its environment has `BERTH_SESSION_ID`, `BERTH_AGENT_TYPE`, `BERTH_CWD`, `BERTH_MODEL` and
/// `BERTH_MCP_SERVERS`; those that were not given are empty. However it ends, every process that it
/// started ends with it, and it ends if the caller's process does.
#[derive(Debug)]
pub struct RunRequest {
    pub(super) options: RunOptions,
    pub(super) proxy: Option<RunProxy>,
    pub(super) guard: Option<Arc<dyn Guard>>,
    input: Input,
}

/// A request without its input. Unlike the input, this can be shared between threads.
#[derive(Debug)]
pub(super) struct RunOptions {
    command: Vec<String>,
    pub(super) session: String,
    agent_type: String,
    model: String,
    mcp_servers: Definitions,
    env: Environment,
    workdir: Option<String>,
    pub(super) terminal: Option<TerminalSize>,
    pub(super) raw_output: bool,
    pub(super) timeout: Duration,
    pub(super) idle_timeout: Duration,
}

/// Where a command's standard input comes from.
enum Input {
    Nothing,
    Prompt(Prompt),
    Reader(Reader),
}

impl RunRequest {
    /// A program and its arguments, in the session `default`, with no input and no time limit.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let options = RunOptions {
            command: command.into_iter().map(Into::into).collect(),
            session: "default".to_owned(),
            agent_type: String::new(),
            model: String::new(),
            mcp_servers: Definitions::default(),
            env: Environment::default(),
            workdir: None,
            terminal: None,
            raw_output: false,
            timeout: Duration::MAX,
            idle_timeout: Duration::MAX,
        };
        Self { options, proxy: None, guard: None, input: Input::Nothing }
    }

    /// Names the session, in letters, digits, `_`, `.` and `-`. In the shared container this picks
    /// the scratch folder.
    #[must_use]
    pub fn session(mut self, id: impl Into<String>) -> Self {
        self.options.session = id.into();
        self
    }

    /// Sets `BERTH_AGENT_TYPE`.
    #[must_use]
    pub fn agent_type(mut self, agent_type: impl Into<String>) -> Self {
        self.options.agent_type = agent_type.into();
        self
    }

    /// Sets `BERTH_MODEL`.
    #[must_use]
    pub fn model(mut self, model: impl Into<String>) -> Self {
        self.options.model = model.into();
        self
    }

    /// Adds an MCP server. Its name goes into `BERTH_MCP_SERVERS`, which commas separate, and its
    /// definition only into the [`Prompt`]'s line.
    #[must_use]
    pub fn mcp_server(mut self, name: impl Into<String>, definition: Value) -> Self {
        self.options.mcp_servers.0.insert(name.into(), definition);
        self
    }

    /// Sets variables for this run. They are not stored with the container, and their values never
    /// show in `Debug` output.
    #[must_use]
    pub fn env(
        mut self,
        pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.options.env.set(pairs);
        self
    }

    /// Sets those of these variables that the request does not have yet.
    #[must_use]
    pub fn default_env(
        mut self,
        pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let own = std::mem::take(&mut self.options.env);
        self.env(pairs).env(own.iter())
    }

    /// Runs in this folder of the container, instead of in the worktree or the home.
    #[must_use]
    pub fn workdir(mut self, path: impl Into<String>) -> Self {
        self.options.workdir = Some(path.into());
        self
    }

    /// Runs in this folder of the container, unless the request has one yet.
    #[must_use]
    pub fn default_workdir(mut self, path: impl Into<String>) -> Self {
        self.options.workdir.get_or_insert_with(|| path.into());
        self
    }

    /// Makes `prompt` the whole of the standard input, in place of [`stdin`](Self::stdin).
    #[must_use]
    pub fn prompt(self, prompt: Prompt) -> Self {
        Self { input: Input::Prompt(prompt), ..self }
    }

    /// Passes `reader` on as the standard input, in place of a [`prompt`](Self::prompt).
    #[must_use]
    pub fn stdin(self, reader: impl AsyncRead + Send + 'static) -> Self {
        Self { input: Input::Reader(Box::pin(reader)), ..self }
    }

    /// Has the command's HTTP clients use `proxy`, through the usual variables.
    #[must_use]
    pub fn proxy(self, proxy: RunProxy) -> Self {
        Self { proxy: Some(proxy), ..self }
    }

    /// Asks `guard` before any output, or any data for the proxy, is passed on. Once it gives a
    /// reason, nothing more passes, and the run ends as [`Exposed`](super::Outcome::Exposed).
    #[must_use]
    pub fn guard(self, guard: Arc<dyn Guard>) -> Self {
        Self { guard: Some(guard), ..self }
    }

    /// Gives the command a terminal, whose output is [raw](Self::raw_output).
    #[must_use]
    pub fn tty(mut self, size: impl Into<Option<TerminalSize>>) -> Self {
        self.options.terminal = size.into();
        self
    }

    /// Passes the output on byte for byte as it comes, without looking for lines of JSON.
    #[must_use]
    pub fn raw_output(mut self, raw_output: bool) -> Self {
        self.options.raw_output = raw_output;
        self
    }

    /// Ends the command after this long.
    #[must_use]
    pub fn timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.options.timeout = limit.into().unwrap_or(Duration::MAX);
        self
    }

    /// Ends the command once it has written nothing for this long. Time that it spends waiting for
    /// a slow reader does not count.
    #[must_use]
    pub fn idle_timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.options.idle_timeout = limit.into().unwrap_or(Duration::MAX);
        self
    }

    /// Refuses a request that cannot be run.
    pub(super) fn validate(&self) -> Result<()> {
        let problem = if self.options.command.is_empty() {
            "there is no command to run"
        } else if self.options.terminal.is_some() && matches!(self.input, Input::Prompt(_)) {
            "a message cannot go to a terminal, which would echo its token"
        } else if self.options.mcp_servers.0.keys().any(|name| name.contains(',')) {
            "an MCP server's name cannot have a comma in it"
        } else {
            return require_plain_name("a session's id", &self.options.session);
        };
        Err(Error::Invalid(problem.to_owned()))
    }

    /// Takes the command's standard input out of the request.
    pub(super) fn take_input(&mut self, plugin_dirs: Option<&[String]>) -> Reader {
        match std::mem::replace(&mut self.input, Input::Nothing) {
            Input::Nothing => Box::pin(tokio::io::empty()),
            Input::Reader(reader) => reader,
            Input::Prompt(prompt) => {
                Box::pin(Cursor::new(prompt.line(&self.options.mcp_servers, plugin_dirs)))
            }
        }
    }
}

impl RunOptions {
    /// The command's arguments and the values of its variables, a line for each.
    pub(super) fn given_text(&self) -> String {
        let values = self.env.iter().map(|(_, value)| value);
        let words = self.command.iter().map(String::as_str).chain(values);
        words.flat_map(|word| [word, "\n"]).collect()
    }

    /// The exec that runs the command, inside the script `run.sh`. Its own variables override
    /// `defaults`.
    pub(super) fn exec_spec(
        &self,
        spec: &ContainerSpec,
        account: &Account,
        defaults: Variables,
    ) -> ExecSpec {
        let workdir = self.workdir.as_ref().or(spec.workdir.as_ref()).unwrap_or(&account.home);
        let servers: Vec<_> = self.mcp_servers.0.keys().map(String::as_str).collect();
        let script = format!("{SIGNAL_MARKED}\n{RUN_SCRIPT}");
        let wrapper = ["sh", "-c", &script, "berth", account.umask];
        ExecSpec::new(wrapper.into_iter().chain(self.command.iter().map(String::as_str)))
            .env([("HOME", &account.home)])
            .env(defaults)
            .env(self.env.iter())
            .env([
                ("BERTH_SESSION_ID", &self.session),
                ("BERTH_AGENT_TYPE", &self.agent_type),
                ("BERTH_CWD", workdir),
                ("BERTH_MODEL", &self.model),
                ("BERTH_MCP_SERVERS", &servers.join(",")),
            ])
            .user(account.user.to_string())
            .workdir(workdir)
            .tty(self.terminal)
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => f.write_str("Nothing"),
            Self::Prompt(prompt) => prompt.fmt(f),
            Self::Reader(_) => f.write_str("Reader"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_stay_out_of_debug_output() {
        let request = RunRequest::new(["agent"])
            .env([("KEY", "hunter2")])
            .mcp_server("search", json!({ "key": "hunter2" }))
            .prompt(Prompt::new("hello").token("hunter2"));
        let shown = format!("{request:?}");
        assert!(shown.contains("hello") && !shown.contains("hunter2"), "{shown}");
    }

    #[test]
    fn a_session_id_cannot_name_another_folder() {
        assert!(RunRequest::new(["agent"]).session("pr-12_a.b").validate().is_ok());
        for id in ["", "..", "a/b", "-f", "a b", &"a".repeat(129)] {
            assert!(RunRequest::new(["agent"]).session(id).validate().is_err(), "{id}");
        }
    }
}
