//! Keeping the agent's git away from the files that it does not see as they are.
//!
//! A skip-worktree mark is lost with its entry, as in a reset, and does not stop a checkout from
//! writing. So the agent's git has a sparse checkout that leaves these paths out, and marks them
//! itself. berth then [updates the real files](super::unseen_files).

use std::path::PathBuf;

use super::config::ConfigFile;
use crate::git::without_paths;

pub(super) const PATTERNS: &str = "info/sparse-checkout";
/// A file of settings that the agent's configuration includes.
pub(super) const SETTINGS: &str = "info/sparse-settings";
/// Where `git sparse-checkout` puts settings that would beat those.
pub(super) const AGENTS_SETTINGS: &str = "config.worktree";

/// The `host`'s patterns, or else all files, less those that are `left_out`.
pub(super) fn patterns(host: Option<Vec<u8>>, left_out: &[PathBuf]) -> Vec<u8> {
    without_paths(host.as_deref().unwrap_or(b"/*"), left_out)
}

pub(super) fn settings() -> Vec<u8> {
    let mut settings = ConfigFile::default();
    settings.set("core.sparseCheckout", "true");
    settings.set("core.sparseCheckoutCone", "false");
    settings.set("sparse.expectFilesOutsideOfPatterns", "true");
    // Its advice is to disable the sparse checkout.
    settings.set("advice.updateSparsePath", "false");
    settings.to_string().into_bytes()
}
