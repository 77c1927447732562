//! Why a run fails.

use super::{CaseResult, Leak, LeakCause, Report, Status, Strictness};

/// One sort of reason why a run fails.
pub(super) struct Failure {
    /// A name that is the same in every run.
    pub(super) name: &'static str,
    /// A few words for the run's last line.
    pub(super) summary: String,
    /// A sentence for each instance. Cases have none here, as their results tell.
    pub(super) details: Vec<String>,
}

/// Every sort of reason why the run fails. It has passed if there is none.
pub(super) fn failures(report: &Report, strictness: Strictness) -> Vec<Failure> {
    let cases = |status| {
        let counts = |result: &&CaseResult| result.status == status && result.fails(strictness);
        report.results.iter().filter(counts).count()
    };
    let leaks = report.leaks.iter().filter(|leak| leak.fails(strictness));
    let (unremoved, leaked): (Vec<_>, Vec<_>) =
        leaks.partition(|leak| leak.cause == LeakCause::CleanupFailed);
    let describe = |leaks: &[&Leak]| leaks.iter().map(ToString::to_string).collect();

    let mut failures = Vec::new();
    let mut add = |name, count: usize, [one, many]: [&str; 2], details| {
        if count > 0 {
            let summary = format!("{count} {}", if count == 1 { one } else { many });
            failures.push(Failure { name, summary, details });
        }
    };
    add("cases", cases(Status::Fail), ["case failed", "cases failed"], Vec::new());
    let not_covered = ["case is not covered", "cases are not covered"];
    add("coverage", cases(Status::NotCovered), not_covered, Vec::new());
    add("clean-up", unremoved.len(), ["removal failed", "removals failed"], describe(&unremoved));
    add("leaks", leaked.len(), ["thing leaked", "things leaked"], describe(&leaked));

    if let Some(first) = report.problems.first() {
        let summary = first.lines().next().unwrap_or_default().to_owned();
        failures.push(Failure { name: "problems", summary, details: report.problems.clone() });
    }
    let plain =
        |name, text: &str| Failure { name, summary: text.into(), details: vec![text.into()] };
    if report.interrupted {
        failures.push(plain("interruption", "the run was interrupted"));
    } else if report.counts().pass == 0 && !report.only_cleans_up {
        failures.push(plain("passes", "nothing passed"));
    }
    failures
}
