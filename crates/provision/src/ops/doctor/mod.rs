//! `doctor`: checking what berth depends on, and rebuilding the registry.
//!
//! `checks.rs` runs the checks, with `engine.rs` for what the engine can do and `space.rs` for free
//! space, and each ends in a [`Check`].
//! `repair.rs` is `doctor --repair`, which turns to `rebuild_record.rs` for a record that is lost.

mod checks;
mod engine;
mod forget_engine;
mod rebuild_record;
mod repair;
mod space;
mod verdict;

pub(crate) use self::checks::run_checks;
pub(crate) use self::forget_engine::forget_engine;
pub use self::repair::Repaired;
pub(crate) use self::repair::repair_registry;
pub use self::verdict::{Check, Subject, Verdict};
