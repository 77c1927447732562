//! berth against the real git, with no engine.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "these are tests")]

#[path = "../promises/mod.rs"]
pub mod promises;
#[path = "../world/mod.rs"]
pub mod world;

mod addresses;
mod branches;
mod checkouts;
mod daily_use;
mod detect;
mod files;
mod focus;
mod formats;
mod host_code;
mod init;
mod init_proposals;
mod integrations;
mod local_files;
mod merged;
mod names;
mod outputs;
mod overrides;
mod processes;
mod redirect;
mod release;
mod saved_files;
mod secrets;
mod serve;
mod setup;
mod sharing;
mod shell;
mod smoke_results;
mod strangers;
mod trust;
mod unsaved;
mod worktrees;
