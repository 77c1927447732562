//! From text to a [`Matrix`], one function a table.

use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::path::Path;
use std::time::Duration;

use toml::de::{DeTable, DeValue};

use super::reader::{Node, Source, Table};
use super::shape::{self, DEFAULT_TIMEOUT_SECONDS, VERSION};
use super::step::command_path;
use super::template::{Generated, RESERVED};
use super::{
    Callee, Case, Disposal, Entry, ErrorRules, Limitation, Locator, Matrix, Place, Placeholder,
    Plan, Program, Resource, Step, Target, Template,
};
use crate::pattern::pattern;
use crate::suggest::{did_you_mean, nearest};
use crate::{Category, CommandPath, Error, FindingKind};

pub(super) fn matrix(text: &str, path: &Path) -> Result<Matrix, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let source = Source::new(text, path);
    let (document, errors) = DeTable::parse_recoverable(text);
    for error in errors {
        let span = error.span().unwrap_or_default();
        let line = source.line(span.start);
        if error.message() != "duplicate key" {
            // What follows a syntax error is mostly its echo.
            let written = text.lines().nth(line - 1).unwrap_or_default();
            source.report(
                FindingKind::Malformed,
                line,
                pasted(written).unwrap_or(error.message()).to_owned(),
            );
            return Err(Error::Invalid { findings: source.take_findings() });
        }
        let key = text.get(span).unwrap_or("this key").trim_matches(['"', '\'']);
        let message = format!("`{key}` is given twice in this table; keep one");
        source.report(FindingKind::Duplicate, line, message);
    }
    let value = DeValue::Table(document.into_inner());
    let matrix =
        root(Node { source: &source, key: super::FILE_NAME, line: 1, value: &value }, path);
    let findings = source.take_findings();
    match matrix {
        Some(matrix) if findings.iter().all(|finding| finding.kind != FindingKind::Malformed) => {
            Ok(Matrix { findings, ..matrix })
        }
        _ => Err(Error::Invalid { findings }),
    }
}

/// What a paste from a web page or a chat has left in a line that is not TOML.
fn pasted(line: &str) -> Option<&'static str> {
    if line.trim_start().starts_with("```") {
        return Some("this line is a Markdown code fence; delete it, and its partner");
    }
    line.contains(['\u{a0}', '\u{2007}', '\u{202f}']).then_some(
        "this line has a no-break space, as pasted from a web page; replace it with an ordinary space",
    )
}

fn root(node: Node<'_>, path: &Path) -> Option<Matrix> {
    // Before anything else, since a newer file's keys would all look misspelt.
    if let Some(version) = node.fields().into_iter().find(|field| field.key == "version")
        && version.integer::<i64>()? != VERSION
    {
        return version.reject(format!("this berth reads version {VERSION} only; upgrade berth"));
    }
    let table = node.table::<shape::Matrix>()?;
    let files: Generated = table.fields("files").into_iter().filter_map(generated_file).collect();
    let resources = table.fields("resources").into_iter();
    let resources = resources.filter_map(|r| Some((r.key.into(), resource(r, &files)?))).collect();
    let entries = entries(&table, &resources, &files);
    let errors = table.get("errors").and_then(ErrorRules::read).unwrap_or_default();
    let limitations = table.each("limitations", Limitation::read);
    let target = table.get("target").and_then(|node| target(node, &files));
    let program = program(table.require("program")?, &files)?;
    let target = target.unwrap_or(Target { line: program.line, ..Target::default() });
    let (path, findings) = (path.to_owned(), Vec::new());
    Some(Matrix { path, program, target, errors, entries, resources, limitations, findings })
}

fn generated_file(node: Node<'_>) -> Option<(String, Template)> {
    if Path::new(node.key).file_name().is_none_or(|name| name != node.key) || node.value.is_table()
    {
        return node.reject("a generated file is a quoted name and its text: \"a.csv\" = \"1,2\"");
    }
    Some((node.key.into(), Template::read(node, &Generated::new())?))
}

fn program(node: Node<'_>, files: &Generated) -> Option<Program> {
    let table = node.table::<shape::Program>()?;
    let variable = |field: Node<'_>| {
        let value = Template::read(field, files)?;
        if value.placeholders().iter().any(|hole| !matches!(hole, Placeholder::Env(_))) {
            return field.expected("text with no placeholder but {env.NAME}");
        }
        Some((field.key.to_owned(), value))
    };
    let words = table.require("command")?;
    let command: Vec<String> = words.words()?.into_iter().filter_map(Node::scalar).collect();
    if command.is_empty() {
        return words.expected("the program, and any arguments that go before its commands");
    }
    let timeout = table.get("timeout").and_then(Node::seconds);
    Some(Program {
        line: node.line,
        command,
        place: table.get("runs_in").and_then(place).unwrap_or_default(),
        timeout: timeout.unwrap_or(Duration::from_secs(DEFAULT_TIMEOUT_SECONDS)),
        env_file: table.get("env_file").and_then(Node::text),
        secrets: table.each("secrets", Node::text),
        env: table.fields("env").into_iter().filter_map(variable).collect(),
        list: table.get("list").and_then(|node| Step::read(node, files)),
    })
}

fn place(node: Node<'_>) -> Option<Place> {
    match node.value.as_str() {
        Some("host") => Some(Place::Host),
        Some("agent") => Some(Place::Agent),
        Some("remote") => Some(Place::Remote),
        Some(other) => {
            let hint = did_you_mean(other, ["host", "agent", "remote"]);
            node.expected(&format!(r#""host", "agent", "remote" or {{ service = "NAME" }}{hint}"#))
        }
        None => node.table::<shape::InService>()?.require("service")?.text().map(Place::Service),
    }
}

fn target(node: Node<'_>, files: &Generated) -> Option<Target> {
    let table = node.table::<shape::Target>()?;
    let step = |key| table.get(key).and_then(|node| Step::read(node, files));
    let variable = table.get("variable").and_then(Node::text);
    Some(Target { line: node.line, variable, guard: step("guard"), inventory: step("inventory") })
}

fn resource(node: Node<'_>, files: &Generated) -> Option<Resource> {
    if RESERVED.contains(&node.key) || !pattern!(r"^[A-Za-z_][\w-]*$").is_match(node.key) {
        let rule = format!("use one word, other than {}", RESERVED.join(", "));
        return node.reject(format!("a resource cannot be called `{}`; {rule}", node.key));
    }
    let table = node.table::<shape::Resource>()?;
    let disposal = match (table.get("remove"), table.get("keep")) {
        (Some(remove), None) => Disposal::Remove(Step::read(remove, files)?),
        (None, Some(reason)) => Disposal::Keep(reason.text()?),
        _ => {
            return node
                .expected("given one of `remove` and `keep = \"why it cannot be removed\"`");
        }
    };
    let id = table.get("id").and_then(Locator::read);
    // A listing's records are not wrapped as the answer to `create` may be.
    let in_a_record = id.clone().map(|id| match id {
        Locator::Pointer(at) => Locator::Pointer(at[at.rfind('/').unwrap_or(0)..].to_owned()),
        regex @ Locator::Regex(_) => regex,
    });
    let find_id = table.get("find_id").and_then(Locator::read).or(in_a_record);
    let mut resource = Resource {
        line: node.line,
        create: Step::read(table.require("create")?, files)?,
        id,
        then: table.get("then").map(|node| Step::read_many(node, files)).unwrap_or_default(),
        needs: Vec::new(),
        disposal,
        find: table.get("find").and_then(|node| Some((Step::read(node, files)?, find_id))),
        shared: table.is_set("shared"),
    };
    resource.needs =
        needs(table.each("needs", Node::text), resource.writes().chain(resource.reads()));
    Some(resource)
}

fn needs<'a>(mut names: Vec<String>, steps: impl Iterator<Item = &'a Step>) -> Vec<String> {
    names.extend(steps.flat_map(Step::placeholders).filter_map(Placeholder::resource).cloned());
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    names
}

fn entries(
    root: &Table<'_>,
    resources: &BTreeMap<String, Resource>,
    files: &Generated,
) -> BTreeMap<CommandPath, Entry> {
    let mut entries = BTreeMap::<CommandPath, Entry>::new();
    // The strictest category first, so that it is the one that holds for a duplicate.
    for category in Category::ALL.into_iter().rev() {
        for node in root.fields(category.table()) {
            let Some(path) = command_path(node, node.key) else { continue };
            let Some(plan) = plan(node, &path, category, files) else { continue };
            match entries.entry(path) {
                btree_map::Entry::Vacant(slot) => {
                    slot.insert(Entry {
                        line: node.line,
                        category,
                        plan,
                        serves_a_resource: false,
                    });
                }
                btree_map::Entry::Occupied(first) => {
                    let Entry { category, line, .. } = first.get();
                    let message =
                        format!("`{}` is also {category} on line {line}; keep one", first.key());
                    node.source.report(FindingKind::Duplicate, node.line, message);
                }
            }
        }
    }
    for step in resources.values().flat_map(Resource::writes) {
        let Some(path) = step.command() else { continue };
        let (category, plan) = (Category::WriteSandbox, Plan::Cases(Vec::new()));
        let implied = Entry { line: step.line, category, plan, serves_a_resource: true };
        entries.entry(path.clone()).or_insert(implied).serves_a_resource = true;
    }
    entries
}

fn plan(node: Node<'_>, path: &CommandPath, category: Category, files: &Generated) -> Option<Plan> {
    if let Some(field) = unquoted_command(node, path) {
        let (group, key) = (node.key, field.key);
        return field
            .reject(format!("unknown key `{key}`; a command needs quotes: \"{group}.{key}\""));
    }
    match node.value {
        _ if category == Category::Dangerous => never_run(node),
        DeValue::Table(_) => plan_in_table(node, path, files),
        DeValue::Array(items) if items.first().is_some_and(|first| first.get_ref().is_table()) => {
            Some(Plan::Cases(node.each(|item| case(&item.table::<shape::Case>()?, path, files))))
        }
        _ => {
            let step = Step::new(node.line, Callee::Command(path.clone()), &node.words()?, files);
            let needs = needs(Vec::new(), [&step].into_iter());
            let (then, removes) = (Vec::new(), Vec::new());
            Some(Plan::Cases(vec![Case { label: None, step, then, needs, removes, alone: false }]))
        }
    }
}

/// TOML reads a bare `orders.list` as a table `orders` with a key `list`.
fn unquoted_command<'a>(node: Node<'a>, path: &CommandPath) -> Option<Node<'a>> {
    if !node.value.is_table() || path.words().len() > 1 {
        return None;
    }
    let keys = node.source.keys::<shape::EntryTable>();
    node.fields().into_iter().find(|field| nearest(field.key, keys.iter()).is_none())
}

fn never_run(node: Node<'_>) -> Option<Plan> {
    match node.value {
        DeValue::String(_) => node.text().map(Plan::Skip),
        value if value.get("guess").and_then(|guess| guess.get_ref().as_bool()) == Some(true) => {
            node.table::<shape::Guess>().map(|_| Plan::Guess)
        }
        _ => node.expected("a string that says why it is never run"),
    }
}

fn plan_in_table(node: Node<'_>, path: &CommandPath, files: &Generated) -> Option<Plan> {
    let table = node.table::<shape::EntryTable>()?;
    // Read even when it is not to be run, so that its faults do not wait for the day when it is.
    let case = case(&table, path, files)?;
    match (table.is_set("guess"), table.get("skip")) {
        (true, _) => Some(Plan::Guess),
        (false, Some(reason)) => reason.text().map(Plan::Skip),
        _ if table.len() == usize::from(table.get("guess").is_some()) => {
            Some(Plan::Cases(Vec::new()))
        }
        _ => Some(Plan::Cases(vec![case])),
    }
}

fn case(table: &Table<'_>, path: &CommandPath, files: &Generated) -> Option<Case> {
    let args = table.get("args").map_or(Some(Vec::new()), Node::words)?;
    let step = Step::new(table.node.line, Callee::Command(path.clone()), &args, files);
    let step = step.with_details(table, files);
    let then = table.get("then").map(|node| Step::read_many(node, files)).unwrap_or_default();
    let removes = table.each("removes", Node::text);
    let listed = [table.each("needs", Node::text), removes.clone()].concat();
    let needs = needs(listed, [&step].into_iter().chain(&then));
    let label = table.get("label").and_then(Node::text);
    Some(Case { label, step, then, needs, removes, alone: table.is_set("alone") })
}
