//! The measurements.

pub(super) mod copy;
pub(super) mod fleet;
pub(super) mod life_cycle;
pub(super) mod reading;
pub(super) mod share;
pub(super) mod stream;
pub(super) mod tuned;
pub(super) mod warm;
