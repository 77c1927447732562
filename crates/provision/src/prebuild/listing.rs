//! Listing prebuilds, and keeping them within their bounds.

use std::cmp::Reverse;
use std::path::PathBuf;

use serde::Serialize;

use super::data::{self, Entry};
use super::outputs::{self, SavedOutputs};
use crate::base::clock::unix_time;
use crate::base::disk::is_absent;
use crate::model::{Error, Observer, Problem, Result};
use crate::state::Host;

/// How much all prebuilds together may hold.
pub(super) const MOST_BYTES: u64 = 10_000_000_000;
/// How many there may be.
const MOST_PREBUILDS: usize = 64;
/// How long after its making one is used. Seed data has dates in it, and packages get updates.
const LIFE_SECONDS: u64 = 14 * 24 * 60 * 60;
/// How much of a key an id shows.
const ID_DIGITS: usize = 12;

/// A template: what set-up made in one sandbox, kept for later ones. It serializes to the JSON of
/// `berth template ls`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Prebuild {
    /// What [`Berth::remove_prebuild`](crate::Berth::remove_prebuild) knows it by.
    pub id: String,
    /// What it is made of.
    pub kind: PrebuildKind,
    /// Its repository's common git folder.
    pub repository: PathBuf,
    /// The last step that it has the result of. `None` for the databases' first start.
    pub step: Option<String>,
    /// Its volumes, folders and files.
    pub holds: Vec<String>,
    /// Their size.
    pub bytes: u64,
    /// When it was made, in seconds since 1970.
    pub created: u64,
    /// When a sandbox last started from it, or else when it was made.
    pub used: u64,
    /// Why it holds nothing, if it only remembers that the result is not fit for other sandboxes.
    pub refusal: Option<String>,
}

/// What a [`Prebuild`] is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PrebuildKind {
    /// A stack's data.
    Data,
    /// A step's `outputs`.
    Outputs,
}

impl Prebuild {
    /// One that holds nothing.
    pub(super) fn new(
        key: &str,
        kind: PrebuildKind,
        repository: PathBuf,
        step: Option<String>,
        created: u64,
    ) -> Self {
        let id = format!("{key:.ID_DIGITS$}");
        let holds = Vec::new();
        Self { id, kind, repository, step, holds, bytes: 0, created, used: created, refusal: None }
    }

    fn of_outputs(saved: &SavedOutputs) -> Self {
        let (repository, step) = (saved.repository.clone(), Some(saved.step.clone()));
        Self {
            holds: saved.paths.iter().map(|path| format!("./{}", path.display())).collect(),
            bytes: saved.bytes,
            used: saved.used,
            refusal: saved.refusal.clone(),
            ..Self::new(&saved.id, PrebuildKind::Outputs, repository, step, saved.created)
        }
    }

    pub(super) fn is_expired(&self) -> bool {
        is_expired(self.created)
    }
}

/// Whether a prebuild that was made at this time is too old to be used.
pub(super) fn is_expired(created: u64) -> bool {
    unix_time().as_secs().abs_diff(created) > LIFE_SECONDS
}

/// The prebuilds of every repository, the last used first. It needs no engine.
pub(crate) fn list_prebuilds(host: &Host) -> Result<Vec<Prebuild>> {
    let mut all: Vec<_> = outputs::list_saved(host).iter().map(Prebuild::of_outputs).collect();
    for entry in Entry::all(host) {
        all.extend(entry.describe()?);
    }
    all.sort_by_key(|prebuild| (Reverse(prebuild.used), prebuild.id.clone()));
    Ok(all)
}

/// The manifests of the prebuilds of data.
pub(crate) fn prebuild_manifests(host: &Host) -> Vec<PathBuf> {
    Entry::all(host).into_iter().map(|entry| entry.manifest).collect()
}

/// Removes the prebuild that has this id, and returns what it was.
pub(crate) async fn remove_prebuild(
    host: &Host,
    id: &str,
    observer: Observer<'_>,
) -> Result<Prebuild> {
    for entry in Entry::all(host) {
        if let Some(listed) = entry.describe()?.filter(|listed| listed.id == id) {
            entry.remove(host, observer).await?;
            return Ok(listed);
        }
    }
    for saved in outputs::list_saved(host) {
        let listed = Prebuild::of_outputs(&saved);
        if listed.id == id {
            return saved.remove().map(|()| listed);
        }
    }
    let problem = Problem::new(format!("there is no template `{}`", id.escape_debug()));
    Err(problem.hint("`berth template ls` lists them").invalid())
}

/// The prebuilds that are too old, have lost their repository, or are beyond the bounds.
fn surplus(mut all: Vec<Prebuild>) -> Vec<Prebuild> {
    let (mut bytes, mut count) = (0, 0);
    all.retain(|prebuild| {
        let stays = !prebuild.is_expired()
            && !is_absent(&prebuild.repository)
            && count < MOST_PREBUILDS
            && prebuild.bytes <= MOST_BYTES - bytes;
        if stays {
            bytes += prebuild.bytes;
            count += 1;
        }
        !stays
    });
    all
}

/// Removes the prebuilds that are beyond the bounds of size, number and age.
pub(crate) async fn prune(host: &Host) -> Result<()> {
    remove_all(host, surplus(list_prebuilds(host)?)).await
}

/// The prebuilds that [`collect_prebuilds`] removes: the surplus, and those that have lost a volume.
pub(crate) async fn unusable_prebuilds(host: &Host) -> Result<Vec<Prebuild>> {
    let mut unusable = surplus(list_prebuilds(host)?);
    for entry in Entry::all(host) {
        if let Some(listed) = entry.describe()?
            && unusable.iter().all(|other| other.id != listed.id)
            && entry.is_whole(host).await.is_ok_and(|is_whole| !is_whole)
        {
            unusable.push(listed);
        }
    }
    Ok(unusable)
}

/// Removes the prebuilds that are of no more use, and what is left of damaged ones.
pub(crate) async fn collect_prebuilds(host: &Host) -> Result<()> {
    remove_all(host, unusable_prebuilds(host).await?).await?;
    outputs::remove_leftovers(host);
    data::remove_leftovers(host).await
}

async fn remove_all(host: &Host, prebuilds: Vec<Prebuild>) -> Result<()> {
    for Prebuild { id, .. } in prebuilds {
        match remove_prebuild(host, &id, &drop).await {
            // Another command was quicker, or its engine is another and is off just now.
            Ok(_) | Err(Error::Invalid(_) | Error::Refused(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_old_the_abandoned_and_the_least_used_go() {
        let now = unix_time().as_secs();
        let prebuild = |id: &str, repository: &str, age: u64, bytes| Prebuild {
            bytes,
            ..Prebuild::new(id, PrebuildKind::Data, repository.into(), None, now - age)
        };
        let mut all = vec![
            prebuild("old", "/", LIFE_SECONDS + 60, MOST_BYTES),
            prebuild("abandoned", "/no such repository", 0, 1),
            prebuild("large", "/", 0, MOST_BYTES - 1),
            prebuild("beyond", "/", 0, 2),
        ];
        all.extend((1..MOST_PREBUILDS).map(|_| prebuild("small", "/", 0, 0)));
        all.push(prebuild("last", "/", 0, 0));

        let ids: Vec<_> = surplus(all).into_iter().map(|prebuild| prebuild.id).collect();
        assert_eq!(ids, ["old", "abandoned", "beyond", "last"]);
    }
}
