//! The top-level table of `smoke.toml`, and the [`Matrix`] that is made of it.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value as Json, json};

use super::entry::{DangerousEntry, RunnableEntry};
use super::format::{self, Definitions, Node, Source, TomlTable, TomlValue, table};
use super::resource::ResourceName;
use super::{
    Entry, ErrorRules, FILE_NAME, Limitation, Matrix, Plan, Program, Resource, Target, Template,
};
use crate::{Category, CommandPath, FindingKind};

const VERSION: i64 = 1;

table! {
    /// Puts each command of a program in a category, and says how to run those that may be run.
    struct Document as "Document" {
        /// The version of this file's format.
        version: Version = Version,
        // Keys are read in this order, and the steps below may name these files.
        /// Files to generate for `{file:NAME}`: a quoted name and its text, which may hold
        /// placeholders.
        files: GeneratedFiles = GeneratedFiles,
        /// The program under test, and where it runs.
        program: Program,
        /// What the program may reach. Where berth cannot confine it to the sandbox, a `variable`
        /// or a `guard` must prove that it talks to one. If both are given, both must hold.
        target: Option<Target> = None,
        /// How to tell an error in the program's JSON. Each key given here replaces its default.
        errors: ErrorRules = ErrorRules::default(),
        /// Commands that only read, and are always run. Quote a path with dots:
        /// `"orders.list" = []`.
        safe: Vec<(CommandPath, RunnableEntry)> = Vec::new(),
        /// Commands that write, and are run only once the target is proven to be a sandbox.
        write_sandbox: Vec<(CommandPath, RunnableEntry)> = Vec::new(),
        /// Commands that are never run, each with the reason. They are printed as a checklist.
        dangerous: Vec<(CommandPath, DangerousEntry)> = Vec::new(),
        /// Things that cases need. Each is the test of its `create` and `remove` commands, and is
        /// made for every case that names it, as in `{order}`.
        resources: Vec<(ResourceName, Resource)> = Vec::new(),
        /// Errors that the sandbox is known to give where the real thing would not.
        limitations: Vec<Limitation> = Vec::new(),
    }
}

/// The JSON Schema (draft 7) of `smoke.toml`, for an editor to complete and explain keys with.
///
/// It knows the shape of the file. Whether the names in it stand for anything is for
/// [`Smoke::check`](crate::Smoke::check) to say.
pub fn schema() -> String {
    format!("{:#}\n", format::file_schema::<Document>(FILE_NAME))
}

/// Reads the top-level table. Faults go to the node's [`Source`], and not into the matrix.
pub(super) fn read(root: Node<'_>, path: &Path) -> Option<Matrix> {
    // Before anything else, since a newer file's keys would all look misspelt.
    if let Some(version) = root.field("version") {
        Version::read(version)?;
    }
    let tmp = root.field("resources").and_then(|resources| resources.field("tmp"));
    root.source.has_resource_called_tmp.set(tmp.is_some());

    let Document {
        version: Version,
        files: GeneratedFiles,
        program,
        target,
        errors,
        safe,
        write_sandbox,
        dangerous,
        resources,
        limitations,
    } = Document::read(root)?;

    // The strictest category comes first, so that it is the one that holds for a duplicate.
    let mut entries = Entries { source: root.source, by_command: BTreeMap::new() };
    for (command, entry) in dangerous {
        entries.add(command, Category::Dangerous, entry.line, entry.plan);
    }
    for (command, entry) in write_sandbox {
        entries.add(command, Category::WriteSandbox, entry.line, entry.plan);
    }
    for (command, entry) in safe {
        entries.add(command, Category::Safe, entry.line, entry.plan);
    }

    let (guessed_resources, resources): (BTreeMap<_, _>, _) = resources
        .into_iter()
        .map(|(ResourceName(name), resource)| (name, resource.with_implied_values()))
        .partition(|(_, resource)| resource.guess);
    for resource in resources.values().chain(guessed_resources.values()) {
        entries.add_commands_of(resource);
    }

    let line = program.line;
    let no_target =
        Target { line, variable: None, guard: None, inventory: None, allow: Vec::new() };
    Some(Matrix {
        path: path.to_owned(),
        program,
        target: target.unwrap_or(no_target),
        errors,
        entries: entries.by_command,
        resources,
        guessed_resources: guessed_resources.into_keys().collect(),
        limitations,
        findings: Vec::new(),
    })
}

/// The entries of all three categories, while they are being collected.
struct Entries<'a> {
    source: &'a Source<'a>,
    by_command: BTreeMap<CommandPath, Entry>,
}

impl Entries<'_> {
    /// Adds an entry, or reports it if the command has one already.
    fn add(&mut self, command: CommandPath, category: Category, line: usize, plan: Plan) {
        if let Some(first) = self.by_command.get(&command) {
            let message =
                format!("`{command}` is also {} on line {}; keep one", first.category, first.line);
            self.source.report(FindingKind::Duplicate, line, message);
            return;
        }
        self.by_command.insert(command, Entry { line, category, plan, is_used_by_resource: false });
    }

    /// Classifies a resource's `create` and `remove` commands as writes, unless they have entries.
    fn add_commands_of(&mut self, resource: &Resource) {
        for step in resource.writes() {
            let Some(command) = &step.command else { continue };
            let entry = self.by_command.entry(command.clone()).or_insert(Entry {
                line: step.line,
                category: Category::WriteSandbox,
                plan: if resource.guess { Plan::Guess } else { Plan::Cases(Vec::new()) },
                is_used_by_resource: false,
            });
            entry.is_used_by_resource |= !resource.guess;
        }
    }
}

/// The `version` key, which must be [`VERSION`].
#[derive(Clone, Debug)]
struct Version;

impl TomlValue for Version {
    fn read(node: Node<'_>) -> Option<Self> {
        if i64::read(node)? != VERSION {
            return node.reject(format!("this berth reads version {VERSION} only; upgrade berth"));
        }
        Some(Self)
    }

    fn schema(_: &mut Definitions) -> Json {
        json!({ "type": "integer", "const": VERSION })
    }
}

/// The `[files]` table. Reading it stores the files in the [`Source`], where templates find them.
#[derive(Clone, Debug)]
struct GeneratedFiles;

impl TomlValue for GeneratedFiles {
    fn read(node: Node<'_>) -> Option<Self> {
        let files = node.fields().into_iter().filter_map(generated_file).collect();
        node.source.generated_files.get_or_init(|| files);
        Some(Self)
    }

    fn schema(definitions: &mut Definitions) -> Json {
        Vec::<(String, Template)>::schema(definitions)
    }
}

fn generated_file(node: Node<'_>) -> Option<(String, Template)> {
    let is_file_name = Path::new(node.key).file_name().is_some_and(|name| name == node.key);
    if !is_file_name || node.value.is_table() {
        let message = "a generated file is a quoted name and its text: \"a.csv\" = \"1,2\"";
        return node.reject(message.into());
    }
    Some((node.key.into(), Template::read(node)?))
}
