//! Compose's dialect of `.env` files, read and written.
//!
//! ```
//! use detect::dotenv;
//!
//! let secret = "it's \"$5\" # or\nless\\";
//! let entries = dotenv::parse(&dotenv::line("PRICE", secret), |_| None)?;
//! assert_eq!(entries[0].value, secret);
//! # Ok::<(), detect::Error>(())
//! ```

mod scan;
mod unquote;
mod write;

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;

use crate::template::{self, Lookup, Reference};
use crate::text::{self, Wanted};
use crate::value::Hidden;
use crate::{ErrorKind, Limit, Location, Result};
use scan::Scanner;
pub use write::{line, quote};

/// One assignment. `Debug` hides the value.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The variable.
    pub key: String,
    /// Its value, with quotes, escapes and references resolved.
    pub value: String,
    /// The line of the key, counted from 1.
    pub line: usize,
    /// The bytes of the value as written, quotes included. For a bare `KEY`, which takes its value
    /// from the lookup, an empty range at the end of the key.
    pub span: Range<usize>,
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("key", &self.key)
            .field("value", &Hidden)
            .field("line", &self.line)
            .field("span", &self.span)
            .finish()
    }
}

/// The assignments in `text`, in order. Of two with one key, Compose takes the last.
///
/// A reference to a variable asks `lookup` first and earlier lines second. A bare `KEY` asks
/// `lookup`, and is left out if that has nothing. As in Compose, a line break inside quotes is kept
/// as it is, carriage return included.
///
/// # Errors
///
/// A malformed line, a required variable without a value, or a [`Limit`]. None quotes the text.
pub fn parse(text: &str, lookup: impl Fn(&str) -> Option<String>) -> Result<Vec<Entry>> {
    evaluate(text, Path::new(""), &lookup, &|_| None)?.demand_variables()
}

/// Like [`parse`], for a file. Spans count bytes of its text after any byte-order mark.
///
/// # Errors
///
/// Those of [`parse`], and a file that is missing or unreadable.
pub fn read(path: impl AsRef<Path>, lookup: impl Fn(&str) -> Option<String>) -> Result<Vec<Entry>> {
    let path = path.as_ref();
    let text = Wanted::new(path).decode(text::read_bounded(path))?;
    evaluate(&text, path, &lookup, &|_| None)?.demand_variables()
}

/// An env file's assignments, and the required variables that it lacked.
#[derive(Default)]
pub(crate) struct Evaluated {
    pub(crate) entries: Vec<Entry>,
    pub(crate) unmet: Vec<(String, Location)>,
}

impl Evaluated {
    fn demand_variables(self) -> Result<Vec<Entry>> {
        match self.unmet.into_iter().next() {
            Some((name, at)) => Err(ErrorKind::RequiredVariable { name }.at(at)),
            None => Ok(self.entries),
        }
    }
}

/// References ask `above`, then the file's earlier lines, then `beneath`: the files before it.
pub(crate) fn evaluate(
    text: &str,
    file: &Path,
    above: Lookup<'_>,
    beneath: Lookup<'_>,
) -> Result<Evaluated> {
    let mut out = Evaluated::default();
    let mut latest: HashMap<&str, usize> = HashMap::new();
    let mut size = 0;
    let mut scanner = Scanner::new(text, file);
    while let Some(statement) = scanner.statement()? {
        let (key, line) = (statement.key, statement.line);
        let at = || Location::new(file, line, 1);
        let value = match statement.value {
            None => above(key),
            Some(scan::Raw::Literal(value)) => Some(value),
            Some(scan::Raw::Template(template)) => {
                let earlier = |name: &str| Some(out.entries[*latest.get(name)?].value.clone());
                let lookup =
                    |name: &str| above(name).or_else(|| earlier(name)).or_else(|| beneath(name));
                let expansion = template::expand(&template, &lookup).map_err(|l| l.at(at()))?;
                if expansion.malformed {
                    let message = format!("this value {}", template::MALFORMED);
                    return Err(ErrorKind::Syntax(message).at(at()));
                }
                let unmet = expansion.references.into_iter().filter(Reference::is_unmet);
                out.unmet.extend(unmet.map(|reference| (reference.name, at())));
                Some(expansion.text)
            }
        };
        let Some(value) = value else { continue };
        size += value.len();
        Limit::Substitution.check(size).map_err(|limit| limit.at(at()))?;
        latest.insert(key, out.entries.len());
        out.entries.push(Entry { key: key.to_owned(), value, line, span: statement.span });
    }
    Ok(out)
}

/// The assignments of a `format: raw` file, where nothing is quoted or substituted.
pub(crate) fn evaluate_raw(text: &str, above: Lookup<'_>) -> Evaluated {
    let mut entries = Vec::new();
    let mut offset = 0;
    for (index, whole) in text.split_inclusive('\n').enumerate() {
        let content = whole.lines().next().unwrap_or_default();
        let end = offset + content.len();
        offset += whole.len();
        let (key, value, length) = match content.trim_start() {
            blank if blank.is_empty() || blank.starts_with('#') => continue,
            statement => match statement.split_once('=') {
                Some((key, value)) => (key, Some(value.to_owned()), value.len()),
                None => (statement, above(statement), 0),
            },
        };
        let (key, line, span) = (key.to_owned(), index + 1, end - length..end);
        entries.extend(value.map(|value| Entry { key, value, line, span }));
    }
    Evaluated { entries, unmet: Vec::new() }
}
