//! Tests against the real engine.

mod data;
