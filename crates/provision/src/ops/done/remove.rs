//! Deciding what a removal takes: one sandbox, or a worktree with all its sandboxes. The branch
//! stays.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::steps::Removal;
use super::unsaved::carry_back;
use crate::agent::import_before_removal;
use crate::base::names::{ProjectName, SandboxName};
use crate::base::paths;
use crate::git::{Checkout, Git, Repository};
use crate::model::{Error, Event, Observer, Problem, Result, Scope, Step, Target};
use crate::ops::release::{release_slot, remove_slot_objects};
use crate::ops::stop_hooks;
use crate::ops::trash::expire_trash;
use crate::ops::up::run_teardowns;
use crate::processes::stop_every_process;
use crate::state::{
    Host, Lock, Phase, Slot, TrashContents, TrashEntry, acquire_lock, checkout_at, exclude_runs,
    find_slot_to_remove, former_slots, free_reserved_space, list_slots, lock_slot, repository_at,
    require_idle_agent, reserve_space, slots_at, slots_sharing_worktree,
};
use crate::trust::{forget_branch_without_work, own_checkout};

/// What [`Sandbox::remove`](crate::Sandbox::remove) does. The default removes the worktree too,
/// unless that loses work.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct DoneOptions {
    force: bool,
    keep_worktree: bool,
}

impl DoneOptions {
    /// Goes ahead in spite of unsaved work or a run. Unsaved files then go to the trash too.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Leaves the worktree. Plain Compose then fails there, until `up` gives it a sandbox again.
    pub fn keep_worktree(self, keep_worktree: bool) -> Self {
        Self { keep_worktree, ..self }
    }
}

/// What was removed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Removed {
    /// The sandbox.
    pub name: SandboxName,
    /// Its worktree.
    pub worktree: PathBuf,
    /// Whether that was removed. The main checkout never is.
    pub worktree_removed: bool,
    /// The folder of the trash that keeps the worktree's git-ignored files for a week, if any.
    pub kept_files: Option<PathBuf>,
    /// How many files that holds.
    pub kept_count: u64,
    /// Their size.
    pub kept_bytes: u64,
    /// How many folders it holds beside those, which only a container can read.
    pub kept_unreadable: u64,
}

impl Removed {
    /// `kept` is `None` if the worktree stays.
    fn new(name: SandboxName, worktree: PathBuf, kept: Option<TrashContents>) -> Self {
        let worktree_removed = kept.is_some();
        let TrashContents { folder, files, bytes, unreadable } = kept.unwrap_or_default();
        Self {
            name,
            worktree,
            worktree_removed,
            kept_files: folder,
            kept_count: files,
            kept_bytes: bytes,
            kept_unreadable: unreadable,
        }
    }
}

/// Removes the sandbox that `target` means, or a worktree whose sandbox is gone already.
pub(crate) async fn remove_target(
    host: &Host,
    target: &Target,
    options: DoneOptions,
    observer: Observer<'_>,
) -> Result<Removed> {
    let error = match find_slot_to_remove(host, target, !options.keep_worktree) {
        Ok(slot) => return remove_slot(host, &slot, options, observer).await,
        Err(error @ (Error::NoSandbox { .. } | Error::UnknownSandbox { .. })) => error,
        Err(error) => return Err(error),
    };
    let checkout = match worktree_that_had_a_sandbox(host, target)? {
        Some(checkout) if !options.keep_worktree => checkout,
        _ => return Err(error),
    };

    let lock = acquire_lock(host, &checkout.root, "done", observer).await?;
    // The command that held the lock may have given it a sandbox again.
    if let Some(slot) = slots_at(host, &checkout.root)?.first() {
        return remove_locked(host, slot, &lock, options, observer).await;
    }
    remove_without_sandbox(host, &lock, checkout, options, observer).await
}

/// The linked worktree that `target` means, if it once had a sandbox.
fn worktree_that_had_a_sandbox(host: &Host, target: &Target) -> Result<Option<Checkout>> {
    let root = match (&target.name, repository_at(host, &target.dir)) {
        (None, _) => Some(target.dir.clone()),
        (Some(name), Ok(repository)) => {
            let all = Git::new(host.env(), &repository.common_dir).worktrees()?;
            all.into_iter().find(|each| each.branch.as_ref() == Some(name)).map(|each| each.path)
        }
        (Some(_), Err(_)) => None,
    };
    let checkout = root.and_then(|root| checkout_at(host, &root).ok());
    Ok(checkout.filter(|each| each.is_linked() && !former_slots(host, each).is_empty()))
}

/// Removes the linked worktree at `path`, whether or not it has a sandbox.
pub(crate) async fn remove_worktree(
    host: &Host,
    path: &Path,
    observer: Observer<'_>,
) -> Result<()> {
    let root = paths::resolve(path);
    let refuse = |what: &str| {
        Problem::new(format!("{} is {what}, so nothing was removed", root.display())).refused()
    };
    let lock = acquire_lock(host, &root, "done", observer).await?;
    if root.join(".git").exists() && !Checkout::discover(host.env(), &root)?.is_linked() {
        return Err(refuse("the main checkout"));
    }

    while let Some(slot) = slot_recorded_at(host, &root)? {
        remove_locked(host, &slot, &lock, DoneOptions::default(), observer).await?;
    }
    if !root.exists() {
        return Ok(());
    }

    let checkout = match Checkout::discover(host.env(), &root) {
        Ok(checkout) if checkout.root == root => checkout,
        _ => return Err(refuse("not the top of a git worktree")),
    };
    remove_without_sandbox(host, &lock, checkout, DoneOptions::default(), observer).await?;
    Ok(())
}

/// A sandbox whose worktree the registry has at `root`, which need not exist.
fn slot_recorded_at(host: &Host, root: &Path) -> Result<Option<Slot>> {
    Ok(list_slots(host, Scope::All)?.into_iter().find(|slot| slot.worktree() == root))
}

async fn remove_without_sandbox(
    host: &Host,
    lock: &Lock,
    checkout: Checkout,
    options: DoneOptions,
    observer: Observer<'_>,
) -> Result<Removed> {
    let name = SandboxName(checkout.display_name());
    let folder = ProjectName::generate(&checkout.repository.name(), &name)?;
    let trash = TrashEntry::new(host.home(), folder.as_str());
    let worktree = checkout.root.clone();
    let removal = Removal::new(host, checkout, Vec::new(), trash, options.force, observer)?;
    let kept = removal.run(lock).await?;
    Ok(Removed::new(name, worktree, Some(kept)))
}

/// Removes the sandbox with its data, and its worktree with any other sandbox that this has.
pub(crate) async fn remove_slot(
    host: &Host,
    slot: &Slot,
    options: DoneOptions,
    observer: Observer<'_>,
) -> Result<Removed> {
    let (lock, slot) = lock_slot(host, slot, "done", observer).await?;
    let removed = remove_locked(host, &slot, &lock, options, observer).await?;
    if let Err(error) = expire_trash(host).await {
        observer(Event::Warning(Problem::new(format!("the old trash stays: {error}"))));
    }
    Ok(removed)
}

/// Removes the sandbox, for a caller that holds the worktree's `lock`. A removal of the worktree
/// that was cut short is finished, whatever `options` say.
pub(crate) async fn remove_locked(
    host: &Host,
    slot: &Slot,
    lock: &Lock,
    options: DoneOptions,
    observer: Observer<'_>,
) -> Result<Removed> {
    let host = &slot.host(host);
    let linked = own_checkout(host, slot).filter(Checkout::is_linked);
    let is_in_trash = slot.record.phase == Phase::RemovingWorktree && linked.is_none();
    let removes_worktree = is_in_trash || (linked.is_some() && !options.keep_worktree);
    let slots =
        if removes_worktree { slots_sharing_worktree(host, slot)? } else { vec![slot.clone()] };
    for slot in &slots {
        slot.confirm_engine(&slot.host(host)).await?;
    }
    let first = slots.first().unwrap_or(slot);
    let trash = TrashEntry::new(host.home(), first.project().as_str());

    free_reserved_space(host);
    let outcome = async {
        // No run can begin while these are held.
        let guarded = if options.force { &[] } else { slots.as_slice() };
        let _runs =
            guarded.iter().map(|slot| exclude_runs(host, slot)).collect::<Result<Vec<_>>>()?;
        for slot in &slots {
            import_before_removal(host, slot, options.force || is_in_trash, observer)?;
        }

        if !removes_worktree {
            remove_keeping_worktree(host, slot, options, observer).await?;
            return Ok(None);
        }
        let checkout = linked.unwrap_or_else(|| recorded_checkout(slot));
        let branch = checkout.branch.clone();
        let removal = Removal::new(host, checkout, slots, trash, options.force, observer)?;
        let kept = if is_in_trash { removal.resume().await } else { removal.run(lock).await };
        if let (Ok(_), Some(branch)) = (&kept, branch) {
            // A record that stays can only make berth ask for trust once more.
            let _ = forget_branch_without_work(host, slot, &branch);
        }
        kept.map(Some)
    };
    let kept = outcome.await;
    reserve_space(host);
    Ok(Removed::new(slot.name().clone(), slot.worktree().to_owned(), kept?))
}

/// Removes the sandbox, and leaves its worktree.
async fn remove_keeping_worktree(
    host: &Host,
    slot: &Slot,
    options: DoneOptions,
    observer: Observer<'_>,
) -> Result<()> {
    slot.engine(host).await?;
    if !options.force && !slot.record.phase.is_removing() {
        require_idle_agent(host, slot).await?;
    }

    Box::pin(run_teardowns(host, slot, options.force, observer)).await?;

    observer(Event::Step(Step::Remove));
    let mut slot = slot.clone();
    slot.set_phase(host, Phase::Removing)?;
    stop_every_process(&slot.dir).await?;
    stop_hooks::before_removal(host, &slot, options.force, observer).await;
    remove_slot_objects(host, &slot).await?;
    if let Some(checkout) = own_checkout(host, &slot) {
        let trash = TrashEntry::new(host.home(), slot.project().as_str());
        carry_back(&slot, &checkout.root, &trash, observer);
    }
    release_slot(host, &slot).await
}

/// The worktree as the registry has it, for when git can no longer be asked there.
fn recorded_checkout(slot: &Slot) -> Checkout {
    Checkout {
        repository: Repository { common_dir: slot.record.repository.clone(), main: None },
        root: slot.worktree().to_owned(),
        git_dir: slot.record.git_dir.clone(),
        branch: None,
        asked_in: PathBuf::new(),
    }
}
