//! The measurements, with a file for each group of rows.

pub(super) mod copy;
pub(super) mod egress;
pub(super) mod fleet;
pub(super) mod large_inputs;
pub(super) mod life_cycle;
pub(super) mod overhead;
pub(super) mod relay;
pub(super) mod running_stack;
pub(super) mod serve;
pub(super) mod shell;
pub(super) mod smoke;
pub(super) mod stream;
pub(super) mod templates;
pub(super) mod tuned;
