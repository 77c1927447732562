//! A step: one call of a program, and what its output must be.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Duration;

use regex::Regex;
use serde_json::{Value as Json, json};

use super::format::{Definitions, Node, TomlTable, TomlValue, described, one_of, table};
use super::{Placeholder, Pointer, Stream, Template};
use crate::CommandPath;
use crate::capture::Captured;

/// One call of a program, and what its output must be.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) line: usize,
    /// The command of the program under test. With `None`, the first argument names another
    /// program.
    pub(crate) command: Option<CommandPath>,
    pub(crate) args: Vec<Template>,
    pub(crate) options: CallOptions,
}

table! {
    /// One call, and what its answer must be.
    struct StepTable as "StepTable" {
        ..call: Call,
        ..options: CallOptions,
    }
}

one_of! {
    /// What a step calls.
    enum Call {
        /// A command and its arguments: `["orders.show", "{order}"]`.
        run => Run(RunStep),
        /// Instead of `run`, another program and its arguments. berth takes your word for what it
        /// does.
        exec => Exec(ExecStep),
    } else "given one of `run` and `exec`"
}

table! {
    /// The keys that a step and a case have in common.
    #[derive(Default)]
    pub(crate) struct CallOptions as "CallOptions" {
        /// The expected exit code.
        #[schema("default" = 0)]
        exit: i32 = 0,
        /// The output to read: `"stdout"`, `"stderr"` or `"both"`. The default is standard output,
        /// and assertions read both when `exit` is not 0.
        stream: Option<Stream> = None,
        /// For a command that does not end by itself: text, or a list of texts, to wait for. Once
        /// that and all else that it must print has come, the command is ended and passes.
        until: Vec<Template> = Vec::new(),
        /// Text, or a list of texts, that the output must hold.
        contains: Vec<Template> = Vec::new(),
        /// Text, or a list of texts, that the output must not hold.
        lacks: Vec<Template> = Vec::new(),
        /// One or more regular expressions that the output must match.
        matches: Vec<Regex> = Vec::new(),
        /// Values by JSON pointer: `{ "/items/0/id" = "{order}" }`. A string is compared as text,
        /// and anything else as JSON.
        json: Vec<(Pointer, Template)> = Vec::new(),
        /// Seconds, in place of the program's `timeout`.
        timeout: Option<Duration> = None,
        /// Variables for this call alone, over the program's. A value may hold placeholders.
        env: Vec<(String, Template)> = Vec::new(),
        /// Text for standard input, which is otherwise empty.
        stdin: Option<Template> = None,
    }
}

impl Step {
    /// The command line up to where the arguments begin.
    pub(crate) fn argv_prefix(&self, program: &[String]) -> Vec<String> {
        self.command.as_ref().map(|path| [program, path.words()].concat()).unwrap_or_default()
    }

    /// The placeholders in its arguments, input, variables and its assertions.
    pub(crate) fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        let CallOptions { stdin, env, until, contains, lacks, json, .. } = &self.options;
        let texts = until.iter().chain(contains).chain(lacks);
        let expected = texts.chain(json.iter().map(|(_, value)| value));
        let given = self.args.iter().chain(stdin).chain(env.iter().map(|(_, value)| value));
        given.chain(expected).flat_map(Template::placeholders)
    }

    /// Whether it has to be ended once its output has come.
    pub(crate) fn is_streaming(&self) -> bool {
        !self.options.until.is_empty()
    }

    /// The part of `output` in which an id or a list is looked for.
    pub(crate) fn answer<'a>(&self, output: &'a Captured) -> Cow<'a, str> {
        self.options.stream.unwrap_or_default().text(output)
    }

    /// Whether it holds `{id}`.
    pub(crate) fn uses_own_id(&self) -> bool {
        self.placeholders().any(|placeholder| matches!(placeholder, Placeholder::Id))
    }

    fn from_words(line: usize, command: Option<CommandPath>, words: &[Node<'_>]) -> Self {
        let args = words.iter().copied().filter_map(Template::read).collect();
        Self { line, command, args, options: CallOptions::default() }
    }
}

/// `["orders.rm", "{id}"]`, or a table with that list under `run`, or a table with `exec`.
impl TomlValue for Step {
    fn read(node: Node<'_>) -> Option<Self> {
        if !node.value.is_table() {
            return Some(RunStep::read(node)?.0);
        }
        let StepTable { call, options } = StepTable::read(node)?;
        let (Call::Run(RunStep(step)) | Call::Exec(ExecStep(step))) = call;
        Some(Self { options, ..step })
    }

    fn schema(definitions: &mut Definitions) -> Json {
        let description = r#"A command and its arguments: `["orders.show", "{order}"]`."#;
        let short = described(description, RunStep::schema(definitions));
        let long = StepTable::schema(definitions);
        definitions.define("Step", json!({ "anyOf": [short, long] }))
    }

    fn is_written_as_array(node: Node<'_>) -> bool {
        node.items().first().is_some_and(|first| first.value.is_str())
    }
}

/// A step that is written as a command of the program and its arguments.
#[derive(Clone, Debug)]
struct RunStep(Step);

impl TomlValue for RunStep {
    fn read(node: Node<'_>) -> Option<Self> {
        let words = node.words()?;
        let Some((first, args)) = words.split_first() else {
            return node.expected("a command and its arguments, such as [\"orders.rm\", \"{id}\"]");
        };
        Some(Self(Step::from_words(node.line, Some(CommandPath::read(*first)?), args)))
    }

    fn schema(definitions: &mut Definitions) -> Json {
        json!({ "type": "array", "items": Template::schema(definitions), "minItems": 1 })
    }
}

/// A step that is written as another program and its arguments.
#[derive(Clone, Debug)]
struct ExecStep(Step);

impl TomlValue for ExecStep {
    fn read(node: Node<'_>) -> Option<Self> {
        let words = node.words()?;
        if words.is_empty() {
            return node.expected("a program and its arguments");
        }
        Some(Self(Step::from_words(node.line, None, &words)))
    }

    fn schema(definitions: &mut Definitions) -> Json {
        RunStep::schema(definitions)
    }
}

/// `listed`, followed by the resources that `placeholders` name, each once.
pub(super) fn with_named_resources<'a>(
    mut listed: Vec<String>,
    placeholders: impl Iterator<Item = &'a Placeholder>,
) -> Vec<String> {
    listed.extend(placeholders.filter_map(Placeholder::resource).cloned());
    let mut seen = BTreeSet::new();
    listed.retain(|name| seen.insert(name.clone()));
    listed
}
