//! The repository of an agent that commits.
//!
//! It builds on copies of the host's objects, and has refs, an index and new objects of its own.
//! Before, during and after each run an [`exchange`] keeps it in step with the host's. git on the host
//! never opens it, and so never meets the agent's settings, hooks or links.

use std::path::PathBuf;

use super::exchange::{Agreed, IndexMarks, exchange};
use super::folder::UntrustedFolder;
use super::plain_files::PlainFiles;
use super::snapshot::Snapshot;
use super::{Withheld, lock_git_folders};
use crate::base::disk;
use crate::base::names::SandboxName;
use crate::base::quote::shell_word;
use crate::git::{AGENT_REFS, Checkout, Git};
use crate::model::{Error, Event, Observer, Problem, Result, Unsaved};
use crate::state::{Host, Slot, unambiguous_name};

#[derive(Clone, Debug)]
pub(super) struct AgentRepository {
    pub(super) host: Host,
    pub(super) slot: Slot,
    pub(super) folder: UntrustedFolder,
}

impl AgentRepository {
    /// The name of its git folder among the slot's.
    pub(super) const FOLDER: &str = "repository";

    pub(super) fn of(host: &Host, slot: &Slot) -> Self {
        let folder = UntrustedFolder::new(slot.dir.agent_git_folder().join(Self::FOLDER));
        Self { host: host.clone(), slot: slot.clone(), folder }
    }

    /// Brings it up to date for a run from which some paths are `withheld`.
    pub(super) fn catch_up(
        &self,
        checkout: &Checkout,
        withheld: &Withheld,
        observer: Observer<'_>,
    ) -> Result<()> {
        let lock = lock_git_folders(&self.slot)?;
        self.write_plain_files(checkout, withheld, &self.agreed()?.index)?;
        drop(lock);

        match exchange(self, observer) {
            // The run may be the one that mends it.
            Err(error) if self.folder.has("HEAD")? => observer(self.failure(&error)),
            outcome => outcome?,
        }

        if let Some(operation) = checkout.unfinished_operation() {
            let message =
                format!("the agent cannot continue the git {operation} begun on the host");
            let hint = "it can resolve and stage the conflicts; continue on the host after that";
            observer(Event::Warning(Problem::new(message).hint(hint)));
        }
        Ok(())
    }

    /// Gives its folder the host's rules and patterns, as they must be beside an index with `marks`.
    pub(super) fn write_plain_files(
        &self,
        checkout: &Checkout,
        withheld: &Withheld,
        marks: &IndexMarks,
    ) -> Result<()> {
        let git = Git::for_exchange(self.host.env(), &checkout.root, &checkout.git_dir);
        PlainFiles::read(&checkout.git_dir, &checkout.repository.common_dir)?
            .for_commits(git, withheld, marks.has_marks_by_hand)?
            .write(&self.folder, &marks.unstaged)
    }

    /// Says so if the agent's git is where the host's cannot follow.
    pub(super) fn warn_if_unsettled(&self, observer: Observer<'_>) -> Result<()> {
        let agent = Snapshot::of(&self.folder)?;
        let own_ref = self.agreed()?.own_ref;
        if agent.is_settled_on(&own_ref) || !self.folder.has("HEAD")? {
            return Ok(());
        }
        let problem = match (agent.operation, own_ref.strip_prefix("refs/heads/")) {
            (Some(operation), _) => {
                Problem::new(format!("the agent's git {operation} is unfinished"))
                    .hint(self.hint_to_finish())
            }
            (None, branch) => {
                let back = match branch.map(shell_word) {
                    None => "--detach".to_owned(),
                    Some(name) if agent.refs.contains_key(&own_ref) => name,
                    Some(name) => format!("--create {name}"),
                };
                let prefix = self.copies_prefix();
                Problem::new(format!(
                    "the agent has left its branch, so its commits go to {prefix}/"
                ))
                .hint(format!("bring it back with: {} git switch {back}", self.run_command()))
            }
        };
        observer(Event::Warning(problem));
        Ok(())
    }

    /// The warning for an exchange that failed.
    pub(super) fn failure(&self, error: &Error) -> Event {
        let hint =
            format!("it is kept, and each run tries again; see: {} git status", self.run_command());
        let message = format!("the agent's work in git has not all reached the host: {error}");
        Event::Warning(Problem::new(message).hint(hint))
    }

    fn hint_to_finish(&self) -> String {
        format!("continue or abort it in the agent's container: {} git status", self.run_command())
    }

    /// The start of a command line that runs something in the agent's container.
    fn run_command(&self) -> String {
        format!("berth run --sandbox {} --", shell_word(unambiguous_name(&self.host, &self.slot)))
    }

    /// The start of the names under which the host has copies of the agent's other refs.
    pub(super) fn copies_prefix(&self) -> String {
        format!("{AGENT_REFS}/{}", self.slot.project())
    }

    /// The name of the host's copy of one of the agent's refs, or of its detached `HEAD`.
    pub(super) fn copy_name(&self, name: &str) -> String {
        format!(
            "{}/{}",
            self.copies_prefix(),
            name.strip_prefix("refs/").unwrap_or("detached/current")
        )
    }

    pub(super) fn agreed(&self) -> Result<Agreed> {
        Ok(disk::load(&self.agreed_file())?.unwrap_or_default())
    }

    pub(super) fn agreed_file(&self) -> PathBuf {
        self.file("agreed.json")
    }

    /// One of berth's own files beside the git folder, out of the agent's reach.
    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.slot.dir.agent_git_folder().join(name)
    }
}

/// Whether the slot's agent has left a rebase or the like unfinished, or is off its branch.
pub(in crate::agent) fn is_unsettled(host: &Host, slot: &Slot) -> bool {
    let repository = AgentRepository::of(host, slot);
    let own_ref = repository.agreed().unwrap_or_default().own_ref;
    !own_ref.is_empty()
        && Snapshot::of(&repository.folder).is_ok_and(|it| !it.is_settled_on(&own_ref))
}

/// Brings the last of the agent's work in git to the host, as its sandbox is about to be removed.
/// Unless `force` is set, it fails if some of that work would be lost.
pub(crate) fn import_before_removal(
    host: &Host,
    slot: &Slot,
    force: bool,
    observer: Observer<'_>,
) -> Result<()> {
    let repository = AgentRepository::of(host, slot);
    if !repository.agreed_file().exists() || !slot.record.repository.exists() {
        return Ok(());
    }
    if let Err(error) = exchange(&repository, observer) {
        let problem = Problem::new(format!("the agent's work in git cannot be imported: {error}"));
        if !force {
            let name = shell_word(unambiguous_name(host, slot));
            let run = repository.run_command();
            let hint = format!(
                "look with `{run} git status`, or give it up with: berth done {name} --force"
            );
            return Err(problem.hint(hint).refused());
        }
        observer(Event::Warning(problem));
    }

    if !force && let Some(operation) = Snapshot::of(&repository.folder)?.operation {
        return Err(Error::UnsavedWork {
            name: SandboxName(unambiguous_name(host, slot).to_owned()),
            work: vec![Unsaved::Operation(operation)],
            ways_to_keep: vec![repository.hint_to_finish()],
        });
    }

    let prefix = repository.copies_prefix();
    let copies = Git::new(host.env(), &slot.record.repository).ref_values(&[&prefix])?;
    if !copies.is_empty() {
        let message = format!("the agent's stashes, tags and other commits stay under {prefix}/");
        let hint = format!("list them with: git for-each-ref {prefix}");
        observer(Event::Warning(Problem::new(message).hint(hint)));
    }
    Ok(())
}
