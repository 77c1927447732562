//! A sandbox's data: snapshots, checkpoints, and starting from a copy of another stack's.
//!
//! Data is whatever a stack keeps in its volumes and its writable git-ignored folders, so nothing
//! here knows any database. A copy is of one instant: the containers that write are paused for it.
//!
//! - [`UpOptions::from`](crate::UpOptions::from) starts a sandbox from a [`Source`].
//! - [`Sandbox::save`](crate::Sandbox::save) and [`Sandbox::restore`](crate::Sandbox::restore)
//!   work with [`Snapshot`]s, which belong to the repository.
//! - [`Sandbox::checkpoint`](crate::Sandbox::checkpoint) and
//!   [`Sandbox::reset`](crate::Sandbox::reset) work with one unnamed copy of the sandbox's own.
//!
//! Each of these futures may be dropped, and its process killed, at any moment. Call
//! [`Berth::recover`](crate::Berth::recover) afterwards to resume what it had paused.

// A `source` is resolved to an `origin`, whose `contents` lie in `place`s. A `transfer` copies
// them, into a `saved` copy or to `fill` a sandbox. `chore` and `pending` are the two journals.
mod checkpoint;
mod chore;
mod contents;
mod fill;
mod main_stack;
mod origin;
mod pending;
mod place;
mod saved;
mod snapshot;
mod source;
mod tracked;
mod transfer;

pub use place::Place;
pub use snapshot::{SaveOptions, Snapshot};
pub use source::Source;
pub use transfer::{Copied, Quiesce};

pub(crate) use self::chore::Chore;
pub(crate) use self::pending::{Chosen, Request};
