//! What a sandbox's set-up steps have done: to its data, and to its worktree and containers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::slot_dir::SlotDir;
use crate::base::disk;
use crate::base::disk::Stored;
use crate::base::file_error::FileError;
use crate::model::{Place, Result, SetupStatus};

/// The content of `setup/record.json`. Steps are known by their names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SetupRecord {
    pub(crate) data: DataSteps,
    /// Where that data was when the stack was last started, or a step last ended.
    pub(crate) storage: Option<DataStorage>,
    /// The steps that have passed in this sandbox, whatever data it had.
    pub(crate) local: BTreeMap<String, LocalPass>,
    /// What `status` shows, in the order of the config.
    pub(crate) statuses: Vec<SetupStatus>,
}

impl Stored for SetupRecord {
    const VERSION: u32 = 1;
}

/// The steps that have shaped some data. Every copy of the data takes this along.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DataSteps {
    pub(crate) passed: BTreeMap<String, DataPass>,
    /// The `once` steps that began and did not pass, so that part of their work may be in it.
    pub(crate) unfinished: BTreeSet<String>,
    pub(crate) once: OnceSteps,
    /// The containers that have part of the data in memory. The passes hold while those run.
    pub(crate) in_memory: BTreeSet<String>,
}

/// A step's pass, as the data has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DataPass {
    pub(crate) digest: String,
    /// Whether it changed nothing else, so that a copy of the data has its whole result.
    pub(crate) is_data_only: bool,
    #[serde(default)]
    pub(crate) is_once: bool,
}

/// Whether `once` steps may run on some data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnceSteps {
    /// It began empty, and nobody has been given the sandbox since.
    Allowed,
    /// It began empty, but the sandbox was left running before they had passed.
    OnRequest,
    /// It is in use, or is a copy.
    #[default]
    Never,
}

/// A step's pass, as the worktree and the containers have it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LocalPass {
    pub(crate) digest: String,
    /// Those of its outputs that it left something in.
    pub(crate) outputs: Vec<PathBuf>,
    /// The container with which part of its result would be lost.
    pub(crate) container: Option<String>,
    /// When it passed, since 1970.
    #[serde(default)]
    pub(crate) at: Duration,
}

/// What holds a stack's data, and the stack's containers at that time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DataStorage {
    pub(crate) places: Vec<NotedPlace>,
    pub(crate) containers: BTreeSet<String>,
    /// When this was noted, in seconds since 1970.
    pub(crate) at: u64,
}

/// One volume, folder or file that holds data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NotedPlace {
    pub(crate) place: Place,
    /// The engine's name for it, if it is a volume.
    pub(crate) volume: Option<String>,
    /// What tells it from a later one of the same name.
    pub(crate) identity: String,
    /// Whether the work of `once` steps is taken to be in it.
    pub(crate) is_primary: bool,
}

impl SetupRecord {
    /// The record in `dir`, or `None` if the sandbox has never had steps. A damaged one counts as
    /// blank: then the steps run again, except those that are `once`.
    pub(crate) fn load(dir: &SlotDir) -> Result<Option<Self>> {
        match disk::load(&dir.setup_record_file()) {
            Err(FileError::Damaged { .. }) => Ok(Some(Self::default())),
            loaded => Ok(loaded?),
        }
    }

    /// Changes the record in `dir`. It is read afresh, as a step may have called berth.
    pub(crate) fn update(dir: &SlotDir, change: impl FnOnce(&mut Self)) -> Result<()> {
        let mut record = Self::load(dir)?.unwrap_or_default();
        change(&mut record);
        disk::create_private_dir(&dir.setup_folder())?;
        Ok(disk::save(&dir.setup_record_file(), &record)?)
    }
}

impl DataSteps {
    /// The steps of data that nothing has written to.
    pub(crate) fn of_empty_data() -> Self {
        Self { once: OnceSteps::Allowed, ..Self::default() }
    }

    /// The steps for a copy of the data of the sandbox in `dir`. Somebody may have used that.
    pub(crate) fn for_copy_of(dir: &SlotDir) -> Result<Self> {
        let mut steps = SetupRecord::load(dir)?.unwrap_or_default().data;
        steps.hand_over();
        Ok(steps)
    }

    /// Notes that from now on the data may hold somebody's work.
    pub(crate) fn hand_over(&mut self) {
        if self.once == OnceSteps::Allowed {
            self.once = OnceSteps::OnRequest;
        }
    }
}
