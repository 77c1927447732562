//! Keeping a sandbox or a saved copy with its engine, whichever one the user selects later.
//!
//! An engine that has nothing of a sandbox looks the same as a sandbox that has nothing. So another
//! engine than the recorded one is believed only if it has the sandbox's objects.

use futures_util::future::BoxFuture;
use runtime::{Engine, Labels};

use super::engine_record::EngineRecord;
use super::host::{EngineOwner, Host};
use super::record::Phase;
use super::slot::Slot;
use crate::base::quote::shell_word;
use crate::model::{Error, Problem, Result};

/// What stands for the address of an engine that was not recorded.
pub(crate) const UNKNOWN_ENGINE: &str = "unknown";

/// Whose engine a [`Host`] is aimed at.
#[derive(Debug)]
enum Owner {
    Sandbox(Box<Slot>),
    /// A saved copy or a pending action.
    Other {
        /// What messages call it.
        title: String,
        engine: EngineRecord,
    },
}

impl EngineOwner for Owner {
    fn record(&self) -> Option<&EngineRecord> {
        match self {
            Self::Sandbox(slot) => slot.record.engine.as_ref(),
            Self::Other { engine, .. } => Some(engine),
        }
    }

    fn connect<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Engine>> {
        Box::pin(self.find_engine(host))
    }
}

impl Owner {
    async fn find_engine(&self, host: &Host) -> Result<Engine> {
        let error = match (host.connect().await, self) {
            (Ok(engine), Self::Sandbox(slot)) if slot.record.engine.is_none() => {
                return adopt(host, slot, engine).await;
            }
            (Ok(engine), _) => return Ok(engine),
            (Err(error), _) => error,
        };
        let Some(record) = self.record().filter(|_| host.is_aimed_elsewhere()) else {
            return Err(error);
        };
        if let Ok(Some(engine)) = self.at_new_address(host, record).await {
            return Ok(engine);
        }

        let title = match self {
            Self::Sandbox(slot) => &format!("`{}`", slot.name()),
            Self::Other { title, .. } => title,
        };
        Err(Problem::new(format!(
            "{title} is on another engine than the selected one, and {error}"
        ))
        .hint(format!("start that engine, or {}", way_out(&record.address)))
        .refused())
    }

    /// The selected engine, if it is the recorded one under another address.
    async fn at_new_address(&self, host: &Host, record: &EngineRecord) -> Result<Option<Engine>> {
        let engine = host.as_selected().connect().await?;
        let found = host.identify(&engine).await?;
        let has_same_id = record.id.as_ref().zip(found.id.as_ref()).map(|(was, is)| was == is);
        let Self::Sandbox(slot) = self else {
            return Ok((has_same_id == Some(true)).then_some(engine));
        };

        // The id alone will not do, as machines that were made from one image can share it.
        let is_same = has_same_id != Some(false)
            && (has_objects(&engine, &slot.labels()).await?
                || (has_same_id == Some(true) && !slot.may_have_objects()));
        if is_same {
            remember(host, slot, found);
        }
        Ok(is_same.then_some(engine))
    }
}

impl Host {
    /// A copy of this host for the saved copy or the pending action that messages call `title`.
    /// With no record of its `engine`, the engine stays the same.
    pub(crate) fn on_engine(&self, engine: Option<&EngineRecord>, title: &str) -> Self {
        match engine {
            Some(engine) if !self.endpoint().is_ok_and(|endpoint| engine.is_at(&endpoint)) => {
                let owner = Owner::Other { title: title.to_owned(), engine: engine.clone() };
                self.aimed_at(Box::new(owner))
            }
            _ => self.clone(),
        }
    }
}

impl Slot {
    /// `host`, aimed at this sandbox's engine. It connects to nothing yet.
    pub(crate) fn host(&self, host: &Host) -> Host {
        host.aimed_at(Box::new(Owner::Sandbox(Box::new(self.clone()))))
    }

    /// Fails if another engine has taken the address of this sandbox's. Call it before acting on
    /// what the engine lacks.
    pub(crate) async fn confirm_engine(&self, host: &Host) -> Result<()> {
        let Some(record) = self.record.engine.as_ref().filter(|record| record.id.is_some()) else {
            return Ok(());
        };
        if !self.may_have_objects() {
            return Ok(());
        }
        let engine = host.engine().await?;
        let found = host.identify(engine).await?;
        if found.id == record.id {
            return Ok(());
        }
        if has_objects(engine, &self.labels()).await? {
            remember(host, self, found);
            return Ok(());
        }

        let EngineRecord { address, .. } = record;
        let message = format!("the engine at {address} is not the one that has `{}`", self.name());
        let hint = format!("bring that engine back to this address, or {}", way_out(address));
        Err(Problem::new(message).hint(hint).refused())
    }

    /// Records the engine, before anything is made on it.
    pub(crate) async fn record_engine(&mut self, host: &Host) -> Result<()> {
        if self.record.engine.is_some() && self.may_have_objects() {
            return Ok(());
        }
        let found = host.identify(host.engine().await?).await?;
        self.set_engine(host, found)
    }

    pub(crate) fn set_engine(&mut self, host: &Host, engine: EngineRecord) -> Result<()> {
        self.update(host, |record, _| {
            record.engine = Some(engine);
            Ok(())
        })
    }

    /// Whether berth may have made anything for it that has not been given up.
    pub(crate) fn may_have_objects(&self) -> bool {
        if self.record.phase.is_removing() {
            return self.record.engine.is_some() && !self.runs_only_on_host();
        }
        let has_been_created = match self.dir.stack() {
            Ok(stack) => stack.is_some_and(|stack| stack.created.is_some()),
            Err(_) => true,
        };
        let has_begun = self.record.phase == Phase::Live || self.dir.first_start_file().exists();
        has_been_created
            || self.dir.agent_lock_file().exists()
            || (has_begun && !self.runs_only_on_host())
    }
}

/// Takes `engine` for that of a sandbox which names none, unless the sandbox may be elsewhere.
async fn adopt(host: &Host, slot: &Slot, engine: Engine) -> Result<Engine> {
    // Another command may have recorded it since the slot was read.
    let slot = &slot.reloaded(host).unwrap_or_else(|_| slot.clone());
    if slot.record.engine.is_some() {
        return slot.host(host).engine().await.cloned();
    }
    if !slot.may_have_objects() {
        return Ok(engine);
    }
    if !has_objects(&engine, &slot.labels()).await? {
        return Err(not_found(slot, &engine));
    }
    remember(host, slot, host.identify(&engine).await?);
    Ok(engine)
}

/// Saves what was found out. If that fails, as on a full disk, the next command finds it again.
fn remember(host: &Host, slot: &Slot, engine: EngineRecord) {
    let _ = slot.clone().set_engine(host, engine);
}

/// Whether the engine has a container, a network or a volume with `labels`.
pub(crate) async fn has_objects(engine: &Engine, labels: &Labels) -> Result<bool> {
    Ok(!engine.containers(labels).await?.is_empty()
        || !engine.volumes(labels).await?.is_empty()
        || !engine.networks(labels).await?.is_empty())
}

fn not_found(slot: &Slot, engine: &Engine) -> Error {
    let message = format!(
        "`{}` has no record of its engine, and the one at {} has nothing of it",
        slot.name(),
        engine.endpoint()
    );
    let hint = format!("select the engine that it was started on, or {}", way_out(UNKNOWN_ENGINE));
    Problem::new(message).hint(hint).refused()
}

fn way_out(address: &str) -> String {
    format!("if it is gone for good: berth doctor --forget-engine {}", shell_word(address))
}
