//! The entries of `[safe]`, `[write_sandbox]` and `[dangerous]`: a command and its cases.

use serde_json::{Value as Json, json};

use super::format::{Definitions, Node, TomlKey, TomlTable, TomlValue, described, table};
use super::step::with_named_resources;
use super::{CallOptions, Placeholder, Step, Template};
use crate::suggest::nearest;
use crate::{Category, CommandPath};

/// One classified command.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) line: usize,
    pub(crate) category: Category,
    pub(crate) plan: Plan,
    /// Whether it creates or removes a resource, which tests it with no case of its own.
    pub(crate) is_used_by_resource: bool,
}

/// What a run does with a command.
#[derive(Clone, Debug)]
pub(crate) enum Plan {
    /// Runs these cases.
    Cases(Vec<Case>),
    /// Deliberately leaves it out, for this reason.
    Skip(String),
    /// Leaves it out, because its category is a guess of `init`.
    Guess,
}

/// One run of a command.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub(crate) label: Option<String>,
    pub(crate) step: Step,
    pub(crate) meanwhile: Meanwhile,
    pub(crate) then: Vec<Step>,
    /// The resources that it lists, removes or names in a placeholder.
    pub(crate) needs: Vec<String>,
    pub(crate) removes: Vec<String>,
    pub(crate) alone: bool,
}

table! {
    /// What is done while the command of a case runs.
    #[derive(Default)]
    pub(crate) struct Meanwhile as "Meanwhile" {
        /// A step, or a list of them, to run beside the command, such as the write that a watcher
        /// must print. Without `ready`, they are repeated for as long as the command runs.
        meanwhile: Vec<Step> = Vec::new(),
        /// Text that the command prints, on either stream, when it is ready for `meanwhile`, which
        /// is then run once.
        ready: Option<Template> = None,
    }
}

impl Meanwhile {
    pub(crate) fn steps(&self) -> &[Step] {
        &self.meanwhile
    }
}

impl Case {
    /// Its own step, those beside it, and its read-backs.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &Step> {
        [&self.step].into_iter().chain(self.meanwhile.steps()).chain(&self.then)
    }

    pub(crate) fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        let in_ready = self.meanwhile.ready.iter().flat_map(Template::placeholders);
        self.steps().flat_map(Step::placeholders).chain(in_ready)
    }
}

impl Entry {
    pub(crate) fn cases(&self) -> &[Case] {
        if let Plan::Cases(cases) = &self.plan { cases } else { &[] }
    }
}

table! {
    /// One run of a command, and what its answer must be.
    #[derive(Default)]
    struct CaseTable as "Case" {
        #[line] line: usize,
        /// The arguments, which no shell reads. They may hold placeholders: `{name}`, `{run}`,
        /// `{tmp}`, `{png}`, `{env.NAME}`, `{file:PATH}`, and a resource as `{order}`,
        /// `{order.name}` or `{order.tmp}`.
        args: Args = Args::default(),
        /// The case's name in reports.
        label: Option<String> = None,
        /// A SAFE step, or a list of them, that reads the effect back.
        then: Vec<Step> = Vec::new(),
        /// Resources to create though no placeholder names them.
        needs: Vec<String> = Vec::new(),
        /// Resources that the case itself deletes.
        removes: Vec<String> = Vec::new(),
        /// Run nothing beside this case, whatever `--jobs` says.
        alone: bool = false,
        ..meanwhile: Meanwhile,
        ..options: CallOptions,
    }
}

table! {
    /// One case, or the reason why there is none.
    struct EntryTable as "EntryTable" {
        /// Why the command is deliberately not run. It is NOT_COVERED, but not a finding.
        skip: Option<String> = None,
        /// The category is a guess of `berth smoke init`, so the command is never run. Replace the
        /// table with the command's arguments to confirm it.
        guess: bool = false,
        ..case: CaseTable,
    }
}

table! {
    /// A command that is only guessed to be dangerous.
    struct GuessTable as "Guess" {
        /// The category is a guess of `berth smoke init`. Replace the table with the reason why the
        /// command is never run to confirm it.
        #[schema("const" = true)]
        guess: bool,
    }
}

impl CaseTable {
    /// The case, now that the key above its table has said which command it runs.
    fn into_case(self, command: &CommandPath) -> Case {
        let Self { line, args: Args(args), label, then, needs, removes, alone, meanwhile, options } =
            self;
        let step = Step { line, command: Some(command.clone()), args, options };
        let listed = [needs, removes.clone()].concat();
        let case = Case { label, step, meanwhile, then, needs: Vec::new(), removes, alone };
        Case { needs: with_named_resources(listed, case.placeholders()), ..case }
    }
}

/// The arguments of a case. They are always an array, even if there is only one.
#[derive(Clone, Debug, Default)]
struct Args(Vec<Template>);

impl TomlValue for Args {
    fn read(node: Node<'_>) -> Option<Self> {
        Some(Self(node.words()?.into_iter().filter_map(Template::read).collect()))
    }

    fn schema(definitions: &mut Definitions) -> Json {
        json!({ "type": "array", "items": Template::schema(definitions) })
    }
}

/// A value in `[safe]` or `[write_sandbox]`.
#[derive(Clone, Debug)]
pub(super) struct RunnableEntry {
    pub(super) line: usize,
    pub(super) plan: Plan,
}

impl TomlValue for RunnableEntry {
    fn read(node: Node<'_>) -> Option<Self> {
        let command = CommandPath::from_key(node, node.key)?;
        reject_unquoted_command(node, &command)?;

        let plan = if node.value.is_table() {
            plan_in_table(node, &command)?
        } else if node.items().first().is_some_and(|first| first.value.is_table()) {
            let cases = Vec::<CaseTable>::read(node)?;
            Plan::Cases(cases.into_iter().map(|case| case.into_case(&command)).collect())
        } else {
            let case = CaseTable { line: node.line, args: Args::read(node)?, ..Default::default() };
            Plan::Cases(vec![case.into_case(&command)])
        };
        Some(Self { line: node.line, plan })
    }

    fn schema(definitions: &mut Definitions) -> Json {
        let args = Args::schema(definitions);
        let cases = json!({ "type": "array", "items": CaseTable::schema(definitions) });
        let choices = [
            described(
                "The arguments of its one case, or `[]` for none. No shell reads them.",
                args,
            ),
            EntryTable::schema(definitions),
            described("Several cases.", cases),
        ];
        let description = "How a command is run: its arguments, a case, or several cases.";
        definitions.define("Entry", described(description, json!({ "anyOf": choices })))
    }
}

fn plan_in_table(node: Node<'_>, command: &CommandPath) -> Option<Plan> {
    // The case is read even when it is not to be run, so that its faults are reported now.
    let table = EntryTable::read(node)?;
    let plan = if table.guess {
        Plan::Guess
    } else if let Some(reason) = table.skip {
        Plan::Skip(reason)
    } else if node.fields().iter().all(|field| field.key == "guess") {
        Plan::Cases(Vec::new())
    } else {
        Plan::Cases(vec![table.case.into_case(command)])
    };
    Some(plan)
}

/// A value in `[dangerous]`.
#[derive(Clone, Debug)]
pub(super) struct DangerousEntry {
    pub(super) line: usize,
    pub(super) plan: Plan,
}

impl TomlValue for DangerousEntry {
    fn read(node: Node<'_>) -> Option<Self> {
        reject_unquoted_command(node, &CommandPath::from_key(node, node.key)?)?;

        let has_guess = node.field("guess").is_some_and(|guess| guess.value.is_bool());
        let plan = if node.value.is_str() {
            Plan::Skip(String::read(node)?)
        } else if has_guess && GuessTable::read(node)?.guess {
            Plan::Guess
        } else {
            return node.expected("a string that says why it is never run");
        };
        Some(Self { line: node.line, plan })
    }

    fn schema(definitions: &mut Definitions) -> Json {
        let reason = described("Why the command is never run.", String::schema(definitions));
        let guess = GuessTable::schema(definitions);
        definitions.define("DangerousEntry", json!({ "anyOf": [reason, guess] }))
    }
}

/// Reports a bare `orders.list`, which TOML reads as a table `orders` with a key `list`.
fn reject_unquoted_command(node: Node<'_>, command: &CommandPath) -> Option<()> {
    if !node.value.is_table() || command.words().len() > 1 {
        return Some(());
    }
    let keys = EntryTable::keys();
    for field in node.fields() {
        if nearest(field.key, &keys).is_none() {
            let key = field.key;
            let quoted = format!("\"{}.{key}\"", node.key);
            return field.reject(format!("unknown key `{key}`; a command needs quotes: {quoted}"));
        }
    }
    Some(())
}
