//! The one way to remove sandboxes and their worktree, for `done`, the hooks, MCP and `gc`.
//!
//! `done` decides what is to go. The `steps` look for `unsaved` work, rename the whole `worktree`
//! into the `trash`, and look again. From there only what is known to be `disposable`
//! is deleted, so whatever berth has not thought of can be had back.

mod disposable;
mod done;
mod run_lock;
mod steps;
pub(crate) mod trash;
mod unsaved;
mod worktree;

pub use done::{DoneOptions, Removed};
pub use run_lock::RunLock;
pub use unsaved::Unsaved;
pub(crate) use worktree::move_back;
