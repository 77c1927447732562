//! A sandbox's life, one file a step.
//!
//! `new` adds a worktree and hands it to `up`. `up` runs `provide` (`read`, `claim`, `variables`,
//! `localize`, `findings`), then `create`, `audit`, `start` and `health`, and ends in an
//! `outcome`. `done` is in `removal`, and ends in `release`. Each holds the sandbox's `turn`.

mod add_worktree;
mod audit;
mod build;
pub(crate) mod claim;
mod compose;
mod create;
mod findings;
mod health;
mod localize;
mod logs;
mod new;
mod options;
mod outcome;
pub(crate) mod plain_compose;
pub(crate) mod provide;
pub(crate) mod read;
mod refill;
mod release;
pub(crate) mod remote;
pub(crate) mod removal;
mod reserve;
pub(crate) mod site;
mod start;
mod status;
mod stop;
mod stop_hooks;
mod subpaths;
mod timings;
pub(crate) mod turn;
mod up;
pub(crate) mod variables;

pub use logs::LogLine;
pub use new::{NewOptions, NewWorktree};
pub use options::UpOptions;
pub use removal::{DoneOptions, Removed, RunLock, Unsaved};
pub use status::{ServiceState, ServiceStatus, State, Status};
pub use timings::{ServiceTime, StepTime, Stopwatch, Timings};
