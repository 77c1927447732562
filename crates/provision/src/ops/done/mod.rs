//! `done`: the one way to remove sandboxes and their worktree. The hooks, MCP and `gc` use it too.
//!
//! [`remove`] decides what is to go. For a worktree, [`steps`] then runs these in order:
//!
//! 1. [`unsaved`] looks for work that would be lost. If there is none, the teardowns run.
//! 2. The containers that write to the [`worktree`] are paused, and it is renamed into the trash.
//! 3. [`unsaved`] looks again. Up to here, a refusal or a kill puts everything back.
//! 4. [`disposable`] deletes only what is known to be replaceable, such as [`caches`], so that
//!    whatever berth has not thought of can be had back. Docker's objects are removed meanwhile.
//! 5. git forgets the [`worktree`], and [`release`](super::release) frees the slots.

mod caches;
mod disposable;
mod merged;
mod remove;
mod steps;
mod unsaved;
mod worktree;

pub use self::merged::{Merged, MergedOptions};
pub(crate) use self::merged::{find_merged, remove_merged};
pub use self::remove::{DoneOptions, Removed};
pub(crate) use self::remove::{remove_locked, remove_slot, remove_target, remove_worktree};
pub(crate) use self::unsaved::preview_removal;
