//! Pending actions, such as resuming paused containers, saved so that the next command can finish
//! them after a kill.
//!
//! An action is saved before the work that makes it necessary, under the name of the lock that is
//! held for that work. Whoever takes that lock next performs it. A live process still holds its
//! lock, so its action is left alone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use runtime::{Engine, Labels, StartPlan};
use serde::{Deserialize, Serialize};

use super::engine_record::EngineRecord;
use super::host::Host;
use super::lock_file::Lock;
use super::manifest::Manifest;
use super::trash::{TrashEntry, move_back};
use crate::base::disk;
use crate::base::disk::{Stored, stored_files_in};
use crate::base::labels::LabelMap;
use crate::model::{Event, NoticeKind, Observer, Problem, Result};

/// Clean-up that must happen even if this process is killed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum PendingAction {
    /// Resume or restart the containers that were held for a copy, and remove the copy's helpers.
    #[serde(rename = "release")]
    Resume { paused: Vec<String>, stopped: Option<StoppedServices>, helpers: LabelMap },
    /// Remove the volumes of those `copies` that the manifest does not name.
    #[serde(rename = "sweep")]
    RemoveCopies { manifest: PathBuf, copies: Vec<LabelMap> },
    /// Undo a removal that was not final: move the worktree back from the trash, and resume the
    /// containers that write to it.
    #[serde(rename = "put_back")]
    RestoreWorktree { worktree: PathBuf, trash: String, paused: Vec<String> },
}

impl Stored for PendingAction {
    const VERSION: u32 = 1;
}

/// The file of a pending action.
#[derive(Serialize, Deserialize)]
struct Saved {
    #[serde(flatten)]
    action: PendingAction,
    /// The engine to perform it on. Release 0.1.0 named none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    engine: Option<EngineRecord>,
}

impl Stored for Saved {
    const VERSION: u32 = PendingAction::VERSION;
}

/// The running services of a Compose project that is stopped for a copy, to be started again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoppedServices {
    pub(crate) project: String,
    pub(crate) services: BTreeSet<String>,
}

impl StoppedServices {
    /// Stops every container of the project.
    pub(crate) async fn stop(&self, engine: &Engine) -> runtime::Result<()> {
        engine.stop(&Labels::compose_project(&self.project)).await
    }

    /// Starts the services again, and returns the number of their containers. The order comes from
    /// the containers' labels, as the Compose file may have changed since.
    async fn start_again(&self, engine: &Engine) -> Result<usize> {
        // Finish the stop first: a container that is still stopping would be taken for ready.
        self.stop(engine).await?;

        let labels = Labels::compose_project(&self.project);
        let mut containers = engine.containers(&labels).await?;
        containers.retain(|each| each.service.as_ref().is_some_and(|s| self.services.contains(s)));
        engine.start(&StartPlan::new(labels).services_of(&containers), drop).await?;
        Ok(containers.len())
    }
}

/// Performs the action that the last holder of `lock` left, if any. If that fails, it warns and the
/// action stays saved.
pub(crate) async fn finish_pending_action(host: &Host, lock: &Lock, observer: Observer<'_>) {
    let attempt = async {
        let Some(Saved { action, engine }) = disk::load(&action_file(host, lock))? else {
            return Ok(0);
        };
        perform_pending_action(&host.on_engine(engine.as_ref(), "its work"), lock, &action).await
    };
    match attempt.await {
        Ok(0) => {}
        Ok(count) => observer(NoticeKind::Resumed { count }.into()),
        Err(error) => observer(Event::Warning(Problem {
            hint: error.hints().pop(),
            ..Problem::new(format!("could not tidy up after a command that was cut short: {error}"))
        })),
    }
}

/// Saves `action` for the next holder of `lock`, in case this process is killed.
pub(crate) fn save_pending_action(host: &Host, lock: &Lock, action: &PendingAction) -> Result<()> {
    disk::create_private_dir(&pending_actions_folder(host.home()))?;
    let saved = Saved { action: action.clone(), engine: host.engine_record() };
    Ok(disk::save(&action_file(host, lock), &saved)?)
}

/// Performs `action` and removes its file. Returns how many containers run again.
pub(crate) async fn perform_pending_action(
    host: &Host,
    lock: &Lock,
    action: &PendingAction,
) -> Result<usize> {
    if let PendingAction::RestoreWorktree { worktree, trash, paused } = action {
        move_back(&TrashEntry::new(host.home(), trash), worktree)?;
        if paused.is_empty() {
            remove_pending_action(host, lock)?;
            return Ok(0);
        }
    }

    let engine = host.engine().await?;
    let mut count = 0;
    match action {
        PendingAction::Resume { paused, stopped, helpers } => {
            count += engine.resume(paused).await?.len();
            engine.remove(&Labels::from_iter(helpers)).await?;
            // Resume again: a request to pause that was still on its way has arrived by now.
            count += engine.resume(paused).await?.len();
            if let Some(stopped) = stopped {
                count += stopped.start_again(engine).await?;
            }
        }
        PendingAction::RestoreWorktree { paused, .. } => {
            count += engine.resume(paused).await?.len();
        }
        PendingAction::RemoveCopies { manifest, copies } => {
            let kept = Manifest::labels_at(manifest)?;
            for labels in copies.iter().filter(|labels| kept.as_ref() != Some(labels)) {
                engine.remove(&Labels::from_iter(labels)).await?;
            }
        }
    }
    remove_pending_action(host, lock)?;
    Ok(count)
}

/// Removes the action that is saved under `lock`, without performing it.
pub(crate) fn remove_pending_action(host: &Host, lock: &Lock) -> Result<()> {
    Ok(disk::remove_file(&action_file(host, lock))?)
}

/// Has the actions for the engine at `address` performed on whichever is selected, which finds
/// nothing to do. Returns how many there are.
pub(crate) fn drop_engine_of_actions(host: &Host, address: &str) -> Result<usize> {
    let folder = pending_actions_folder(host.home());
    let mut count = 0;
    for file in stored_files_in(&folder).into_iter().map(|name| folder.join(name)) {
        if let Ok(Some(Saved { action, engine: Some(engine) })) = disk::load(&file)
            && engine.address == address
        {
            disk::save(&file, &Saved { action, engine: None })?;
            count += 1;
        }
    }
    Ok(count)
}

/// The labels of the copies that a save may be making just now.
pub(crate) fn copies_being_saved(host: &Host) -> Vec<LabelMap> {
    let folder = pending_actions_folder(host.home());
    let mut labels = Vec::new();
    for name in stored_files_in(&folder) {
        let action = disk::load(&folder.join(name));
        if let Ok(Some(PendingAction::RemoveCopies { copies, .. })) = action {
            labels.extend(copies);
        }
    }
    labels
}

/// The folder of pending actions. Each file in it has the name of its lock.
pub(crate) fn pending_actions_folder(home: &Path) -> PathBuf {
    home.join("chores")
}

fn action_file(host: &Host, lock: &Lock) -> PathBuf {
    pending_actions_folder(host.home()).join(lock.name())
}
