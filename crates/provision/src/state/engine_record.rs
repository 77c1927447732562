//! The stored description of the engine that something is on.

use std::collections::BTreeMap;

use runtime::Endpoint;
use serde::{Deserialize, Serialize};

use crate::base::environment::Environment;

/// The engine that has a sandbox, a saved copy, or the objects of a pending action.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EngineRecord {
    /// Its address, with the links in a socket's path followed.
    pub(crate) address: String,
    /// The variables that select it. They name certificates and keys, and hold none.
    variables: BTreeMap<String, String>,
    /// The id that tells it from another engine at that address, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<String>,
}

impl EngineRecord {
    /// The record of whichever engine is at `endpoint`.
    pub(crate) fn at(endpoint: &Endpoint) -> Self {
        let endpoint = endpoint.canonical();
        let set = endpoint.variables().into_iter();
        let variables = set.filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        Self { address: endpoint.to_string(), variables, id: None }
    }

    pub(super) fn with_id(self, id: Option<String>) -> Self {
        Self { id, ..self }
    }

    /// Whether `endpoint` has this engine's address.
    pub(crate) fn is_at(&self, endpoint: &Endpoint) -> bool {
        endpoint.canonical().to_string() == self.address
    }

    /// `env`, changed so that it selects this engine.
    pub(super) fn select_in(&self, env: &Environment) -> Environment {
        let without = Endpoint::SELECTORS.iter().fold(env.clone(), |env, name| env.without(name));
        self.variables.iter().fold(without, |env, (name, value)| env.with(name, value))
    }
}
