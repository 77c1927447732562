//! Looking after all of an installation's sandboxes at once.
//!
//! [`Berth::garbage`](crate::Berth::garbage) and [`collect`](crate::Berth::collect) are `gc`,
//! [`examine`](crate::Berth::examine) and [`repair`](crate::Berth::repair) are `doctor`,
//! [`stop_all`](crate::Berth::stop_all) frees memory, and [`survey`](crate::Berth::survey) is `ls`
//! with the figures that take time.

mod collect;
mod examine;
mod garbage;
mod holdings;
mod idle;
mod rebuild;
mod repair;
mod stop_all;
mod survey;

pub use collect::Collected;
pub use examine::{Check, Subject, Verdict};
pub use garbage::{Garbage, Leftover, Reason, Spared};
pub use idle::{Sign, Use};
pub use repair::Repaired;
pub use stop_all::{StopOutcome, Stopped};
pub use survey::{Measures, Surveyed};

/// How many sandboxes are worked on side by side.
const AT_ONCE: usize = 8;
