//! Writes a report as Markdown.

use super::{CaseResult, Report, Status, Strictness};

pub(super) fn render(report: &Report, strictness: Strictness) -> String {
    let verdict = match report.why_failed(strictness) {
        Some(why) => format!("failed\n\nWhy: {}.", escape(&why)),
        None => "passed".to_owned(),
    };
    let counts = report.counts();
    let mut blocks = vec![
        format!("# Smoke matrix: {verdict}"),
        format!(
            "| PASS | FAIL | SANDBOX_LIMITATION | NOT_COVERED |\n|---|---|---|---|\n| {} | {} | {} | {} |",
            counts.pass, counts.fail, counts.sandbox_limitation, counts.not_covered
        ),
    ];
    let mut section = |heading: &str, separator: &str, items: Vec<String>| {
        if !items.is_empty() {
            blocks.push(format!("## {heading}\n\n{}", items.join(separator)));
        }
    };
    let bullet = |text: &String| format!("- {}", escape(text));

    let failures = report.results.iter().filter(|result| result.status == Status::Fail);
    section("Failures", "\n\n", failures.map(failure).collect());
    section("Problems", "\n", report.failure_reasons(strictness).iter().map(bullet).collect());

    let tolerated = report.leaks.iter().filter(|leak| !leak.fails(strictness));
    section("Leaks", "\n", tolerated.map(|leak| bullet(&leak.to_string())).collect());
    if !report.results.is_empty() {
        let mut rows =
            vec!["| Command | Category | Result | Reason |\n|---|---|---|---|".to_owned()];
        rows.extend(report.results.iter().map(row));
        section("Results", "\n", rows);
    }

    let checks = report.manual.iter().map(|check| format!("{}: {}", check.command, check.reason));
    section(
        "To check by hand",
        "\n",
        checks.map(|check| format!("- [ ] {}", escape(&check))).collect(),
    );
    blocks.join("\n\n") + "\n"
}

fn row(result: &CaseResult) -> String {
    let reason = escape(result.reason.as_deref().unwrap_or(""));
    format!("| {} | {} | {} | {reason} |", escape(&result.title()), result.category, result.status)
}

fn failure(result: &CaseResult) -> String {
    let summary = format!("{}: {}", result.at, result.reason.as_deref().unwrap_or(""));
    let mut blocks = vec![format!("### {}", escape(&result.title())), escape(&summary)];
    blocks.extend(result.call.as_ref().map(|call| fenced(&call.to_string())));
    blocks.push(format!("To repeat it:\n\n{}", fenced(&result.repeat)));
    blocks.join("\n\n")
}

/// Keeps a program's text from being read as markup, or from breaking out of its table cell.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if "\\`*_[]<>|&~#$@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(if c.is_control() { ' ' } else { c });
    }
    escaped
}

/// `text` as a code block, with a fence longer than any run of backticks in it.
fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}
