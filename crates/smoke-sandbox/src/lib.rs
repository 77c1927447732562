//! Runs a smoke matrix in a berth sandbox.
//!
//! This crate is internal to berth. Its API may change in any release.
//!
//! It implements [`smoke::Sandbox`] for the host, a service and the agent container, and holds the
//! rules around a run: where the matrix is, what it may read and reach, and who has the checkpoint.
//!
//! | To | Use |
//! |---|---|
//! | Find and load `smoke.toml` | [`nearest_matrix`], [`load_matrix`], [`AllowedFolders`] |
//! | List a program's commands, or draft its matrix | [`ProgramHelp`] |
//! | Compare a matrix with its program | [`MatrixHelp`] |
//! | Run the cases, or deal with an earlier run's clean-up | [`LockedRun`], then [`ReadyRun`] |
//!
//! The `smoke` crate blocks, so its work runs on blocking threads. They reach the engine through a
//! handle on the caller's Tokio runtime.

mod addresses;
mod allowed_folders;
mod checkpoint;
mod container;
mod error;
mod event;
mod help;
mod host;
mod matrix;
mod reach;
mod run;
mod sandbox;
mod writable;

pub use allowed_folders::AllowedFolders;
pub use error::{Error, Result};
pub use event::{CheckpointEvent, CheckpointObserver};
pub use help::{HelpOptions, MatrixHelp, ProgramHelp};
pub use matrix::{default_place, load_matrix, nearest_matrix, worktree_root};
pub use run::{LockedRun, ReadyRun, RunOptions};
