//! A sandbox's steps as they are now, held against its record.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::digest::step_digests;
use super::effects::{Effects, filled_outputs};
use super::need::{Need, need_of};
use crate::base::clock::unix_time;
use crate::config::{Config, SetupStep};
use crate::model::{Result, SetupState, SetupStatus};
use crate::state::{DataPass, LocalPass, OnceSteps, SetupRecord, Slot};

/// The steps of a config in one sandbox. They are known by their index.
pub(crate) struct StepList {
    pub(crate) slot: Slot,
    pub(crate) config: Arc<Config>,
    /// The steps' digests, as they were last read.
    pub(crate) digests: Vec<String>,
    /// The stack's containers, once they are created.
    pub(crate) containers: BTreeSet<String>,
}

impl StepList {
    /// A list in which no step is up to date until the digests are read.
    pub(crate) fn new(slot: &Slot, config: &Arc<Config>) -> Self {
        let digests = vec![String::new(); config.steps().len()];
        Self { slot: slot.clone(), config: config.clone(), digests, containers: BTreeSet::new() }
    }

    pub(crate) fn read_digests(&mut self) -> Result<()> {
        self.digests = step_digests(&self.slot, &self.config)?;
        Ok(())
    }

    pub(crate) fn len(&self) -> usize {
        self.digests.len()
    }

    pub(crate) fn get(&self, index: usize) -> &SetupStep {
        self.config.steps()[index].get_ref()
    }

    /// Whether the step comes before the services.
    pub(crate) fn is_early(&self, index: usize) -> bool {
        index < self.config.early_steps().count()
    }

    pub(crate) fn record(&self) -> Result<SetupRecord> {
        Ok(SetupRecord::load(&self.slot.dir)?.unwrap_or_default())
    }

    /// Records that the command is through with the steps, and that the data is the user's.
    pub(crate) fn record_end(&self) -> Result<()> {
        SetupRecord::update(&self.slot.dir, |record| {
            let mut steps = self.config.steps().iter().map(|step| step.get_ref());
            if steps.any(|step| step.once && !record.data.passed.contains_key(&step.name)) {
                record.data.hand_over();
            } else {
                record.data.once = OnceSteps::Never;
            }
            record.statuses = self.statuses(record);
        })
    }

    /// Records that the step runs. Whatever it did before may not hold from here on.
    pub(crate) fn record_begin(&self, index: usize) -> Result<()> {
        let step = self.get(index);
        SetupRecord::update(&self.slot.dir, |record| {
            record.local.remove(&step.name);
            record.data.passed.remove(&step.name);
            if step.once {
                record.data.unfinished.insert(step.name.clone());
                // The steps that have run without it work on what it adds.
                let later = (index..self.len()).map(|later| self.get(later));
                for later in later.filter(|later| !later.once) {
                    record.data.passed.remove(&later.name);
                }
            }
            self.set_state_in(record, step, SetupState::Running);
        })
    }

    /// Records that the step has passed. An early one has no `effects` but its outputs.
    pub(crate) fn record_pass(&self, index: usize, effects: Option<Effects>) -> Result<()> {
        let step = self.get(index);
        let digest = self.digests[index].clone();
        let outputs = filled_outputs(self.slot.worktree(), step);
        SetupRecord::update(&self.slot.dir, |record| {
            let mut pass =
                LocalPass { digest: digest.clone(), outputs, container: None, at: unix_time() };
            if let Some(Effects { is_data_only, container }) = effects {
                pass.container = container;
                let in_data = DataPass { digest, is_data_only, is_once: step.once };
                record.data.passed.insert(step.name.clone(), in_data);
            }
            record.local.insert(step.name.clone(), pass);
            record.data.unfinished.remove(&step.name);
            self.set_state_in(record, step, SetupState::Passed);
        })
    }

    pub(crate) fn need(&self, index: usize, record: &SetupRecord) -> Need {
        let is_early = self.is_early(index);
        let (step, digest) = (self.get(index), &self.digests[index]);
        need_of(step, is_early, digest, record, self.slot.worktree(), &self.containers)
    }

    fn statuses(&self, record: &SetupRecord) -> Vec<SetupStatus> {
        (0..self.len()).map(|index| self.status(index, record)).collect()
    }

    /// How the step stands. One that lacks its result keeps the state that says why.
    fn status(&self, index: usize, record: &SetupRecord) -> SetupStatus {
        let name = &self.get(index).name;
        let state = match (self.need(index, record), saved_state(name, record)) {
            (Need::Nothing, _) => SetupState::Passed,
            (Need::EmptyData, _) => SetupState::Skipped,
            (_, Some(SetupState::Running)) => SetupState::Interrupted,
            (_, Some(state)) if state.is_failure() => state,
            // The data was brought back with half of its work.
            _ if record.data.unfinished.contains(name) => SetupState::Failed,
            (_, Some(SetupState::Passed | SetupState::Skipped) | None) => SetupState::Pending,
            (_, Some(state)) => state,
        };
        SetupStatus { name: name.clone(), state, log: None }
    }

    /// Records how `step` stands, and so how the others do.
    pub(crate) fn set_state(&self, step: &SetupStep, state: SetupState) -> Result<()> {
        SetupRecord::update(&self.slot.dir, |record| self.set_state_in(record, step, state))
    }

    fn set_state_in(&self, record: &mut SetupRecord, step: &SetupStep, state: SetupState) {
        record.statuses = self.statuses(record);
        for status in record.statuses.iter_mut().filter(|status| status.name == step.name) {
            status.state = state;
        }
    }
}

fn saved_state(name: &str, record: &SetupRecord) -> Option<SetupState> {
    record.statuses.iter().find(|status| status.name == name).map(|status| status.state)
}
