//! Noticing keys that turn up in the worktree during a run. A running container takes no further
//! mounts, so all that can be done is to end the run.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use runtime::agent::Run;
use tokio::task::{JoinSet, spawn_blocking};

use super::KeyInputs;
use super::files::Format;
use super::record::KeyRecord;
use super::scan::{Found, Opens};
use super::source::Source;
use crate::agent::workspace::host_path;
use crate::git::Git;
use crate::model::{Problem, Result};
use crate::project::secrets::recognize::has_token;

/// The shortest pause between two searches.
const INTERVAL: Duration = Duration::from_millis(250);
/// In a large worktree, the pause is this many times as long as the search.
const PAUSE_FACTOR: u32 = 20;

/// What the search before the run found, to which later ones are compared.
pub(in crate::agent) struct KeyWatch {
    pub(super) inputs: KeyInputs,
    pub(super) record: KeyRecord,
    pub(super) covered: BTreeSet<PathBuf>,
    /// The secrets that the agent gets as they are.
    pub(super) shown: BTreeSet<String>,
    pub(super) searched_at: Instant,
}

impl KeyWatch {
    /// Fails if keys have turned up since the agent was prepared.
    pub(in crate::agent) async fn check(self: &Arc<Self>) -> Result<()> {
        if self.searched_at.elapsed() > INTERVAL
            && let Some(reason) = self.search().await
        {
            return Err(Problem::new(reason).hint("try again, and it gets stand-ins").refused());
        }
        Ok(())
    }

    /// Ends `run` as soon as it could read a new key.
    pub(in crate::agent) fn follow(self: &Arc<Self>, run: Run) -> Run {
        let (watch, control) = (self.clone(), run.control());
        let mut watching = JoinSet::new();
        watching.spawn(async move {
            let mut pause = INTERVAL;
            loop {
                tokio::time::sleep(pause).await;
                let began = Instant::now();
                if let Some(reason) = watch.search().await {
                    return control.kill_exposed(reason);
                }
                pause = INTERVAL.max(began.elapsed() * PAUSE_FACTOR);
            }
        });
        run.before_exit(async move {
            drop(watching);
            Vec::new()
        })
    }

    /// Says which file has keys without stand-ins. A search that fails is left to the next.
    async fn search(self: &Arc<Self>) -> Option<String> {
        let watch = self.clone();
        let file = spawn_blocking(move || watch.exposed_file()).await.ok()?.ok()??;
        Some(format!("{} has keys that are new to the agent's container", file.display()))
    }

    fn exposed_file(&self) -> Result<Option<PathBuf>> {
        let KeyInputs { host, slot, config, .. } = &self.inputs;
        let mut sources = self.inputs.read_files(&self.record)?;
        let mut rules = self.inputs.rules(&sources, &[], &[], &self.record);
        rules.given.extend(self.shown.iter().cloned());

        let hidden = Vec::from_iter(config.agent().hide.iter().map(|it| host_path(host, slot, it)));
        sources.retain(|source| {
            let path = slot.worktree().join(&source.relative);
            !self.covered.contains(&source.relative)
                && !hidden.iter().any(|it| path.starts_with(it))
        });
        let keys = rules.keys(sources.iter().flat_map(|source| &source.found));
        let is_exposed = |it: &&Source| it.with_keys(&keys).any(|key| self.is_real(key, it.format));
        Ok(sources.iter().find(is_exposed).map(|source| source.relative.clone()))
    }

    /// Whether the command is unlikely to have written `key` itself, which no file system tells.
    /// Tests make up passwords and certificates, and builds copy tracked settings.
    fn is_real(&self, key: &Found, format: Format) -> bool {
        if self.record.keys.contains_key(&key.value) {
            return true;
        }
        let git = Git::new(self.inputs.host.env(), &self.inputs.checkout.root);
        has_token(&key.value)
            && (key.opens == Opens::Outside || format == Format::Env)
            && (key.value.contains('\n') || !git.tracked_files_contain(&key.value))
    }
}

impl std::fmt::Debug for KeyWatch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KeyWatch").field("covered", &self.covered).finish_non_exhaustive()
    }
}
