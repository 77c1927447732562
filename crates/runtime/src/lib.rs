//! Starts, inspects and removes Compose stacks through the Docker Engine API.
//!
//! [`Compose`] creates a stack's objects. An [`Engine`] does the rest, and finds what it acts on by
//! [`Labels`]: [`Engine::inventory`], [`Engine::start`], [`Engine::exec`], [`Engine::logs`],
//! [`Engine::stop`] and [`Engine::remove`].
//!
//! [`agent`] runs commands in hardened containers, with or without a stack.
//!
//! Everything is async on tokio, and a current-thread runtime is enough.

pub mod agent;
mod backoff;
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
mod remove;
mod start;
mod stop;
mod usage;

pub use compose::{Compose, ComposeProject, CreateOptions};
pub use container::{
    Container, ContainerDetails, ContainerMount, ContainerState, Health, MountKind, PortBinding,
    Protocol,
};
pub use endpoint::Endpoint;
pub use engine::Engine;
pub use error::{Error, Result};
pub use exec::{Exec, ExecControl, ExecInput, ExecOutput, ExecSpec, Exit, Signal, TerminalSize};
pub use inventory::{Inventory, Network, Volume};
pub use labels::Labels;
pub use logs::LogOptions;
pub use output::Chunk;
pub use start::{Condition, Failure, Phase, ServicePlan, StartEvent, StartPlan, StartReport};
pub use usage::Activity;
