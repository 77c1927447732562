//! A help page as its usage and sections of indented lines, whichever framework drew it.

use std::ops::Range;

use super::usage::Usage;
use crate::pattern::pattern;

const TAB_WIDTH: usize = 8;

pub(super) struct Page {
    pub(super) usage: Usage,
    pub(super) sections: Vec<Section>,
    /// Whether it comes from `man`.
    pub(super) is_manual: bool,
}

/// A heading and the lines below it.
pub(super) struct Section {
    /// In lower case, without its colon. What directly follows the usage has an empty one.
    pub(super) heading: String,
    pub(super) lines: Vec<Line>,
    /// Whether the heading says that commands follow. Under any other they are known by layout.
    pub(super) announces_commands: bool,
    /// Whether it comes after the usage. What comes before is the author's prose, in the frameworks
    /// that put any there.
    pub(super) follows_usage: bool,
}

pub(super) struct Line {
    pub(super) indent: usize,
    pub(super) text: String,
    /// A number that it shares with the lines that no blank line parts it from.
    pub(super) paragraph: usize,
}

impl Line {
    /// The line's columns, which are separated by two or more spaces.
    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        pattern!(r"\s{2,}").split(&self.text)
    }

    /// The first column.
    pub(super) fn term(&self) -> &str {
        self.cells().next().unwrap_or("")
    }
}

/// Each line that begins an item, with the lines that are indented below it.
pub(super) fn items(mut lines: &[Line]) -> impl Iterator<Item = (&Line, &[Line])> {
    std::iter::from_fn(move || {
        let (first, rest) = lines.split_first()?;
        let count = rest.iter().take_while(|line| line.indent > first.indent).count();
        let (below, rest) = rest.split_at(count);
        lines = rest;
        Some((first, below))
    })
}

/// Whether a usage or an error has a word for "command".
pub(super) fn speaks_of_commands(text: &str) -> bool {
    pattern!(r"(?i)[ck]omm?and|\b(cmd|action|verb)\b|befehl|команд|命令|コマンド").is_match(text)
}

/// Whether a line is a heading, and not a sentence, that speaks of commands.
pub(super) fn announces_commands(line: &str) -> bool {
    let is_heading = pattern!(r"[:：]$|^(\S+ ){0,4}\S*[^\s.]( \(.*\))?$").is_match(line);
    let commands = pattern!(
        r"commands|^(sub)?(command|groups)|command:?$|[ck]omm?and[aeioy]|befehle|opdrachten|polecenia|команд|命令|指令|コマンド|명령"
    );
    is_heading && commands.is_match(&line.to_lowercase())
}

impl Page {
    pub(super) fn parse(text: &str) -> Self {
        let lines = plain_lines(text);
        let usage = usage_lines(&lines);
        let mut sections = sections(&lines, 0..usage.start, false);
        sections.extend(self::sections(&lines, usage.end..lines.len(), true));
        let is_manual = pattern!(r"^\s*\S+\(\d\w*\)\s").is_match(text);
        Self { usage: Usage::parse(&lines[usage]), sections, is_manual }
    }
}

/// The lines without boxes, tabs, underlining, or a margin that they all share.
fn plain_lines(text: &str) -> Vec<String> {
    // Overstriking as `man` does it, links, and the second half of `tput sgr0`.
    let text = pattern!(r".\x08|\x1b\][^\x07\x1b]*(\x07|\x1b\\)|\x1b\(B").replace_all(text, "");
    let mut lines: Vec<String> = Vec::new();
    for line in text.lines().map(|line| unboxed(&without_tabs(line))) {
        match lines.last_mut() {
            Some(heading) if pattern!(r"^(={3,}|-{3,})$").is_match(&line) => heading.push(':'),
            _ => lines.push(line),
        }
    }
    let margin = lines.iter().filter(|line| !line.is_empty()).map(|line| indent(line)).min();
    lines.iter().map(|line| line.get(margin.unwrap_or(0)..).unwrap_or("").to_owned()).collect()
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// A tab always parts two columns, so it becomes two spaces at least.
fn without_tabs(line: &str) -> String {
    let mut cells = line.split('\t');
    let mut text = cells.next().unwrap_or("").to_owned();
    for cell in cells {
        text += &" ".repeat((TAB_WIDTH - text.len() % TAB_WIDTH).max(2));
        text += cell;
    }
    text
}

/// Turns a line of one of Rich's panels, which typer uses, into what click would have printed.
fn unboxed(line: &str) -> String {
    let line = line.trim_end();
    if let Some(top) = pattern!(r"^ ?[╭┌┏╔+][─━═-]+ (.+?) [─━═-]*[╮┐┓╗+]$").captures(line)
    {
        return format!("{}:", &top[1]);
    }
    match pattern!(r"^ ?[│┃║|](.*)[│┃║|]$").captures(line) {
        Some(inside) => format!(" {}", &inside[1]).trim_end().to_owned(),
        // Rich indents the prose between panels by one, so a panel's bottom border must end its
        // section.
        None if pattern!(r"^ ?[╰└┗╚+][─━═-]+[╯┘┛╝+]$").is_match(line) => {
            ":".into()
        }
        None => line.to_owned(),
    }
}

/// Whether a line begins with `Usage:`, or the like.
pub(super) fn is_usage_label(line: &str) -> bool {
    pattern!(
        r"(?i)^\s{0,3}(usage|synopsis|utilisation|verwendung|aufruf|uso|использование|用法|使い方)\s?([:：]|$)"
    )
    .is_match(line)
}

/// Which lines are the usage. A page that has none gives the empty range at its start.
fn usage_lines(lines: &[String]) -> Range<usize> {
    let written = || lines.iter().enumerate().filter(|(_, line)| !line.is_empty());
    let Some(first) = written().next() else { return 0..0 };
    // Where prose comes first it may have a `Usage:` of its own, so the last one counts.
    let labelled = || written().rfind(|(_, line)| is_usage_label(line) && indent(line) < 2);
    let has_placeholders = |line: &str| pattern!(r"^\S.* [\[<].*([^.]|\.\.\.)$").is_match(line);
    let unlabelled = || written().take(4).find(|(_, line)| has_placeholders(line));
    let (start, line) = match is_usage_label(first.1) {
        true => first,
        false => labelled().or_else(unlabelled).unwrap_or(first),
    };
    let begins_list =
        |line: &str| announces_commands(line) && pattern!(r"[:：]$|^[A-Z][a-z ]*$").is_match(line);
    if begins_list(line) {
        return 0..0;
    }

    let mut program = Usage::without_label(line).split(' ').next().filter(|word| !word.is_empty());
    let mut end = start + 1;
    for (number, line) in written().skip_while(|(number, _)| *number <= start) {
        let word = Usage::without_label(line).split(' ').next();
        let is_row = pattern!(r"^ +[a-z][\w-]*(  | - )").is_match(line);
        let continues = match program {
            None => !line.ends_with(':') && !begins_list(line),
            Some(_) if word == program => number == end || indent(line) > 0,
            Some(_) => number == end && indent(line) > 0 && !is_row && !line.ends_with(':'),
        };
        if !continues {
            break;
        }
        program = program.or(word);
        end = number + 1;
    }
    start..end
}

fn sections(lines: &[String], range: Range<usize>, follows_usage: bool) -> Vec<Section> {
    let section = |heading: &str| Section {
        heading: heading.trim_end_matches([':', '：', ' ']).to_lowercase(),
        lines: Vec::new(),
        announces_commands: announces_commands(heading),
        follows_usage,
    };
    let mut sections = Vec::new();
    let mut current = section("");
    // Whether the current section is a list of commands that starts at the margin, as kingpin's.
    let mut is_at_margin = false;
    let mut paragraph = range.start;
    for (number, text) in range.clone().zip(&lines[range]) {
        if text.is_empty() {
            paragraph = number + 1;
            continue;
        }
        let line = Line { indent: indent(text), text: text.trim_start().to_owned(), paragraph };
        let begins_paragraph = paragraph == number;
        let is_title = text.ends_with([':', '：'])
            || pattern!(r"^[A-Z][A-Z ]+$").is_match(text)
            || (begins_paragraph && pattern!(r"^[A-Z][a-z]*( \w+){0,3}( \(.*\))?$").is_match(text));

        if line.indent > 0 {
            is_at_margin &= !current.lines.is_empty();
            current.lines.push(line);
        } else if let Some(list) = pattern!(r"^([^:]{1,30}): ([\w, -]+)$").captures(text)
            && announces_commands(&list[1])
        {
            sections.push(std::mem::replace(&mut current, section(&list[1])));
            let names = list[2].split([',', ' ']).filter(|name| !name.is_empty());
            let text = names.flat_map(|name| [name, ","]).collect();
            current.lines.push(Line { text, ..line });
            is_at_margin = false;
        } else if is_title || (begins_paragraph && !is_at_margin) {
            sections.push(std::mem::replace(&mut current, section(text)));
            is_at_margin = is_title && current.announces_commands;
        } else if is_at_margin {
            current.lines.push(line);
        }
        // Any other line is prose, or a line break in a description, which cobra prints as it is.
    }
    sections.push(current);
    sections.retain(|section| !section.lines.is_empty());
    sections
}
