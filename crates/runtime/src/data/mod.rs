//! Copies of a stack's data, taken at one instant.
