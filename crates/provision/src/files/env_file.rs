//! berth's two kinds of edit to an env file. Both can be taken back, whatever else the user has
//! changed in the file since.

use std::path::Path;

use serde::{Deserialize, Serialize};

const BEGIN: &str = "# >>> berth: aims plain `docker compose` at this worktree's sandbox >>>";
const END: &str = "# <<< berth <<<";
const BYTE_ORDER_MARK: char = '\u{feff}';

/// One piece of text replaced in one variable, such as `localhost:5432` by `localhost:10020`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Substitution {
    pub(crate) variable: String,
    pub(crate) from: String,
    pub(crate) to: String,
}

/// Whether a file's name says that it holds variables.
pub(crate) fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(".env") || name.ends_with(".env")
}

impl Substitution {
    /// Each assignment of an env file, with its value as it is written and as it is meant.
    pub(crate) fn assignments(text: &str) -> Vec<(detect::dotenv::Entry, &str)> {
        let body = text.trim_start_matches(BYTE_ORDER_MARK);
        let skipped = text.len() - body.len();
        // A file that needs the shell's variables still has its assignments in the same places.
        let entries = detect::dotenv::parse(body, |_| None)
            .or_else(|_| detect::dotenv::parse(body, |_| Some("x".to_owned())));
        let place = |mut entry: detect::dotenv::Entry| {
            entry.span = entry.span.start + skipped..entry.span.end + skipped;
            let written = text.get(entry.span.clone())?;
            Some((entry, written))
        };
        entries.unwrap_or_default().into_iter().filter_map(place).collect()
    }

    pub(crate) fn apply(text: &str, substitutions: &[Self]) -> String {
        edit(text, substitutions, |each| (&each.from, &each.to))
    }

    pub(crate) fn undo(text: &str, substitutions: &[Self]) -> String {
        edit(text, substitutions, |each| (&each.to, &each.from))
    }

    /// `value` with `from` replaced wherever it is not part of a longer address or number.
    pub(crate) fn replace(value: &str, from: &str, to: &str) -> String {
        let (mut edited, mut done) = (String::new(), 0);
        for (start, _) in value.match_indices(from) {
            let (before, after) = (&value[..start], &value[start + from.len()..]);
            let continued = after.starts_with(|c: char| c.is_alphanumeric() || c == '_')
                || after.starts_with([':', '.']) && !from.ends_with(|c: char| c.is_ascii_digit());
            if !continued && (from.starts_with(':') || !before.ends_with(char::is_alphanumeric)) {
                edited = edited + &value[done..start] + to;
                done = start + from.len();
            }
        }
        edited + &value[done..]
    }
}

fn edit(
    text: &str,
    substitutions: &[Substitution],
    direction: impl Fn(&Substitution) -> (&str, &str),
) -> String {
    let mut edited = text.to_owned();
    if substitutions.is_empty() {
        return edited;
    }
    for (entry, written) in Substitution::assignments(text).into_iter().rev() {
        let own = substitutions.iter().filter(|each| each.variable == entry.key);
        let value = own
            .map(&direction)
            .fold(written.to_owned(), |value, (from, to)| Substitution::replace(&value, from, to));
        edited.replace_range(entry.span, &value);
    }
    edited
}

/// `text` with a marked block of `lines` at its end, where they beat earlier assignments.
pub(crate) fn with_block(text: &str, lines: &str) -> String {
    let block = format!("\n{BEGIN}\n{lines}{END}\n");
    text.to_owned() + &if text.contains("\r\n") { block.replace('\n', "\r\n") } else { block }
}

/// `text` as it was before [`with_block`], with whatever has been added after the block.
pub(crate) fn without_block(text: &str) -> String {
    let parts = text.split_once(BEGIN).and_then(|(a, rest)| Some((a, rest.split_once(END)?.1)));
    let Some((before, after)) = parts else { return text.to_owned() };
    let newline = if after.starts_with("\r\n") { "\r\n" } else { "\n" };
    let kept = before.strip_suffix(newline).unwrap_or(before);
    let added = after.strip_prefix(newline).unwrap_or(after);
    let joint =
        if added.is_empty() || kept.is_empty() || kept.ends_with('\n') { "" } else { newline };
    [kept, joint, &without_block(added)].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn substitution(variable: &str, from: &str, to: &str) -> Substitution {
        Substitution { variable: variable.into(), from: from.into(), to: to.into() }
    }

    #[test]
    fn the_block_comes_out_without_a_trace() {
        for text in ["", "A=1", "A=1\n", "A=1\r\n", "A=1\r\nB=2", "\u{feff}A=1\n\n"] {
            assert_eq!(without_block(&with_block(text, "X=y\n")), text);
        }
        assert_eq!(without_block(&(with_block("A=1", "X=y\n") + "B=2\n")), "A=1\nB=2\n");
    }

    #[test]
    fn substitutions_touch_one_variable_and_come_out_again() {
        let substitutions = [
            substitution("URL", "localhost:80", "localhost:10000"),
            substitution("SITE", "://localhost", "://localhost:10000"),
            substitution("PORT", "5432", "10001"),
        ];
        let text = "\u{feff}URL='a://localhost:80/,localhost:8080' # localhost:80\r\n\
                    OTHER=localhost:80\r\nSITE=http://localhost/,http://localhost:3\r\nPORT=5432";
        let applied = Substitution::apply(text, &substitutions);
        assert_eq!(
            applied,
            "\u{feff}URL='a://localhost:10000/,localhost:8080' # localhost:80\r\n\
             OTHER=localhost:80\r\nSITE=http://localhost:10000/,http://localhost:3\r\nPORT=10001"
        );
        assert_eq!(Substitution::undo(&applied, &substitutions), text);
        let edited = applied.replace("a://", "b://");
        assert_eq!(Substitution::undo(&edited, &substitutions), text.replace("a://", "b://"));
    }
}
