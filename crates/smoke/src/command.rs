use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::Error;

/// The words that lead to a command, written with dots: `orders.add`. A dot in a word is `\.`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CommandPath(Vec<String>);

impl CommandPath {
    pub(crate) const ROOT: Self = Self(Vec::new());

    /// The words as they are typed after the program's name.
    pub fn words(&self) -> &[String] {
        &self.0
    }

    pub(crate) fn child(&self, word: &str) -> Self {
        Self(self.0.iter().cloned().chain([word.to_owned()]).collect())
    }

    /// Whether this is `group` itself or a command somewhere below it.
    pub(crate) fn is_within(&self, group: &Self) -> bool {
        self.0.starts_with(&group.0)
    }
}

/// Lets a map of paths be asked about the first words of a command line.
impl std::borrow::Borrow<[String]> for CommandPath {
    fn borrow(&self) -> &[String] {
        &self.0
    }
}

impl FromStr for CommandPath {
    type Err = Error;

    /// Reads `orders.add`, or `orders add`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let words: Vec<String> =
            text.replace("\\.", "\0").split(['.', ' ']).map(|w| w.replace('\0', ".")).collect();
        let is_word = |word: &String| {
            !word.is_empty() && !word.starts_with('-') && !word.contains(char::is_control)
        };
        if words.iter().all(is_word) { Ok(Self(words)) } else { Err(Error::NotAPath(text.into())) }
    }
}

impl fmt::Display for CommandPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = self.0.iter().map(|word| word.replace('.', "\\.")).collect();
        f.pad(&words.join("."))
    }
}

impl Serialize for CommandPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What may be done with a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Category {
    /// Only reads.
    Safe,
    /// Writes, and is run only against a proven sandbox.
    WriteSandbox,
    /// Is never run.
    Dangerous,
}

impl Category {
    pub(crate) const ALL: [Self; 3] = [Self::Safe, Self::WriteSandbox, Self::Dangerous];

    /// The name of its table in `smoke.toml`.
    pub(crate) fn table(self) -> &'static str {
        match self {
            Self::Safe => "safe",
            Self::WriteSandbox => "write_sandbox",
            Self::Dangerous => "dangerous",
        }
    }
}

impl FromStr for Category {
    type Err = Error;

    /// Reads `WRITE_SANDBOX`, `write_sandbox` or `write-sandbox`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.to_lowercase().replace('-', "_");
        let found = Self::ALL.into_iter().find(|category| category.table() == name);
        found.ok_or_else(|| Error::NotACategory(text.into()))
    }
}

impl fmt::Display for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.table().to_uppercase())
    }
}

/// A command line as it would be pasted into a shell.
pub(crate) fn shell_line(argv: &[String]) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.join(argv.iter().map(String::as_str)).unwrap_or_else(|_| argv.join(" "))
}
