//! Works out from the matrix and the selection what a run will do. It runs nothing.

use std::collections::{HashMap, HashSet};

use crate::matrix::{Case, Entry, Plan};
use crate::printable::printable;
use crate::suggest::nearest;
use crate::{Category, CommandPath, Error, ManualCheck, Matrix};

/// Which commands to run. With both commands and categories, a command must be in both.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    commands: Vec<CommandPath>,
    categories: Vec<Category>,
}

impl Selection {
    /// Every command, until narrowed.
    pub fn all() -> Self {
        Self::default()
    }

    /// Narrows it to these commands. A group stands for all below it.
    #[must_use]
    pub fn commands(mut self, paths: impl IntoIterator<Item = CommandPath>) -> Self {
        self.commands.extend(paths);
        self
    }

    /// Narrows it to these categories.
    #[must_use]
    pub fn categories(mut self, categories: impl IntoIterator<Item = Category>) -> Self {
        self.categories.extend(categories);
        self
    }

    fn includes(&self, path: &CommandPath, category: Category) -> bool {
        (self.commands.is_empty() || self.commands.iter().any(|group| path.is_within(group)))
            && (self.categories.is_empty() || self.categories.contains(&category))
    }
}

/// What a run will do and report.
pub(super) struct RunPlan<'a> {
    pub(super) rows: Vec<Row<'a>>,
    /// The selected `DANGEROUS` commands.
    pub(super) manual: Vec<ManualCheck>,
}

/// One result that the report will have.
pub(super) struct Row<'a> {
    pub(super) command: &'a CommandPath,
    pub(super) category: Category,
    pub(super) label: Option<String>,
    pub(super) line: usize,
    pub(super) work: Work<'a>,
}

/// What must be done to get the result of a [`Row`].
pub(super) enum Work<'a> {
    Case(&'a Case),
    /// Creating the shared instance of this resource.
    Create(&'a String),
    /// Removing that instance.
    Remove(&'a String),
    /// Nothing, on purpose, for this reason.
    Skip(&'a str),
    /// Nothing, because the matrix has this gap.
    Nothing(&'a str),
}

impl Row<'_> {
    /// The resources that must exist for it.
    pub(super) fn needs(&self) -> &[String] {
        match self.work {
            Work::Case(case) => &case.needs,
            Work::Create(name) | Work::Remove(name) => std::slice::from_ref(name),
            Work::Skip(_) | Work::Nothing(_) => &[],
        }
    }

    pub(super) fn runs(&self) -> bool {
        !matches!(self.work, Work::Skip(_) | Work::Nothing(_))
    }
}

pub(super) fn plan<'a>(matrix: &'a Matrix, selection: &Selection) -> Result<RunPlan<'a>, Error> {
    let paths = || matrix.entries.keys();
    if let Some(unknown) =
        selection.commands.iter().find(|s| !paths().any(|path| path.is_within(s)))
    {
        let name = unknown.to_string();
        let nearest = nearest(&name, paths().map(ToString::to_string));
        return Err(Error::UnknownSelection { name, nearest });
    }

    let mut rows = all_rows(matrix);
    // Before the selection, so that a case has the same title in every run.
    number_equal_labels(&mut rows);
    rows.retain(|row| selection.includes(row.command, row.category));

    let mut manual = Vec::new();
    for row in rows.extract_if(.., |row| row.category == Category::Dangerous) {
        if let Work::Skip(reason) | Work::Nothing(reason) = row.work {
            let command = row.command.clone();
            manual.push(ManualCheck {
                command,
                reason: printable(reason),
                at: matrix.at(row.line),
            });
        }
    }
    Ok(RunPlan { rows, manual })
}

/// The rows of the whole matrix, by command and line.
fn all_rows(matrix: &Matrix) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for (command, entry) in &matrix.entries {
        let work = match &entry.plan {
            Plan::Guess => {
                Work::Nothing("its category is an unconfirmed guess; replace `{ guess = true }`")
            }
            Plan::Skip(reason) => Work::Skip(reason),
            Plan::Cases(cases) if cases.is_empty() && !entry.is_used_by_resource => {
                Work::Nothing("it has no case")
            }
            Plan::Cases(cases) => {
                for (index, case) in cases.iter().enumerate() {
                    let number = (cases.len() > 1).then(|| format!("case {}", index + 1));
                    let label = case.label.as_ref().map(|text| printable(text).replace('\n', " "));
                    rows.push(Row {
                        command,
                        category: matrix.category_of(entry, case),
                        label: label.or(number),
                        line: case.step.line,
                        work: Work::Case(case),
                    });
                }
                continue;
            }
        };
        let Entry { category, line, .. } = *entry;
        rows.push(Row { command, category, label: None, line, work });
    }

    for (name, resource) in &matrix.resources {
        let works = [("creates", Work::Create(name)), ("removes", Work::Remove(name))];
        for (step, (verb, work)) in resource.writes().zip(works) {
            let Some(command) = &step.command else { continue };
            let label = Some(format!("{verb} {name}"));
            let category = Category::WriteSandbox;
            rows.push(Row { command, category, label, line: step.line, work });
        }
    }
    rows.sort_by_key(|row| (row.command, row.line));
    rows
}

/// Adds ` #2`, ` #3` and so on to a label that an earlier case of the same command has. Tools that
/// read JUnit keep one result for each name.
fn number_equal_labels(rows: &mut [Row<'_>]) {
    for rows in rows.chunk_by_mut(|a, b| a.command == b.command) {
        let mut taken = HashSet::new();
        let mut last_number = HashMap::new();
        for label in rows.iter_mut().filter_map(|row| row.label.as_mut()) {
            let written = label.clone();
            let number = last_number.entry(written.clone()).or_insert(1);
            while !taken.insert(label.clone()) {
                *number += 1;
                *label = format!("{written} #{number}");
            }
        }
    }
}
