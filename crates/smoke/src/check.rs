//! Compares a matrix with the program that it describes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::cancel::StopAt;
use crate::command::shell_line;
use crate::matrix::Step;
use crate::pattern::pattern;
use crate::run::{Bindings, StepRunner};
use crate::suggest::{SUGGESTION_BUDGET, did_you_mean};
use crate::variables::Environment;
use crate::{
    Category, CommandPath, Discovery, Error, Finding, FindingKind, Leaf, Matrix, Smoke, parallel,
};

/// What a check found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// Every fault, in the file's order.
    pub findings: Vec<Finding>,
    /// How many commands the matrix has.
    pub counts: CategoryCounts,
}

impl CheckReport {
    /// Whether there are no findings.
    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }
}

/// Commands by category.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CategoryCounts {
    /// Those that only read.
    pub safe: usize,
    /// Those that write.
    pub write_sandbox: usize,
    /// Those that are never run.
    pub dangerous: usize,
}

pub(crate) fn check(smoke: &Smoke<'_>) -> Result<CheckReport, Error> {
    let matrix = smoke.matrix;
    let environment = Environment::resolve(matrix, &smoke.variables);
    let discovery = discovery(smoke, &environment);
    let leaves = find_leaves(smoke, &environment, &discovery)?;
    let leaves: BTreeMap<_, _> = leaves.iter().map(|leaf| (&leaf.path, leaf)).collect();

    let mut findings = matrix.findings.clone();
    findings.extend(missing_and_stale(matrix, &leaves));
    findings.extend(unknown_flags(matrix, &leaves, &discovery)?);
    findings.sort_by_key(|finding| finding.at.line);
    let count = |category| matrix.entries.values().filter(|e| e.category == category).count();
    let [safe, write_sandbox, dangerous] = Category::ALL.map(count);
    Ok(CheckReport { findings, counts: CategoryCounts { safe, write_sandbox, dangerous } })
}

pub(crate) fn leaves(smoke: &Smoke<'_>) -> Result<Vec<Leaf>, Error> {
    let environment = Environment::resolve(smoke.matrix, &smoke.variables);
    find_leaves(smoke, &environment, &discovery(smoke, &environment))
}

/// A [`Discovery`] with the matrix's variables, time-out and dangerous commands.
fn discovery<'a>(smoke: &'a Smoke<'_>, environment: &'a Environment<'_>) -> Discovery<'a> {
    let Matrix { program, entries, .. } = smoke.matrix;
    let mut discovery = Discovery::new(smoke.sandbox, &program.command.words)
        .cancel(smoke.cancel.clone())
        .on_event(&smoke.listener);
    discovery.jobs = smoke.jobs.unwrap_or(discovery.jobs);
    discovery.timeout = discovery.timeout.max(program.timeout);
    discovery.env.extend(environment.passed.clone());
    discovery.redactor = Some(&environment.redactor);
    let dangerous = entries.iter().filter(|(_, entry)| entry.category == Category::Dangerous);
    discovery.never_run = dangerous.map(|(path, _)| path).collect();
    for (path, entry) in entries {
        let words = path.words();
        let harmless = words.len() - usize::from(entry.category != Category::Safe);
        discovery.harmless.extend((1..=harmless).map(|length| &words[..length]));
    }
    discovery
}

/// The program's commands, from the matrix's `list` step if it has one, or else from its help.
fn find_leaves(
    smoke: &Smoke<'_>,
    environment: &Environment<'_>,
    discovery: &Discovery<'_>,
) -> Result<Vec<Leaf>, Error> {
    let matrix = smoke.matrix;
    let Some(step) = &matrix.program.list else { return discovery.leaves() };
    let forbids = |f: &&Finding| f.at.line == step.line && f.kind.blocks_a_run();
    if let Some(finding) = matrix.findings.iter().find(forbids) {
        return Err(Error::Invalid { findings: vec![finding.clone()] });
    }

    let scratch = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let runner = StepRunner::new(smoke, environment, scratch.path());
    let call = runner.call(step, &Bindings::named(runner.unique_name()), StopAt::FirstTrigger);
    let failure = |reason: &str| Error::Discovery {
        call: shell_line(&call.transcript.argv),
        reason: environment.redactor.excerpt(reason),
    };
    if let Some(fault) = &call.fault {
        return Err(if smoke.cancel.is_triggered() {
            Error::Cancelled
        } else {
            failure(&fault.reason)
        });
    }

    let answer = step.answer(&call.output);
    let lines = answer.lines().map(str::trim).filter(|line| !line.is_empty());
    let paths: Result<BTreeSet<CommandPath>, Error> = lines.map(str::parse).collect();
    let paths =
        paths.map_err(|error| failure(&format!("must print one command a line: {error}")))?;
    if paths.is_empty() {
        return Err(failure("printed none"));
    }
    let leaf = |path| Leaf { path, summary: String::new(), flags: None, required: Vec::new() };
    Ok(paths.into_iter().map(leaf).collect())
}

/// Commands that only one of the matrix and the program has.
fn missing_and_stale(matrix: &Matrix, leaves: &BTreeMap<&CommandPath, &Leaf>) -> Vec<Finding> {
    let missing: Vec<_> =
        leaves.keys().filter(|path| !matrix.entries.contains_key(**path)).collect();
    let mut findings = Vec::new();
    let stale = matrix.entries.iter().filter(|(path, _)| !leaves.contains_key(path));
    for (number, (path, entry)) in stale.enumerate() {
        let next_leaf = leaves.range::<&CommandPath, _>(path..).next();
        let mut message = if next_leaf.is_some_and(|(leaf, _)| leaf.is_within(path)) {
            format!("`{path}` is a group; classify the commands below it instead")
        } else {
            format!("the program has no command `{path}`")
        };
        if number < SUGGESTION_BUDGET {
            message += &did_you_mean(&path.to_string(), missing.iter().map(ToString::to_string));
        }
        findings.push(matrix.finding(FindingKind::Stale, entry.line, message));
    }
    for path in missing {
        // It has no line, so point at the neighbour beside which it belongs.
        let before = matrix.entries.range::<CommandPath, _>(..*path).next_back();
        let line = before.map_or(matrix.program.line, |(_, entry)| entry.line);
        let message =
            format!("`{path}` is in no category; add it to [safe], [write_sandbox] or [dangerous]");
        findings.push(matrix.finding(FindingKind::Missing, line, message));
    }
    findings
}

/// Flags that a step passes and its command's help does not list.
fn unknown_flags(
    matrix: &Matrix,
    leaves: &BTreeMap<&CommandPath, &Leaf>,
    discovery: &Discovery<'_>,
) -> Result<Vec<Finding>, Error> {
    let mut used = BTreeMap::<&CommandPath, Vec<UsedFlag<'_>>>::new();
    for step in matrix.steps() {
        if let Some(path) = step.command.as_ref().filter(|path| discovery.may_ask(path)) {
            used.entry(path).or_default().extend(flags_of(step));
        }
    }
    let used = used.into_iter().filter(|(_, flags)| !flags.is_empty());
    let used: Vec<_> = used.filter_map(|(path, flags)| Some((*leaves.get(path)?, flags))).collect();
    let listed = parallel::map(&used, discovery.jobs, |(leaf, _)| {
        leaf.flags.clone().map_or_else(|| discovery.flags(&leaf.path), |flags| Ok(Some(flags)))
    });

    let mut findings = Vec::new();
    for ((leaf, flags), listed) in used.iter().zip(listed) {
        let Some(listed) = listed? else { continue };
        // `-n5` and `-abc` begin with a short flag.
        let is_listed = |flag: &str| {
            listed.contains(flag) || flag.get(..2).is_some_and(|short| listed.contains(short))
        };
        for UsedFlag { flag, line } in flags.iter().filter(|used| !is_listed(used.flag)) {
            let hint = did_you_mean(flag, &listed);
            let message = format!("the help of `{}` does not list `{flag}`{hint}", leaf.path);
            findings.push(matrix.finding(FindingKind::UnknownFlag, *line, message));
        }
    }
    Ok(findings)
}

/// A flag among a step's arguments.
struct UsedFlag<'a> {
    flag: &'a str,
    line: usize,
}

fn flags_of(step: &Step) -> Vec<UsedFlag<'_>> {
    let mut flags = Vec::new();
    let mut may_be_a_value = false;
    for arg in step.args.iter().take_while(|arg| arg.prefix() != "--") {
        let word = arg.prefix();
        let flag =
            word.split('=').next().filter(|flag| pattern!(r"^(--\w|-\pL)\S*$").is_match(flag));
        // After a flag, a word with one dash may be its value, as in `--sort -created`.
        let flag = flag.filter(|flag| !may_be_a_value || flag.starts_with("--") || flag.len() == 2);
        flags.extend(flag.map(|flag| UsedFlag { flag, line: arg.line }));
        may_be_a_value = flag == Some(word);
    }
    flags
}
