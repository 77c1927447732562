//! The path of a command, such as `orders.add`, and command lines for a shell.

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

    pub(crate) fn join(&self, words: &[String]) -> Self {
        Self([&self.0, words].concat())
    }

    /// Whether this is `group` itself or a command somewhere below it.
    pub(crate) fn is_within(&self, group: &Self) -> bool {
        self.0.starts_with(&group.0)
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
        if words.iter().all(is_word) {
            Ok(Self(words))
        } else {
            Err(Error::NotAPath { text: text.into() })
        }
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

/// A command line as it would be pasted into a shell.
pub(crate) fn shell_line(argv: &[String]) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.join(argv.iter().map(String::as_str)).unwrap_or_else(|_| argv.join(" "))
}
