//! Values of `[sandbox.env]`, which may name things that only a slot knows.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::pattern::pattern;
use crate::model::Result;

/// Matches a [`Placeholder`]. Any other text in braces, such as JSON, is plain text.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\{(?:port\.([\w.-]+?)(?::([0-9]{1,5}))?|(name|project|slot)|(host|url)\.([\w.-]+))\}")
});

/// A value in which `{port.web}`, `{host.web}`, `{url.web}`, `{name}`, `{project}` and `{slot}` are filled in.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "String", extend("type" = ["string", "integer", "boolean"]))]
pub(crate) struct Template(String);

/// A part of a [`Template`] that each sandbox fills in with a value of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placeholder<'a> {
    /// `{port.web}` or `{port.web:443}`: a service's, or a `[sandbox.ports]` variable's.
    Port { of: &'a str, target: Option<u32> },
    /// `{host.web}`: the name under which `berth serve` offers a service or a process.
    Host { of: &'a str },
    /// `{url.web}`: its URL there.
    Url { of: &'a str },
    /// `{name}`: the sandbox's name.
    Name,
    /// `{project}`: its Compose project name.
    Project,
    /// `{slot}`: its number in the registry.
    Slot,
}

impl Template {
    /// The value as it is written.
    pub(crate) fn text(&self) -> &str {
        &self.0
    }

    /// The value, if it is the same in every slot.
    pub(crate) fn constant(&self) -> Option<&str> {
        self.render(|_| Err(())).is_ok().then_some(&self.0)
    }

    /// The value with each placeholder replaced by what `fill` returns for it.
    pub(crate) fn render<E>(
        &self,
        fill: impl Fn(Placeholder<'_>) -> Result<String, E>,
    ) -> Result<String, E> {
        let mut rendered = String::new();
        let mut copied_up_to = 0;
        for found in self.matches() {
            let whole = found.get_match();
            rendered.push_str(&self.0[copied_up_to..whole.start()]);
            rendered.push_str(&fill(Placeholder::from_captures(&found))?);
            copied_up_to = whole.end();
        }
        Ok(rendered + &self.0[copied_up_to..])
    }

    pub(crate) fn placeholders(&self) -> impl Iterator<Item = Placeholder<'_>> {
        self.matches().map(|found| Placeholder::from_captures(&found))
    }

    fn matches(&self) -> impl Iterator<Item = Captures<'_>> {
        // `${name}` is a variable, not a placeholder.
        let is_variable = |found: &Captures| self.0[..found.get_match().start()].ends_with('$');
        PLACEHOLDER.captures_iter(&self.0).filter(move |found| !is_variable(found))
    }
}

impl<'a> Placeholder<'a> {
    /// Reads one match of [`PLACEHOLDER`].
    fn from_captures(found: &Captures<'a>) -> Self {
        let group = |index| found.get(index).map(|group| group.as_str());
        if let Some(of) = group(1) {
            let target = group(2).and_then(|port| port.parse().ok());
            return Self::Port { of, target };
        }
        if let Some(of) = group(5) {
            return if group(4) == Some("host") { Self::Host { of } } else { Self::Url { of } };
        }
        match group(3) {
            Some("name") => Self::Name,
            Some("project") => Self::Project,
            _ => Self::Slot,
        }
    }
}

impl TryFrom<toml::Value> for Template {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match value {
            toml::Value::String(text) if text.contains('\0') => Err("a variable cannot hold NUL"),
            toml::Value::String(text) => Ok(Self(text)),
            toml::Value::Integer(_) | toml::Value::Boolean(_) => Ok(Self(value.to_string())),
            _ => Err("a variable's value is a string, a whole number or a boolean"),
        }
    }
}
