//! The texts that would lead a copy of an output back to the sandbox that made it.
//!
//! A path, a generated secret or `localhost:PORT` is a sure trace. A port's bare number or the
//! sandbox's name can be in a file by chance.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::base::pattern::bytes_pattern;
use crate::config::Config;
use crate::model::{Problem, Result};
use crate::state::{Slot, SlotDir};

/// How far the text before a number is read, to see whether it is a port.
const CONTEXT_BYTES: usize = 24;
/// A shorter name is in every folder of packages.
const SHORTEST_NAME: usize = 8;
/// A text with more numbers of five digits is a table, in which a number that is neither assigned
/// nor passed to a call means nothing.
const NUMBERS_IN_A_TABLE: usize = 32;

static BEFORE_A_PORT: LazyLock<Regex> = LazyLock::new(|| {
    bytes_pattern(
        r#"(?i-u)((localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])(:|%3A)|port["']?\s*[:=]\s*["']?)$"#,
    )
});
/// How a value that a program can use begins: after a key, an operator, a call or a host's name.
static BEFORE_A_VALUE: LazyLock<Regex> =
    LazyLock::new(|| bytes_pattern(r#"(?-u)([:=(|?]|["']\s*,|(?i:listen|port))\s*["']?$"#));
/// What makes a number a fraction's digits, or that of an issue, as change logs have thousands.
static BEFORE_NO_PORT: LazyLock<Regex> = LazyLock::new(|| {
    bytes_pattern(r"(?-u)((^|[^0-9.])[0-9]+\.|#|/(bugs?|issues?|pulls?|questions)/|\bgh-)$")
});
static NUMBER: LazyLock<Regex> = LazyLock::new(|| bytes_pattern(r"(?-u)\b[0-9]{5}\b"));

/// What a text that is one sandbox's own stands for. It displays in place of that text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Trace {
    #[error("the worktree's path")]
    Path,
    #[error("the sandbox's project name")]
    Project,
    #[error("a generated secret")]
    Secret,
    #[error("one of the sandbox's ports")]
    Port,
    #[error("the sandbox's name")]
    Name,
}

/// The texts that are one sandbox's own.
pub(super) struct Traces {
    texts: BTreeMap<Vec<u8>, Trace>,
    /// Matches any of `texts`.
    any: Regex,
}

impl Traces {
    pub(super) fn of(slot: &Slot, config: &Config) -> Result<Self> {
        let mut texts = vec![(slot.name().to_string(), Trace::Name)];
        for (name, value) in SlotDir::read_env(&slot.dir.variables_file())? {
            let template = config.sandbox().env.get(&name);
            if template.is_some_and(|template| template.get_ref().constant().is_none()) {
                texts.push((value, Trace::Name));
            }
        }
        texts.retain(|(name, _)| name.len() >= SHORTEST_NAME);

        let secrets = SlotDir::read_env(&slot.dir.generated_secrets_file())?;
        texts.extend(secrets.into_values().map(|secret| (secret, Trace::Secret)));
        texts.extend(slot.record.own_ports().map(|port| (port.to_string(), Trace::Port)));
        // This is in the path of the slot's folder too.
        texts.push((slot.project().to_string(), Trace::Project));
        Self::new(&[slot.worktree(), &slot.record.git_dir], texts)
    }

    pub(super) fn new(folders: &[&Path], texts: Vec<(String, Trace)>) -> Result<Self> {
        let paths = folders.iter().flat_map(|folder| spellings(folder));
        let mut texts: BTreeMap<_, _> =
            texts.into_iter().map(|(text, trace)| (text.into_bytes(), trace)).collect();
        texts.extend(paths.map(|path| (path, Trace::Path)));
        texts.retain(|text, _| !text.is_empty());

        let escape = |text: &Vec<u8>| text.iter().map(|byte| format!(r"\x{byte:02x}")).collect();
        // The first choice that matches wins, and a doubt must not hide a sure trace.
        let mut choices: Vec<_> = texts.iter().collect();
        choices.sort_by_key(|(_, trace)| **trace == Trace::Name);
        let choices: Vec<String> = choices.into_iter().map(|(text, _)| escape(text)).collect();
        // The error of `regex` would show the secrets.
        let any = Regex::new(&format!("(?-u){}", choices.join("|")))
            .map_err(|_| Problem::new("there is too much to search for").refused())?;
        Ok(Self { texts, any })
    }

    /// Whether `text` is one of the sandbox's own.
    pub(super) fn has(&self, text: &str) -> bool {
        self.texts.contains_key(text.as_bytes())
    }

    /// How many bytes two pieces of a file must share for no trace to be missed between them.
    pub(super) fn overlap(&self) -> usize {
        self.texts.keys().map(Vec::len).max().unwrap_or(0) + CONTEXT_BYTES
    }

    /// The texts in `bytes` that may be there by chance, or the first sure trace as an error.
    pub(super) fn find_in(&self, bytes: &[u8]) -> Result<BTreeSet<String>, Trace> {
        let is_table = LazyCell::new(|| NUMBER.find_iter(bytes).nth(NUMBERS_IN_A_TABLE).is_some());
        let mut doubtful = BTreeSet::new();
        let mut start = 0;
        while let Some(found) = self.any.find_at(bytes, start) {
            // A doubtful text can have a sure one in it.
            start = found.start() + 1;
            let before = &bytes[found.start().saturating_sub(CONTEXT_BYTES)..found.start()];
            let follows_on = before.last().is_some_and(u8::is_ascii_alphanumeric);
            let goes_on = bytes.get(found.end()).is_some_and(u8::is_ascii_alphanumeric);
            let is_fraction = matches!(bytes[found.end()..], [b'.', b'0'..=b'9', ..]);

            match self.texts.get(found.as_bytes()) {
                Some(Trace::Port) if goes_on => {}
                Some(Trace::Port) if BEFORE_A_PORT.is_match(before) => return Err(Trace::Port),
                Some(Trace::Port) if follows_on || is_fraction => {}
                Some(Trace::Port) if BEFORE_NO_PORT.is_match(before) => {}
                Some(Trace::Port) if !BEFORE_A_VALUE.is_match(before) && *is_table => {}
                Some(Trace::Port | Trace::Name) | None => {
                    doubtful.insert(String::from_utf8_lossy(found.as_bytes()).into_owned());
                }
                Some(sure) => return Err(*sure),
            }
        }
        Ok(doubtful)
    }
}

/// A path as it is, in a URL, and in JSON.
fn spellings(path: &Path) -> [Vec<u8>; 6] {
    let bytes = path.as_os_str().as_encoded_bytes();
    let in_url = |plain: &[u8]| {
        let spell = |byte: &u8| match *byte {
            byte if byte.is_ascii_alphanumeric() || plain.contains(&byte) => vec![byte],
            byte => format!("%{byte:02X}").into_bytes(),
        };
        bytes.iter().flat_map(spell).collect()
    };
    let in_json = |slash: &str| {
        let spell = |unit: u16| match u8::try_from(unit) {
            Ok(b'/') => slash.to_owned(),
            Ok(byte @ (b'"' | b'\\')) => format!("\\{}", char::from(byte)),
            Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        path.to_string_lossy().encode_utf16().map(spell).collect::<String>().into_bytes()
    };
    [
        bytes.to_vec(),
        in_url(b"-._~"),
        in_url(b"-._~/"),
        in_url(b"-._~/!$&'()*+,;=:@"),
        in_json("/"),
        in_json("\\/"),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(text: &str) -> Result<usize, Trace> {
        let own = [
            ("29043", Trace::Port),
            ("hunter2hunter2", Trace::Secret),
            ("shop-search", Trace::Name),
            ("shop-search-k3x9a", Trace::Project),
        ];
        let own = own.map(|(text, trace)| (text.to_owned(), trace)).to_vec();
        let traces = Traces::new(&[Path::new("/w/my café")], own).unwrap();
        traces.find_in(text.as_bytes()).map(|doubtful| doubtful.len())
    }

    #[test]
    fn sure_traces_are_found_in_every_spelling() {
        let paths = [
            "#!/w/my café/.venv/bin/python",
            "file:///w/my%20caf%C3%A9/src",
            "?root=%2Fw%2Fmy%20caf%C3%A9",
            r#"{"root": "/w/my caf\u00e9"}"#,
            r#""\/w\/my caf\u00e9\/vendor""#,
        ];
        for text in paths {
            assert_eq!(find(text), Err(Trace::Path), "{text}");
        }
        for text in ["//localhost:29043/", "[::1]:29043", "DB_PORT=29043", r#""port": "29043""#] {
            assert_eq!(find(text), Err(Trace::Port), "{text}");
        }
        assert_eq!(find("postgres://a:hunter2hunter2@db"), Err(Trace::Secret));
        assert_eq!(find("shop-search-k3x9a_default"), Err(Trace::Project));
    }

    #[test]
    fn a_bare_number_is_a_doubt_unless_it_is_in_a_word_or_a_table() {
        assert_eq!([find("29043\n"), find("on shop-search")], [Ok(1), Ok(1)]);
        assert_eq!([find("129043"), find("sha-a29043f"), find("localhost:290431")], [Ok(0); 3]);

        let table: String = (29_000..29_100).map(|number| format!("{number},")).collect();
        assert_eq!(find(&table), Ok(0));
        assert_eq!(find(&format!("{table}localhost:29043")), Err(Trace::Port));
    }

    #[test]
    fn a_number_that_a_program_could_use_as_a_port_is_never_let_through() {
        let table: String = (10_000..10_100).map(|number| format!("{number},")).collect();
        for text in ["listen(29043)", "a=29043", "e.P||29043", "('db', 29043)", "db:29043"] {
            assert_eq!([find(text), find(&format!("{table}{text}"))], [Ok(1); 2], "{text}");
        }
        for text in ["-p 29043", "127.0.0.1.29043", "/tmp/.s.PGSQL.29043", "${P:-29043}"] {
            assert_eq!(find(text), Ok(1), "{text}");
        }
        for text in ["(#29043)", "/node/issues/29043", "/pull/29043", "M0.29043", "x=29043.5"] {
            assert_eq!(find(text), Ok(0), "{text}");
        }
    }
}
