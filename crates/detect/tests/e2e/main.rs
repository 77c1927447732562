//! Holds the crate against the real Compose: `BERTH_COMPOSE`, or else `docker compose`.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../api/cases.rs"]
mod cases;
mod compose;
#[path = "../api/folder.rs"]
mod folder;
mod parity;
#[path = "../api/seeded.rs"]
mod seeded;
