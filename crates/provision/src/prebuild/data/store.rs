//! Where prebuilds of data are kept: a saved copy for each key, or the reason why there is none.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use runtime::Labels;
use serde::{Deserialize, Serialize};

use crate::base::clock::unix_time;
use crate::base::disk::{self, Stored};
use crate::base::file_error::FileError;
use crate::base::labels::label_map;
use crate::data::{protect_from_prune, remove_saved_copy};
use crate::model::{Error, Observer, Result};
use crate::prebuild::{Key, Prebuild, PrebuildKind, store_folder};
use crate::state::{Host, Manifest, PREBUILD_LABEL, Registry, Slot, copies_being_saved};

/// The files of one key.
#[derive(Clone, Debug)]
pub(in crate::prebuild) struct Entry {
    pub(in crate::prebuild) manifest: PathBuf,
}

/// What an [`Entry`] holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Nothing,
    Saved,
    /// The data is not fit for other sandboxes, so none need try again.
    Refused,
}

/// The stored reason why a key has no prebuild.
#[derive(Serialize, Deserialize)]
struct Refusal {
    repository: PathBuf,
    step: Option<String>,
    /// When it was found, in seconds since 1970.
    created: u64,
    reason: String,
}

impl Stored for Refusal {
    const VERSION: u32 = 1;
}

impl Entry {
    pub(super) fn new(host: &Host, key: &Key) -> Self {
        Self { manifest: folder(host).join(format!("{key}.json")) }
    }

    /// The entries of every repository.
    pub(in crate::prebuild) fn all(host: &Host) -> Vec<Self> {
        let folder = folder(host);
        let files = disk::stored_files_in(&folder).into_iter();
        let mut manifests: Vec<_> =
            files.map(|name| folder.join(name).with_extension("json")).collect();
        manifests.sort();
        manifests.dedup();
        manifests.into_iter().map(|manifest| Self { manifest }).collect()
    }

    /// What is locked while a sandbox works towards this prebuild. The manifest itself is locked
    /// only for a copy.
    pub(super) fn making(&self) -> PathBuf {
        self.manifest.with_extension("making")
    }

    fn refusal(&self) -> PathBuf {
        self.manifest.with_extension("refused")
    }

    /// What can be used of it. A copy that is damaged, too old or without its volumes is nothing.
    pub(super) async fn content(&self, host: &Host) -> Result<Content> {
        let Some(listed) = self.describe()?.filter(|listed| !listed.is_expired()) else {
            return Ok(Content::Nothing);
        };
        if listed.refusal.is_some() {
            return Ok(Content::Refused);
        }
        Ok(if self.is_whole(host).await? { Content::Saved } else { Content::Nothing })
    }

    /// Whether it has all the volumes that it names, if any.
    pub(in crate::prebuild) async fn is_whole(&self, host: &Host) -> Result<bool> {
        let Some(manifest) = Manifest::load(&self.manifest)? else { return Ok(true) };
        Ok(manifest.lost_places(manifest.host(host).engine().await?).await?.is_empty())
    }

    /// The entry as it is listed. `None` if it is missing or damaged.
    pub(in crate::prebuild) fn describe(&self) -> Result<Option<Prebuild>> {
        match self.read() {
            Err(Error::File(FileError::Damaged { .. })) => Ok(None),
            other => other,
        }
    }

    fn read(&self) -> Result<Option<Prebuild>> {
        let id = self.manifest.file_stem().unwrap_or_default().to_string_lossy();
        let listed = |repository, step, created| {
            Prebuild::new(&id, PrebuildKind::Data, repository, step, created)
        };
        if let Some(Manifest { prebuild: Some(facts), parts, bytes, created, .. }) =
            Manifest::load(&self.manifest)?
        {
            let used = self.manifest.metadata().map_or(0, |file| file.mtime());
            return Ok(Some(Prebuild {
                holds: parts.iter().map(|part| part.place.to_string()).collect(),
                bytes,
                used: used.try_into().unwrap_or_default(),
                ..listed(facts.repository, facts.step, created)
            }));
        }
        Ok(disk::load(&self.refusal())?.map(|Refusal { repository, step, created, reason }| {
            Prebuild { refusal: Some(reason), ..listed(repository, step, created) }
        }))
    }

    pub(super) fn create_folder(&self) -> Result<()> {
        Ok(disk::create_private_dir(self.manifest.parent().unwrap_or(Path::new("")))?)
    }

    /// Notes that no prebuild can be made for this key.
    pub(super) fn refuse(&self, slot: &Slot, step: Option<&str>, reason: &str) -> Result<()> {
        self.create_folder()?;
        let refusal = Refusal {
            repository: slot.record.repository.clone(),
            step: step.map(str::to_owned),
            created: unix_time().as_secs(),
            reason: reason.to_owned(),
        };
        Ok(disk::save(&self.refusal(), &refusal)?)
    }

    /// Records that it is being used now, as the time of its manifest.
    pub(super) fn record_use(&self) {
        let _ = File::open(&self.manifest).and_then(|file| file.set_modified(SystemTime::now()));
    }

    /// Removes it, once no copy of it is under way.
    pub(in crate::prebuild) async fn remove(
        &self,
        host: &Host,
        observer: Observer<'_>,
    ) -> Result<()> {
        remove_saved_copy(host, &self.manifest, observer).await?;
        Ok(disk::remove_file(&self.refusal())?)
    }
}

/// Removes the damaged entries, and the volumes that no entry names. The others get back the
/// container that keeps them from being pruned.
pub(in crate::prebuild) async fn remove_leftovers(host: &Host) -> Result<()> {
    let Some(registry) = Registry::read(host.home())? else { return Ok(()) };
    // A project with nothing but processes and outputs needs no engine.
    let Ok(engine) = host.engine().await else { return Ok(()) };

    // A save writes its pending action, then its volumes, then its manifest, and then removes the
    // action. Read in this order, a volume that neither names is of no save in progress.
    let volumes = engine.volumes(&registry.installation.labels()).await?;
    let labels = volumes.iter().map(|volume| label_map(&volume.labels));
    let mut unnamed: Vec<_> = labels.filter(|labels| labels.contains_key(PREBUILD_LABEL)).collect();
    let being_saved = copies_being_saved(host);
    unnamed.retain(|labels| !being_saved.contains(labels));

    for entry in Entry::all(host) {
        if entry.describe()?.is_none() {
            entry.remove(host, &drop).await?;
        } else if let Some(labels) = Manifest::labels_at(&entry.manifest)? {
            unnamed.retain(|other| *other != labels);
            protect_from_prune(host, &entry.manifest).await?;
        }
    }
    for labels in unnamed {
        engine.remove(&Labels::from_iter(&labels)).await?;
    }
    Ok(())
}

fn folder(host: &Host) -> PathBuf {
    store_folder(host.home()).join("data")
}
