//! Resolves the [`Source`] that a user names to one particular [`Origin`].

use std::path::Path;

use runtime::data::Location;

use super::contents::Contents;
use super::main_stack::MainStack;
use super::origin::{Origin, require_intact, require_same_engine};
use super::pending::has_pending_copy;
use super::sandbox_contents::{contents_of, owns_data};
use super::snapshot_store::SnapshotStore;
use crate::base::clock::unix_time;
use crate::base::spelling::closest;
use crate::config::Config;
use crate::git::{Checkout, Repository};
use crate::model::{Error, Problem, Quiesce, Result, Scope, Source, UndoCopy};
use crate::state::{Host, Replacement, Slot, list_slots, slot_named, slot_of};

/// What an `up` asks for about data.
#[derive(Clone, Debug, Default)]
pub(crate) struct DataRequest {
    pub(crate) from: Option<Source>,
    pub(crate) quiesce: Quiesce,
    /// Whether data that is there may be replaced.
    pub(crate) replace: bool,
    /// Whether berth has only just made the worktree, so that its data folders hold nothing of the
    /// user's.
    pub(crate) in_new_worktree: bool,
    /// Whether templates are neither used nor made.
    pub(crate) no_template: bool,
}

/// A source that is known to exist.
pub(crate) struct ChosenSource {
    pub(crate) origin: Origin,
    /// Where the data that it replaces is to be kept.
    pub(crate) undo_copy: UndoCopy,
    /// Whether the source is itself an undo copy.
    pub(crate) is_undo: bool,
}

/// The checkout that asks for data.
struct Requester<'a> {
    repository: &'a Repository,
    /// `None` if it has not been made yet.
    worktree: Option<&'a Path>,
    start_dir: &'a Path,
    config: &'a Config,
}

/// How far a stack is in use, from least to most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Usage {
    NeverRun,
    HasRun,
    Running,
}

impl ChosenSource {
    /// A source for a restore or for `up --from`.
    pub(crate) fn new(origin: Origin) -> Self {
        Self { origin, undo_copy: UndoCopy::Restore, is_undo: false }
    }

    /// The record of this source replacing a sandbox's data, now.
    pub(crate) fn replacement(&self) -> Replacement {
        let at = unix_time().as_millis().try_into().unwrap_or(u64::MAX);
        Replacement { copy: self.undo_copy, is_undo: self.is_undo, by: self.origin.to_string(), at }
    }
}

/// Fails if there is no such source. It needs no worktree, so it can come before one is made.
pub(crate) async fn check_source(
    host: &Host,
    source: &Source,
    repository: &Repository,
    start_dir: &Path,
    config: &Config,
) -> Result<()> {
    let requester = Requester { repository, worktree: None, start_dir, config };
    resolve_source(host, source, &requester).await?;
    Ok(())
}

/// Resolves `source` for the sandbox of `checkout`.
pub(crate) async fn choose_source(
    host: &Host,
    source: &Source,
    checkout: &Checkout,
) -> Result<ChosenSource> {
    let stack = match slot_of(host, checkout)? {
        Some(slot) => slot.dir.stack()?,
        None => None,
    };
    let requester = Requester {
        repository: &checkout.repository,
        worktree: Some(&checkout.root),
        start_dir: stack.as_ref().map_or(&checkout.asked_in, |stack| &stack.start_dir),
        config: &Config::of(checkout)?,
    };
    resolve_source(host, source, &requester).await.map(ChosenSource::new)
}

async fn resolve_source(host: &Host, source: &Source, requester: &Requester<'_>) -> Result<Origin> {
    let mut slots = list_slots(host, Scope::All)?;
    slots.retain(|slot| slot.record.repository == requester.repository.common_dir);
    let store = SnapshotStore::of(host.home(), &requester.repository.common_dir);
    let slot_called = |name: &str| match slot_named(host, &slots, name) {
        Err(Error::UnknownSandbox { .. }) => Ok(None),
        found => found.map(Some),
    };

    let (name, slot, snapshot) = match source {
        Source::Empty => return Ok(Origin::Empty),
        Source::Main => return resolve_main(host, &slots, requester).await,
        Source::Sandbox(name) => (name, slot_called(name)?, None),
        Source::Snapshot(name) => (name, None, store.origin(name)),
        Source::Named(name) => (name, slot_called(name)?, store.origin(name)),
    };
    match (slot, snapshot) {
        (None, Some(snapshot)) => {
            require_intact(host, &snapshot).await?;
            Ok(snapshot)
        }
        (Some(slot), None) => resolve_sandbox(host, name, slot, requester).await,
        (Some(_), Some(_)) => Err(Problem::new(format!("`{name}` is a sandbox and a snapshot"))
            .hint(format!("say which: sandbox:{name} or snapshot:{name}"))
            .invalid()),
        (None, None) => Err(unknown_source(source, name, &slots, &store)?.invalid()),
    }
}

/// A sandbox as an origin. It must not be the requester's own, and must have or be getting data.
async fn resolve_sandbox(
    host: &Host,
    name: &str,
    slot: &Slot,
    requester: &Requester<'_>,
) -> Result<Origin> {
    if requester.worktree == Some(slot.worktree()) {
        return Err(Problem::new(format!("`{name}` cannot be a copy of itself")).invalid());
    }
    require_same_engine(host, slot).await?;
    if has_pending_copy(host, slot) || owns_data(host, slot, &contents_of(host, slot).await?)? {
        return Ok(Origin::of(slot));
    }
    Err(Problem::new(format!("`{name}` has no data to copy"))
        .hint("to start with none: --from empty")
        .invalid())
}

/// The problem for a `name` that nothing has, with the closest name that something does have.
fn unknown_source(
    source: &Source,
    name: &str,
    slots: &[Slot],
    store: &SnapshotStore,
) -> Result<Problem> {
    let kind = match source {
        Source::Sandbox(_) => "sandbox",
        Source::Snapshot(_) => "snapshot",
        _ => "sandbox or snapshot",
    };
    let snapshots = store.list(drop)?;
    let known = snapshots.iter().map(|snapshot| snapshot.name.as_str());
    let known = known.chain(slots.iter().map(|slot| slot.name().as_str()));
    let hint = match closest(name, known.filter(|other| *other != name)) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "`berth snapshot ls` and `berth ls` list what there is".to_owned(),
    };
    Ok(Problem::new(format!("there is no {kind} named `{name}`")).hint(hint))
}

/// The main checkout's data. That can have both a sandbox and a plain Compose stack, and then the
/// one that is more in use is meant.
async fn resolve_main(host: &Host, slots: &[Slot], requester: &Requester<'_>) -> Result<Origin> {
    let Some(root) = requester.repository.main.clone() else {
        return Err(Problem::new("a bare repository has no main checkout to copy from")
            .hint("name a sandbox or a snapshot instead")
            .invalid());
    };
    let is_other = requester.worktree != Some(&root);
    let slot = slots.iter().find(|slot| is_other && slot.worktree() == root);
    let stack = MainStack { root, start_dir: requester.start_dir.to_owned() };

    let (plain, _warnings) = stack.contents(host, requester.config).await?;
    if let Some(slot) = slot
        && usage(&contents_of(host, slot).await?) > usage(&plain)
    {
        return Ok(Origin::of(slot));
    }
    if plain.places.is_empty() {
        return Err(Problem::new("the main checkout's stack has no data to copy")
            .hint("start it there first, or start with none: --from empty")
            .invalid());
    }
    Ok(Origin::Main(stack))
}

fn usage(contents: &Contents) -> Usage {
    let is_volume = |location| matches!(location, &Location::Volume(_));
    if contents.services().any(|container| container.state.is_active()) {
        Usage::Running
    } else if contents.services().next().is_some() || contents.places.values().any(is_volume) {
        Usage::HasRun
    } else {
        Usage::NeverRun
    }
}
