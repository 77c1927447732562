//! Writes a report as JUnit XML.

use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::failure::{Failure, failures};
use super::{CaseResult, Report, Status, Strictness};
use crate::Category;
use crate::printable::printable;

pub(super) fn render(report: &Report, strictness: Strictness) -> Result<String, SerializeError> {
    let of_category = |category| {
        let results = report.results.iter().filter(|result| result.category == category);
        results.map(|result| case(result, strictness)).collect::<Vec<_>>()
    };
    let manual = report.manual.iter().map(|check| {
        TestCase::new(
            check.command.to_string(),
            with_message(TestCaseStatus::skipped(), &check.reason),
        )
    });
    let others = failures(report, strictness).into_iter().filter(|f| !f.details.is_empty());
    let others = others.map(|Failure { name, summary, details }| {
        let mut status = with_message(failure(), &summary);
        status.set_description(details.join("\n"));
        TestCase::new(name, status)
    });
    let suites = [
        (Category::Safe.to_string(), of_category(Category::Safe)),
        (Category::WriteSandbox.to_string(), of_category(Category::WriteSandbox)),
        (Category::Dangerous.to_string(), manual.collect()),
        ("run".to_owned(), others.collect()),
    ];

    let mut document = quick_junit::Report::new("smoke");
    document.set_time(report.duration);
    for (name, mut cases) in suites.into_iter().filter(|(_, cases)| !cases.is_empty()) {
        for case in &mut cases {
            case.set_classname(name.as_str());
        }
        let mut suite = TestSuite::new(name);
        suite.add_test_cases(cases);
        document.add_test_suite(suite);
    }
    document.to_string()
}

fn case(result: &CaseResult, strictness: Strictness) -> TestCase {
    let reason = format!("{}: {}", result.status, result.reason.as_deref().unwrap_or(""));
    let status = if result.fails(strictness) {
        let mut status = with_message(failure(), &reason);
        status
            .set_description(printable(&format!("{}\nTo repeat it: {}", result.at, result.repeat)));
        status
    } else if result.status == Status::Pass {
        TestCaseStatus::success()
    } else {
        with_message(TestCaseStatus::skipped(), &reason)
    };
    let mut case = TestCase::new(result.title(), status);
    if let Some(call) = &result.call {
        case.set_time(call.duration);
        if result.status != Status::Pass {
            case.set_system_out(call.to_string());
        }
    }
    case
}

fn failure() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Failure)
}

fn with_message(mut status: TestCaseStatus, message: &str) -> TestCaseStatus {
    status.set_message(message);
    status
}
