//! The tools for a sandbox's life: `create`, `up`, `setup`, `list`, `status` and `done`.

use std::path::Path;

use provision::data::Source;
use provision::{DoneOptions, NewOptions, Scope, SetupOptions, Target, UpOptions};
use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::view::{Details, Summary};
use super::{OnCancel, Tool, read_only, writes};
use crate::call::Call;
use crate::repository::Repository;
use crate::tool_error::ToolError;

/// The most sandboxes, and the most snapshots, that `list` returns.
const MAX_LISTED: usize = 200;

/// Give a branch its own git worktree and its own running copy of the Compose stack, and wait
/// until the services are ready. The branch is made if it does not exist. Edit files in the
/// `worktree` that this returns. A first start may pull and build images for minutes: if
/// the call times out, the start goes on, and the same call waits for it again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Create {
    /// A local branch, a remote's branch, or a new one. It names the sandbox too.
    branch: String,
    /// Where a new branch starts. Default: HEAD where the server was started, which may not be
    /// your worktree's.
    base: Option<String>,
    /// Fetch first. Without this, a branch that was pushed since the last fetch is not found, and a
    /// new one gets its name.
    #[serde(default)]
    fetch: bool,
    /// Start from a copy of the data of a snapshot, of another sandbox or of `main`, or `empty`.
    from: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct CreateOutput {
    #[serde(flatten)]
    details: Details,
    /// Whether there was no such branch, so that a new one was made. `notices` says from what.
    new_branch: bool,
}

impl Tool for Create {
    type Output = CreateOutput;

    const NAME: &'static str = "create";
    const TITLE: &'static str = "Create a sandbox";
    const ON_CANCEL: OnCancel = OnCancel::GoOn;

    fn annotations() -> ToolAnnotations {
        writes().destructive(false).idempotent(true).open_world(true)
    }

    async fn run(self, call: &Call) -> Result<CreateOutput, ToolError> {
        let Repository { berth, dir, .. } = &call.repository;
        call.acts_on(&self.branch);
        let up = UpOptions::default().from(self.from.map(Source::from));
        let options = NewOptions::new(self.branch).base(self.base).fetch(self.fetch).up(up);
        let outcome = berth.create(dir, &options, &|event| call.observe(event)).await;

        let made = call.remarks().notices.iter().find(|notice| notice.is_new_branch()).cloned();
        match outcome {
            Ok(status) => {
                Ok(CreateOutput { details: Details::of(&status, call), new_branch: made.is_some() })
            }
            // The next call finds the branch, and would never say that it is new.
            Err(error) => Err(ToolError::from(error).notes(made)),
        }
    }
}

/// Start a sandbox, or bring it in line with edited Compose files, and wait until the services
/// are ready. Its data is kept, and images whose files have changed are built again. If the call
/// times out, the start goes on, and the same call waits for it again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Up {
    /// A name from `list`, or the absolute path of your working directory. It is needed unless
    /// there is only one worktree that it could mean.
    sandbox: Option<String>,
    /// Start only these and what they depend on. Default: all.
    #[serde(default)]
    services: Vec<String>,
    /// Build images even where they exist.
    #[serde(default)]
    build: bool,
}

impl Tool for Up {
    type Output = Details;

    const NAME: &'static str = "up";
    const TITLE: &'static str = "Start or update a sandbox";
    const ON_CANCEL: OnCancel = OnCancel::GoOn;

    fn annotations() -> ToolAnnotations {
        writes().destructive(false).idempotent(true).open_world(true)
    }

    async fn run(self, call: &Call) -> Result<Details, ToolError> {
        let berth = call.berth();
        let target = call.target(self.sandbox.as_deref())?;
        let observer = |event| call.observe(event);
        berth.admit(&target, &observer).await?;
        call.find(&target)?;

        // A failed first start keeps its logs for the model.
        let options = UpOptions::default().services(self.services).build(self.build).keep(true);
        let status = berth.up(&target, &options, &observer).await?;
        Ok(Details::of(&status, call))
    }
}

/// Go on with a sandbox's set-up steps after one has failed. Unlike `up`, it also runs a seeding
/// step that the first start did not get through, on the data as it is now. If the call times out,
/// the steps go on, and the same call waits for them again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Setup {
    /// A name from `list`, or the absolute path of your working directory. It is needed unless
    /// there is only one worktree that it could mean.
    sandbox: Option<String>,
}

impl Tool for Setup {
    type Output = Details;

    const NAME: &'static str = "setup";
    const TITLE: &'static str = "Go on with a sandbox's set-up";
    const ON_CANCEL: OnCancel = OnCancel::GoOn;

    fn annotations() -> ToolAnnotations {
        writes().destructive(true).idempotent(true).open_world(true)
    }

    async fn run(self, call: &Call) -> Result<Details, ToolError> {
        let sandbox = call.trusted_sandbox(self.sandbox.as_deref()).await?;
        let status = sandbox.setup(&SetupOptions::default(), &|event| call.observe(event)).await?;
        Ok(Details::of(&status, call))
    }
}

/// List this repository's sandboxes, and the snapshots that they can start from.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("properties" = {}))]
pub(crate) struct List {}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ListOutput {
    sandboxes: Vec<Summary>,
    /// Their names, the newest first.
    snapshots: Vec<String>,
    /// Whether there are more of either than are listed.
    truncated: bool,
    /// Where this server keeps its sandboxes. The user's `berth` must use the same.
    state_directory: String,
}

impl Tool for List {
    type Output = ListOutput;

    const NAME: &'static str = "list";
    const TITLE: &'static str = "List sandboxes";

    fn annotations() -> ToolAnnotations {
        read_only()
    }

    async fn run(self, call: &Call) -> Result<ListOutput, ToolError> {
        let Repository { berth, dir, .. } = &call.repository;
        let sandboxes = berth.list(Scope::Around(dir)).await?;
        let snapshots = berth.snapshots(&Target::at(dir))?;
        let newest_first = snapshots.iter().rev().map(|snapshot| snapshot.name.clone());
        Ok(ListOutput {
            truncated: sandboxes.len().max(snapshots.len()) > MAX_LISTED,
            sandboxes: sandboxes.iter().take(MAX_LISTED).map(Summary::of).collect(),
            snapshots: newest_first.take(MAX_LISTED).collect(),
            state_directory: berth.home().display().to_string(),
        })
    }
}

/// Show the state of each service of a sandbox, and the ports and URLs that reach it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Status {
    /// A name from `list`, or the absolute path of your working directory. It is needed unless
    /// there is only one worktree that it could mean.
    sandbox: Option<String>,
}

impl Tool for Status {
    type Output = Details;

    const NAME: &'static str = "status";
    const TITLE: &'static str = "Show a sandbox";

    fn annotations() -> ToolAnnotations {
        read_only()
    }

    async fn run(self, call: &Call) -> Result<Details, ToolError> {
        let sandbox = call.sandbox(self.sandbox.as_deref())?;
        Ok(Details::of(&sandbox.status().await?, call))
    }
}

/// Remove a sandbox, its data and its worktree for good. The branch and its commits stay. It
/// refuses, and removes nothing, while the worktree has work that is not committed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Done {
    /// A name from `list`, or the absolute path of its worktree. There is no default.
    sandbox: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct DoneOutput {
    name: String,
    worktree: String,
    /// False for the main checkout, which always stays.
    worktree_removed: bool,
    /// Where the worktree's git-ignored files are kept for a week, if it had any.
    kept_files: Option<String>,
}

impl Tool for Done {
    type Output = DoneOutput;

    const NAME: &'static str = "done";
    const TITLE: &'static str = "Remove a sandbox";

    fn annotations() -> ToolAnnotations {
        // It runs the project's teardown commands.
        writes().destructive(true).idempotent(true).open_world(true)
    }

    async fn run(self, call: &Call) -> Result<DoneOutput, ToolError> {
        let Repository { berth, dir, .. } = &call.repository;
        let listed = call.sandbox(Some(&self.sandbox))?;
        // The name is also that of a branch, which another worktree may have checked out by now.
        let is_path = Path::new(&self.sandbox).is_absolute();
        let name = if is_path { listed.project().to_string() } else { self.sandbox.clone() };
        let target = Target::at(dir).named(name);
        if berth.find(&target)?.project() != listed.project() {
            let message = format!("`{}` could mean two worktrees", self.sandbox);
            let worktree = listed.worktree().display();
            let hint = format!("for the one at {worktree}, use `{}`", listed.project());
            return Err(ToolError::new(message).hint(hint));
        }

        // A start that hangs would hold the sandbox's lock for good.
        call.session.background.cancel(listed.name().as_str());
        let observer = |event| call.observe(event);
        let removed = berth.remove(&target, DoneOptions::default(), &observer).await?;
        Ok(DoneOutput {
            name: removed.name.to_string(),
            worktree: removed.worktree.display().to_string(),
            worktree_removed: removed.worktree_removed,
            kept_files: removed.kept_files.map(|folder| folder.display().to_string()),
        })
    }
}
