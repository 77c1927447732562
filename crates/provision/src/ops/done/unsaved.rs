//! The work that removing a worktree would lose.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::disposable;
use super::disposable::SandboxFiles;
use crate::base::disk::{COPY_DRAFT, DRAFT};
use crate::base::environment::Environment;
use crate::base::paths;
use crate::git::{Checkout, Git, WorktreeFiles};
use crate::model::{Event, Observer, Problem, Result, Unsaved};
use crate::project::files::{self, ContainerWrite, EditedCopy, Ledger};
use crate::state::{Host, Slot, TrashEntry, slots_sharing_worktree};
use crate::trust::{own_checkout, require_trusted_repositories};

/// What `done` would do with a worktree's files.
#[derive(Default)]
pub(crate) struct RemovalPreview {
    /// The work that it would refuse to lose.
    pub(crate) unsaved: Vec<Unsaved>,
    /// The git-ignored files and folders that it would keep in the trash.
    pub(crate) ignored: Vec<PathBuf>,
}

/// Brings what containers wrote to their own versions of files into the worktree at `root`, as the
/// slot's folder is about to go. The removal is final by now, so a failure is only a warning.
pub(super) fn carry_back(slot: &Slot, root: &Path, trash: &TrashEntry, observer: Observer<'_>) {
    if let Err(error) = files::carry_back(&slot.dir, root, &trash.folder(), observer) {
        let message = format!("what a container wrote to a mounted file may be lost: {error}");
        observer(Event::Warning(Problem::new(message)));
    }
}

/// The copies with changes that only `checkout`, which is now at `folder`, or its `slots` have.
pub(super) fn edited_copies(
    checkout: &Checkout,
    folder: &Path,
    slots: &[Slot],
    ledger: &Ledger,
) -> Result<Vec<EditedCopy>> {
    let writes = slots.iter().flat_map(|slot| ContainerWrite::all(&slot.dir));
    let writes = writes.collect::<Result<Vec<_>>>()?;
    Ok(EditedCopy::all(folder, checkout.main_checkout(), ledger, &writes))
}

/// The work that removing `checkout` would lose. `ledger` has what berth wrote there.
pub(super) fn find(
    env: &Environment,
    checkout: &Checkout,
    files: &WorktreeFiles,
    ledger: &Ledger,
    edited: &[EditedCopy],
) -> Result<Vec<Unsaved>> {
    let root = &checkout.root;
    let git = Git::new(env, root);

    let mut work = in_files(files, ledger, edited);
    if files.has_foreign_submodule {
        for path in git.changes()?.uncommitted {
            if !files.uncommitted.contains(&path) {
                work.push(Unsaved::Uncommitted(path));
            }
        }
    }

    work.extend(checkout.unfinished_operation().map(Unsaved::Operation));
    work.extend(checkout.stranded_commits(env)?.into_iter().map(Unsaved::Commit));
    work.extend(checkout.unpushed_submodules(env, files)?.into_iter().map(Unsaved::Submodule));
    if checkout.git_dir.join("locked").exists() {
        work.push(Unsaved::Locked);
    }

    for worktree in git.worktrees()?.iter().filter(|worktree| worktree.path.exists()) {
        if let Ok(inner) = paths::resolve(&worktree.path).strip_prefix(root)
            && !inner.as_os_str().is_empty()
        {
            work.push(Unsaved::NestedWorktree(inner.into()));
        }
    }
    Ok(work)
}

/// The unsaved work in the files of a worktree.
pub(super) fn in_files(
    files: &WorktreeFiles,
    ledger: &Ledger,
    edited: &[EditedCopy],
) -> Vec<Unsaved> {
    let is_draft = |name: &OsStr| name == DRAFT || name == COPY_DRAFT;
    let is_berths = |path: &Path| ledger.is_copy(path) || path.iter().any(is_draft);
    let untracked = files.untracked.iter().filter(|path| !is_berths(path));

    let mut work: Vec<_> = files.uncommitted.iter().cloned().map(Unsaved::Uncommitted).collect();
    work.extend(files.hidden.iter().cloned().map(Unsaved::Hidden));
    work.extend(untracked.cloned().map(Unsaved::Untracked));
    work.extend(files.unreadable.iter().cloned().map(Unsaved::Unreadable));
    work.extend(edited.iter().map(|copy| Unsaved::Edited(copy.relative.clone())));
    work
}

/// What a removal would do to the sandbox's worktree. It changes nothing.
pub(crate) fn preview_removal(host: &Host, slot: &Slot) -> Result<RemovalPreview> {
    let Some(checkout) = own_checkout(host, slot) else { return Ok(RemovalPreview::default()) };
    let slots = slots_sharing_worktree(host, slot)?;
    let written = SandboxFiles::of(&slots)?;
    require_trusted_repositories(host, slot, &checkout)?;

    let files = WorktreeFiles::list(host.env(), &checkout, &checkout.root)?;
    let edited = edited_copies(&checkout, &checkout.root, &slots, &written.ledger)?;
    Ok(RemovalPreview {
        unsaved: find(host.env(), &checkout, &files, &written.ledger, &edited)?,
        ignored: disposable::worth_keeping(&checkout.root, &files, &written),
    })
}
