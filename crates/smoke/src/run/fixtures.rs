//! Creates resources: one shared instance for the reads, and fresh ones for each write.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::journal::{Change, Journal, Record, Stage};
use super::outcome::Outcome;
use super::proof::Proof;
use super::step_runner::{Bindings, Instance, StepRunner};
use super::verdict::FaultKind;
use crate::Category;
use crate::cancel::StopAt;
use crate::matrix::Resource;

/// An attempt to create a resource.
#[derive(Clone)]
pub(super) struct Creation {
    pub(super) instance: Instance,
    pub(super) outcome: Outcome,
}

/// The resources that one case was given.
#[derive(Default)]
pub(super) struct CaseResources {
    pub(super) instances: BTreeMap<String, Instance>,
    /// The names of those that were created for it alone, which it must clean up. Oldest first.
    pub(super) private: Vec<String>,
    /// Why one of them could not be created, if so.
    pub(super) failure: Option<Outcome>,
}

/// Creates the resources that cases need.
pub(super) struct Fixtures<'a> {
    runner: &'a StepRunner<'a>,
    journal: &'a Journal,
    proof: Result<&'a Proof, String>,
    /// The shared instance of each resource, created when it is first needed.
    shared_instances: BTreeMap<&'a str, OnceLock<Creation>>,
}

impl<'a> Fixtures<'a> {
    pub(super) fn new(
        runner: &'a StepRunner<'a>,
        journal: &'a Journal,
        proof: Result<&'a Proof, String>,
    ) -> Self {
        let slots =
            runner.smoke.matrix.resources.keys().map(|name| (name.as_str(), OnceLock::new()));
        Self { runner, journal, proof, shared_instances: slots.collect() }
    }

    /// The shared instance of a resource, if anything has asked for it.
    pub(super) fn shared_instance(&self, resource: &str) -> Option<&Creation> {
        self.shared_instances.get(resource)?.get()
    }

    /// Provides `needs`, and what they need, for a case of this category.
    pub(super) fn provide(&self, needs: &[String], category: Category) -> CaseResources {
        let matrix = self.runner.smoke.matrix;
        let mut provided = CaseResources::default();
        for name in matrix.creation_order(needs) {
            let Some(resource) = matrix.resources.get(name) else { continue };
            let Some(slot) = self.shared_instances.get(name) else { continue };
            let create = || self.create(name, resource, &provided.instances);
            // What has failed once is not tried again for every case: it may be a hang.
            let has_failed = slot.get().is_some_and(|creation| !creation.outcome.passed());
            let Creation { instance, outcome } =
                if category == Category::Safe || resource.shared || has_failed {
                    slot.get_or_init(create).clone()
                } else {
                    let creation = create();
                    provided.private.push(creation.instance.name.clone());
                    creation
                };
            if !outcome.passed() {
                let step_name = outcome.step_name(&resource.create);
                let cause =
                    format!("was not run, as its prerequisite `{name}` is missing: `{step_name}`");
                provided.failure = Some(outcome.prefixed(&cause));
                break;
            }
            provided.instances.insert(name.to_owned(), instance);
        }
        provided
    }

    fn create(
        &self,
        name: &str,
        resource: &Resource,
        existing: &BTreeMap<String, Instance>,
    ) -> Creation {
        let mut bindings = Bindings::named(self.runner.unique_name());
        let needed = existing.iter().filter(|(need, _)| resource.needs.contains(need));
        bindings.resources =
            needed.map(|(need, instance)| (need.clone(), instance.clone())).collect();
        let address = self.proof.as_ref().ok().and_then(|proof| proof.address().cloned());
        let run = self.runner.run.clone();
        let stage = Stage::Creating;
        let mut record = Record { run, resource: name.to_owned(), address, stage, bindings };

        let outcome = match &self.proof {
            Err(reason) => Outcome::not_covered(format!("writes, with no proven target: {reason}")),
            Ok(_) if self.runner.smoke.cancel.is_triggered() => {
                Outcome::not_covered("was interrupted")
            }
            Ok(_) => self.attempt(resource, &mut record).unwrap_or_else(|error| {
                Outcome::failed(format!("could not be journaled: {error}"), None)
            }),
        };
        Creation { instance: record.bindings.own, outcome }
    }

    /// Runs the `create` step, with the record saved before it and updated after it.
    fn attempt(&self, resource: &Resource, record: &mut Record) -> Result<Outcome, crate::Error> {
        self.journal.append(Change::Add(record.clone()))?;
        let call = self.runner.call(&resource.create, &record.bindings, StopAt::SecondTrigger);
        let mut id_is_missing = None;
        match call.fault.as_ref().map(|fault| fault.kind) {
            // Only a success is searched for an id: "already exists as 7" names someone else's.
            None | Some(FaultKind::Unexpected) => {
                let own = &mut record.bindings.own;
                own.id = match &resource.id {
                    Some(locator) => locator.find(&resource.create.answer(&call.output)),
                    None => Some(own.name.clone()),
                };
                id_is_missing = resource.id.as_ref().filter(|_| own.id.is_none());
                record.stage = Stage::Created;
                self.journal.append(Change::Replace(record.clone()))?;
            }
            // The record stays, for the clean-up to find out.
            Some(FaultKind::Unfinished) => {}
            Some(FaultKind::Errored) if resource.find.is_some() => {}
            Some(_) => self.journal.append(Change::Drop(record.name().into()))?,
        }

        Ok(match id_is_missing {
            Some(at) => Outcome::failed(
                format!("printed no id at `{}`", at.as_str()),
                Some(call.transcript),
            ),
            None => Outcome::from(call).read_back(&resource.then, &record.bindings, self.runner),
        })
    }
}
