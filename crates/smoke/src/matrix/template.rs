//! Text with `{placeholders}`.

use serde_json::Value as Json;

use super::format::{Definitions, Node, Scalar, Source, TomlValue};
use crate::pattern::pattern;

/// Words that a placeholder gives a meaning of its own, and so no resource may be called.
pub(crate) const RESERVED_WORDS: [&str; 6] = ["name", "id", "run", "png", "env", "file"];

/// Text with placeholders. Braces round anything but a name are text, so JSON needs no escaping.
#[derive(Clone, Debug)]
pub(crate) struct Template {
    pub(crate) line: usize,
    parts: Vec<Part>,
}

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Placeholder(Placeholder),
}

/// What a name in braces stands for.
#[derive(Clone, Debug)]
pub(crate) enum Placeholder {
    /// The unique name of this case or resource.
    Name,
    /// The id of the resource being defined.
    Id,
    /// The word that ends every name of this run.
    Run,
    /// The path of this case's or resource's own folder.
    Tmp,
    /// The path of a sample image.
    Png,
    /// The value of this variable.
    Env(String),
    /// The path of a file beside the matrix.
    RepositoryFile(String),
    /// The path of a file from `[files]`, given its name and its content.
    GeneratedFile(String, Template),
    /// The id of this resource.
    ResourceId(String),
    /// The unique name of this resource.
    ResourceName(String),
    /// The path of this resource's folder.
    ResourceTmp(String),
}

impl Placeholder {
    fn parse(word: &str, source: &Source<'_>) -> Self {
        if let Some(file) = word.strip_prefix("file:") {
            return match source.generated_files.get().and_then(|files| files.get(file)) {
                Some(content) => Self::GeneratedFile(file.into(), content.clone()),
                None => Self::RepositoryFile(file.into()),
            };
        }
        match (word, word.split_once('.')) {
            ("name", _) => Self::Name,
            ("id", _) => Self::Id,
            ("run", _) => Self::Run,
            ("tmp", _) if !source.has_resource_called_tmp.get() => Self::Tmp,
            ("png", _) => Self::Png,
            (_, Some(("env", name))) => Self::Env(name.into()),
            (_, Some((resource, "name"))) => Self::ResourceName(resource.into()),
            (_, Some((resource, "tmp"))) => Self::ResourceTmp(resource.into()),
            (_, Some((resource, "id"))) => Self::ResourceId(resource.into()),
            _ => Self::ResourceId(word.into()),
        }
    }

    /// The resource that it names, if any.
    pub(crate) fn resource(&self) -> Option<&String> {
        match self {
            Self::ResourceId(name) | Self::ResourceName(name) | Self::ResourceTmp(name) => {
                Some(name)
            }
            _ => None,
        }
    }
}

impl TomlValue for Template {
    fn read(node: Node<'_>) -> Option<Self> {
        let Scalar(text) = Scalar::read(node)?;
        // The first group is the `{text}` in an escaped `{{text}}`, and the second a placeholder.
        let braces = pattern!(r"\{(\{[A-Za-z_][\w.:/ -]*\})\}|\{(file:[^{}]+|[A-Za-z_][\w.-]*)\}");
        let mut parts = Vec::new();
        let mut done = 0;
        for found in braces.captures_iter(&text) {
            let whole = found.get(0)?;
            parts.push(Part::Text(text[done..whole.start()].into()));
            parts.push(match found.get(2) {
                Some(word) => Part::Placeholder(Placeholder::parse(word.as_str(), node.source)),
                None => Part::Text(found[1].into()),
            });
            done = whole.end();
        }
        parts.push(Part::Text(text[done..].into()));
        Some(Self { line: node.line, parts })
    }

    fn schema(definitions: &mut Definitions) -> Json {
        Scalar::schema(definitions)
    }
}

impl Template {
    /// The text up to the first placeholder.
    pub(crate) fn prefix(&self) -> &str {
        if let Some(Part::Text(text)) = self.parts.first() { text } else { "" }
    }

    /// Its placeholders, with those inside the generated files that it names.
    pub(crate) fn placeholders(&self) -> Vec<&Placeholder> {
        let mut all = Vec::new();
        for part in &self.parts {
            let Part::Placeholder(placeholder) = part else { continue };
            all.push(placeholder);
            if let Placeholder::GeneratedFile(_, content) = placeholder {
                all.extend(content.placeholders());
            }
        }
        all
    }

    /// The text, with what `fill` gives for each placeholder.
    pub(crate) fn render<E>(
        &self,
        fill: &mut dyn FnMut(&Placeholder) -> Result<String, E>,
    ) -> Result<String, E> {
        let render = |part: &Part| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Placeholder(placeholder) => fill(placeholder),
        };
        self.parts.iter().map(render).collect()
    }
}
