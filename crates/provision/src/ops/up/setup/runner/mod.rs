//! Going through the steps in order, and giving each its [`turn`].

mod turn;

use std::collections::BTreeSet;

use detect::Project;

pub(in crate::ops::up) use self::turn::StepFailure;
use self::turn::Turn;
use crate::config::SetupStep;
use crate::model::{Bind, NoticeKind, Observer, Result, SetupState};
use crate::ops::up::options::{SetupRequest, UpOptions};
use crate::ops::up::provision::Provisioned;
use crate::prebuild::outputs::Saving;
use crate::processes::active_processes;
use crate::setup::{Need, StepList};
use crate::state::{Host, SetupRecord};
use crate::trust::HostCode;

/// One command's way through the steps.
pub(in crate::ops::up) struct Setup<'a> {
    host: &'a Host,
    options: &'a UpOptions,
    observer: Observer<'a>,
    steps: StepList,
    /// The services that are to be up, if the user has left some out.
    partial_stack: Option<BTreeSet<String>>,
    /// The services whose containers cannot be relied on to keep running.
    pub(super) crashing: BTreeSet<String>,
    /// Whether nothing of the sandbox runs that could write to the worktree.
    is_alone: bool,
    /// The steps of which an earlier command has said that they are skipped.
    known_skipped: BTreeSet<String>,
    /// Judged before the first step runs, as steps write to the worktree.
    host_code: Option<HostCode>,
    /// The outputs of the last early step, while they are being saved.
    saving: Option<Saving>,
    /// The index of the step whose turn it is.
    next: usize,
    /// Why that step did not pass.
    failure: Option<StepFailure>,
}

impl<'a> Setup<'a> {
    pub(in crate::ops::up) fn new(
        host: &'a Host,
        provisioned: &Provisioned,
        options: &'a UpOptions,
        observer: Observer<'a>,
    ) -> Result<Self> {
        let state = provisioned.engine_state.iter();
        let is_idle =
            !state.flat_map(|state| &state.own.containers).any(|each| each.state.is_active())
                && active_processes(&provisioned.slot.dir).is_empty();
        let statuses = SetupRecord::load(&provisioned.slot.dir)?.unwrap_or_default().statuses;
        let skipped = statuses.into_iter().filter(|status| status.state == SetupState::Skipped);
        let mut setup = Self {
            host,
            options,
            observer,
            steps: StepList::new(&provisioned.slot, &provisioned.config),
            partial_stack: None,
            crashing: BTreeSet::new(),
            is_alone: is_idle,
            known_skipped: skipped.map(|status| status.name).collect(),
            host_code: None,
            saving: None,
            next: 0,
            failure: None,
        };
        setup.take_in_stack(provisioned);
        setup.read_digests()?;
        Ok(setup)
    }

    /// Whether the sandbox has steps, or has had.
    pub(super) fn is_in_use(&self) -> bool {
        self.options.setup != SetupRequest::Nested
            && (!self.steps.config.steps().is_empty()
                || self.steps.slot.dir.setup_folder().exists())
    }

    /// Notes the stack as `provisioned` has it now.
    pub(super) fn take_in_stack(&mut self, provisioned: &Provisioned) {
        let Provisioned { slot, config, project, stack, enabled, .. } = provisioned;
        self.steps.slot = slot.clone();
        self.steps.containers = stack.containers();
        let up = &(&stack.wanted - &stack.stopped) | enabled;
        let is_whole = self.options.services.is_empty()
            || project.enabled_services(&config.sandbox().profiles, &[]).is_subset(&up);
        self.partial_stack = (!is_whole).then_some(up);
    }

    /// Runs the steps that come before the services. One that fails keeps its turn.
    pub(in crate::ops::up) async fn run_early(&mut self) -> Result<()> {
        let early = self.steps.config.early_steps().count();
        while self.next < early && self.take_turn().await?.is_some() {}
        self.is_alone = false;
        Ok(())
    }

    /// Waits until the outputs are saved, if a service could write to them. Otherwise the stack
    /// starts meanwhile.
    pub(in crate::ops::up) async fn guard_outputs(&mut self, project: &Project) {
        let Some(saving) = &self.saving else { return };
        let mounts = project.services.values().flat_map(|service| &service.mounts);
        let mut writable = mounts.filter_map(Bind::of).filter(|bind| !bind.read_only);
        let has_more_mounts = !self.steps.config.sandbox().mounts.code.is_empty();
        if has_more_mounts || writable.any(|bind| saving.overlaps(&bind.source)) {
            self.finish_saving().await;
        }
    }

    /// Waits until the outputs are saved.
    pub(in crate::ops::up) async fn finish_saving(&mut self) {
        if let Some(saving) = self.saving.take() {
            saving.finish(self.host, self.observer).await;
        }
    }

    /// Runs the next step that is due, and returns it if there was one and it has passed.
    pub(super) async fn run_next(&mut self) -> Result<Option<&SetupStep>> {
        loop {
            match self.take_turn().await? {
                Some(true) => return Ok(Some(self.steps.get(self.next - 1))),
                Some(false) => {}
                None => return Ok(None),
            }
        }
    }

    /// The first step that is still to run, if any.
    pub(super) fn first_due(&self) -> Result<Option<&SetupStep>> {
        if !self.options.setup.runs_steps() || self.next >= self.steps.len() {
            return Ok(None);
        }
        let record = self.steps.record()?;
        let mut rest = self.next..self.steps.len();
        Ok(rest.find(|&index| self.is_due(index, &record)).map(|index| self.steps.get(index)))
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Gives the step that has failed another turn, where that makes sense. Returns whether it does.
    pub(super) fn retry(&mut self) -> bool {
        let Some(failure) = self.failure.take_if(|failure| failure.may_retry) else { return false };
        (self.observer)(NoticeKind::StepRetried { step: failure.step }.into());
        true
    }

    /// Ends the set-up, and returns the step that has failed. The data is the user's from here on.
    pub(in crate::ops::up) fn finish(self) -> Result<Option<StepFailure>> {
        if !self.is_in_use() {
            return Ok(None);
        }
        self.steps.record_end()?;
        Ok(self.failure)
    }

    /// Gives the next step its turn. Returns whether it has run, or `None` if the steps end here.
    async fn take_turn(&mut self) -> Result<Option<bool>> {
        let is_over = self.next >= self.steps.len() || self.failure.is_some();
        if is_over || !self.options.setup.runs_steps() {
            return Ok(None);
        }
        let turn = Box::pin(self.turn_of(self.next)).await?;
        match turn {
            Turn::Failed(failure) => self.failure = Some(failure),
            Turn::Blocked => self.next = self.steps.len(),
            Turn::UpToDate | Turn::LeftOut => {
                self.next += 1;
                return Ok(Some(false));
            }
            Turn::Passed => {
                self.next += 1;
                // It may have written the inputs of a later one.
                self.read_digests()?;
                return Ok(Some(true));
            }
        }
        Ok(None)
    }

    /// Whether this command is to run the step.
    fn is_due(&self, index: usize, record: &SetupRecord) -> bool {
        let step = self.steps.get(index);
        let request = &self.options.setup;
        let is_needed = match self.steps.need(index, record) {
            Need::Run => true,
            Need::Request => matches!(request, SetupRequest::Asked(_)),
            Need::Nothing | Need::EmptyData => false,
        };
        request.includes(&step.name) && (is_needed || request.forces(step.once))
    }

    fn read_digests(&mut self) -> Result<()> {
        if self.next >= self.steps.len() {
            return Ok(());
        }
        // An input that cannot be read must not keep the stack down for good.
        let read = self.steps.read_digests();
        if self.options.setup.runs_steps() { read } else { Ok(()) }
    }
}
