//! A registered sandbox: its record and its private folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use runtime::{Engine, Labels};

use super::focus_record::FocusRecord;
use super::host::Host;
use super::lock_file::PASS_VARIABLE;
use super::record::{Phase, Record};
use super::registry::Registry;
use super::slot_dir::SlotDir;
use super::stack::Stack;
use super::untouched_mark::UntouchedMark;
use crate::base::names::{InstallationId, ProjectName, SandboxName};
use crate::base::quote::shell_word;
use crate::git::Checkout;
use crate::model::{Error, Focus, Problem, Result};

/// A sandbox's entry in the registry as it was when it was read, with its private folder.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub(crate) installation: InstallationId,
    pub(crate) record: Record,
    pub(crate) dir: SlotDir,
    /// Whether this command is part of a set-up step, and so is no use by the user or an agent.
    pub(super) is_for_step: bool,
}

impl Slot {
    /// The slot of `record`. If git has moved the worktree, the slot has its new path.
    pub(crate) fn new(host: &Host, installation: &InstallationId, mut record: Record) -> Self {
        if let Some(worktree) = record.current_worktree(installation) {
            record.worktree = worktree;
        }
        let dir = SlotDir::new(host.home(), &record.project);
        let is_for_step = host.env().get(PASS_VARIABLE).is_some();
        Self { installation: installation.clone(), record, dir, is_for_step }
    }

    /// The sandbox's name.
    pub(crate) fn name(&self) -> &SandboxName {
        &self.record.name
    }

    /// The name of the sandbox's Compose project.
    pub(crate) fn project(&self) -> &ProjectName {
        &self.record.project
    }

    /// The sandbox's worktree, which may no longer exist.
    pub(crate) fn worktree(&self) -> &Path {
        &self.record.worktree
    }

    /// The labels that all of the sandbox's Docker objects carry, and no others do.
    pub(crate) fn labels(&self) -> Labels {
        self.installation.labels_of(self.project())
    }

    /// What the last `up` worked out. Fails if the sandbox has not been provisioned.
    pub(crate) fn stack(&self) -> Result<Stack> {
        self.dir.stack()?.ok_or_else(|| {
            Problem::new(format!("`{}` has not been provisioned", self.name()))
                .hint("run `berth up` in its worktree")
                .refused()
        })
    }

    /// The original ports that lead to the sandbox, if it has the focus.
    pub(crate) fn focus(&self) -> Result<Option<Focus>> {
        Ok(FocusRecord::current(&self.dir)?.map(|record| record.focus))
    }

    /// The engine. `None` if it does not answer, and the sandbox has nothing but processes.
    pub(crate) async fn engine<'a>(&self, host: &'a Host) -> Result<Option<&'a Engine>> {
        engine_for_all(host, std::slice::from_ref(self)).await
    }

    /// Whether the sandbox has steps or processes, and has had neither a Compose file nor an agent container.
    pub(super) fn runs_only_on_host(&self) -> bool {
        let Ok(Some(stack)) = self.dir.stack() else { return false };
        let has_processes = !stack.processes.is_empty() || self.dir.processes_folder().exists();
        let has_commands = has_processes || self.dir.setup_folder().exists();
        has_commands && !stack.has_project() && !self.dir.agent_lock_file().exists()
    }

    /// Opens the sandbox's worktree, in the folder of its project. Fails if the worktree is gone.
    pub(crate) fn checkout(&self, host: &Host) -> Result<Checkout> {
        if !self.worktree().join(".git").exists() {
            let name = self.name();
            let worktree = self.worktree().display();
            return Err(Problem::new(format!("the worktree of `{name}` is gone from {worktree}"))
                .hint(format!("remove its sandbox: berth done {}", shell_word(name.as_str())))
                .refused());
        }
        let checkout = Checkout::discover(host.env(), self.worktree())?;
        Ok(Checkout { asked_in: self.project_folder(), ..checkout })
    }

    /// The folder in which Compose would be run for the sandbox, relative to the worktree.
    pub(crate) fn project_folder(&self) -> PathBuf {
        match self.dir.stack() {
            Ok(Some(stack)) if stack.has_project() => stack.start_dir,
            _ => self.record.project_folder.clone(),
        }
    }

    /// Changes this sandbox's record under the registry's lock, then saves its backup. `change` is
    /// also given the registry, to see what other sandboxes have taken.
    pub(crate) fn update(
        &mut self,
        host: &Host,
        change: impl FnOnce(&mut Record, &Registry) -> Result<()>,
    ) -> Result<()> {
        self.record = Registry::update(host.home(), |registry| {
            let mut record =
                registry.get(self.project()).cloned().ok_or_else(|| self.unknown_sandbox())?;
            record.worktree.clone_from(&self.record.worktree);
            change(&mut record, registry)?;
            registry.put(record.clone());
            Ok(record)
        })?;
        self.dir.save_backup(&self.installation, &self.record)
    }

    /// Saves `phase` in the registry.
    pub(crate) fn set_phase(&mut self, host: &Host, phase: Phase) -> Result<()> {
        self.update(host, |record, _| {
            record.phase = phase;
            Ok(())
        })
    }

    /// This sandbox as the registry has it now, which matters after waiting for another command.
    pub(crate) fn reloaded(&self, host: &Host) -> Result<Self> {
        let registry = Registry::read(host.home())?;
        let record = registry.as_ref().and_then(|registry| registry.get(self.project()));
        let record = record.cloned().ok_or_else(|| self.unknown_sandbox())?;
        Ok(Self::new(host, &self.installation, record))
    }

    fn unknown_sandbox(&self) -> Error {
        Error::UnknownSandbox { name: self.name().to_string(), similar: None }
    }

    /// Records that the sandbox is being used now. A failure, as on a full disk, is ignored.
    pub(crate) fn record_use(&self) {
        UntouchedMark::spoil(&self.dir, self.is_for_step);
        touch(&self.last_use_file());
    }

    /// Records that a command is about to enter one of the sandbox's containers, or to add one.
    pub(crate) fn record_entry(&self) {
        if self.is_for_step {
            UntouchedMark::count_entry(&self.dir);
        }
    }

    /// Records that `berth serve` has a request for the sandbox now.
    pub(crate) fn record_request(&self) {
        touch(&self.dir.last_request_file());
    }

    /// The file whose modification time says when a command last used the sandbox.
    pub(crate) fn last_use_file(&self) -> PathBuf {
        self.dir.path().join("used")
    }
}

fn touch(path: &Path) {
    let _ = fs::File::create(path).and_then(|file| file.set_modified(SystemTime::now()));
}

/// The engine. `None` if it does not answer, and `slots` have nothing but processes.
pub(crate) async fn engine_for_all<'a>(
    host: &'a Host,
    slots: &[Slot],
) -> Result<Option<&'a Engine>> {
    match host.engine().await {
        Err(_) if !slots.is_empty() && slots.iter().all(Slot::runs_only_on_host) => Ok(None),
        engine => engine.map(Some),
    }
}
