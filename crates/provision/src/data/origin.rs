//! The origin of a copy, and locking it for reading.

use std::fmt;
use std::path::{Path, PathBuf};

use runtime::Endpoint;
use serde::{Deserialize, Serialize};

use super::contents::Contents;
use super::main_stack::MainStack;
use super::pending::pending_copy;
use super::sandbox_contents::contents_of;
use crate::base::names::{ProjectName, SandboxName};
use crate::base::quote::shell_word;
use crate::config::Config;
use crate::model::{Error, Observer, Problem, Result, Scope};
use crate::state::{Host, Lock, Manifest, Slot, acquire_lock, has_objects, list_slots, lock_slot};

/// What a command that waits for an origin's lock is told that its holder is doing.
const DOING: &str = "up --from";

/// One particular holder of data, in a form that a later command can find again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Origin {
    /// No data at all.
    Empty,
    /// A saved copy. `title` is what messages call it.
    Saved { manifest: PathBuf, title: String },
    /// A prebuild. One that is gone counts as no data at all.
    Prebuild { manifest: PathBuf },
    /// A sandbox's own data.
    Sandbox { project: ProjectName, name: SandboxName },
    /// The stack that plain Compose runs in the main checkout.
    Main(MainStack),
}

/// An origin that no other command changes for as long as this lives.
pub(crate) struct OpenOrigin {
    pub(crate) lock: Lock,
    pub(crate) contents: Contents,
    /// What to tell the user once the data has been copied.
    pub(crate) warnings: Vec<Problem>,
}

impl Origin {
    /// A sandbox as an origin.
    pub(crate) fn of(slot: &Slot) -> Self {
        Self::Sandbox { project: slot.project().clone(), name: slot.name().clone() }
    }

    /// Whether it is a stack, which changes, and can be removed, between two tries to copy it.
    pub(crate) fn is_live(&self) -> bool {
        matches!(self, Self::Sandbox { .. } | Self::Main(_))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("an empty stack"),
            Self::Saved { title, .. } => f.write_str(title),
            Self::Prebuild { .. } => f.write_str("a template"),
            Self::Sandbox { name, .. } => write!(f, "the sandbox `{name}`"),
            Self::Main(_) => f.write_str("the main checkout's stack"),
        }
    }
}

/// Refuses a saved copy that has lost a volume.
pub(crate) async fn require_intact(host: &Host, origin: &Origin) -> Result<()> {
    let Origin::Saved { manifest, .. } = origin else { return Ok(()) };
    let manifest = Manifest::load(manifest)?.ok_or_else(|| gone(origin))?;
    let lost = manifest.lost_places(host.engine().await?).await?;
    if lost.is_empty() {
        return Ok(());
    }

    if let Some(other) = &manifest.engine
        && !other.is_at(&host.endpoint()?)
    {
        return Err(on_other_engine(origin, &other.address));
    }
    let lost: Vec<_> = lost.iter().map(ToString::to_string).collect();
    let message = format!("{origin} cannot be used: its volume for {} is gone", lost.join(", "));
    Err(Problem::new(message)
        .hint("name another source; `berth snapshot ls` shows which snapshots are whole")
        .refused())
}

/// Waits for the origin's lock, and reads its contents. There are none for [`Origin::Empty`].
pub(crate) async fn open_origin(
    host: &Host,
    origin: &Origin,
    config: &Config,
    observer: Observer<'_>,
) -> Result<Option<OpenOrigin>> {
    let open = match origin {
        Origin::Empty => return Ok(None),
        Origin::Saved { manifest, .. } => {
            let lock = acquire_lock(host, manifest, DOING, observer).await?;
            require_intact(host, origin).await?;
            let manifest = Manifest::load(manifest)?.ok_or_else(|| gone(origin))?;
            OpenOrigin { lock, contents: Contents::of_saved_copy(manifest), warnings: Vec::new() }
        }
        Origin::Prebuild { manifest } => return open_prebuild(host, manifest, observer).await,
        Origin::Sandbox { project, name } => {
            let found = list_slots(host, Scope::All)?.into_iter().find(|s| s.project() == project);
            let found = found.ok_or_else(|| gone(origin))?;
            let (lock, slot) = lock_slot(host, &found, DOING, observer).await?;
            if slot.record.phase.is_removing() {
                return Err(gone(origin));
            }
            if pending_copy(host, &slot)?.is_some() {
                let name = shell_word(name.as_str());
                return Err(Problem::new(format!("{origin} has not received all of its data"))
                    .hint(format!("finish that first: berth up --sandbox {name}"))
                    .refused());
            }
            require_same_engine(host, &slot).await?;
            let contents = contents_of(host, &slot).await?;
            OpenOrigin { lock, contents, warnings: Vec::new() }
        }
        Origin::Main(stack) => {
            // Not the checkout's own lock, which belongs to a sandbox there.
            let lock = acquire_lock(host, &stack.root.join("plain stack"), DOING, observer).await?;
            let (contents, warnings) = stack.contents(host, config).await?;
            OpenOrigin { lock, contents, warnings }
        }
    };
    Ok(Some(open))
}

/// Waits for a prebuild's lock, and reads its contents. `None` if it is damaged or gone.
pub(crate) async fn open_prebuild(
    host: &Host,
    manifest: &Path,
    observer: Observer<'_>,
) -> Result<Option<OpenOrigin>> {
    let lock = acquire_lock(host, manifest, "new", observer).await?;
    let Ok(Some(manifest)) = Manifest::load(manifest) else { return Ok(None) };
    let is_whole = manifest.lost_places(host.engine().await?).await?.is_empty();
    let contents = Contents::of_saved_copy(manifest);
    Ok(is_whole.then_some(OpenOrigin { lock, contents, warnings: Vec::new() }))
}

/// Refuses a sandbox on another engine, as this one would take it for empty.
pub(super) async fn require_same_engine(host: &Host, source: &Slot) -> Result<()> {
    let other = source.host(host);
    let (Some(theirs), Ok(ours)) = (source.engine(&other).await?, host.engine().await) else {
        return Ok(());
    };
    let [ours, theirs] = [ours.endpoint(), theirs.endpoint()].map(Endpoint::canonical);
    if ours == theirs || has_objects(host.engine().await?, &source.labels()).await? {
        return Ok(());
    }
    Err(on_other_engine(&Origin::of(source), &theirs.to_string()))
}

fn on_other_engine(origin: &Origin, address: &str) -> Error {
    Problem::new(format!("{origin} is on another engine, at {address}"))
        .hint("data is copied within one engine; select that one for a new sandbox")
        .refused()
}

fn gone(origin: &Origin) -> Error {
    Problem::new(format!("{origin} is gone, and its data had not been copied yet"))
        .hint("name another source, or none: berth up --from empty --force")
        .refused()
}
