//! Which words a help page offers as subcommands. It goes by layout, since wording varies.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::Answer;
use super::page::{Line, Page, Section, announces_commands, items, speaks_of_commands};
use super::rows::{Layout, Row, is_name, rows};
use super::usage::without_optional;
use crate::CommandPath;
use crate::pattern::pattern;

/// The most commands that the alternatives in one form of a usage may stand for.
const MAX_ALTERNATIVES: usize = 1000;

/// What the page seems to offer as a subcommand.
#[derive(Debug, Default)]
pub(super) struct Candidate {
    pub(super) words: Vec<String>,
    pub(super) summary: String,
    /// The arguments that its row shows.
    pub(super) arguments: String,
    pub(super) evidence: Evidence,
    /// Whether the words after the first may be its arguments instead, as in `get key`.
    pub(super) may_be_shorter: bool,
    /// Whether other rows mark their arguments, so that a bare word is probably none.
    pub(super) is_among_marked: bool,
    /// Whether its help is `help WORD`. Thor would run the command, with `--help` as an argument.
    pub(super) needs_help_command: bool,
    pub(super) paragraph: usize,
}

/// How clearly a page says that a word is a command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Evidence {
    /// It may as well begin a sentence.
    Weak,
    /// It is in a table that may be one of commands.
    Likely,
    /// It says so outright. Any other word must show a help page of its own.
    #[default]
    Certain,
}

/// The candidates on the page of the command at `path`.
pub(super) fn candidates(
    answer: &Answer,
    program: &[String],
    path: &CommandPath,
) -> Vec<Candidate> {
    let page = &answer.page;
    let usage = page.usage.text();
    let mut prefixes: Vec<&str> = usage.split(' ').take(1).collect();
    for word in program.iter().chain(path.words()) {
        let file = word.rsplit('/').next().unwrap_or(word);
        prefixes.extend([word, file, file.split('.').next().unwrap_or(file)]);
    }
    let reader = Reader { page, usage: &usage, prefixes, is_top: *path == CommandPath::ROOT };

    let mut found = reader.of_argparse();
    if found.is_empty() && (reader.is_top || !reader.is_of_a_leaf()) {
        found = reader.under_headings();
    }
    if !any_is_certain(&found) && reader.is_top {
        found.extend(reader.of_first_positional().unwrap_or_else(|| reader.in_usage()));
    }
    if found.is_empty() && !reader.is_of_a_leaf() {
        found = reader.in_description(path);
    }
    if !found.is_empty() && reader.is_top {
        found.extend(reader.in_advice(&answer.text));
    }
    let mut seen = BTreeSet::new();
    let name = usage.split(' ').next();
    let is_example =
        |words: &[String]| words.len() > 1 && words.first().map(String::as_str) == name;
    found.retain(|candidate| !is_example(&candidate.words) && seen.insert(candidate.words.clone()));

    // A word that begins several rows is a group.
    let mut count = BTreeMap::<String, usize>::new();
    for first in found.iter().filter_map(|candidate| candidate.words.first()) {
        *count.entry(first.clone()).or_default() += 1;
    }
    let marks_arguments = found.iter().any(|candidate| !candidate.arguments.is_empty());
    for candidate in &mut found {
        let is_alone = candidate.words.first().and_then(|first| count.get(first)) == Some(&1);
        candidate.may_be_shorter = is_alone && candidate.words.len() > 1;
        candidate.is_among_marked = marks_arguments;
    }
    found
}

struct Reader<'a> {
    page: &'a Page,
    usage: &'a str,
    /// The names of the program and of the group, with which a row may begin.
    prefixes: Vec<&'a str>,
    /// Whether it is the program's first page, which is taken to be a group's.
    is_top: bool,
}

impl Reader<'_> {
    /// The subcommands on a page of argparse.
    ///
    /// argparse ends the usage of a group with `{a,b} ...` or `METAVAR ...`, and lists the commands
    /// that have a description one step deeper than that word's own row.
    fn of_argparse(&self) -> Vec<Candidate> {
        let before = self.usage.split_once(" ... ").map(|(before, _)| before);
        let Some(before) = before.or(self.usage.strip_suffix(" ...")) else { return Vec::new() };
        let metavar = before.rsplit(' ').next().unwrap_or("");

        let mut described = Vec::new();
        let mut takes_the_rest = false;
        for section in &self.page.sections {
            let is_metavar = |line: &Line| line.indent == 2 && before.ends_with(line.term());
            let Some(row) = section.lines.iter().position(is_metavar) else { continue };
            let below = &section.lines[row + 1..];
            let end = below.iter().take_while(|line| line.indent > 2).count();
            // The description of that word may go on for some lines.
            let start = below[..end].iter().take_while(|line| line.indent != 4).count();
            let listed = rows(&below[start..end], &[]);
            described.extend(listed.iter().map(|row| candidate(row, Evidence::Certain)));
            takes_the_rest |= end < below.len();
        }

        // A choice followed by a REMAINDER argument has the same usage, and would swallow `--help`.
        if described.is_empty() && takes_the_rest && !self.is_top {
            return described;
        }
        let lines = self.page.sections.iter().flat_map(|section| &section.lines);
        let aliases = lines.filter_map(|line| line.term().split_once(" (")?.1.split_once(')'));
        let aliases: BTreeSet<&str> = aliases.flat_map(|(list, _)| list.split(", ")).collect();
        let choices = metavar.strip_prefix('{').and_then(|choices| choices.strip_suffix('}'));
        let names = choices.into_iter().flat_map(|choices| choices.split(','));
        described.extend(
            names
                .filter(|name| is_name(name) && !aliases.contains(name))
                .map(|name| Candidate { words: vec![name.into()], ..Candidate::default() }),
        );
        described
    }

    /// The choices of argparse's first positional argument, if they are words: `{get,set}`.
    fn of_first_positional(&self) -> Option<Vec<Candidate>> {
        let mut terms = self.page.sections.iter().filter_map(|s| s.lines.first().map(Line::term));
        let choices = terms.find(|term| term.starts_with('{'))?;
        let (_, arguments) = self.usage.rsplit_once(choices)?;
        let candidate = |name: &str| Candidate {
            words: vec![name.into()],
            arguments: arguments.into(),
            ..Candidate::default()
        };
        Some(alternatives(choices)?.into_iter().map(candidate).collect())
    }

    /// The subcommands that a description lists under a heading of its own, as `- add: Text`.
    /// Prose proves little, so the usage must spell each of them out too.
    fn in_description(&self, path: &CommandPath) -> Vec<Candidate> {
        let is_heading = |line: &Line| line.text.ends_with(':') && announces_commands(&line.text);
        let sections = self.page.sections.iter();
        let lines = sections.flat_map(|s| s.lines.iter().skip_while(|line| !is_heading(line)));
        let candidate = |line: &Line| {
            let row = pattern!(r"^(?:[-*] )?(\w[\w-]*)(?:: | - |  )(.*)").captures(&line.text)?;
            Some(Candidate {
                words: vec![row[1].into()],
                summary: row[2].trim().into(),
                arguments: self.page.usage.arguments(path.child(&row[1]).words())?.into(),
                ..Candidate::default()
            })
        };
        lines.filter_map(candidate).collect()
    }

    /// Whether this is a manual page, or documents the last word of its usage as an argument. It
    /// matters for `exec [COMMAND]...`, which would run any word that it was asked about.
    fn is_of_a_leaf(&self) -> bool {
        let bare = |word: &str| word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        let last = bare(self.usage.rsplit(' ').next().unwrap_or(""));
        let documents_last = |section: &Section| {
            let is_argument =
                |row: &&Line| section.heading == "arguments" || row.text.starts_with(['<', '[']);
            let mut terms =
                section.lines.iter().filter(is_argument).flat_map(|row| row.cells().take(2));
            !last.is_empty() && terms.any(|term| bare(term) == last)
        };
        self.page.is_manual || self.page.sections.iter().any(documents_last)
    }

    /// The subcommands that a page lists under headings such as `Commands:`.
    fn under_headings(&self) -> Vec<Candidate> {
        let mut found = self.in_sections(true);
        // Some templates end with the usage. In any other, what comes before it is prose.
        let ends_with_usage = !self.page.sections.iter().any(|section| section.follows_usage);
        if ends_with_usage || (self.is_top && !any_is_certain(&found)) {
            found.extend(self.in_sections(false));
        }
        found
    }

    /// The subcommands in the sections after the usage, or in those before it.
    fn in_sections(&self, follows_usage: bool) -> Vec<Candidate> {
        let sections = self.page.sections.iter().filter(|s| s.follows_usage == follows_usage);
        let lists: Vec<_> = sections
            .filter(|section| !is_prose(section))
            .map(|section| (section, rows(&section.lines, &self.prefixes)))
            .filter(|(_, rows)| !rows.is_empty())
            .collect();
        let any_is_announced = lists.iter().any(|(section, _)| section.announces_commands);
        let says_group = speaks_of_commands(self.usage)
            || lists.iter().flat_map(|(_, rows)| rows).any(is_generated_help);
        let is_group = says_group || self.is_top;
        let may_be_group =
            self.is_top || (follows_usage && (says_group || self.ends_with_placeholder()));

        let mut found = Vec::new();
        for (section, rows) in &lists {
            let is_description = match section.heading.as_str() {
                "" => any_is_announced || opening(rows).len() < 2,
                "help" => !self.is_top,
                _ => any_is_announced && !follows_usage,
            };
            let is_described = rows.iter().any(|row| !row.summary.is_empty());
            let is_certain = if section.announces_commands {
                is_group
            } else if may_be_group
                && !is_description
                && is_table(rows)
                && (is_group || is_described)
            {
                says_group && self.is_top && !any_is_announced
            } else {
                continue;
            };
            let evidence = if is_certain { Evidence::Certain } else { Evidence::Likely };
            found.extend(in_list(rows, evidence, is_group));
        }
        found
    }

    /// Whether the usage ends as a group's does, even if its author has renamed `COMMAND`.
    fn ends_with_placeholder(&self) -> bool {
        pattern!(r"(<[^<>]+>|\[[^\[\]]+\](\.\.\.)?)$").is_match(self.usage)
            && !pattern!(r"(?i)(flags|options)\W+$").is_match(self.usage)
    }

    /// The commands that no list has, but a line such as `Use "shop options" for more`.
    fn in_advice(&self, text: &str) -> impl Iterator<Item = Candidate> {
        let advice =
            pattern!(r#"(?m)^(?:Use|Run) ["'`](\S+) ([a-z][a-z-]*)["'`] "#).captures_iter(text);
        let own = advice.filter(|found| self.prefixes.contains(&&found[1]) && &found[2] != "help");
        own.map(|found| Candidate {
            words: vec![found[2].to_owned()],
            paragraph: usize::MAX,
            ..Candidate::default()
        })
    }

    /// The words that a usage spells out, as docopt's does: `shop order (add|rm) <id>`.
    fn in_usage(&self) -> Vec<Candidate> {
        let mut found = Vec::new();
        for form in &self.page.usage.forms {
            let form = without_optional(form).replace(" | ", "|");
            let tokens = form.split_whitespace().skip(1);
            let mut tokens = tokens.skip_while(|token| self.prefixes.contains(token)).peekable();
            let mut paths = vec![Vec::new()];
            while let Some(names) = tokens.peek().and_then(|token| alternatives(token))
                && paths.len() * names.len() <= MAX_ALTERNATIVES
            {
                let longer = |path: &Vec<String>| -> Vec<Vec<String>> {
                    names.iter().map(|name| [path, &[(*name).to_owned()][..]].concat()).collect()
                };
                paths = paths.iter().flat_map(longer).collect();
                tokens.next();
            }
            let arguments = tokens.collect::<Vec<_>>().join(" ");
            found.extend(paths.into_iter().filter(|words| !words.is_empty()).map(|words| {
                let arguments = arguments.clone();
                Candidate { words, arguments, ..Candidate::default() }
            }));
        }
        // One word alone is an argument, as in argparse's `usage: wc [-h] file`.
        if found.len() < 2 { Vec::new() } else { found }
    }
}

/// The candidates in one list. After a blank line the list may go on, or a note may follow it.
fn in_list(rows: &[Row<'_>], evidence: Evidence, is_group: bool) -> Vec<Candidate> {
    let Some(first) = rows.first() else { return Vec::new() };
    let is_thors = rows.iter().any(|row| row.layout == Layout::Comment && is_generated_help(row));
    let mut found = Vec::new();
    for row in rows.iter().filter(|row| !is_generated_help(row)) {
        let is_in_opening = row.paragraph == first.paragraph;
        let evidence = match row.layout {
            Layout::Prose if is_in_opening && is_group => Evidence::Weak,
            Layout::Prose => continue,
            layout if is_in_opening || layout == first.layout => evidence,
            _ => Evidence::Weak,
        };
        found.push(Candidate { needs_help_command: is_thors, ..candidate(row, evidence) });
    }
    found
}

/// The rows up to the first blank line.
fn opening<'a>(rows: &'a [Row<'a>]) -> &'a [Row<'a>] {
    rows.chunk_by(|a, b| a.paragraph == b.paragraph).next().unwrap_or_default()
}

fn any_is_certain(found: &[Candidate]) -> bool {
    found.iter().any(|candidate| candidate.evidence == Evidence::Certain)
}

/// The names in `add`, `(add|rm)` or `{add,rm}`.
fn alternatives(token: &str) -> Option<Vec<&str>> {
    let list = token.trim_matches(['(', ')', '{', '}', '<', '>']);
    let names: Vec<&str> = list.split(['|', ',']).collect();
    let is_literal = |name: &&str| is_name(name) && !name.contains(char::is_uppercase);
    (names.iter().all(is_literal) && (names.len() > 1 || list == token)).then_some(names)
}

fn candidate(row: &Row<'_>, evidence: Evidence) -> Candidate {
    Candidate {
        words: row.words.iter().map(|word| (*word).to_owned()).collect(),
        summary: row.summary.to_owned(),
        arguments: row.arguments.to_owned(),
        evidence,

        paragraph: row.paragraph,
        ..Candidate::default()
    }
}

/// Whether a section holds something other than commands, such as options or examples.
fn is_prose(section: &Section) -> bool {
    let other = pattern!(
        r"^(name|version|description|notes?|values|authors?|copyright)$|(arguments|args|parameters|positionals)$|^(global )?(options|flags)$|alias|example|help topics|related|see also|learn more|^environment( variables)?$|^exit"
    );
    let mut opening =
        section.lines.chunk_by(|a, b| a.paragraph == b.paragraph).take(1).flat_map(items);
    let has_flags = opening.any(|(line, _)| line.text.starts_with(['-', '*']));
    other.is_match(&section.heading) || (!section.announces_commands && has_flags)
}

/// Whether a list opens with rows that are neither sentences nor about the likes of `FILE`.
fn is_table(rows: &[Row<'_>]) -> bool {
    let is_placeholder = |word: &&str| pattern!(r"^[A-Z][A-Z0-9_]+$").is_match(word);
    let is_other =
        |row: &Row<'_>| row.layout == Layout::Prose || row.words.iter().any(is_placeholder);
    !opening(rows).iter().any(is_other)
}

/// The `help` command that a framework adds to a group.
fn is_generated_help(row: &Row<'_>) -> bool {
    let wording = pattern!(
        r"(?i)^($|print this|help about any|shows a list of commands|show help\.$|displays? help (for|information)|print detailed help for another)"
    );
    row.words == ["help"] && (row.layout == Layout::Comment || wording.is_match(row.summary))
}
