//! The steps of removing one worktree, in their order.

use std::path::{Path, PathBuf};

use futures_util::future::try_join_all;

use super::disposable::SandboxFiles;
use super::worktree::Listing;
use super::{disposable, unsaved, worktree};
use crate::base::disk;
use crate::base::names::SandboxName;
use crate::git::{Checkout, WorktreeFiles};
use crate::model::{Error, Event, Observer, Problem, Result, Step, Unsaved};
use crate::ops::release::{release_slot, remove_slot_objects};
use crate::ops::remove_files::{helper_images, remove_paths_below};
use crate::ops::stop_hooks;
use crate::ops::trash::trash_labels;
use crate::ops::up::run_teardowns;
use crate::processes::stop_every_process;
use crate::project::files::{EditedCopy, rescue_unmerged};
use crate::state::{
    Host, Lock, PendingAction, Phase, Slot, TrashContents, TrashEntry, acquire_lock, former_slots,
    perform_pending_action, remove_pending_action, require_idle_agent, save_pending_action,
    unambiguous_name,
};
use crate::trust::require_trusted_repositories;

/// The removal of one linked worktree, and of the sandboxes that it has.
pub(super) struct Removal<'a> {
    host: &'a Host,
    checkout: Checkout,
    slots: Vec<Slot>,
    /// The sandboxes that it had before. They still know what berth copied, and what is trusted.
    former: Vec<Slot>,
    written: SandboxFiles,
    trash: TrashEntry,
    force: bool,
    observer: Observer<'a>,
}

impl<'a> Removal<'a> {
    pub(super) fn new(
        host: &'a Host,
        checkout: Checkout,
        slots: Vec<Slot>,
        trash: TrashEntry,
        force: bool,
        observer: Observer<'a>,
    ) -> Result<Self> {
        let former = former_slots(host, &checkout);
        let written = SandboxFiles::of(slots.iter().chain(&former))?;
        Ok(Self { host, checkout, slots, former, written, trash, force, observer })
    }

    /// Removes the worktree. Until the `.git` in the trash is deleted, a refusal, an error or a
    /// kill puts everything back.
    pub(super) async fn run(mut self, lock: &Lock) -> Result<TrashContents> {
        if !self.force {
            self.require_no_unsaved_work()?;
        }
        let mut paused = self.writers().await?;
        for slot in &self.slots {
            if Box::pin(run_teardowns(&slot.host(self.host), slot, self.force, self.observer))
                .await?
            {
                paused = self.writers().await?;
            }
        }

        (self.observer)(Event::Step(Step::Remove));
        // One that is running could make the worktree's folder anew.
        try_join_all(self.slots.iter().map(|slot| stop_every_process(&slot.dir))).await?;
        let put_back = PendingAction::RestoreWorktree {
            worktree: self.checkout.root.clone(),
            trash: self.trash.name(),
            paused: paused.clone(),
        };
        save_pending_action(self.host, lock, &put_back)?;
        let listing = match self.move_to_trash(&paused).await {
            Ok(listing) => listing,
            Err(error) => {
                perform_pending_action(self.host, lock, &put_back).await?;
                return Err(error);
            }
        };
        remove_pending_action(self.host, lock)?;

        self.finish(listing, true).await
    }

    /// Goes on with a removal that was cut short after it had been decided.
    pub(super) async fn resume(self) -> Result<TrashContents> {
        for slot in &self.slots {
            slot.engine(&slot.host(self.host)).await?;
        }
        (self.observer)(Event::Step(Step::Remove));

        // Without the mark, git has forgotten this worktree, and the git folder is another's.
        let is_known_to_git = self
            .slots
            .iter()
            .any(|slot| slot.record.is_marked_in(&self.checkout.git_dir, &slot.installation));
        let mut listing = None;
        if is_known_to_git {
            listing = Listing::of(self.host.env(), &self.checkout, &self.trash).ok();
        }
        self.finish(listing, is_known_to_git).await
    }

    fn edited_copies(&self, folder: &Path) -> Result<Vec<EditedCopy>> {
        unsaved::edited_copies(&self.checkout, folder, &self.slots, &self.written.ledger)
    }

    /// The first look for unsaved work, with the worktree still in its place.
    fn require_no_unsaved_work(&self) -> Result<()> {
        let env = self.host.env();
        let files = WorktreeFiles::list(env, &self.checkout, &self.checkout.root)?;
        // Listing entered no repository that an agent could have made, but finding work will.
        if files.has_foreign_submodule {
            for slot in self.slots.iter().chain(&self.former) {
                require_trusted_repositories(self.host, slot, &self.checkout)?;
            }
        }
        let edited = self.edited_copies(&self.checkout.root)?;
        let work = unsaved::find(env, &self.checkout, &files, &self.written.ledger, &edited)?;
        self.refuse_to_lose(work, &edited, &self.checkout.root)
    }

    /// Fails if there is unsaved `work` in the worktree, which is now at `folder`.
    fn refuse_to_lose(
        &self,
        mut work: Vec<Unsaved>,
        edited: &[EditedCopy],
        folder: &Path,
    ) -> Result<()> {
        if self.slots.iter().any(|slot| slot.record.phase == Phase::RemovingWorktree) {
            // An earlier removal has deleted these files.
            let is_missing = |path: &Path| folder.join(path).symlink_metadata().is_err();
            work.retain(|each| !matches!(each, Unsaved::Uncommitted(path) if is_missing(path)));
        }
        if work.is_empty() {
            return Ok(());
        }

        let name = match self.slots.first() {
            Some(slot) => unambiguous_name(self.host, slot).to_owned(),
            None => self.checkout.display_name(),
        };
        let mut ways_to_keep = Vec::new();
        let slot = self.slots.iter().chain(&self.former).next();
        if let (Some(slot), Some(main)) = (slot, self.checkout.main_checkout()) {
            for copy in edited {
                let ledger = &self.written.ledger;
                ways_to_keep.push(copy.offer(&self.checkout.root, main, ledger, &slot.dir)?);
            }
        }
        Err(Error::UnsavedWork { name: SandboxName(name), work, ways_to_keep })
    }

    /// The containers that can write to the worktree. It fails if an agent is at work in one.
    async fn writers(&self) -> Result<Vec<String>> {
        let mut writers = Vec::new();
        for slot in &self.slots {
            let host = &slot.host(self.host);
            let Some(engine) = slot.engine(host).await? else { continue };
            let labels = slot.labels();
            let idle =
                async { if self.force { Ok(()) } else { require_idle_agent(host, slot).await } };
            let (idle, containers) = tokio::join!(idle, engine.container_details(&labels));
            idle?;
            // What a sandbox on another engine writes meanwhile stays in the trash.
            if self.host.engine().await.is_ok_and(|own| own.endpoint() == engine.endpoint()) {
                writers.extend(worktree::writers(&self.checkout.root, &containers?));
            }
        }
        Ok(writers)
    }

    /// Moves the worktree to the trash, looks for unsaved work again, and makes the removal final.
    async fn move_to_trash(&mut self, writers: &[String]) -> Result<Option<Listing>> {
        if !writers.is_empty() {
            // Not every engine can pause. What is written all the same stays in the trash.
            let _ = self.host.engine().await?.pause(writers).await;
        }
        self.trash.move_in(&self.checkout.root)?;

        let listing = Listing::of(self.host.env(), &self.checkout, &self.trash);
        let listing = if self.force {
            listing.ok()
        } else {
            let folder = self.trash.folder();
            let listing = listing?;
            let edited = self.edited_copies(&folder)?;
            let work = unsaved::in_files(&listing.files, &self.written.ledger, &edited);
            self.refuse_to_lose(work, &edited, &folder)?;
            Some(listing)
        };

        for slot in &mut self.slots {
            slot.set_phase(self.host, Phase::RemovingWorktree)?;
        }
        self.trash.make_final()?;
        Ok(listing)
    }

    /// Completes a removal that is final. Without a `listing`, nothing is known to be disposable,
    /// and all stays in the trash.
    async fn finish(
        self,
        listing: Option<Listing>,
        is_known_to_git: bool,
    ) -> Result<TrashContents> {
        for slot in &self.slots {
            stop_hooks::before_removal(&slot.host(self.host), slot, self.force, self.observer)
                .await;
            unsaved::carry_back(slot, &self.trash.folder(), &self.trash, self.observer);
        }
        let folders = self.remove_files_and_objects(listing).await?;
        self.remove_folders(&folders).await?;
        for slot in &self.slots {
            rescue_unmerged(&slot.dir, &self.trash.folder())?;
        }
        let kept = self.trash.measure_and_tidy()?;

        if is_known_to_git {
            self.remove_from_git().await?;
        }
        // The first names the place in the trash, so it goes last.
        for slot in self.slots.iter().rev() {
            release_slot(self.host, slot).await?;
        }
        for former in &self.former {
            disk::remove_dir(former.dir.path())?;
        }
        Ok(kept)
    }

    /// Deletes the disposable files and Docker's objects side by side. Returns the disposable
    /// folders, which are still to be removed.
    async fn remove_files_and_objects(&self, listing: Option<Listing>) -> Result<Vec<PathBuf>> {
        let env = self.host.env().clone();
        let folder = self.trash.folder();
        let written = self.written.clone();
        let delete_files = tokio::task::spawn_blocking(move || {
            let Listing { files, at } = listing?;
            disposable::delete_files(&env, &folder, &files, at, &written).ok()
        });
        let remove_objects =
            try_join_all(self.slots.iter().map(|slot| remove_slot_objects(self.host, slot)));

        let (folders, objects) = tokio::join!(delete_files, remove_objects);
        objects?;
        Ok(folders.ok().flatten().unwrap_or_default())
    }

    /// Removes folders in the trash. What cannot be removed stays there, with a warning.
    async fn remove_folders(&self, folders: &[PathBuf]) -> Result<()> {
        let (host, labels, images) = match self.slots.first() {
            Some(slot) => (slot.host(self.host), slot.labels(), helper_images(slot)?),
            None => (self.host.clone(), trash_labels(self.host)?, Vec::new()),
        };
        let trash = self.trash.folder();
        if let Err(error) = remove_paths_below(&host, &trash, folders, &labels, &images).await {
            (self.observer)(Event::Warning(Problem::new(format!("left in the trash: {error}"))));
        }
        Ok(())
    }

    async fn remove_from_git(&self) -> Result<()> {
        let repository = &self.checkout.repository;
        let _lock = acquire_lock(self.host, &repository.common_dir, "done", self.observer).await?;
        worktree::forget(&self.checkout)?;
        repository.drop_unneeded_excludes()?;
        // The engine makes a mount's folder anew for a container that restarts.
        disk::remove_empty_folders(&self.checkout.root);
        Ok(())
    }
}
