//! Asks whether a resource exists, by running its `find` step.

use serde_json::Value;

use super::cleanup::Cleaner;
use super::journal::Record;
use super::step_runner::Bindings;
use crate::cancel::StopAt;
use crate::json::documents;
use crate::matrix::{Locator, Resource};

/// What `find` says of a resource.
pub(super) enum FindResult {
    Absent,
    Present {
        id: String,
    },
    /// There is no `find` step, or it failed, or its output gave no id.
    Unknown,
}

impl Cleaner<'_> {
    /// Looks for the resource of `record` in the output of `find`.
    ///
    /// Only an item that holds a name that a run made up counts, so a `find` that ignores its
    /// filter cannot aim `remove` at someone else's data.
    pub(super) fn find(&self, resource: &Resource, record: &Record) -> FindResult {
        let Some(step) = &resource.find else { return FindResult::Unknown };
        let locator = &resource.find_id;
        let call = self.runner.call(step, &record.bindings, StopAt::SecondTrigger);
        if call.fault.is_some() {
            return FindResult::Unknown;
        }

        let Bindings { own, resources } = &record.bindings;
        let named = if resource.is_named() { vec![own] } else { resources.values().collect() };
        let is_ours = |text: &str| named.iter().any(|instance| text.contains(&instance.name));
        let answer = step.answer(&call.output);
        let documents = documents(&answer);
        let mut mentions = Vec::new();
        if documents.is_empty() || matches!(locator, Some(Locator::Regex(_))) {
            mentions.extend(answer.lines().filter(|l| is_ours(l)).map(str::to_owned));
        } else {
            for document in &documents {
                collect_mentions(document, &is_ours, &mut mentions);
            }
        }

        let id_in =
            |text: &String| locator.as_ref().map_or(Some(own.name.clone()), |l| l.find(text));
        let ids: Vec<String> = mentions.iter().filter_map(id_in).collect();
        // A mention with no id may be an echo of the query or a wrong `find_id`, so it proves
        // nothing.
        if ids.is_empty() && !mentions.is_empty() {
            return FindResult::Unknown;
        }

        let state = self.journal.state();
        let siblings = || state.records.iter().filter(|other| other.resource == record.resource);
        let is_this_one = |id: &String| match &own.id {
            Some(known) => known == id,
            None => siblings().all(|other| other.bindings.own.id.as_ref() != Some(id)),
        };
        match ids.into_iter().find(is_this_one) {
            Some(id) => FindResult::Present { id },
            None => FindResult::Absent,
        }
    }
}

/// Gathers the objects and lists that have one of our strings directly inside them.
fn collect_mentions(value: &Value, is_ours: &dyn Fn(&str) -> bool, found: &mut Vec<String>) {
    let children: Vec<&Value> = match value {
        Value::Object(fields) => fields.values().collect(),
        Value::Array(items) => items.iter().collect(),
        _ => return,
    };
    if children.iter().any(|child| child.as_str().is_some_and(is_ours)) {
        found.push(value.to_string());
    }
    for child in children {
        collect_mentions(child, is_ours, found);
    }
}
