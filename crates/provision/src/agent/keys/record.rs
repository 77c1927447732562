//! What had stand-ins in a sandbox's earlier runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::files::Format;
use super::scan::{Found, Opens};
use crate::base::disk::{self, Stored};
use crate::model::Result;
use crate::state::SlotDir;

/// The content of `agent-keys.json`, which is private. No file or key leaves it, so that an agent
/// gains nothing by editing `.gitignore` or the lines beside a key.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct KeyRecord {
    pub(super) files: BTreeMap<PathBuf, Format>,
    /// The names of the settings that had each key, by the key.
    pub(super) keys: BTreeMap<String, BTreeSet<String>>,
    /// The archives that were withheld.
    pub(super) archives: BTreeSet<PathBuf>,
    /// A digest for each archive that the last search has passed.
    pub(super) harmless_archives: BTreeSet<String>,
    /// The names that the user has been told of.
    pub(super) reported: BTreeSet<String>,
}

impl Stored for KeyRecord {
    const VERSION: u32 = 1;
}

impl KeyRecord {
    pub(super) fn load(dir: &SlotDir) -> Result<Self> {
        Ok(disk::load(&file_in(dir))?.unwrap_or_default())
    }

    /// Its keys, to be replaced whether or not a search still finds them.
    pub(super) fn found(&self) -> impl Iterator<Item = Found> {
        self.keys.iter().flat_map(|(value, names)| {
            names.iter().map(|name| Found {
                name: name.clone(),
                value: value.clone(),
                opens: Opens::Unknown,
            })
        })
    }

    pub(super) fn save(&self, dir: &SlotDir) -> Result<()> {
        Ok(disk::save(&file_in(dir), self)?)
    }
}

fn file_in(dir: &SlotDir) -> PathBuf {
    dir.path().join("agent-keys.json")
}
