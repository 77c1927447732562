//! What builds have left on the engine, and its removal.
//!
//! The classic builder and Podman make an untagged image of every step, and the first leaves the
//! container of a step that fails. Nothing labels those of a helper stage or a failed build, so
//! their ids are noted from the builder's output. They stay as layer cache for as long as their
//! build is the latest of some service, in its sandbox or in the repository.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use runtime::{Engine, Labels};
use serde::{Deserialize, Serialize};

use super::ImageCache;
use crate::base::disk;
use crate::base::disk::Stored;
use crate::base::file_error::{FileError, IoContext};
use crate::base::names::ProjectName;
use crate::model::Result;
use crate::state::{Registry, SlotDir};

/// Builds share this lock and a sweep holds it alone, because the steps of a running build look
/// like leftovers.
const LOCK_FILE: &str = "lock";

/// The records of one installation's builds, a file for each run of the builder.
#[derive(Debug)]
pub(crate) struct BuildHistory<'a> {
    home: &'a Path,
    folder: PathBuf,
}

/// Whether the images and layers that no sandbox uses stay for the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LayerCache {
    Keep,
    Drop,
}

/// One run of the builder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Run {
    /// The engine's address. Release 0.1.0 recorded none.
    #[serde(default)]
    engine: Option<String>,
    project: ProjectName,
    repository: PathBuf,
    services: Vec<String>,
    /// When the run began. An older image or container was only used by it, and is someone else's.
    began: SystemTime,
    succeeded: bool,
    /// The image after each step, so that each comes after the one that it is made from.
    images: Vec<String>,
    /// The steps' containers that the builder did not remove.
    containers: Vec<String>,
}

impl Stored for Run {
    const VERSION: u32 = 1;
}

impl Run {
    fn is_empty(&self) -> bool {
        self.images.is_empty() && self.containers.is_empty()
    }
}

/// A run under way. Dropping it saves the record, so that an interrupted build has one too.
#[derive(Debug)]
pub(crate) struct Recording {
    run: Run,
    file: PathBuf,
    _lock: File,
}

impl Recording {
    /// Notes the image or container that a line of Compose's output names, if any.
    pub(crate) fn note(&mut self, line: &str) {
        let Some((words, id)) = line.trim().rsplit_once(' ') else { return };
        if id.len() != 12 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return;
        }
        // Podman's arrow is shorter than Docker's.
        if words.ends_with("-->") && !self.run.images.iter().any(|image| image == id) {
            self.run.images.push(id.to_owned());
        } else if words.ends_with("---> Running in") {
            self.run.containers.push(id.to_owned());
        } else if words.ends_with("intermediate container") {
            self.run.containers.retain(|container| container != id);
        }
    }

    /// Ends the run, and saves its record.
    pub(crate) fn finish(mut self, succeeded: bool) {
        self.run.succeeded = succeeded;
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if !self.run.is_empty() {
            // Without the record, some layers stay. That is no reason to fail a build.
            let _ = disk::save(&self.file, &self.run);
        }
    }
}

impl<'a> BuildHistory<'a> {
    pub(crate) fn new(home: &'a Path) -> Self {
        Self { home, folder: home.join("builds") }
    }

    /// Starts recording a build of `services`. It waits for a sweep that is under way.
    pub(crate) fn record(
        &self,
        engine: &Engine,
        project: &ProjectName,
        repository: &Path,
        services: Vec<String>,
    ) -> Result<Recording> {
        let lock = self.open_lock()?;
        lock.lock_shared().on("lock", &self.folder)?;

        let began = SystemTime::now();
        let nanos = began.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
        let run = Run {
            engine: Some(address_of(engine)),
            project: project.clone(),
            repository: repository.to_owned(),
            services,
            began,
            succeeded: false,
            images: Vec::new(),
            containers: Vec::new(),
        };
        let file = self.folder.join(format!("{project}-{nanos}.json"));
        Ok(Recording { run, file, _lock: lock })
    }

    /// Removes what superseded builds have left, the cached images that are not to stay, and the
    /// untagged images that carry `labels` if there are any. While a build is running it does
    /// nothing, and the next call makes up for it.
    pub(crate) async fn remove_leftovers(
        &self,
        engine: &Engine,
        labels: Option<&Labels>,
        cache: LayerCache,
    ) -> Result<()> {
        if labels.is_none() && !self.folder.exists() {
            return Ok(());
        }
        let lock = self.open_lock()?;
        if lock.try_lock().is_err() {
            return Ok(());
        }
        // These come first, as one may have been made from a cached image.
        if let Some(labels) = labels {
            engine.remove_untagged_images(labels).await?;
        }
        if let Some(registry) = Registry::read(self.home)? {
            ImageCache::new(self.home, &registry.installation).remove_unused(engine, cache).await?;
        }

        let address = address_of(engine);
        let mut runs = self.runs()?;
        runs.retain(|(_, run)| run.engine.as_ref().is_none_or(|own| *own == address));
        let current = self.current(&runs, cache);
        let wanted: BTreeSet<_> = current.iter().flat_map(|run| &run.images).collect();
        for (index, (file, run)) in runs.iter().enumerate() {
            let mut left = Run { containers: Vec::new(), ..run.clone() };
            for container in &run.containers {
                engine.remove_build_container(container, run.began).await?;
            }
            if !current.contains(&run) {
                // Only the oldest run that names an image can have made it.
                let older = runs.iter().skip(index + 1).flat_map(|(_, older)| &older.images);
                let older: BTreeSet<_> = older.collect();
                left.images.clear();
                for image in run.images.iter().rev().filter(|image| !older.contains(image)) {
                    if wanted.contains(image) || engine.remove_build_step(image, run.began).await? {
                        left.images.insert(0, image.clone());
                    }
                }
            }

            if left.is_empty() {
                disk::remove_file(file)?;
            } else if left != *run {
                disk::save(file, &left)?;
            }
        }
        Ok(())
    }

    /// The runs whose layers are still of use. Those of a failed run are, until the next try.
    fn current<'r>(&self, runs: &'r [(PathBuf, Run)], cache: LayerCache) -> Vec<&'r Run> {
        let mut current = Vec::new();
        for (index, (_, run)) in runs.iter().enumerate() {
            let has_sandbox = SlotDir::new(self.home, &run.project).path().exists();
            if cache == LayerCache::Drop && !(has_sandbox && run.succeeded) {
                continue;
            }
            let replaces = |newer: &&Run| {
                newer.repository == run.repository
                    && (newer.project == run.project || !has_sandbox)
                    && (newer.succeeded || !run.succeeded)
            };
            let newer = runs.iter().take(index).map(|(_, newer)| newer).filter(replaces);
            let built_since: BTreeSet<_> = newer.flat_map(|newer| &newer.services).collect();
            if run.services.iter().any(|service| !built_since.contains(service)) {
                current.push(run);
            }
        }
        current
    }

    /// Every recorded run with its file, the newest first. Damaged records are removed.
    fn runs(&self) -> Result<Vec<(PathBuf, Run)>> {
        let mut runs = Vec::new();
        for entry in fs::read_dir(&self.folder).on("list", &self.folder)? {
            let file = entry.on("list", &self.folder)?.path();
            if file.extension().is_none_or(|ending| ending != "json") {
                continue;
            }
            match disk::load::<Run>(&file) {
                Err(FileError::Damaged { .. }) => disk::remove_file(&file)?,
                Err(FileError::NewerFormat { .. }) => {}
                Err(error) => return Err(error.into()),
                Ok(Some(run)) => runs.push((file, run)),
                Ok(None) => {}
            }
        }
        runs.sort_by_key(|(_, run)| std::cmp::Reverse(run.began));
        Ok(runs)
    }

    fn open_lock(&self) -> Result<File> {
        disk::create_private_dir(&self.folder)?;
        let path = self.folder.join(LOCK_FILE);
        Ok(File::options().create(true).append(true).open(&path).on("open", &path)?)
    }
}

fn address_of(engine: &Engine) -> String {
    engine.endpoint().canonical().to_string()
}
