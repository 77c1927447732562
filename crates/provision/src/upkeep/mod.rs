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

/// A number of bytes as people read it, such as `1.5 GB`.
pub fn readable_size(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    let mut scaled = units.iter().map(|(size, unit)| (bytes as f64 / size, unit));
    match scaled.find(|(number, _)| *number >= 0.9995) {
        Some((number, unit)) if number < 9.95 => format!("{number:.1} {unit}"),
        Some((number, unit)) => format!("{number:.0} {unit}"),
        None => format!("{bytes} B"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_have_two_or_three_figures() {
        let sizes = [0, 999, 1_500, 999_999, 42_000_000].map(super::readable_size);
        assert_eq!(sizes, ["0 B", "999 B", "1.5 kB", "1.0 MB", "42 MB"]);
    }
}
