//! The manifest of a saved copy of data: which volumes hold it, and what it is a copy of.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use runtime::data::Location;
use runtime::{Engine, Labels};
use serde::{Deserialize, Serialize};

use super::engine_record::EngineRecord;
use super::host::Host;
use super::setup_record::DataSteps;
use crate::base::disk;
use crate::base::disk::Stored;
use crate::base::file_error::FileError;
use crate::base::labels::LabelMap;
use crate::model::{Error, Place, Result, UndoCopy};

/// The label that holds a snapshot's id, on its volumes.
pub(crate) const SNAPSHOT_LABEL: &str = "berth.snapshot";
/// What the names of a snapshot's volumes begin with.
pub(crate) const SNAPSHOT_PREFIX: &str = "berth-snapshot";
/// The label that holds a prebuild's id, on its volumes.
pub(crate) const PREBUILD_LABEL: &str = "berth.template";
/// The label that holds the id of a sandbox's own saved copy, on its volumes.
pub(crate) const COPY_LABEL: &str = "berth.copy";

/// The description of a saved copy of data. It holds secrets, and so has no `Debug`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) name: String,
    /// The labels that its volumes carry, and no others do.
    pub(crate) labels: LabelMap,
    pub(crate) parts: Vec<Part>,
    pub(crate) generated: GeneratedSecrets,
    /// The set-up steps that have shaped the data.
    #[serde(default)]
    pub(crate) steps: DataSteps,
    pub(crate) bytes: u64,
    /// When it was made, in seconds since 1970.
    pub(crate) created: u64,
    pub(crate) branch: Option<String>,
    pub(crate) commit: Option<String>,
    /// Whether its volumes have a keeper container. Release 0.1.0 made none.
    #[serde(default)]
    pub(crate) has_keeper: bool,
    /// Whether data under mounts of the source was looked for. Release 0.1.0 did not.
    #[serde(default)]
    pub(crate) has_source_data: bool,
    /// Why it was made, if it is an undo copy.
    pub(crate) replacement: Option<Replacement>,
    /// What it is the result of, if it is a prebuild.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) prebuild: Option<PrebuildFacts>,
    /// The engine that has its volumes. A sandbox's own copy names none, nor one of release 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) engine: Option<EngineRecord>,
}

impl Stored for Manifest {
    const VERSION: u32 = 2;
}

/// The data of one place, and the volume that holds its copy.
#[derive(Serialize, Deserialize)]
pub(crate) struct Part {
    pub(crate) place: Place,
    pub(crate) volume: String,
    #[serde(default)]
    pub(crate) mounts: Vec<Mount>,
    /// Whether it is a folder that only a container could read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_private: bool,
}

/// The values of `generate://` secrets, by variable.
pub(crate) type GeneratedSecrets = BTreeMap<String, String>;

/// One service's use of a place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mount {
    pub(crate) service: String,
    pub(crate) image: String,
    pub(crate) target: PathBuf,
    /// The host name under which the service may have filed what it wrote there.
    pub(crate) hostname: Option<String>,
}

/// Why data was replaced, which decides where it is kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Replacement {
    pub(crate) copy: UndoCopy,
    /// Whether an undo replaced it.
    pub(crate) is_undo: bool,
    /// What replaced it, in words.
    pub(crate) by: String,
    /// When, in milliseconds since 1970.
    pub(crate) at: u64,
}

/// What a prebuild's manifest has besides.
#[derive(Serialize, Deserialize)]
pub(crate) struct PrebuildFacts {
    /// The repository's common git folder.
    pub(crate) repository: PathBuf,
    /// The last step that it has the result of.
    pub(crate) step: Option<String>,
    /// The sum of its files' lengths, by which one that is lost or cut short is noticed.
    pub(crate) length: u64,
}

impl Manifest {
    /// Reads the manifest at `path`, or returns `None` if there is none.
    pub(crate) fn load(path: &Path) -> Result<Option<Self>> {
        Ok(disk::load(path)?)
    }

    /// The labels of the copy at `path`, unless there is none or its manifest is damaged.
    pub(crate) fn labels_at(path: &Path) -> Result<Option<LabelMap>> {
        match Self::load(path) {
            Err(Error::File(FileError::Damaged { .. })) => Ok(None),
            loaded => Ok(loaded?.map(|manifest| manifest.labels)),
        }
    }

    /// `host`, aimed at the engine that has the copy.
    pub(crate) fn host(&self, host: &Host) -> Host {
        host.on_engine(self.engine.as_ref(), &format!("the copy `{}`", self.name))
    }

    /// The places whose volumes are gone. A volume that was made again under the same name lacks
    /// the labels, and so counts as gone.
    pub(crate) async fn lost_places(&self, engine: &Engine) -> Result<Vec<Place>> {
        let existing = engine.volumes(&Labels::from_iter(&self.labels)).await?;
        let is_lost = |part: &&Part| existing.iter().all(|volume| volume.name != part.volume);
        let lost = self.parts.iter().filter(is_lost);
        Ok(lost.map(|part| part.place.clone()).collect())
    }

    /// Creates the keeper, unless it exists: a container that refers to the volumes, so that
    /// pruning leaves them alone.
    pub(crate) async fn ensure_keeper(&self, engine: &Engine) -> Result<()> {
        let id = [SNAPSHOT_LABEL, PREBUILD_LABEL, COPY_LABEL]
            .iter()
            .find_map(|key| self.labels.get(*key));
        let name = format!("berth-keeper-{}", id.unwrap_or(&self.name));
        let volumes: Vec<_> =
            self.parts.iter().map(|part| Location::volume(&part.volume)).collect();
        Ok(engine.keep_volumes(&name, &volumes, &Labels::from_iter(&self.labels)).await?)
    }
}
