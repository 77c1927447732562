//! What a program says when it is asked for help.

use super::page::{Page, announces_commands, is_usage_label, speaks_of_commands};
use crate::capture::Captured;
use crate::pattern::pattern;

/// A word that no program has as a command. Its answer shows how the program says so.
pub(super) const UNKNOWN_WORD: &str = "no-such-command";

pub(super) struct Answer {
    /// The command line, as a shell takes it.
    pub(super) call: String,
    /// How the call failed, if it did. Many programs print their help and fail all the same.
    pub(super) failure: Option<String>,
    code: Option<i32>,
    /// The stream that holds the help, or both if neither does.
    pub(super) text: String,
    /// Whether `text` has a usage or a heading for commands.
    pub(super) looks_like_help: bool,
    pub(super) page: Page,
}

impl Answer {
    pub(super) fn new(call: String, output: Captured) -> Self {
        let failure = match (&output.incomplete, output.code.unwrap_or(0)) {
            (Some(incomplete), _) => Some(incomplete.to_string()),
            (None, 0) => None,
            (None, code) => Some(format!("exited {code}: {}", output.error_line())),
        };
        let Captured { stdout, stderr, code, refused, .. } = output;
        let failure = failure.map(|failure| match refused.join(", ").as_str() {
            "" => failure,
            addresses => {
                format!("{failure} (help may open no connection, and it tried {addresses})")
            }
        });
        let is_heading = |line: &str| line.ends_with(':') && announces_commands(line);
        let is_help =
            |text: &str| text.lines().any(|line| is_usage_label(line) || is_heading(line));
        let (text, looks_like_help) = if is_help(&stdout) {
            (stdout, true)
        } else if is_help(&stderr) {
            (stderr, true)
        } else if failure.is_none() && !stdout.trim().is_empty() {
            (stdout, false)
        } else {
            (stdout + &stderr, false)
        };
        Self { call, failure, code, page: Page::parse(&text), text, looks_like_help }
    }

    /// Whether it turns one of `words` down as `control` does [`UNKNOWN_WORD`]. Suggestions that
    /// follow may differ.
    pub(super) fn rejects(&self, words: &[String], control: &Self) -> bool {
        let on_one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let control_text = on_one_line(&control.text);
        let Some((before, after)) = control_text.split_once(UNKNOWN_WORD) else { return false };
        let after = pattern!(r"^\W?( [a-z]+){0,2}").find(after).map_or("", |found| found.as_str());
        let text = on_one_line(&self.text);
        let is_named = |word: &String| text.starts_with(&format!("{before}{word}{after}"));
        self.code == control.code && words.iter().any(is_named)
    }

    /// Whether it is an error that does not speak of an unknown word.
    pub(super) fn is_about_something_else(&self) -> bool {
        let unknown = pattern!(r"(?i)unknown|invalid|unrecogni|help");
        self.failure.is_some()
            && !self.looks_like_help
            && !self.text.trim().is_empty()
            && !unknown.is_match(&self.text)
            && !speaks_of_commands(&self.text)
    }

    pub(super) fn equals(&self, other: &Self) -> bool {
        self.code == other.code && self.text == other.text
    }

    /// The arguments that the page of a program says will list all of its commands.
    pub(super) fn full_list(&self) -> Option<Vec<String>> {
        // Symfony and cleo answer `--help` with the page of their `list` command.
        if self.page.usage.text().starts_with("list [options]") {
            return Some(vec!["list".into()]);
        }
        let hint = pattern!(
            r"\b(help (?:-a|--all|--commands|commands))\b.*commands|all commands with (--list)\b"
        );
        let found = hint.captures(&self.text)?;
        Some(found.get(1).or(found.get(2))?.as_str().split(' ').map(String::from).collect())
    }

    /// Whether it is no help, but says to run `help WORDS` for that.
    pub(super) fn refers_to(&self, help: &[String]) -> bool {
        let words = format!(" {}", help.join(" "));
        let mut ends = self.text.split(&words).skip(1);
        self.failure.is_some()
            && !self.looks_like_help
            && ends.any(|end| end.starts_with(['\'', '"', '`']))
    }
}
