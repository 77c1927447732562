//! The git-ignored files that a new worktree lacks: finding them, copying them, and aiming the
//! env files among them at the sandbox.

mod block;
mod copy;
mod env_file;
mod ledger;
mod mount_points;
mod wanted;

pub(crate) use block::{block_in, holds_only_the_block, set_block, with_block};
pub(crate) use copy::Copier;
pub(crate) use env_file::{Substitution, is_env_file};
pub(crate) use ledger::Ledger;
pub(crate) use mount_points::names_a_file;
pub(crate) use wanted::{Provided, missing_in_main, provide};
