//! What `berth init` found and did.

use std::io;
use std::path::Path;

use detect::Location;
use provision::init::{Draft, Entry, Gap, Proposal, ProposalKind, Review};
use provision::{Problem, TrackedAddress};
use serde::Serialize;

use super::{diagnostic, print, print_prose, say, short_path, status};

/// The result for `--json`.
#[derive(Debug, Serialize)]
pub(crate) struct Report<'a> {
    config: Option<&'a Path>,
    written: bool,
    gaps: &'a [Gap],
    /// The entries that would close the gaps.
    toml: String,
    data_folders: &'a [Gap],
    proposals: &'a [Proposal],
    unused: Vec<Remark<'a>>,
    warnings: Vec<Remark<'a>>,
    tracked_addresses: &'a [TrackedAddress],
}

#[derive(Debug, Serialize)]
struct Remark<'a> {
    message: &'a str,
    at: Option<&'a Location>,
    hint: Option<&'a str>,
}

impl<'a> Report<'a> {
    pub(crate) fn of_check(review: &'a Review) -> Self {
        let remark = |problem: &'a Problem| Remark {
            message: &problem.message,
            at: problem.at.as_ref(),
            hint: problem.hint.as_deref(),
        };
        let caveats = review.gaps.iter().filter_map(|gap| gap.caveat.as_ref());
        Self {
            config: review.config.as_deref(),
            written: false,
            gaps: &review.gaps,
            toml: Entry::toml(&review.suggested()),
            data_folders: &review.data_folders,
            proposals: &review.proposals,
            unused: review.unused.iter().map(remark).collect(),
            warnings: review.warnings.iter().chain(caveats).map(remark).collect(),
            tracked_addresses: &review.tracked_addresses,
        }
    }

    pub(crate) fn of_draft(review: &'a Review, draft: &'a Draft, written: bool) -> Self {
        Self {
            config: Some(draft.path()),
            written,
            toml: draft.preview(),
            ..Self::of_check(review)
        }
    }
}

/// Prints the gaps and unused entries, a line each, and then the TOML that closes the gaps.
pub(crate) fn print_gaps(review: &Review) -> io::Result<()> {
    let gaps = review.gaps.iter().map(|gap| located(Some(&gap.at), &gap.message));
    let unused = review.unused.iter().map(|entry| located(entry.at.as_ref(), &entry.message));
    for line in gaps.chain(unused) {
        print_prose(line)?;
    }

    let file = review.config.as_deref().map(short_path);
    let toml = Entry::toml(&review.suggested());
    let but = if review.warnings.is_empty() { "" } else { ", but mind the warnings above" };
    match (file, toml.trim_end()) {
        (Some(file), "") => print(format!("{file} has no gaps{but}")),
        (None, "") => print(format!("this project needs no infra.toml{but}")),
        (file, toml) => {
            let file = file.as_deref().unwrap_or("infra.toml");
            print_prose(format!(
                "\nRun `berth init --auto`, or add each line to its table in {file}:"
            ))?;
            print(format!("\n{toml}"))
        }
    }
}

/// `message`, after the file and line that it is about.
pub(crate) fn located(at: Option<&Location>, message: &str) -> String {
    let place = at.map(|at| format!("{}:{}: ", short_path(&at.file), at.line));
    format!("{}{message}", place.unwrap_or_default())
}

/// A proposal in words, such as "the step `packages`: npm ci".
pub(crate) fn describe_proposal(proposal: &Proposal) -> String {
    let place = proposal.service.as_ref().map(|service| format!(" in {service}"));
    format!("{}{}: {}", name_of(proposal), place.unwrap_or_default(), proposal.run)
}

fn name_of(proposal: &Proposal) -> String {
    let kind = if proposal.kind == ProposalKind::Step { "step" } else { "process" };
    format!("the {kind} `{}`", proposal.name)
}

pub(crate) fn warnings(review: &Review) {
    for problem in &review.warnings {
        say(diagnostic::warning(problem));
    }
    for proposal in review.proposals.iter().filter(|proposal| proposal.is_active()) {
        say(diagnostic::hint(&format!("`berth init` would add {}", describe_proposal(proposal))));
    }
    tracked_addresses(review);
}

fn tracked_addresses(review: &Review) {
    if !review.tracked_addresses.is_empty() {
        say(status::tracked_addresses(&review.tracked_addresses, usize::MAX));
    }
}

/// Prints the warnings that apply once `entries` are chosen, and the data folders that start empty.
pub(crate) fn remarks(review: &Review, entries: &[Entry]) {
    let taken = review.gaps.iter().filter(|gap| entries.contains(&gap.entry));
    let warnings = review.warnings.iter().chain(taken.filter_map(|gap| gap.caveat.as_ref()));
    for problem in warnings.chain(&review.unused) {
        say(diagnostic::warning(problem));
    }

    for folder in review.data_folders.iter().filter(|folder| !entries.contains(&folder.entry)) {
        say(located(Some(&folder.at), &folder.message));
        let Entry { section, .. } = folder.entry;
        let hint = format!("to start from a copy, add to {section}: {}", folder.entry);
        say(format!("    {}", diagnostic::hint(&hint)));
    }
    tracked_addresses(review);
}

/// Says what was written, or would be.
pub(crate) fn outcome(draft: &Draft, written: bool) {
    let file = short_path(draft.path());
    let active: Vec<_> = draft.proposals().iter().filter(|proposal| proposal.is_active()).collect();
    let count = match draft.added().len() + active.len() {
        1 => "1 new entry".to_owned(),
        count => format!("{count} new entries"),
    };
    if written {
        say(format!("wrote {file} with {count}"));
        for entry in draft.added() {
            say(format!("  {} {entry}", entry.section));
        }
        for proposal in active {
            say(format!("  {}", describe_proposal(proposal)));
        }
        left_out(draft);
        say(diagnostic::hint("commit it, and start a sandbox with: berth new BRANCH"));
    } else if draft.is_change() {
        say(format!("would write {file} with {count}"));
    } else {
        say(format!("nothing to add to {file}"));
    }
}

/// Says why each of the proposals that are written as comments is.
fn left_out(draft: &Draft) {
    let reasons = draft.proposals().iter().filter_map(|it| Some((it, it.left_out.as_ref()?)));
    let lines: Vec<_> =
        reasons.map(|(it, reason)| format!("  {}, as {reason}", name_of(it))).collect();
    if !lines.is_empty() {
        say(format!("commented out:\n{}", lines.join("\n")));
        say(diagnostic::hint(
            "to use one, remove its #, or remove the cause and run `berth init` again",
        ));
    }
}
