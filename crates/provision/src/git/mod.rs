//! Everything berth asks of git. Nothing outside this module knows whether libgit2 or the `git`
//! program answered: libgit2 is quicker, and only git runs hooks and filters.

mod adding;
mod checkout;
mod command;
mod exclude;
mod export;
mod files;
mod gitmodules;
mod history;
mod inspect;
mod status;
mod submodules;
mod worktrees;

pub(crate) use adding::Adding;
pub(crate) use checkout::{Checkout, Repository};
pub(crate) use command::Git;
pub(crate) use files::WorktreeFiles;
pub(crate) use gitmodules::submodule_urls;
pub(crate) use worktrees::Start;
