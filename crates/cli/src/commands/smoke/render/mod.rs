//! What a run shows while it goes on, and afterwards.

mod progress;
mod report_file;
mod results;

pub(super) use self::progress::SmokeProgress;
pub(super) use self::report_file::ReportFile;
pub(super) use self::results::{cleaned_up, forgotten, results, verdict};

/// A count with its noun, as in `1 command` and `2 commands`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `text` with every line indented by two columns.
fn indented(text: impl ToString) -> String {
    text.to_string().lines().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}
