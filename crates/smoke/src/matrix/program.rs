//! The `[program]` and `[target]` tables.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::format::{Definitions, Node, Scalar, TomlTable, TomlValue, described, table};
use super::{Placeholder, Step, Template};
use crate::Address;
use crate::suggest::did_you_mean;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

table! {
    /// The program under test.
    pub(crate) struct Program as "Program" {
        #[line] line: usize,
        /// The program, and any arguments that go before its commands: `["shop", "--json"]`.
        command: ProgramCommand,
        /// Where the program runs: `"host"`, `{ service = "api" }`, `"agent"` or `"remote"`.
        #[schema("default" = "host")]
        runs_in: Place = Place::Host,
        /// Seconds for each call, after which its process tree is killed.
        #[schema("default" = DEFAULT_TIMEOUT.as_secs())]
        timeout: Duration = DEFAULT_TIMEOUT,
        /// A file of variables in the syntax of `.env`, all passed to the program.
        env_file: Option<String> = None,
        /// Names of the variables that are secret. They travel by environment only, and are
        /// redacted.
        secrets: Vec<String> = Vec::new(),
        /// More variables for the program. A value may hold `{env.NAME}`.
        env: Vec<(String, EnvTemplate)> = Vec::new(),
        /// A step that prints the program's commands, one a line, in place of reading its help.
        list: Option<Step> = None,
    }
}

table! {
    /// What proves that the program talks to a sandbox, and what lists its contents.
    pub(crate) struct Target as "Target" {
        #[line] line: usize,
        /// A variable that holds a URL, `host:port` or port, which must lead to this sandbox. Use
        /// it only if the program prefers it to its own configuration.
        variable: Option<String> = None,
        /// A step that must pass before anything writes. The only proof for `runs_in = "remote"`.
        guard: Option<Step> = None,
        /// A step that prints what the target holds, as lines or JSON. A SAFE case that changes it
        /// fails, and a change that the run leaves behind is a leak.
        inventory: Option<Step> = None,
        /// What a program on the host may connect to besides the sandbox: `"host:port"`, a URL, or
        /// the path of a Unix socket.
        allow: Vec<Endpoint> = Vec::new(),
    }
}

impl Target {
    pub(crate) fn declares_proof(&self) -> bool {
        self.variable.is_some() || self.guard.is_some()
    }
}

/// Something outside the sandbox that a matrix lets its program connect to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Endpoint {
    /// A port of a host, which is a name or an IP address.
    Port(String, u16),
    /// A Unix socket: its path from [`Matrix::dir`](crate::Matrix::dir), or `@` and an abstract
    /// name.
    Socket(PathBuf),
}

impl TomlValue for Endpoint {
    fn read(node: Node<'_>) -> Option<Self> {
        let text = String::read(node)?;
        if text.starts_with(['/', '.', '@']) {
            return Some(Self::Socket(text.into()));
        }
        match Address::parse(&text) {
            Some(Address { host, port: Some(port) }) => Some(Self::Port(host, port)),
            _ => node.expected(r#"a host and its port, as in "example.com:443", or "./a.sock""#),
        }
    }

    fn schema(definitions: &mut Definitions) -> Json {
        String::schema(definitions)
    }
}

/// The words that start the program. There is at least one.
#[derive(Clone, Debug)]
pub(crate) struct ProgramCommand {
    pub(crate) words: Vec<String>,
}

impl TomlValue for ProgramCommand {
    fn read(node: Node<'_>) -> Option<Self> {
        let scalars = node.words()?.into_iter().filter_map(Scalar::read);
        let words: Vec<String> = scalars.map(|Scalar(word)| word).collect();
        if words.is_empty() {
            return node.expected("the program, and any arguments that go before its commands");
        }
        Some(Self { words })
    }

    fn schema(definitions: &mut Definitions) -> Json {
        json!({ "type": "array", "items": Scalar::schema(definitions), "minItems": 1 })
    }
}

/// A value in the program's `env`: text with no placeholder but `{env.NAME}`.
#[derive(Clone, Debug)]
pub(crate) struct EnvTemplate(pub(crate) Template);

impl TomlValue for EnvTemplate {
    fn read(node: Node<'_>) -> Option<Self> {
        let template = Template::read(node)?;
        let is_variable = |placeholder| matches!(placeholder, &Placeholder::Env(_));
        if !template.placeholders().into_iter().all(is_variable) {
            return node.expected("text with no placeholder but {env.NAME}");
        }
        Some(Self(template))
    }

    fn schema(definitions: &mut Definitions) -> Json {
        Template::schema(definitions)
    }
}

/// Where a matrix wants its program run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// On this machine, with the variables of the worktree's sandbox.
    #[default]
    Host,
    /// In the container of this service.
    Service(String),
    /// In the agent container.
    Agent,
    /// On this machine, against somebody else's sandbox. It needs no Docker.
    Remote,
}

table! {
    /// In the container of a service.
    struct InService as "InService" {
        /// The service's name in the Compose file.
        service: String,
    }
}

impl TomlValue for Place {
    fn read(node: Node<'_>) -> Option<Self> {
        match node.value.as_str() {
            Some("host") => Some(Self::Host),
            Some("agent") => Some(Self::Agent),
            Some("remote") => Some(Self::Remote),
            Some(other) => {
                let choices = r#""host", "agent", "remote" or { service = "NAME" }"#;
                let hint = did_you_mean(other, ["host", "agent", "remote"]);
                node.expected(&format!("{choices}{hint}"))
            }
            None => Some(Self::Service(InService::read(node)?.service)),
        }
    }

    fn schema(definitions: &mut Definitions) -> Json {
        let word = |word, text| described(text, json!({ "type": "string", "const": word }));
        let choices = [
            word("host", "On this machine, with the variables of the worktree's sandbox."),
            word("agent", "In the agent container."),
            word("remote", "On this machine, against somebody else's sandbox. It needs no Docker."),
            InService::schema(definitions),
        ];
        definitions.define("Place", json!({ "anyOf": choices }))
    }
}
