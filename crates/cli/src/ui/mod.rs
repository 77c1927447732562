//! Everything that is shown. Data goes to standard output, and narration to standard error.

pub(crate) mod detection;
pub(crate) mod diagnostic;
mod fitted;
mod progress;
pub(crate) mod review;
pub(crate) mod status;
pub(crate) mod walkthrough;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use comfy_table::{ContentArrangement, Table};

pub(crate) use self::progress::Progress;

/// Prints a line of data.
pub(crate) fn print(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

pub(crate) fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    print(serde_json::to_string_pretty(value)?)
}

/// Prints a line of narration. That nobody is listening is no reason to stop the work.
pub(crate) fn say(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Aligned columns without borders. In a terminal, long cells wrap.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table.trim_fmt()
}

/// A path as short as it can be written from the current folder without climbing.
pub(crate) fn short(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let inside = path.strip_prefix(here).ok().filter(|inside| !inside.as_os_str().is_empty());
    inside.unwrap_or(path).display().to_string()
}

/// `word` as a shell must be given it.
pub(crate) fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), Into::into)
}
