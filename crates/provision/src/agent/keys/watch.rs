//! The check for keys that come within an agent's reach during a run. A running container takes no
//! further mounts, so the run's output and traffic wait for this check, and end once it fails.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use runtime::agent::{Guard, Outcome, Run, Warning};
use tokio::task::spawn_blocking;

use super::KeyInputs;
use super::changes::Changes;
use super::files::Format;
use super::new_keys::{NewKeys, keys_in};
use super::record::KeyRecord;
use super::unpack::is_archive;
use crate::model::{Problem, Result};
use crate::state::acquire_lock;

/// How often one check looks again for files that were renamed while it ran.
const MOST_LOOKS: usize = 3;

/// Watches the worktree for all runs of one agent. Paths are relative to the worktree.
pub(in crate::agent) struct KeyWatch {
    inputs: KeyInputs,
    /// The covered files and hidden paths, and the copies that editors would make of them. Whatever
    /// turns up there ends the run unread.
    reserved: BTreeSet<PathBuf>,
    state: Mutex<State>,
}

struct State {
    changes: Changes,
    new_keys: NewKeys,
    /// Why no run may go on.
    exposure: Option<String>,
}

impl KeyWatch {
    pub(super) fn new(
        inputs: KeyInputs,
        reserved: BTreeSet<PathBuf>,
        changes: Changes,
        new_keys: NewKeys,
    ) -> Self {
        Self { inputs, reserved, state: Mutex::new(State { changes, new_keys, exposure: None }) }
    }

    /// Fails if keys have turned up since the agent was prepared.
    pub(in crate::agent) async fn check(self: &Arc<Self>) -> Result<()> {
        let watch = self.clone();
        let Ok(Some(reason)) = spawn_blocking(move || watch.exposure(&[])).await else {
            return Ok(());
        };
        self.record_copies().await?;
        Err(Problem::new(reason).hint("try again, and it gets stand-ins").refused())
    }

    /// Has `run`, if it ends as exposed, leave no plain copy of a key in the worktree to later runs.
    pub(in crate::agent) fn follow(self: &Arc<Self>, run: Run) -> Run {
        let watch = self.clone();
        run.before_exit(async move |outcome| {
            if outcome != Outcome::Exposed {
                return Vec::new();
            }
            let message = "in its last moment the command could read that file, and may have left \
                           its keys in the worktree, its commits, its home or a service";
            let hint = match watch.record_copies().await {
                Ok(()) => "later runs get stand-ins for plain copies in the worktree; if you do \
                           not trust the command, replace those keys"
                    .to_owned(),
                Err(error) => format!("look for copies yourself, as berth could not: {error}"),
            };
            vec![Warning::new(message.to_owned(), Some(hint))]
        })
    }

    /// Records each lately changed file that has a key, so that later runs cover it whatever its
    /// name.
    async fn record_copies(self: &Arc<Self>) -> Result<()> {
        let KeyInputs { host, slot, .. } = &self.inputs;
        let _lock = acquire_lock(host, &slot.dir.generated_folder(), "run", &|_| {}).await?;
        let watch = self.clone();
        let recorded = spawn_blocking(move || watch.add_copies_to_record()).await;
        recorded.map_err(|error| Problem::new(error.to_string()).refused())?
    }

    fn add_copies_to_record(&self) -> Result<()> {
        let inputs = &self.inputs;
        let mut record = KeyRecord::load(&inputs.slot.dir)?;
        let sources = inputs.read_files(inputs.candidates()?.files, &record);
        let State { changes, new_keys, .. } = &mut *self.state();
        let mut keys = new_keys.rules.keys(sources.iter().flat_map(|it| &it.found)).unmistakable();
        keys.extend(new_keys.unmistakable.iter().cloned());

        let mut files = BTreeSet::from_iter(changes.followed().cloned());
        files.extend(changes.take().into_iter().map(|change| change.relative));
        for file in files.into_iter().filter(|file| !inputs.lists(file)) {
            if keys_in(&inputs.checkout.root.join(&file), &keys).is_empty() {
                continue;
            }
            if is_archive(&file) {
                record.archives.insert(file);
            } else {
                let format = sources.iter().find(|it| it.relative == file).map(|it| it.format);
                record.files.entry(file).or_insert(format.unwrap_or(Format::Other));
            }
        }
        record.save(&inputs.slot.dir)
    }

    fn look(&self, State { changes, new_keys, .. }: &mut State, known: &[u8]) -> Option<String> {
        for _ in 0..MOST_LOOKS {
            let (reserved, others): (Vec<_>, Vec<_>) =
                changes.take().into_iter().partition(|it| self.is_reserved(&it.relative));
            if let Some(change) = reserved.iter().find(|change| change.is_new) {
                let file = change.relative.display();
                return Some(format!("{file} has appeared, and cannot be hidden during a run"));
            }
            let files = BTreeSet::from_iter(others.into_iter().map(|change| change.relative));
            if let Some(file) = new_keys.first_among(&self.inputs, &files, known) {
                let file = file.display();
                return Some(format!("{file} has keys that are new to the agent's container"));
            }
            if files.iter().all(|file| self.inputs.checkout.root.join(file).exists()) {
                break;
            }
        }
        None
    }

    fn is_reserved(&self, relative: &Path) -> bool {
        relative.ancestors().any(|path| self.reserved.contains(path))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Guard for KeyWatch {
    fn exposure(&self, known: &[u8]) -> Option<String> {
        let mut state = self.state();
        if state.exposure.is_none() {
            state.exposure = self.look(&mut state, known);
        }
        state.exposure.clone()
    }
}

impl std::fmt::Debug for KeyWatch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KeyWatch").field("reserved", &self.reserved).finish_non_exhaustive()
    }
}
