//! What a project needs, and the `infra.toml` that provides it. Nothing here needs Docker or a slot.
//!
//! [`Berth::detect`](crate::Berth::detect) gives the facts.

mod detection;
mod survey;

pub use detection::{
    DetectedFile, DetectedMount, DetectedPassthrough, DetectedPath, DetectedPort, DetectedProblem,
    DetectedVariable, Detection, FileUse, Supply,
};
