//! The life of a sandbox: a git worktree's own running copy of its project's Compose stack.
//!
//! [`Berth`] is one user's state directory. It makes sandboxes and finds them, and a [`Sandbox`]
//! does the rest. Nothing here prints or reads the environment: the caller hands in the variables,
//! and hears of progress through [`Event`]s.
//!
//! ```no_run
//! # async fn run() -> provision::Result<()> {
//! use provision::{Berth, NewOptions};
//!
//! let berth = Berth::new("/var/tmp/berth", std::env::vars_os());
//! let options = NewOptions::new("feat/search");
//! let status = berth.create("shop".as_ref(), &options, &|event| eprintln!("{event:?}")).await?;
//! for port in &status.ports {
//!     println!("{} is at {:?}", port.service, port.url());
//! }
//! # Ok(())
//! # }
//! ```

pub mod agent;
mod base;
mod berth;
mod config;
pub mod data;
mod git;
pub mod init;
mod isolate;
mod model;
mod ops;
mod prebuild;
mod processes;
mod project;
mod relay;
mod sandbox;
mod setup;
mod state;
mod trust;

pub use base::file_error::FileError;
pub use base::names::{ProjectName, SandboxName, SlotId};
pub use berth::Berth;
pub use config::config_schema;
pub use model::{
    Aftermath, Doubt, Error, ErrorKind, Event, Focus, HostNames, Isolation, Launcher, LeftPort,
    LeftReason, Notice, Observer, Problem, ProcessDetails, PublishedPort, RelayProgram, Result,
    Rewrite, Scope, ServiceState, ServiceStatus, ServiceTime, SetupEvent, SetupPhase, SetupState,
    SetupStatus, Shared, StartCause, StartFailure, State, Status, Step, StepTime, Stopwatch,
    Target, Timings, TrackedAddress, Unsaved,
};
pub use ops::details::Details;
pub use ops::done::{DoneOptions, Merged, MergedOptions, Removed};
pub use ops::env::{EnvChanges, Replacement};
pub use ops::focus::{
    FocusConnection, FocusListener, FocusOptions, Focused, ForwarderCall, Unfocused,
};
pub use ops::listener::OwnListener;
pub use ops::logs::LogLine;
pub use ops::ls::{MeasuredStatus, Measures};
pub use ops::new::{NewOptions, NewWorktree};
pub use ops::open::{BrowserLaunch, OpenOptions};
pub use ops::routes::{Route, RouteState};
pub use ops::shims::DockerProgram;
pub use ops::stop::{LastUse, StopOutcome, Stopped, UseSign};
pub use ops::supervise::supervise_if_requested;
pub use ops::up::{SetupOptions, UpOptions};
pub use ops::{doctor, gc};
pub use prebuild::{Prebuild, PrebuildKind};
pub use project::variables::Reveal;
pub use sandbox::Sandbox;
pub use state::{AddressMap, RunLock, ServeLock, ServeSettings, Worktree};
pub use trust::TrustReview;
