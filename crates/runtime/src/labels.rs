//! The labels by which objects are found.

use std::collections::{BTreeMap, HashMap};

use crate::relay::RELAY_LABEL;
use crate::{Error, Result};

pub(crate) const COMPOSE_PROJECT: &str = "com.docker.compose.project";
pub(crate) const COMPOSE_SERVICE: &str = "com.docker.compose.service";
pub(crate) const COMPOSE_HOOK: &str = "com.docker.compose.hook";
pub(crate) const COMPOSE_ONE_OFF: &str = "com.docker.compose.oneoff";
pub(crate) const COMPOSE_DEPENDS_ON: &str = "com.docker.compose.depends_on";

/// A set of `key=value` labels. As a selector, it matches the objects that carry all of them.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
pub struct Labels(BTreeMap<String, String>);

impl Labels {
    /// No labels. This selects everything, so whatever changes objects refuses it.
    pub fn new() -> Self {
        Self::default()
    }

    /// The label that Compose puts on everything of the project `name`.
    pub fn compose_project(name: impl Into<String>) -> Self {
        Self::new().with(COMPOSE_PROJECT, name)
    }

    /// Adds a label.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.insert(key.into(), value.into());
        self
    }

    /// The value of one label.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Every label, ordered by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Whether there is no label.
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether every label of `selector` is among these.
    pub fn contains(&self, selector: &Labels) -> bool {
        selector.iter().all(|(key, value)| self.get(key) == Some(value))
    }

    /// The service of a container with these labels. A relay is none, even if Compose made it.
    pub(crate) fn service(&self) -> Option<String> {
        let name = self.get(COMPOSE_SERVICE).filter(|name| !name.is_empty())?;
        self.get(RELAY_LABEL).is_none().then(|| name.to_owned())
    }

    /// Whether these are the labels of a container that `compose run` or a hook made, as opposed to
    /// a replica of a service.
    pub(crate) fn is_one_off(&self) -> bool {
        self.get(COMPOSE_ONE_OFF) == Some("True") || self.get(COMPOSE_HOOK).is_some()
    }

    /// Refuses the empty set, which would aim `action` at everything on the engine.
    pub(crate) fn require_non_empty(&self, action: &str) -> Result<()> {
        if self.is_empty() {
            return Err(Error::Invalid(format!(
                "refusing to {action} without a label, which would select everything on the engine"
            )));
        }
        Ok(())
    }

    /// The labels as the `filters` parameter of a request that lists objects.
    pub(crate) fn filters(&self) -> Option<HashMap<String, Vec<String>>> {
        let pairs = self.iter().map(|(key, value)| format!("{key}={value}")).collect();
        (!self.is_empty()).then(|| HashMap::from([("label".to_owned(), pairs)]))
    }

    /// The labels as a request that creates an object takes them.
    pub(crate) fn to_map(&self) -> HashMap<String, String> {
        self.0.clone().into_iter().collect()
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}
