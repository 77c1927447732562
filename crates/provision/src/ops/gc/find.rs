//! Finding what `gc` would remove. Nothing here changes a sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use crate::base::disk::is_absent;
use crate::base::names::{ProjectName, SandboxName};
use crate::model::{Error, Problem, Result, Scope};
use crate::ops::docker_objects::{DockerObjects, docker_objects};
use crate::prebuild::{Prebuild, unusable_prebuilds};
use crate::state::{
    Host, Phase, Registry, Slot, SlotDir, engine_for_all, list_slots, slot_folders, trash,
    try_acquire_lock,
};

/// Why a sandbox whose worktree is locked by a command is spared.
pub(super) const IN_USE: &str = "another command is using it";

/// What [`Berth::garbage`](crate::Berth::garbage) found.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Garbage {
    /// What can go.
    pub leftovers: Vec<Leftover>,
    /// What looks as if it could, and stays.
    pub spared: Vec<Spared>,
    /// The templates that are too old, beyond their bounds, or without their repository or volumes.
    pub templates: Vec<Prebuild>,
    /// The folders of the trash whose week is over.
    pub expired_trash: Vec<PathBuf>,
    /// Its other folders, which only [`Berth::empty_trash`](crate::Berth::empty_trash) deletes.
    pub trash: Vec<PathBuf>,
}

/// A sandbox that can go, or the remains of one.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Leftover {
    /// Its Compose project.
    pub project: ProjectName,
    /// Its name, if it is still registered.
    pub name: Option<SandboxName>,
    /// Where its worktree is or was.
    pub worktree: Option<PathBuf>,
    /// Why it can go.
    pub reason: Reason,
    /// The volumes that would go with it.
    pub volumes: BTreeSet<String>,
    /// Whether that may delete data which nobody has asked to have deleted.
    pub needs_consent: bool,
}

/// Why a [`Leftover`] is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// Its worktree was removed through git.
    WorktreeRemoved,
    /// Its worktree is not where git has it, and may only be moved or unmounted.
    WorktreeMissing,
    /// Its making was cut short.
    HalfMade,
    /// Its removal was cut short.
    HalfRemoved,
    /// The engine has objects of it, and the registry no record.
    Unregistered,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WorktreeRemoved => write!(f, "its worktree was removed"),
            Self::WorktreeMissing => write!(
                f,
                "its worktree is deleted, moved with `mv`, or on a disk that is not mounted"
            ),
            Self::HalfMade => write!(f, "its making was cut short"),
            Self::HalfRemoved => write!(f, "its removal was cut short"),
            Self::Unregistered => write!(f, "it is no longer registered"),
        }
    }
}

/// A sandbox that `gc` leaves alone, though something is amiss with it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Spared {
    /// Its Compose project.
    pub project: ProjectName,
    /// Why it stays.
    pub why: String,
}

/// What `gc` makes of one sandbox.
pub(super) enum Judgement {
    /// Nothing is wrong with it.
    InOrder,
    /// Something is wrong, but it stays, for this reason.
    Spared(String),
    /// It can go.
    Leftover(Leftover),
}

impl Garbage {
    fn add(&mut self, project: &ProjectName, judgement: Judgement) {
        match judgement {
            Judgement::InOrder => {}
            Judgement::Spared(why) => self.spared.push(Spared { project: project.clone(), why }),
            Judgement::Leftover(leftover) => self.leftovers.push(leftover),
        }
    }
}

/// What belongs to worktrees that are gone, and to half-made or half-removed sandboxes.
pub(crate) async fn find_garbage(host: &Host) -> Result<Garbage> {
    let mut garbage = Garbage::default();
    for entry in trash::list_trash(host.home())? {
        let list = if entry.is_expired() { &mut garbage.expired_trash } else { &mut garbage.trash };
        list.push(entry.path().to_owned());
    }
    let Some(Registry { installation, .. }) = Registry::read(host.home())? else {
        return Ok(garbage);
    };

    garbage.templates = unusable_prebuilds(host).await?;

    // A record is written before anything that it stands for and dropped after it, so the
    // registry is read last: what it then lacks cannot be in the making.
    let mut by_project = BTreeMap::new();
    if let Some(engine) = engine_for_all(host, &list_slots(host, Scope::All)?).await? {
        by_project = DockerObjects::by_project(engine, &installation.labels()).await?;
        for project in slot_folders(host.home())? {
            by_project.entry(project).or_default();
        }
    }

    for slot in list_slots(host, Scope::All)? {
        by_project.remove(slot.project());
        let judgement = match judge_slot(host, &slot).await? {
            Judgement::Leftover(_) if try_acquire_lock(host, slot.worktree(), "gc")?.is_none() => {
                Judgement::Spared(IN_USE.into())
            }
            judgement => judgement,
        };
        garbage.add(slot.project(), judgement);
    }
    for (project, objects) in by_project {
        garbage.add(&project, judge_unregistered(host, &project, &objects));
    }
    Ok(garbage)
}

/// Judges the objects or the slot's folder of a `project` that the registry lacks.
pub(super) fn judge_unregistered(
    host: &Host,
    project: &ProjectName,
    objects: &DockerObjects,
) -> Judgement {
    if SlotDir::new(host.home(), project).backup_file().exists() {
        let why = "the registry lacks it; `berth doctor --repair` brings it back";
        return Judgement::Spared(why.into());
    }
    judge_objects(project, Reason::Unregistered, objects, None)
}

/// Judges a registered sandbox, by what its own engine has of it.
pub(super) async fn judge_slot(host: &Host, slot: &Slot) -> Result<Judgement> {
    let Some(reason) = leftover_reason(slot)? else { return Ok(Judgement::InOrder) };
    if reason == Reason::WorktreeMissing && slot.record.git_dir.join("locked").exists() {
        return Ok(Judgement::Spared("its worktree is missing, but locked in git".into()));
    }

    let host = &slot.host(host);
    let reach = async {
        slot.confirm_engine(host).await?;
        slot.engine(host).await
    };
    let engine = match reach.await {
        Err(Error::Refused(unknown)) => {
            let Problem { message, hint, .. } = *unknown;
            return Ok(Judgement::Spared(format!("{message}; {}", hint.unwrap_or_default())));
        }
        engine => engine?,
    };
    let mut objects = DockerObjects::default();
    if let Some(engine) = engine {
        if reason != Reason::HalfRemoved && engine.activity(&slot.labels()).await?.runs_command {
            return Ok(Judgement::Spared("a command is running in it".into()));
        }
        objects = docker_objects(host, &slot.labels()).await?;
    }
    Ok(judge_objects(slot.project(), reason, &objects, Some(slot)))
}

fn leftover_reason(slot: &Slot) -> Result<Option<Reason>> {
    let record = &slot.record;
    if record.phase.is_removing() {
        return Ok(Some(Reason::HalfRemoved));
    }
    if is_absent(&record.worktree.join(".git")) {
        let git_forgot_it = is_absent(&record.git_dir) && record.repository.exists();
        let reason = if git_forgot_it { Reason::WorktreeRemoved } else { Reason::WorktreeMissing };
        return Ok(Some(reason));
    }
    let cut_short = record.phase == Phase::Claimed && is_half_made(slot)?;
    Ok(cut_short.then_some(Reason::HalfMade))
}

/// Whether a sandbox that has never been ready was cut short. `--no-start`, `--keep` and a
/// provisioning that named its problems all leave such a sandbox on purpose.
fn is_half_made(slot: &Slot) -> Result<bool> {
    Ok(slot.dir.first_start_file().exists() || slot.dir.stack()?.is_none())
}

/// Judges a sandbox that could go for `reason`, by what it has on the engine.
fn judge_objects(
    project: &ProjectName,
    reason: Reason,
    objects: &DockerObjects,
    slot: Option<&Slot>,
) -> Judgement {
    if reason != Reason::HalfRemoved
        && let Some(container) = objects.hand_made()
    {
        let name = &container.name;
        return Judgement::Spared(format!("the container {name} was made by hand from its image"));
    }

    let volumes = objects.volumes();
    let needs_consent = match reason {
        Reason::HalfRemoved => false,
        // The slot may hold the passwords to data in a worktree that still exists somewhere.
        Reason::WorktreeMissing => true,
        _ => !volumes.is_empty() || objects.has_run(),
    };
    Judgement::Leftover(Leftover {
        project: project.clone(),
        name: slot.map(|slot| slot.name().clone()),
        worktree: slot.map(|slot| slot.worktree().to_owned()),
        reason,
        volumes,
        needs_consent,
    })
}
