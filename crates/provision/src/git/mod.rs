//! Everything berth asks of git. Nothing outside this module knows whether libgit2 or the `git`
//! program answered: libgit2 is quicker, and only git runs hooks and filters.

mod adding;
mod branches;
mod checkout;
mod command;
mod exclude;
mod export;
mod files;
mod filter_keys;
mod filters;
mod follow;
mod gitmodules;
mod history;
mod ignored;
mod inspect;
mod local_config;
mod moved;
mod remotes;
mod sparse;
mod status;
mod submodules;
mod upstream;
mod worktrees;

pub(crate) use adding::Adding;
pub(crate) use branches::{Branch, Start, check_branch_name};
pub(crate) use checkout::{Checkout, Repository};
pub(crate) use command::Git;
pub(crate) use files::WorktreeFiles;
pub(crate) use filter_keys::FilterKeys;
pub(crate) use follow::Standing;
pub(crate) use gitmodules::submodule_urls;
pub(crate) use ignored::{Listing, PathPatterns};
pub(crate) use local_config::LocalConfig;
pub(crate) use moved::{is_linked_worktree, repair_if_moved};
pub(crate) use remotes::{BranchRequest, Remotes};
pub(crate) use sparse::widen_sparse_checkout;
pub(crate) use upstream::Upstream;
pub(crate) use worktrees::Worktree;
