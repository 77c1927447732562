//! The `stream` key: which of a program's two outputs a step reads.

use std::borrow::Cow;
use std::fmt;

use serde_json::{Value as Json, json};

use super::format::{Definitions, Node, TomlValue};
use crate::capture::Captured;

/// The output that a step reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stream {
    #[default]
    Stdout,
    Stderr,
    Both,
}

impl Stream {
    /// What a call printed on it.
    pub(crate) fn text(self, output: &Captured) -> Cow<'_, str> {
        match self {
            Self::Stdout => Cow::from(&output.stdout),
            Self::Stderr => Cow::from(&output.stderr),
            Self::Both => Cow::from(format!("{}\n{}", output.stdout, output.stderr)),
        }
    }
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
            Self::Both => "stdout or stderr",
        })
    }
}

impl TomlValue for Stream {
    fn read(node: Node<'_>) -> Option<Self> {
        match node.value.as_str() {
            Some("stdout") => Some(Self::Stdout),
            Some("stderr") => Some(Self::Stderr),
            Some("both") => Some(Self::Both),
            _ => node.expected(r#""stdout", "stderr" or "both""#),
        }
    }

    fn schema(_: &mut Definitions) -> Json {
        json!({ "type": "string", "enum": ["stdout", "stderr", "both"] })
    }
}
