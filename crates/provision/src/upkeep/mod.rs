//! Keeping a machine with many sandboxes in order.
