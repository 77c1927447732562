//! `cargo xtask setup`: what the demo and the tests need beyond Rust, git and an engine.

mod apt;
mod compose;
mod images;
mod recipe;

use std::fs::{self, File};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::Run;
use crate::workspace;

/// The tags of the example's base images.
pub(crate) fn image_tags() -> impl Iterator<Item = String> {
    std::iter::once(&recipe::BASE).chain(recipe::DERIVED).map(recipe::Recipe::tag)
}

/// Checks for an engine, and installs Compose and builds the images where they are missing.
pub(crate) fn run() -> Result<()> {
    Command::new("docker")
        .arg("version")
        .read()
        .context("no Docker engine answers; start one, and check that you may use its socket")?;

    // Two runs at once would unpack into the same folders.
    fs::create_dir_all(workspace::scratch())?;
    let lock = File::create(workspace::scratch().join("setup.lock"))?;
    lock.lock()?;

    compose::install_if_needed()?;
    images::build_if_needed()
}
