//! The layers of `provision`, as ARCHITECTURE.md has them.
#![allow(clippy::panic, clippy::unwrap_used, reason = "these are tests")]

mod examples;
mod parse;
mod paths;
mod resolve;
mod rules;

use std::path::Path;

use crate::rules::Rules;

const PROVISION: Rules = Rules {
    layers: &[
        "base",
        "model",
        "git",
        "config",
        "state",
        "project",
        "relay",
        "isolate",
        "trust",
        "processes",
        "data",
        "agent",
        "setup",
        "prebuild",
        "init",
        "ops",
        "sandbox",
        "berth",
    ],
    without_inner_cycles: &["base", "model", "state", "project", "ops"],
    impl_files: &[("Berth", "berth.rs"), ("Sandbox", "sandbox.rs")],
};

#[test]
fn provision_keeps_to_its_layers() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/provision/src");
    let violations = PROVISION.check(&source);
    assert!(violations.is_empty(), "in crates/provision/src:\n\n{}\n", violations.join("\n"));
}
