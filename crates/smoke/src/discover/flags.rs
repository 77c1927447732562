//! Which flags a help page lists. One that a description merely mentions does not count.

use std::collections::BTreeSet;

use super::page::{Line, Page, items};
use crate::pattern::pattern;

/// The deepest indentation of a row of options. Wrapped descriptions are indented further.
const MAX_ROW_INDENT: usize = 8;

/// The flags in the rows of options, in their aliases and in the usage.
pub(super) fn listed(page: &Page) -> BTreeSet<String> {
    let lines = || page.sections.iter().flat_map(|section| &section.lines);
    let aliases =
        lines().flat_map(|line| pattern!(r"\[(short )?alias(es)?: [^\]]*").find_iter(&line.text));
    let specs = lines().flat_map(specs).chain(aliases.map(|found| found.as_str()));
    specs.chain(page.usage.forms.iter().map(String::as_str)).flat_map(flags_in).collect()
}

/// The flags that their descriptions call required, each by its longest name.
pub(super) fn required(page: &Page) -> Vec<String> {
    let is_marked = |line: &Line| pattern!(r"(?i)[\[(; ]required[\])]").is_match(&line.text);
    let is_row = |line: &Line| specs(line).next().is_some();
    let mut flags = Vec::new();
    for section in &page.sections {
        for row in section.lines.chunk_by(|_, next| !is_row(next)) {
            if let Some((first, below)) = items(row).next()
                && (is_marked(first) || below.iter().any(is_marked))
            {
                flags.extend(specs(first).flat_map(flags_in).max_by_key(String::len));
            }
        }
    }
    flags
}

fn flags_in(spec: &str) -> Vec<String> {
    let mut flags = Vec::new();
    for found in
        pattern!(r"(?:^|[\s,|/\[(<])(--?)(\[no-\])?([\w?][\w-]*(?:\.[\w-]+)*)").captures_iter(spec)
    {
        flags.push(format!("{}{}", &found[1], &found[3]));
        flags.extend(found.get(2).map(|_| format!("--no-{}", &found[3])));
    }
    flags
}

/// The columns of a row that spell flags: one for most frameworks, up to four for typer.
fn specs(line: &Line) -> impl Iterator<Item = &str> {
    // typer and CLI11 put a flag that has only one form in a later column.
    let is_row = line.indent <= MAX_ROW_INDENT
        || pattern!(r"^-\w(\s{2,}|$)|^--[\w-]+( [A-Z]\S*)*\s{2,}").is_match(&line.text);
    let cells = line.cells().skip_while(|cell| *cell == "*");
    cells.take_while(move |cell| is_row && cell.trim_start_matches('[').starts_with('-'))
}
