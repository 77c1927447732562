//! Runs Compose stacks and hardened containers through the Docker Engine API.
//!
//! [`Compose`] creates a stack's objects, so every feature of a Compose file behaves as in Compose.
//! An [`Engine`] does the rest, and finds what it acts on by [`Labels`].
//!
//! ```no_run
//! use runtime::{Compose, ComposeProject, CreateOptions, Endpoint, Engine, Labels, StartPlan};
//!
//! # async fn example() -> runtime::Result<()> {
//! let endpoint = Endpoint::resolve(|name| std::env::var(name).ok())?;
//! let engine = Engine::connect(&endpoint).await?;
//!
//! let project = ComposeProject::new("shop", "/src/shop");
//! let print = |line: &str| eprintln!("{line}");
//! Compose::new(&endpoint).create(&project, &CreateOptions::default(), print).await?;
//!
//! let labels = Labels::compose_project("shop");
//! let plan = StartPlan::new(labels.clone()).services_of(&engine.containers(&labels).await?);
//! engine.start(&plan, |event| eprintln!("{}: {:?}", event.service, event.phase)).await?;
//!
//! engine.remove(&labels).await?;
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Start each service the moment its dependencies are ready | [`Engine::start`] |
//! | Wait until running services have finished initialising | [`Engine::wait_until_ready`] |
//! | See what there is | [`Engine::containers`], [`Engine::inventory`], [`Engine::logs`] |
//! | Run a command in a container | [`Engine::exec`], [`Exec::pump`] |
//! | Hide secrets in text or output | [`Redactor`] |
//! | Stop a stack, or remove it | [`Engine::stop`], [`Engine::remove`] |
//! | Run an agent in a hardened container, with or without a stack | [`agent`] |
//! | Copy, measure or empty volumes and folders | [`data`] |
//! | Forward ports to a stack's services | [`relay`] |
//!
//! It needs Docker Engine 20.10 or later, on a unix socket, TCP, TLS or ssh. Everything is async on
//! tokio, and a current-thread runtime is enough. Streams are those of `futures` 0.3. Nothing here
//! prints or reads the environment, though Compose inherits the latter.
//!
//! Each call to the engine or to Compose emits a `tracing` event at the debug level, with the
//! target `berth::engine` or `berth::compose`. It has the call's time and outcome, and no secret.

mod access;
pub mod agent;
mod backoff;
mod blocking;
mod compose;
mod container;
pub mod data;
mod digest;
mod endpoint;
mod engine;
mod environment;
mod error;
mod exec;
mod inventory;
mod labels;
mod logs;
mod output;
mod path;
mod redact;
pub mod relay;
mod remove;
mod start;
mod stop;
mod traffic;
mod usage;

pub use access::{Access, AccessKind, AccessWatch};
pub use compose::{
    Compose, ComposeProject, CreateOptions, ImageBuild, ProviderAction, is_routine_line,
};
pub use container::{
    Container, ContainerDetails, ContainerMount, ContainerState, Health, MountKind, PortBinding,
    Protocol, ServiceContainer,
};
pub use endpoint::Endpoint;
pub use engine::{Engine, EngineDescription, EngineKind, FileReplacement, IdMapping, ImageDetails};
pub use error::{Error, Result};
pub use exec::{Exec, ExecControl, ExecInput, ExecOutput, ExecSpec, Exit, Signal, TerminalSize};
pub use inventory::{Inventory, Network, Volume};
pub use labels::Labels;
pub use logs::LogOptions;
pub use output::Chunk;
pub use redact::Redactor;
pub use start::{
    Condition, FailedService, Failure, Phase, ServicePlan, StartEvent, StartPlan, StartReport,
};
pub use stop::{FailedHook, StopOptions, StopReport};
pub use traffic::Traffic;
pub use usage::Activity;

/// Compiles the examples in the manual's page on this crate.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/runtime.md")]
struct Manual;
