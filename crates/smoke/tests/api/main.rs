//! The library at work on `notes.sh`, a small CLI into which faults can be planted.
#![cfg(test)]

mod checking;
mod cleaning;
mod daemons;
mod drafting;
mod files;
mod following;
mod hosting;
#[path = "../programs/mod.rs"]
mod programs;
mod project;
mod promises;
mod reading;
mod reporting;
mod running;
mod schema;
