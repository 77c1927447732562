//! Creates resources: one of each for those who only read it, and fresh ones for each write.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::caller::{Bindings, Caller, Instance};
use super::journal::{Journal, Record, Stage};
use super::outcome::Outcome;
use super::proof::Proof;
use super::verdict::FaultKind;
use crate::Category;
use crate::cancel::Patience;
use crate::matrix::Resource;

/// An attempt to create a resource.
#[derive(Clone)]
pub(super) struct Creation {
    pub(super) instance: Instance,
    pub(super) outcome: Outcome,
}

/// The resources that one case was given.
#[derive(Default)]
pub(super) struct Supplies {
    pub(super) instances: BTreeMap<String, Instance>,
    /// The names of those that are its alone, and so its to clean up, oldest first.
    pub(super) private: Vec<String>,
    /// Why there are not all that it asked for.
    pub(super) shortfall: Option<Outcome>,
}

pub(super) struct Fixtures<'a> {
    caller: &'a Caller<'a>,
    journal: &'a Journal,
    proof: Result<&'a Proof, String>,
    pool: BTreeMap<&'a str, OnceLock<Creation>>,
}

impl<'a> Fixtures<'a> {
    pub(super) fn new(
        caller: &'a Caller<'a>,
        journal: &'a Journal,
        proof: Result<&'a Proof, String>,
    ) -> Self {
        let pool =
            caller.smoke.matrix.resources.keys().map(|name| (name.as_str(), OnceLock::new()));
        Self { caller, journal, proof, pool: pool.collect() }
    }

    /// The pool's instance of a resource, if anything has asked for it.
    pub(super) fn pooled(&self, resource: &str) -> Option<&Creation> {
        self.pool.get(resource)?.get()
    }

    /// Provides `needs`, and what they need, for a case of this category.
    pub(super) fn supply(&self, needs: &[String], category: Category) -> Supplies {
        let matrix = self.caller.smoke.matrix;
        let mut supplies = Supplies::default();
        for name in matrix.creation_order(needs) {
            let (Some(resource), Some(slot)) = (matrix.resources.get(name), self.pool.get(name))
            else {
                continue;
            };
            let create = || self.create(name, resource, &supplies.instances);
            // What has failed once is not tried again for every case: it may be a hang.
            let has_failed = slot.get().is_some_and(|creation| !creation.outcome.passed());
            let Creation { instance, outcome } =
                if category == Category::Safe || resource.shared || has_failed {
                    slot.get_or_init(create).clone()
                } else {
                    let creation = create();
                    supplies.private.push(creation.instance.name.clone());
                    creation
                };
            if !outcome.passed() {
                let callee = outcome.callee(&resource.create);
                let cause =
                    format!("was not run, as its prerequisite `{name}` is missing: `{callee}`");
                supplies.shortfall = Some(outcome.passed_on(&cause));
                break;
            }
            supplies.instances.insert(name.to_owned(), instance);
        }
        supplies
    }

    fn create(
        &self,
        name: &str,
        resource: &Resource,
        at_hand: &BTreeMap<String, Instance>,
    ) -> Creation {
        let mut bindings = Bindings::named(self.caller.unique_name());
        let needed = at_hand.iter().filter(|(need, _)| resource.needs.contains(need));
        bindings.resources =
            needed.map(|(need, instance)| (need.clone(), instance.clone())).collect();
        let address = self.proof.as_ref().ok().and_then(|proof| proof.address().cloned());
        let (run, stage) = (self.caller.run.clone(), Stage::Creating);
        let mut record = Record { run, resource: name.to_owned(), address, stage, bindings };
        let outcome = match &self.proof {
            Err(reason) => Outcome::not_covered(format!("writes, with no proven target: {reason}")),
            Ok(_) if self.caller.smoke.cancel.is_triggered() => {
                Outcome::not_covered("was interrupted")
            }
            Ok(_) => self.attempt(resource, &mut record).unwrap_or_else(|error| {
                Outcome::failed(format!("could not be journaled: {error}"), None)
            }),
        };
        Creation { instance: record.bindings.own, outcome }
    }

    fn attempt(&self, resource: &Resource, record: &mut Record) -> Result<Outcome, crate::Error> {
        self.journal.update(|state| state.put(record))?;
        let call = self.caller.call(&resource.create, &record.bindings, Patience::RunsToItsEnd);
        let mut id_is_missing = None;
        match call.fault.as_ref().map(|fault| fault.kind) {
            // Only a success is searched for an id: "already exists as 7" names someone else's.
            None | Some(FaultKind::Unexpected) => {
                let own = &mut record.bindings.own;
                own.id = match &resource.id {
                    Some(locator) => locator.find(&call.printed.stdout),
                    None => Some(own.name.clone()),
                };
                id_is_missing = resource.id.as_ref().filter(|_| own.id.is_none());
                record.stage = Stage::Created;
                self.journal.update(|state| state.put(record))?;
            }
            // The record stays, for the clean-up to find out.
            Some(FaultKind::Unfinished) => {}
            Some(FaultKind::Errored) if resource.find.is_some() => {}
            Some(_) => self.journal.update(|state| state.strike(record.name()))?,
        }
        Ok(match id_is_missing {
            Some(at) => Outcome::failed(
                format!("printed no id at `{}`", at.as_str()),
                Some(call.transcript),
            ),
            None => Outcome::from(call).read_back(&resource.then, &record.bindings, self.caller),
        })
    }
}
