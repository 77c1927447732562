//! berth against the real engine, Compose and git. `cargo xtask e2e` makes the images first.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "these are tests")]

#[path = "../promises/mod.rs"]
pub mod promises;
#[path = "../world/mod.rs"]
pub mod world;

mod addresses;
mod agent;
mod builds;
mod data;
mod debug_log;
mod docker;
mod egress;
mod exec;
mod failures;
mod files;
mod fleet;
mod focus;
mod guides;
mod init;
mod installation;
mod integrations;
mod isolation;
mod localhost;
mod main_job;
mod open;
mod plain_compose;
mod processes;
mod random_user;
mod relay;
mod release;
mod remote;
mod removal;
mod serve;
mod setup;
mod sharing;
mod smoke;
mod start;
mod templates;
mod trust;
mod unkind;
mod watchers;
