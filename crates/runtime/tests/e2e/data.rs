//! Copies of volumes.
