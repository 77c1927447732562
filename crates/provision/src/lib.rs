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
mod berth;
mod build;
mod config;
pub mod data;
mod disk;
mod environment;
mod error;
mod event;
mod files;
mod git;
pub mod init;
mod isolate;
mod labels;
mod lifecycle;
mod names;
mod notice;
mod paths;
mod registry;
mod sandbox;
mod secrets;
mod slot;
pub mod upkeep;

pub use berth::{Berth, Scope, Target};
pub use config::schema::config_schema;
pub use error::{Aftermath, Error, ErrorKind, Problem, Result};
pub use event::{Event, Observer, Step};
pub use isolate::{Doubt, Isolation, PublishedPort, Rewrite, Shared};
pub use lifecycle::{
    DoneOptions, LogLine, NewOptions, NewWorktree, Removed, RunLock, ServiceState, ServiceStatus,
    ServiceTime, State, Status, StepTime, Stopwatch, Timings, Unsaved, UpOptions,
};
pub use names::{ProjectName, SandboxName, SlotId};
pub use notice::Notice;
pub use sandbox::{Reveal, Sandbox};

/// Compiles a regular expression that is written in this crate's source.
#[allow(clippy::expect_used, reason = "no input reaches it, and tests run every pattern")]
fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is valid")
}
