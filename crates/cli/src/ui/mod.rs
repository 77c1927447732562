//! Everything that is shown. Data goes to standard output, and messages to standard error.

pub(crate) mod detection;
pub(crate) mod diagnostic;
pub(crate) mod focus;
pub(crate) mod init_prompts;
pub(crate) mod listing;
mod progress;
pub(crate) mod review;
pub(crate) mod status;
mod table;
pub(crate) mod timings;
pub(crate) mod units;
mod wrap;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use console::{Term, measure_text_width};

pub(crate) use self::progress::{BARS, Progress};
pub(crate) use self::table::table;

/// The number of spaces between two columns.
const COLUMN_GAP: u16 = 2;
/// The width that a table aims for in a pipe or a file.
const PLAIN_WIDTH: u16 = 80;

/// Lets `NO_COLOR` beat `CLICOLOR_FORCE`, as it does in clap's help.
pub(crate) fn honour_no_color() {
    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        console::set_colors_enabled(false);
        console::set_colors_enabled_stderr(false);
    }
}

/// Prints a line of data.
pub(crate) fn print(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

/// Prints a result that is made of sentences. In a terminal, they wrap between words.
pub(crate) fn print_prose(text: impl Display) -> io::Result<()> {
    print_beside("", text)
}

/// Prints sentences in a column to the right of `label`.
pub(crate) fn print_beside(label: &str, text: impl Display) -> io::Result<()> {
    let margin = measure_text_width(label);
    let room = width(&Term::stdout()).map(|width| width.saturating_sub(margin));
    let text = wrap::to_width(room, text.to_string()).replace('\n', &format!("\n{:margin$}", ""));
    print(format_args!("{label}{text}"))
}

pub(crate) fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    print(serde_json::to_string_pretty(value)?)
}

/// Prints a message on standard error. In a terminal, it wraps between words.
pub(crate) fn say(text: impl Display) {
    write_to_stderr(wrap::to_width(width(&Term::stderr()), text.to_string()) + "\n");
}

/// Prints lines of the debug log, unwrapped, above any progress display.
pub(crate) fn print_log(lines: &str) {
    BARS.suspend(|| write_to_stderr(lines.to_owned()));
}

fn write_to_stderr(mut text: String) {
    // In a raw terminal, a line feed alone does not return to the margin.
    if io::stderr().is_terminal() && crossterm::terminal::is_raw_mode_enabled().unwrap_or(false) {
        text = text.replace('\n', "\r\n");
    }
    // A closed standard error is no reason to stop the work.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Whether there is a terminal at which to ask a question.
pub(crate) fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks a yes-or-no question, whose default is no. It reads a plain line, so that Ctrl-C at any
/// moment leaves the terminal as it was.
pub(crate) fn confirm(question: &str) -> io::Result<bool> {
    write!(
        io::stderr(),
        "{} ",
        wrap::to_width(width(&Term::stderr()), format!("{question} [y/N]"))
    )?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// The width of the terminal, or `None` for a pipe or a file.
fn width(stream: &Term) -> Option<usize> {
    stream.size_checked().map(|(_, columns)| columns.into())
}

/// `path` relative to the current folder if it is below that, and otherwise as it is.
pub(crate) fn short_path(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let inside = path.strip_prefix(here).ok().filter(|inside| !inside.as_os_str().is_empty());
    inside.unwrap_or(path).display().to_string()
}

/// `word`, quoted for a shell if it needs that.
pub(crate) fn shell_quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), Into::into)
}
