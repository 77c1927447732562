//! Lists what the target holds, and compares two such lists.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use serde_json::Value;

use super::step_runner::{Bindings, StepRunner, unique_names_in};
use crate::cancel::StopAt;
use crate::json::documents;
use crate::{Error, Leak, LeakCause};

const ITEMS_SHOWN: usize = 5;

/// What the target holds: how many times each item occurs, in no order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Inventory(BTreeMap<String, usize>);

/// The difference between two inventories. It is not redacted.
#[derive(Debug)]
pub(super) struct Changes {
    added: Vec<String>,
    removed: Vec<String>,
}

impl Inventory {
    /// Runs the inventory command. Without one, every inventory is empty and so equal.
    pub(super) fn take(runner: &StepRunner<'_>) -> Result<Self, Error> {
        let matrix = runner.smoke.matrix;
        let Some(step) = &matrix.target.inventory else { return Ok(Self::default()) };
        let call = runner.call(step, &Bindings::named(runner.unique_name()), StopAt::SecondTrigger);
        match call.fault {
            Some(fault) => Err(Error::Inventory { at: matrix.at(step.line), reason: fault.reason }),
            None => Ok(Self::parse(&step.answer(&call.output))),
        }
    }

    /// The inventory before a run. It is taken twice, because one that changes by itself would fail
    /// commands that wrote nothing.
    pub(super) fn baseline(runner: &StepRunner<'_>) -> Result<Self, Error> {
        let first = Self::take(runner)?;
        let second = Self::take(runner)?;
        let Some(changes) = second.changes_since(&first) else { return Ok(second) };
        let matrix = runner.smoke.matrix;
        let line = matrix.target.inventory.as_ref().map_or(matrix.target.line, |step| step.line);
        let reason = format!("changes with nothing running ({changes}); leave out what varies");
        Err(Error::Inventory { at: matrix.at(line), reason: runner.excerpt(&reason) })
    }

    fn parse(text: &str) -> Self {
        let mut items = Vec::new();
        match documents(text).as_slice() {
            [document] if serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() => {
                flatten("", document, &mut items);
            }
            _ => items
                .extend(text.lines().map(str::trim).filter(|l| !l.is_empty()).map(String::from)),
        }
        let mut counts = BTreeMap::new();
        for item in items {
            *counts.entry(item).or_default() += 1;
        }
        Self(counts)
    }

    pub(super) fn changes_since(&self, earlier: &Self) -> Option<Changes> {
        (self != earlier)
            .then(|| Changes { added: self.minus(earlier), removed: earlier.minus(self) })
    }

    fn minus(&self, other: &Self) -> Vec<String> {
        let surplus =
            |item, count: usize| count.saturating_sub(other.0.get(item).copied().unwrap_or(0));
        self.0.iter().flat_map(|(item, count)| vec![item.clone(); surplus(item, *count)]).collect()
    }
}

/// Makes an item of each element of a list, and of each value outside any list.
fn flatten(at: &str, value: &Value, items: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                flatten(&format!("{at}/{key}"), field, items);
            }
        }
        Value::Array(elements) => {
            items.extend(elements.iter().map(|e| format!("{at} {e}").trim().into()))
        }
        _ => items.push(format!("{at} {value}")),
    }
}

impl Changes {
    /// The changes that none of the `known` leaks accounts for.
    pub(super) fn undeclared(mut self, known: &[Leak], runner: &StepRunner<'_>) -> Vec<Leak> {
        let named: HashSet<&str> = self.added.iter().flat_map(|i| unique_names_in(i)).collect();
        let mut ids = HashMap::<&str, usize>::new();
        for leak in known.iter().filter(|l| l.name.as_deref().is_none_or(|n| !named.contains(n))) {
            if let Some(id) = &leak.id {
                *ids.entry(id).or_default() += 1;
            }
        }

        let names: HashSet<&str> = known.iter().filter_map(|leak| leak.name.as_deref()).collect();
        self.added.retain(|item| !unique_names_in(item).any(|name| names.contains(name)));
        // An id may be as common as "1", so it accounts for one item only.
        let mut use_up = |word: &str| {
            ids.get_mut(word).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
        };
        let is_gap = |c: char| !c.is_alphanumeric() && !"-_".contains(c);
        self.added.retain(|item| !item.split(is_gap).any(&mut use_up));

        let added = self.added.iter().map(|item| format!("the inventory gained {item}"));
        let removed = self.removed.iter().map(|item| format!("the inventory lost {item}"));
        let leak = |reason: String| {
            let cause = LeakCause::Undeclared;
            let reason = runner.excerpt(&reason);
            Leak { resource: None, name: None, id: None, cause, reason, erased: false }
        };
        added.chain(removed).map(leak).collect()
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let added = self.added.iter().map(|item| format!("gained {item}"));
        let all = added.chain(self.removed.iter().map(|item| format!("lost {item}")));
        f.write_str(&all.take(ITEMS_SHOWN).collect::<Vec<_>>().join(", "))?;
        match (self.added.len() + self.removed.len()).saturating_sub(ITEMS_SHOWN) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
