//! The operations behind [`Berth`](crate::Berth) and [`Sandbox`](crate::Sandbox): a file or folder
//! for each command, which calls the lower layers in order.
//!
//! A sandbox's life:
//!
//! 1. [`new`] gives a branch a worktree.
//! 2. [`up`] provisions a sandbox there, creates its containers and starts them. It runs the
//!    steps that are due, and [`setup`] those that the user asks for.
//! 3. [`status`], [`ls`] and [`logs`] look at it. [`exec`], [`compose`] and [`run`] run commands.
//!    [`focus`] gives it the original ports.
//! 4. [`snapshot`], [`checkpoint`] and [`undo`] save its data, and replace it through [`restore`].
//! 5. [`stop`] and [`restart`] end its services. An idle one is [`parked`], until a request to one
//!    of its [`routes`] wakes it.
//! 6. [`done`] moves the worktree to the [`trash`], and [`release`] frees the rest.
//!
//! [`recover`], [`gc`] and [`doctor`] deal with what a killed command or a lost worktree has left.
//! The other files are steps that several commands share.

pub(crate) mod admit;
pub(crate) mod checkpoint;
pub(crate) mod compose;
pub(crate) mod containers;
pub(crate) mod details;
pub(crate) mod docker;
mod docker_objects;
pub mod doctor;
pub(crate) mod done;
mod end_focus;
pub(crate) mod env;
pub(crate) mod exec;
pub(crate) mod focus;
pub mod gc;
pub(crate) mod listener;
pub(crate) mod logs;
pub(crate) mod ls;
pub(crate) mod new;
mod observe;
pub(crate) mod open;
pub(crate) mod parked;
pub(crate) mod recover;
mod release;
mod remove_files;
pub(crate) mod restart;
mod restore;
pub(crate) mod routes;
pub(crate) mod run;
pub(crate) mod service_names;
pub(crate) mod setup;
pub(crate) mod shims;
pub(crate) mod snapshot;
pub(crate) mod status;
pub(crate) mod stop;
mod stop_hooks;
pub(crate) mod supervise;
pub(crate) mod trash;
pub(crate) mod undo;
pub(crate) mod unredirected;
pub(crate) mod up;

/// How many sandboxes are worked on side by side.
const AT_ONCE: usize = 8;
