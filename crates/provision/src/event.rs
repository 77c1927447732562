//! What an operation tells its caller while it runs.

use std::path::PathBuf;

use crate::data::{Copied, Place};
use crate::error::Problem;

/// Receives [`Event`]s as they happen.
pub type Observer<'a> = &'a (dyn Fn(Event) + Sync);

/// One piece of news from a running operation.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// A step begins, and the one before it is over.
    Step(Step),
    /// Another command is using the sandbox; this one goes on when that one ends.
    Waiting {
        /// The other command, as it described itself.
        holder: String,
    },
    /// A line that Compose printed while it pulled, built and created, less any secret.
    Compose(String),
    /// A service made progress towards being ready.
    Service(runtime::StartEvent),
    /// A copy of data made progress.
    Copy(runtime::data::CopyEvent),
    /// Something that was done and is worth knowing.
    Notice(Notice),
    /// Something that is wrong but does not stop this operation.
    Warning(Problem),
}

/// The steps of a sandbox's life, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Step {
    /// Adding the git worktree.
    Worktree,
    /// Reading the project, claiming a slot, and providing files and secrets.
    Provision,
    /// Compose pulls, builds and creates.
    Create,
    /// Checking that what was created is isolated.
    Audit,
    /// Copying data.
    Copy,
    /// Starting services and waiting until they are ready.
    Start,
    /// Waiting for the HTTP gate of `[sandbox.health]`.
    Health,
    /// Stopping services.
    Stop,
    /// Removing the sandbox.
    Remove,
}

/// A decision that berth took on the user's behalf.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum Notice {
    #[error("made the branch {branch} from {base}")]
    BranchCreated { branch: String, base: String },
    #[error("made the branch {branch}, tracking {upstream}")]
    BranchTracked { branch: String, upstream: String },
    #[error("{branch} already has a worktree; using {}", path.display())]
    WorktreeReused { branch: String, path: PathBuf },
    #[error("took over the sandbox `{name}` and its data from an earlier worktree at this path")]
    SandboxAdopted { name: String },
    #[error("using {}", path.display())]
    Config { path: PathBuf },
    #[error("copied {} from the main checkout", path.display())]
    Copied { path: PathBuf },
    #[error("kept this worktree's edit of {}, though the main checkout's has changed", path.display())]
    EditKept { path: PathBuf },
    #[error(
        "{} is data and starts empty; to copy the main checkout's, put this under \
         [sandbox.files]: {line}", path.display()
    )]
    DataStartsEmpty { path: PathBuf, line: String },
    #[error("copied the data of {from}")]
    DataCopied { from: String, copied: Copied },
    #[error("{place} starts empty, as {from} does not have it")]
    LeftEmpty { place: Place, from: String },
    #[error("{place} of {from} is not used here")]
    LeftUnused { place: Place, from: String },
    #[error("resumed {count} container(s) after a copy that was cut short")]
    Resumed { count: usize },
    #[error("port {from} was taken by something else; it is now {to}")]
    PortMoved { from: u16, to: u16 },
    #[error(
        "the external {kind} {name} is replaced by one of this sandbox's own; to share it, list it under [sandbox.share] {kind}s"
    )]
    ExternalReplaced { kind: &'static str, name: String },
    #[error(
        "plain `docker compose` here {reason}; use `berth compose`, or `eval \"$(berth env)\"` first"
    )]
    PlainCompose { reason: &'static str },
}
