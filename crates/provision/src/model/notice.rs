//! Notices, which tell the user of decisions that berth took on their behalf.

use std::fmt;
use std::path::PathBuf;

use super::copy::UndoCopy;
use super::place::Place;

/// A decision that berth took on the user's behalf. It displays as a sentence.
#[derive(Clone, Debug)]
pub struct Notice(pub(crate) NoticeKind);

/// Each notice with its wording. These are not errors: `thiserror` only derives `Display`.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum NoticeKind {
    #[error("made the branch {branch} from {base}")]
    BranchCreated { branch: String, base: String },
    #[error("made the branch {branch}, tracking {upstream}")]
    BranchTracked { branch: String, upstream: String },
    #[error("moved the branch {branch} to {upstream}; it had no commit of its own")]
    BranchMoved { branch: String, upstream: String },
    #[error("added {} to this worktree's sparse checkout", path.display())]
    SparseWidened { path: PathBuf },
    #[error("{branch} already has a worktree; using {}", path.display())]
    WorktreeReused { branch: String, path: PathBuf },
    #[error("took over the sandbox `{name}` and its data from an earlier worktree at this path")]
    SandboxAdopted { name: String },
    #[error("using {}", path.display())]
    Config { path: PathBuf },
    #[error("copied {} from the main checkout", path.display())]
    Copied { path: PathBuf },
    #[error("copied {} and {more} more from the main checkout", first.display())]
    CopiedMany { first: PathBuf, more: usize },
    #[error("{} was a link to the main checkout's, and is now a copy of it", path.display())]
    LinkReplaced { path: PathBuf },
    #[error(
        "not copied, as named for production: {names}; to copy one, list it under [sandbox.files]"
    )]
    ProductionLeft { names: String },
    #[error("kept this worktree's edit of {}, though the main checkout's has changed", path.display())]
    EditKept { path: PathBuf },
    #[error(
        "{} is data and starts empty; to copy the main stack's data: berth up --from main",
        path.display()
    )]
    DataStartsEmpty { path: PathBuf },
    #[error("{place} starts empty, as {from} does not have it")]
    LeftEmpty { place: Place, from: String },
    #[error("{place} of {from} is not used here")]
    LeftUnused { place: Place, from: String },
    #[error("{place} got the data of {theirs}, which {from} has at the same mount")]
    MatchedByMount { place: Place, theirs: Place, from: String },
    #[error("{place} has the data again that it had when its container was removed")]
    VolumeReattached { place: Place },
    #[error("kept the data that was replaced; to bring it back: berth snapshot undo {copy}")]
    UndoCopyKept { copy: UndoCopy },
    #[error("copied the outputs of the step `{step}` from a template")]
    OutputsCopied { step: String },
    #[error("the step `{step}` runs in every sandbox, as {reason}")]
    OutputsNotCopied { step: String, reason: String },
    #[error(
        "kept the data as it was before the step `{step}`; to bring it back: berth snapshot undo {copy}"
    )]
    KeptBeforeStep { step: String, copy: UndoCopy },
    #[error("the last set-up was cut short, and starts over on empty data")]
    SetupStartsOver,
    #[error(
        "skipped the step `{step}`, which is for empty data; to run it on this data: berth setup --force {step}"
    )]
    StepSkipped { step: String },
    #[error("the step `{step}` waits for the rest of the stack")]
    StepAwaitsStack { step: String },
    #[error("trying the step `{step}` again, now that services are up")]
    StepRetried { step: String },
    #[error("{service} is not ready, and is started again after the steps")]
    ServiceAwaitsSteps { service: String },
    #[error("saved the data after {after} as a template for the next sandboxes")]
    TemplateSaved { after: String },
    #[error("made no template after {after}: {why}")]
    NoTemplate { after: String, why: String },
    #[error("going back to the data that the sandbox had")]
    RollingBack,
    #[error("resumed {count} container(s) after a copy that was cut short")]
    Resumed { count: usize },
    #[error("port {from} was taken by something else; it is now {to}")]
    PortMoved { from: u16, to: u16 },
    #[error(
        "the external {kind} {name} is replaced by one of this sandbox's own; to share it, list it under [sandbox.share] {kind}s"
    )]
    ExternalReplaced { kind: &'static str, name: String },
    #[error(
        "the Docker socket of {service} shows only this sandbox; for the real one, list {service} under [sandbox.share] engine"
    )]
    SocketFiltered { service: String },
    #[error(
        "hid the routes of {services} from the proxies of other stacks; to show a service's, list it under [sandbox.share] routes"
    )]
    RoutesHidden { services: String },
    #[error(
        "in this worktree, plain `docker compose` {reason}; use `berth compose`, or `eval \"$(berth env)\"` first"
    )]
    PlainCompose { reason: &'static str },
    #[error(
        "the agent gets stand-ins for the keys in {names}; to give it one, list its name or file under [agent] secrets"
    )]
    KeysReplaced { names: String },
    #[error("copying the repository's history for agents, once for all of its sandboxes")]
    CopyingHistory,
}

impl Notice {
    /// Whether it tells of a branch that was made anew, and not from a remote's branch of that name.
    pub fn is_new_branch(&self) -> bool {
        matches!(self.0, NoticeKind::BranchCreated { .. })
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
