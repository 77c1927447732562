//! When a sandbox was last used, going by the traces that use leaves.
//!
//! Logs, processor time and network counters are not among them: health checks and background
//! jobs keep all three moving in a stack that nobody has looked at for a week.

use std::fmt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::git::Git;
use crate::model::Result;
use crate::ops::status::slot_status;
use crate::processes::active_processes;
use crate::state::{Host, Slot, last_connection};
use crate::trust::{own_checkout, require_trusted_repositories};

/// The latest use of a sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LastUse {
    /// What shows it.
    pub sign: UseSign,
    /// How long ago it was. Zero if it is going on.
    pub ago: Duration,
}

/// What shows that a sandbox was used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum UseSign {
    /// A command is running in it.
    Command,
    /// One of its ports has a connection.
    Connection,
    /// One of its ports had a connection in the last minute.
    PastConnection,
    /// `berth serve` had a request for it.
    Request,
    /// A command was run in it.
    PastCommand,
    /// One of its containers was started.
    Start,
    /// A file in its worktree was changed, or a commit was made there.
    Edit,
}

impl fmt::Display for UseSign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command => write!(f, "a command is running in it"),
            Self::Connection => write!(f, "one of its ports has a connection"),
            Self::PastConnection => write!(f, "one of its ports had a connection"),
            Self::Request => write!(f, "it got a request"),
            Self::PastCommand => write!(f, "a command was run in it"),
            Self::Start => write!(f, "a container was started"),
            Self::Edit => write!(f, "its worktree was changed"),
        }
    }
}

impl LastUse {
    /// A use that is going on.
    pub(super) fn now(sign: UseSign) -> Self {
        Self { sign, ago: Duration::ZERO }
    }
}

/// The latest sign of use, or `None` if there is none at all.
pub(super) async fn last_use(host: &Host, slot: &Slot) -> Result<Option<LastUse>> {
    let activity = match slot.engine(host).await? {
        Some(engine) => engine.activity(&slot.labels()).await?,
        None => Default::default(),
    };
    if activity.runs_command {
        return Ok(Some(LastUse::now(UseSign::Command)));
    }

    let connected = last_connection(&watched_ports(host, slot).await?);
    if connected.is_some_and(|ago| ago.is_zero()) {
        return Ok(Some(LastUse::now(UseSign::Connection)));
    }

    let traces = [
        (UseSign::PastConnection, connected.and_then(|ago| SystemTime::now().checked_sub(ago))),
        (UseSign::Request, modified(&slot.dir.last_request_file())),
        (UseSign::PastCommand, modified(&slot.last_use_file())),
        (UseSign::Start, activity.last_start),
        (UseSign::Edit, last_edit(host, slot)?),
    ];
    let uses = traces.into_iter().filter_map(|(sign, time)| {
        Some(LastUse { sign, ago: time?.elapsed().unwrap_or_default() })
    });
    Ok(uses.min_by_key(|each| each.ago))
}

/// The ports on which a connection is a sign of use. The sandbox's own processes keep theirs to
/// databases and queues open, so only HTTP counts while one runs.
async fn watched_ports(host: &Host, slot: &Slot) -> Result<Vec<u16>> {
    let mut ports = slot_status(host, slot).await?.ports;
    let mut watched = Vec::new();
    if active_processes(&slot.dir).is_empty() {
        watched.extend(slot.record.relayed.values());
    } else {
        ports.retain(|port| port.url().is_some_and(|url| url.starts_with("http")));
    }
    watched.extend(ports.iter().filter_map(|port| port.published));
    Ok(watched)
}

/// When a file or `HEAD` last changed. Ignored files do not count, as services write to them.
fn last_edit(host: &Host, slot: &Slot) -> Result<Option<SystemTime>> {
    let Some(checkout) = own_checkout(host, slot) else { return Ok(None) };
    let git = Git::new(host.env(), &checkout.root);
    let changes = match require_trusted_repositories(host, slot, &checkout) {
        Ok(()) => git.changes()?,
        Err(_) => git.changes_without_submodules()?,
    };

    let files = changes.uncommitted.iter().chain(&changes.untracked);
    // A deleted file leaves its time on the folder that held it.
    let files = files.filter_map(|file| checkout.root.join(file).ancestors().find_map(modified));
    let head_files = ["HEAD", "logs/HEAD", "reftable"].map(|name| checkout.git_dir.join(name));
    Ok(files.chain(head_files.iter().filter_map(|path| modified(path))).max())
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().and_then(|file| file.modified()).ok()
}
