//! Tests against the real engine. They need the images that `cargo xtask setup` makes.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a fixture fails its test by panicking")]

#[path = "../test_engine/mod.rs"]
pub mod test_engine;

mod agent;
mod compose;
mod data;
mod exec;
mod remove;
mod running;
mod stack;
mod start;
