//! A finished run for a person to read. What needs attention comes last, so it stays on screen.

use std::collections::BTreeMap;
use std::io;

use console::{StyledObject, style};
use smoke::{CaseResult, Leak, Report, Status, StatusCounts, Strictness};

use super::{counted, indented};
use crate::ui;

/// Prints the result of a run of the cases, up to its [`verdict`].
pub(crate) fn results(report: &Report, strictness: Strictness) -> io::Result<()> {
    let with_status = |status| report.results.iter().filter(move |result| result.status == status);

    if !report.results.is_empty() {
        ui::print(table(&report.results) + "\n")?;
    }

    let manual =
        report.manual.iter().map(|check| format!("[ ] {}: {}", check.command, check.reason));
    let sections = [
        section("DANGEROUS, to check by hand", manual),
        section("Sandbox limitations", group_by_reason(with_status(Status::SandboxLimitation))),
        section("Not covered", group_by_reason(with_status(Status::NotCovered))),
    ];
    for section in sections.into_iter().flatten() {
        ui::print_prose(section + "\n")?;
    }

    for result in with_status(Status::Fail) {
        // A failure holds a program's output and a command to paste, so it is not wrapped.
        ui::print(failure(result) + "\n")?;
    }
    for section in clean_up_sections(report, strictness) {
        ui::print_prose(section + "\n")?;
    }
    Ok(())
}

/// Prints the result of `--cleanup`.
pub(crate) fn cleaned_up(report: &Report, strictness: Strictness) -> io::Result<()> {
    let sections = clean_up_sections(report, strictness);
    if sections.is_empty() {
        ui::print("nothing is left to clean up")
    } else {
        ui::print_prose(sections.join("\n\n"))
    }
}

/// Prints the result of `--forget`.
pub(crate) fn forgotten(leaks: &[Leak]) -> io::Result<()> {
    for leak in leaks {
        ui::print_prose(leak)?;
    }
    ui::print(format!("forgot {}", counted(leaks.len(), "resource")))
}

pub(super) fn coloured(status: Status) -> StyledObject<Status> {
    match status {
        Status::Pass => style(status).green(),
        Status::Fail => style(status).red().bold(),
        _ => style(status).yellow(),
    }
}

fn table(results: &[CaseResult]) -> String {
    let row = |result: &CaseResult| {
        [result.title(), result.category.to_string(), result.status.to_string()]
    };
    ui::table(["CASE", "CATEGORY", "RESULT"], results.iter().map(row))
}

/// A line for each reason, with the cases that have it. Many cases often share one.
fn group_by_reason<'a>(results: impl Iterator<Item = &'a CaseResult>) -> Vec<String> {
    let mut titles = BTreeMap::<_, Vec<_>>::new();
    for result in results {
        titles.entry(reason(result)).or_default().push(result.title());
    }
    titles.into_iter().map(|(reason, titles)| format!("{}: {reason}", titles.join(", "))).collect()
}

fn failure(result: &CaseResult) -> String {
    let heading = format!("{} {}, {}", coloured(result.status), result.title(), result.at);
    let mut lines = vec![heading, indented(reason(result))];
    lines.extend(result.call.iter().map(|call| style(indented(call)).dim().to_string()));
    lines.push(format!("  {} {}", style("repeat:").cyan().bold(), result.repeat));
    lines.join("\n")
}

/// What was cleaned up, what was left behind, and the problems that belong to no one case.
fn clean_up_sections(report: &Report, strictness: Strictness) -> Vec<String> {
    let failure_reasons = report.failure_reasons(strictness);
    let leaks = report.leaks.iter().filter(|leak| !leak.fails(strictness)).map(Leak::to_string);
    let recovered = (report.recovered > 0)
        .then(|| format!("cleaned up {} of an earlier run", counted(report.recovered, "resource")));
    let leaks = section("Not removed", leaks);
    [recovered, leaks, section("Problems", failure_reasons)].into_iter().flatten().collect()
}

/// The last line of a run: whether it passed, its counts, and why it failed.
pub(crate) fn verdict(report: &Report, strictness: Strictness) -> String {
    let StatusCounts { pass, fail, sandbox_limitation, not_covered, .. } = report.counts();
    let summary = format!(
        "in {:.1} s: {pass} PASS, {fail} FAIL, {sandbox_limitation} SANDBOX_LIMITATION, \
         {not_covered} NOT_COVERED",
        report.duration.as_secs_f32()
    );
    match report.why_failed(strictness) {
        Some(why) => format!("{} {summary}; because {why}", style("failed").red().bold()),
        None => format!("{} {summary}", style("passed").green().bold()),
    }
}

/// A heading and its indented items, or `None` if there are no items.
fn section(heading: &str, items: impl IntoIterator<Item = String>) -> Option<String> {
    let items: Vec<_> = items.into_iter().map(indented).collect();
    (!items.is_empty()).then(|| format!("{}:\n{}", style(heading).bold(), items.join("\n")))
}

fn reason(result: &CaseResult) -> &str {
    result.reason.as_deref().unwrap_or_default()
}
