//! A sandbox's data: snapshots, checkpoints, and starting from a copy of another stack's.
//!
//! Data is whatever a stack keeps in its volumes and its writable git-ignored folders, and the
//! database files and uploads under a mount of its source. Files are copied, so any database works.
//! A copy is of one instant: the containers that write are paused for it.
//!
//! - [`UpOptions::from`](crate::UpOptions::from) starts a sandbox from a [`Source`].
//! - [`Sandbox::save`](crate::Sandbox::save) and [`Sandbox::restore`](crate::Sandbox::restore)
//!   work with [`Snapshot`]s, which belong to the repository.
//! - [`Sandbox::checkpoint`](crate::Sandbox::checkpoint) and
//!   [`Sandbox::reset`](crate::Sandbox::reset) work with one unnamed copy of the sandbox's own.
//! - [`Sandbox::undo`](crate::Sandbox::undo) brings back what any of those replaced.
//!
//! Each of these futures may be dropped, and its process killed, at any moment. Call
//! [`Berth::recover`](crate::Berth::recover) afterwards to resume what it had paused.

// A `source` is resolved to an `origin`, whose `contents` lie in `place`s. A `transfer` copies
// them, into a `saved` copy or, after `matching`, to `fill` a sandbox, whose own data is first kept
// for an `undo`. `chore` and `pending` are the two journals.
mod anonymous;
mod checkpoint;
mod chore;
mod clear;
mod contents;
mod fill;
mod inspect;
mod main_stack;
mod matching;
mod origin;
mod packages;
mod pending;
mod place;
mod saved;
mod set_aside;
mod shelf;
mod snapshot;
mod source;
mod suspend;
mod transfer;
mod undo;
mod worktree_data;

pub use inspect::AbandonedSnapshot;
pub use place::Place;
pub use snapshot::{SaveOptions, Snapshot};
pub use source::Source;
pub use suspend::CopiesHeld;
pub use transfer::{Copied, Quiesce};
pub use undo::UndoCopy;

pub(crate) use self::anonymous::remove_anonymous_volumes;
pub(crate) use self::chore::Chore;
pub(crate) use self::inspect::{check_files, check_slot_files};
pub(crate) use self::pending::{Chosen, Request};
pub(crate) use self::suspend::CopyGate;
pub(crate) use self::worktree_data::{disposable_folders, is_database, writable_mounts};
