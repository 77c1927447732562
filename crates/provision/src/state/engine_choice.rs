//! The variables that chose the engine for a sandbox, kept for a caller that was started without.

use std::collections::BTreeMap;
use std::path::Path;

use runtime::Endpoint;
use serde::{Deserialize, Serialize};

use super::find::list_slots;
use super::host::Host;
use super::slot_dir::SlotDir;
use crate::base::disk::{self, Stored};
use crate::model::{Result, Scope};

/// Those of the variables that choose an engine which are set.
#[derive(Serialize, Deserialize)]
pub(crate) struct EngineChoice {
    pub(crate) variables: BTreeMap<String, String>,
}

impl Stored for EngineChoice {
    const VERSION: u32 = 1;
}

impl EngineChoice {
    pub(crate) fn of(host: &Host) -> Self {
        let host = host.as_selected();
        let set = Endpoint::SELECTORS.into_iter().chain(["DOCKER_CONFIG"]).filter_map(|name| {
            let value = host.env().get(name).filter(|value| !value.is_empty())?;
            Some((name.to_owned(), value.to_owned()))
        });
        Self { variables: set.collect() }
    }

    pub(super) fn save(&self, dir: &SlotDir) -> Result<()> {
        Ok(disk::save(&dir.engine_file(), self)?)
    }
}

/// `host` with the choice of the latest start in the repository around `dir`, unless its own
/// environment makes one.
pub(crate) fn with_engine_of_repository(host: &Host, dir: &Path) -> Result<Host> {
    if !EngineChoice::of(host).variables.is_empty() {
        return Ok(host.clone());
    }

    let slots = list_slots(host, Scope::Around(dir))?;
    let files = slots.iter().map(|slot| slot.dir.engine_file());
    let dated = files.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file)));
    let Some((_, latest)) = dated.max() else { return Ok(host.clone()) };
    let choice: Option<EngineChoice> = disk::load(&latest)?;
    let Some(choice) = choice.filter(|choice| !choice.variables.is_empty()) else {
        return Ok(host.clone());
    };

    let mut env = host.env().clone();
    for (name, value) in choice.variables {
        env = env.with(&name, value);
    }
    Ok(host.with_engine_named_in(env))
}
