//! Finds the faults of a well-formed matrix that show without running the program.

use std::collections::HashMap;

use super::{Case, Entry, EnvTemplate, Matrix, Place, Placeholder, Plan, Resource, Step, Template};
use crate::FindingKind::{self, *};
use crate::suggest::{SUGGESTION_BUDGET, did_you_mean};
use crate::{Category, CommandPath, Finding};

pub(super) fn findings(matrix: &Matrix) -> Vec<Finding> {
    let mut validator = Validator { matrix, found: Vec::new(), hints_left: SUGGESTION_BUDGET };
    for (path, entry) in &matrix.entries {
        validator.entry(path, entry);
    }
    for (name, resource) in &matrix.resources {
        validator.resource(name, resource);
    }
    for step in matrix.standalone_steps() {
        validator.standalone(step);
    }
    for step in matrix.steps() {
        validator.arguments(step);
    }
    for limitation in &matrix.limitations {
        for path in &limitation.commands {
            validator.require_entry(path, limitation.line);
        }
    }
    validator.cycles();
    validator.target();
    validator.found
}

struct Validator<'a> {
    matrix: &'a Matrix,
    found: Vec<Finding>,
    hints_left: usize,
}

impl<'a> Validator<'a> {
    fn report(&mut self, kind: FindingKind, line: usize, message: impl Into<String>) {
        self.found.push(self.matrix.finding(kind, line, message.into()));
    }

    fn suggest(&mut self, name: &str, known: impl Iterator<Item = impl AsRef<str>>) -> String {
        let Some(left) = self.hints_left.checked_sub(1) else { return String::new() };
        self.hints_left = left;
        did_you_mean(name, known)
    }

    fn entry(&mut self, path: &CommandPath, entry: &Entry) {
        match &entry.plan {
            Plan::Guess => {
                let category = entry.category;
                let hint = "confirm it in place of `guess = true`";
                self.report(
                    Unconfirmed,
                    entry.line,
                    format!("`{path}` is only guessed to be {category}; {hint}"),
                );
            }
            Plan::Cases(cases) if cases.is_empty() && !entry.is_used_by_resource => {
                let hint = "give its arguments (`[]` for none) or `{ skip = \"why\" }`";
                self.report(NoCase, entry.line, format!("`{path}` has no case; {hint}"));
            }
            Plan::Cases(cases) => {
                for case in cases {
                    self.case(case, self.matrix.category_of(entry, case));
                }
            }
            Plan::Skip(_) => {}
        }
    }

    fn case(&mut self, case: &Case, category: Category) {
        let line = case.step.line;
        self.needs(&case.needs, line);
        for step in &case.then {
            self.require_category(step, Category::Safe);
        }
        for step in case.meanwhile.steps().iter().filter(|step| !self.matrix.is_safe(step)) {
            self.require_category(step, Category::WriteSandbox);
        }
        if case.meanwhile.ready.is_some() && case.meanwhile.steps().is_empty() {
            let message = "`ready` starts the steps of `meanwhile`; to wait for text, use `until`";
            self.report(Forbidden, line, message);
        }
        if case.placeholders().any(|placeholder| matches!(placeholder, Placeholder::Id)) {
            self.report(UnknownName, line, "a case has no {id}; name the resource, as in {order}");
        }
        let is_shared = |name| self.matrix.resources.get(name).is_some_and(|r| r.shared);
        if category == Category::Safe && !case.removes.is_empty() {
            self.report(
                Forbidden,
                line,
                "a SAFE command removes nothing; move it to [write_sandbox]",
            );
        } else if case.removes.iter().any(is_shared) {
            self.report(Forbidden, line, "a case cannot remove a `shared` resource");
        }
    }

    fn resource(&mut self, name: &str, resource: &Resource) {
        let line = resource.line;
        self.needs(&resource.needs, line);
        for step in resource.writes() {
            self.require_category(step, Category::WriteSandbox);
        }
        for step in resource.reads() {
            self.require_category(step, Category::Safe);
        }
        let find = resource.find.as_ref();
        for step in find.into_iter().chain([&resource.create]).filter(|step| step.uses_own_id()) {
            self.report(UnknownName, step.line, "{id} is not known yet here; use {name}");
        }

        let is_named = resource.is_named();
        if !is_named && find.is_some() && resource.needs.is_empty() {
            self.report(
                UnknownName,
                line,
                format!("`find` looks for {{name}}, which `{name}` is not created with"),
            );
        } else if !is_named && resource.id.is_none() {
            self.report(
                UnknownName,
                line,
                format!("`{name}` needs an `id`, or {{name}} in `create`"),
            );
        }

        let is_private = |need| self.matrix.resources.get(need).is_some_and(|r| !r.shared);
        if let Some(need) = resource.needs.iter().find(|need| resource.shared && is_private(*need))
        {
            self.report(Forbidden, line, format!("`{name}` is shared, so `{need}` must be too"));
        }
    }

    /// Checks a step that belongs to no case or resource.
    fn standalone(&mut self, step: &Step) {
        self.require_category(step, Category::Safe);
        if step.uses_own_id()
            || step.placeholders().any(|placeholder| placeholder.resource().is_some())
        {
            self.report(Forbidden, step.line, "no resource exists when this runs");
        }
    }

    fn needs(&mut self, needs: &[String], line: usize) {
        let resources = &self.matrix.resources;
        for name in needs.iter().filter(|name| !resources.contains_key(*name)) {
            if self.matrix.guessed_resources.contains(name) {
                let message = format!("the resource `{name}` is only a guess; confirm it first");
                self.report(UnknownName, line, message);
                continue;
            }
            let mut hint = self.suggest(name, resources.keys());
            if !name.contains(char::is_lowercase) {
                hint = format!("; put a value in place of {{{name}}}");
            } else if hint.is_empty() {
                hint = format!("; define [resources.{name}], or write {{{{{name}}}}} for the text");
            }
            self.report(UnknownName, line, format!("there is no resource `{name}`{hint}"));
        }
    }

    /// The entry of `path`. If it has none, that is reported.
    fn require_entry(&mut self, path: &CommandPath, line: usize) -> Option<&'a Entry> {
        let entries = &self.matrix.entries;
        entries.get(path).or_else(|| {
            let hint = self.suggest(&path.to_string(), entries.keys().map(ToString::to_string));
            self.report(UnknownName, line, format!("`{path}` is in no category{hint}"));
            None
        })
    }

    /// Reports a step whose command is not confirmed to be in the `wanted` category.
    fn require_category(&mut self, step: &Step, wanted: Category) {
        let Some(path) = step.command.as_ref() else { return };
        let Some(entry) = self.require_entry(path, step.line) else { return };
        let fault = match entry.plan {
            Plan::Guess => "an unconfirmed guess".to_owned(),
            // `arguments` reports a DANGEROUS one.
            _ if entry.category == wanted || entry.category == Category::Dangerous => return,
            _ => entry.category.to_string(),
        };
        let line = entry.line;
        let message =
            format!("this needs a {wanted} command, and `{path}` is {fault} (line {line})");
        self.report(Forbidden, step.line, message);
    }

    /// Reports a step that would run a dangerous command, pass a secret or name a missing file.
    fn arguments(&mut self, step: &Step) {
        let matrix = self.matrix;
        let mut argv = step.argv_prefix(&matrix.program.command.words);
        argv.extend(step.args.iter().map(|arg| arg.prefix().to_owned()));
        if let Some(path) = matrix.dangerous_in(&argv) {
            self.report(
                Forbidden,
                step.line,
                format!("this would run `{path}`, which is DANGEROUS"),
            );
        }
        for placeholder in
            step.args.iter().chain(&step.options.stdin).flat_map(Template::placeholders)
        {
            if let Placeholder::Env(name) = placeholder
                && self.is_secret(name)
            {
                let message = format!("{name} is secret, so it travels by environment only");
                self.report(Forbidden, step.line, message);
            }
        }
        let is_target = |name: &&String| matrix.target.variable.as_ref() == Some(name);
        if let Some(name) = step.options.env.iter().map(|(name, _)| name).find(is_target) {
            let message = format!("{name} proves the target, so no step can change it");
            self.report(Forbidden, step.line, message);
        }
        for placeholder in step.placeholders() {
            if let Placeholder::RepositoryFile(file) = placeholder
                && !matrix.dir().join(file).is_file()
            {
                let message = format!("`{file}` is neither a file beside this one nor in [files]");
                self.report(UnknownName, step.line, message);
            }
        }
    }

    /// Whether a variable is declared secret, or built from one that is.
    fn is_secret(&self, name: &String) -> bool {
        let program = &self.matrix.program;
        let values = program.env.iter().filter(|(key, _)| key == name);
        let mut sources = values.flat_map(|(_, EnvTemplate(value))| value.placeholders());
        let names_a_secret = |placeholder: &Placeholder| match placeholder {
            Placeholder::Env(source) => program.secrets.contains(source),
            _ => false,
        };
        program.secrets.contains(name) || sources.any(names_a_secret)
    }

    fn cycles(&mut self) {
        let matrix = self.matrix;
        let all: Vec<String> = matrix.resources.keys().cloned().collect();
        walk_needs(matrix, &all, |cycle| {
            let Some(first) = cycle.first() else { return };
            let line = matrix.resources.get(*first).map_or(1, |resource| resource.line);
            // A long cycle is cut short, so that many of them cannot make the report quadratic.
            let shown = cycle.iter().take(8).copied().chain((cycle.len() > 8).then_some("…"));
            let path = shown.chain([*first]).collect::<Vec<_>>().join(" → ");
            self.report(Cycle, line, format!("resources need each other: {path}"));
        });
    }

    fn target(&mut self) {
        let Matrix { target, program, entries, resources, .. } = self.matrix;
        let writes = |entry: &Entry| {
            entry
                .cases()
                .iter()
                .any(|case| self.matrix.category_of(entry, case) == Category::WriteSandbox)
        };
        // On the host, that is not known until a run finds out whether it can be confined.
        let needs_proof = program.runs_in != Place::Host
            && (!resources.is_empty() || entries.values().any(writes));
        if program.runs_in == Place::Remote && target.variable.is_some() {
            let message = "no variable proves a remote sandbox; use a `guard` instead";
            self.report(NoTarget, target.line, message);
        } else if needs_proof && !target.declares_proof() {
            self.report(NoTarget, target.line, "writes need a `variable` or a `guard` in [target]");
        }
    }
}

/// Lists `wanted` and what they need, needs first, and tells `on_cycle` of each cycle.
/// It keeps its own stack, as a chain of resources may be longer than the call stack is deep.
pub(super) fn walk_needs<'a>(
    matrix: &'a Matrix,
    wanted: &'a [String],
    mut on_cycle: impl FnMut(&[&str]),
) -> Vec<&'a str> {
    let mut order = Vec::new();
    // For each resource visited: its depth while it is on the path, and `None` once it is done.
    let mut visited: HashMap<&str, Option<usize>> = HashMap::new();
    let mut path: Vec<&str> = Vec::new();
    let mut pending = vec![wanted.iter()];
    while let Some(siblings) = pending.last_mut() {
        let Some(name) = siblings.next() else {
            pending.pop();
            if let Some(done) = path.pop() {
                visited.insert(done, None);
                order.push(done);
            }
            continue;
        };
        match (visited.get(name.as_str()), matrix.resources.get(name)) {
            (Some(Some(depth)), _) => on_cycle(&path[*depth..]),
            (None, Some(resource)) => {
                visited.insert(name, Some(path.len()));
                path.push(name);
                pending.push(resource.needs.iter());
            }
            _ => {}
        }
    }
    order
}
