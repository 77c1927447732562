//! Reads the lines of a section as a list of commands, in any of the usual layouts.

use super::page::{Line, items};
use crate::pattern::pattern;

/// How much deeper than a sub-heading its rows may be. A description is mostly deeper.
const MAX_STEP: usize = 4;
const MAX_SUBHEADINGS: usize = 3;
const MAX_WORDS: usize = 5;

/// An item that may name a command.
pub(super) struct Row<'a> {
    /// More than one where a list is flattened: `lease grant`.
    pub(super) words: Vec<&'a str>,
    /// What follows the words in its first column: `[-f] FILE...`.
    pub(super) arguments: &'a str,
    pub(super) summary: &'a str,
    pub(super) layout: Layout,
    pub(super) paragraph: usize,
}

/// How a row sets its description off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// `add   Text`
    Columns,
    /// `add - Text` or `add: Text`
    Punctuation,
    /// `shop add NAME  # Text`, as Thor prints it.
    Comment,
    /// The description is on the next line, or there is none.
    Alone,
    /// It does not, so its first word may be a command or may begin a sentence.
    Prose,
}

/// The rows among `lines`. `prefixes` are the words that all of them may repeat: the program's, and
/// those of the group.
pub(super) fn rows<'a>(lines: &'a [Line], prefixes: &[&str]) -> Vec<Row<'a>> {
    if let Some(rows) = grid(lines) {
        return rows;
    }
    let mut found = Vec::new();
    collect(lines, 0, &mut found);
    // A page that draws a tree may begin with the group itself.
    if let [(line, below @ [_, ..])] = found[..]
        && let Some(row) = Cut::new(line, below, None).row()
        && row.layout == Layout::Alone
        && row.words.iter().all(|word| prefixes.contains(word))
    {
        found.clear();
        collect(below, 1, &mut found);
    }
    let column = found.iter().find_map(|(line, _)| description_column(line));
    let first = found.first().map(|(line, _)| line.paragraph);
    let mut cut: Vec<_> = found
        .iter()
        .map(|(line, below)| {
            Cut::new(line, below, column.filter(|_| Some(line.paragraph) == first))
        })
        .collect();

    let mut is_program = cut.iter().any(|cut| cut.layout == Layout::Comment);
    while let Some((word, _)) = cut.iter().find_map(|cut| cut.term.split_once(' '))
        && (is_program || word == "$" || prefixes.contains(&word))
        && cut.iter().all(|cut| cut.term.split(' ').next() == Some(word))
    {
        cut.iter_mut().for_each(|cut| cut.term = cut.term[word.len()..].trim_start());
        is_program = false;
    }
    cut.iter().filter_map(Cut::row).collect()
}

pub(super) fn is_name(word: &str) -> bool {
    pattern!(r"^\w([\w.:+@/-]*[\w+])?$").is_match(word) && word.contains(char::is_alphabetic)
}

/// Reads lines that hold nothing but names, several to a line.
fn grid(lines: &[Line]) -> Option<Vec<Row<'_>>> {
    let mut rows = Vec::new();
    let mut is_wide = false;
    for line in lines {
        let names = pattern!(r",\s*|\s{2,}").split(&line.text).filter(|name| !name.is_empty());
        let names: Vec<&str> = names.collect();
        if line.indent != lines.first()?.indent || !names.iter().all(|name| is_name(name)) {
            return None;
        }
        is_wide |= names.len() > 3 || line.text.ends_with(',');
        rows.extend(names.into_iter().map(|name| Row {
            words: vec![name],
            arguments: "",
            summary: "",
            layout: Layout::Alone,
            paragraph: line.paragraph,
        }));
    }
    is_wide.then_some(rows)
}

/// Gathers the items of `lines`, with those under a sub-heading in its place.
fn collect<'a>(lines: &'a [Line], depth: usize, found: &mut Vec<(&'a Line, &'a [Line])>) {
    for (line, below) in items(lines) {
        if depth < MAX_SUBHEADINGS && is_subheading(line, below) {
            collect(below, depth + 1, found);
        } else if line.text.starts_with(|c: char| c.is_alphanumeric() || "$./_".contains(c)) {
            found.push((line, below));
        }
    }
}

/// Whether a line is like `[auth]` or `Networking:`, and the lines below it are rows.
fn is_subheading(line: &Line, below: &[Line]) -> bool {
    let Some(first) = below.first().filter(|first| first.indent <= line.indent + MAX_STEP) else {
        return false;
    };
    let is_in_columns = |(line, below)| {
        Cut::new(line, below, None).row().is_some_and(|row| row.layout == Layout::Columns)
    };
    let is_namespace = first
        .text
        .strip_prefix(&line.text)
        .is_some_and(|rest| pattern!(r"^[ :][\w:-]+$").is_match(rest));
    !line.text.starts_with('-')
        && !is_in_columns((line, below))
        && (line.text.starts_with(['[', '{'])
            || (line.text.ends_with([':', '：']) && is_list(below))
            || is_namespace
            || items(below).any(is_in_columns))
}

fn is_list(lines: &[Line]) -> bool {
    let row = |(line, below)| Cut::new(line, below, None).row();
    items(lines).map(row).all(|row| row.is_some_and(|row| row.layout != Layout::Prose))
}

/// Where the second column of a line begins, in bytes from the margin.
fn description_column(line: &Line) -> Option<usize> {
    Some(line.indent + pattern!(r"\s{2,}").find(&line.text)?.end())
}

/// An item, cut in two.
struct Cut<'a> {
    line: &'a Line,
    term: &'a str,
    summary: &'a str,
    layout: Layout,
}

impl<'a> Cut<'a> {
    /// `column` is where other rows begin their descriptions, since cobra leaves only one space
    /// after its longest name.
    fn new(line: &'a Line, below: &'a [Line], column: Option<usize>) -> Self {
        let text = line.text.as_str();
        let aligned = column.and_then(|column| column.checked_sub(line.indent + 1));
        let aligned = aligned.filter(|end| text.get(*end..=*end) == Some(" "));
        let separator = pattern!(r":?(\s+#\s|\s+[-–—:]\s+|\s{2,})|:\s|：").find(text);
        let (term, summary, layout) = match (separator, aligned) {
            (Some(found), _) if aligned.is_none_or(|end| found.start() <= end) => {
                let layout = match found.as_str().trim_matches([':', ' ']) {
                    "#" => Layout::Comment,
                    "" if found.as_str().ends_with("  ") => Layout::Columns,
                    _ => Layout::Punctuation,
                };
                (&text[..found.start()], &text[found.end()..], layout)
            }
            (_, Some(end)) => (&text[..end], &text[end..], Layout::Columns),
            _ => {
                let summary = below.first().map_or("", |line| &line.text);
                (text.trim_end_matches(':'), summary, Layout::Alone)
            }
        };
        Self { line, term, summary: summary.trim(), layout }
    }

    /// Reads `add`, `add, a`, `add (a)`, `add|a [options] <name>` or `lease grant TTL`.
    fn row(&self) -> Option<Row<'a>> {
        let Self { line, term, summary, layout } = *self;
        let paragraph = line.paragraph;
        let parts = pattern!(
            r"^([^\s,|*]+(?: [a-z][a-z0-9_-]*)*)\*?(?:(?:, ?| ?\| ?)[^\s,|]+)*(?: \([a-z][^)]*\))?(?: ((?:[<\[({.-]|[A-Z][A-Z0-9_]+\b|[A-Z]$).*))?$"
        );
        if let Some(parts) = parts.captures(term) {
            let words: Vec<&str> = parts.get(1)?.as_str().split(' ').collect();
            let arguments = parts.get(2).map_or("", |found| found.as_str());
            let is_sentence = words.len() > 1 && summary.is_empty() && arguments.is_empty();
            if is_name(words.first()?) && words.len() <= MAX_WORDS && !is_sentence {
                return Some(Row { words, arguments, summary, layout, paragraph });
            }
        }
        let word = term.split(' ').next().filter(|word| line.indent > 0 && is_name(word))?;
        let summary = line.text.split_once(word)?.1.trim();
        Some(Row { words: vec![word], arguments: "", summary, layout: Layout::Prose, paragraph })
    }
}
