//! Hardened containers for agents and unreviewed commands.
//!
//! There are two kinds. A [`Workspace`] has a container to itself, with a worktree, plugin folders
//! and a home that lasts. A [`DefaultContainer`] is shared, and each session in it works in a
//! scratch folder that the others cannot read. [`Engine::run_persistent`] and
//! [`Engine::run_default`] run a [`RunRequest`] in them, and return a [`Run`]: a stream of events.
//!
//! Both have no capabilities, no way to gain privileges, a read-only root, an init process, and
//! [`Limits`]. They get nothing of the host's environment, and never the engine's socket.
//!
//! A container is made on first use and then reused, by any number of processes at once. Other
//! settings give another container, and the old one goes once nothing runs in it.
//!
//! ```no_run
//! use futures_util::StreamExt;
//! use runtime::agent::{Event, RunRequest, Settings, Workspace};
//! use runtime::{Engine, Labels};
//!
//! # async fn example(engine: Engine) -> runtime::Result<()> {
//! let settings = Settings::new("debian:stable-slim", Labels::new().with("owner", "me"));
//! let workspace = Workspace::new("shop", settings).worktree("/src/shop");
//! let mut run = engine.run_persistent(&workspace, RunRequest::new(["make", "test"])).await?;
//! while let Some(event) = run.next().await {
//!     if let Event::Exit(ending) = event {
//!         println!("{:?}", ending.outcome);
//!     }
//! }
//! # Ok(())
//! # }
//! ```

mod adapt_image;
mod barrier;
mod container_spec;
mod event;
mod framing;
mod home;
mod launch;
mod localhost;
mod mounts;
mod network;
mod oom;
mod prompt;
mod proxy;
mod replace;
mod request;
mod run;
mod settings;
mod start_container;
mod supervise;
mod workspace;

pub use barrier::Guard;
pub use event::{Ending, Event, JsonLine, Outcome, Refused, Started, Warning};
pub use mounts::Mount;
pub use prompt::Prompt;
pub use proxy::RunProxy;
pub use request::RunRequest;
pub use run::{Run, RunControl};
pub use settings::{Limits, NetworkMode, Settings, StackNetwork};
pub use workspace::{DefaultContainer, Workspace};

use crate::{Engine, Result};

impl Engine {
    /// Runs `request` in the container of `workspace`, and returns once the command has started.
    pub async fn run_persistent(&self, workspace: &Workspace, request: RunRequest) -> Result<Run> {
        launch::run(self, workspace.spec(self).await?, request).await
    }

    /// Runs `request` in the shared container, in the scratch folder of the request's session, and
    /// returns once the command has started.
    pub async fn run_default(&self, shared: &DefaultContainer, request: RunRequest) -> Result<Run> {
        launch::run(self, shared.spec(), request).await
    }
}
