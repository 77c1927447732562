//! Builds and runs this workspace's `berth` program.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::process::Run;
use crate::workspace;

/// The path of a built `berth` program.
pub(crate) struct Berth(PathBuf);

impl Berth {
    /// Builds it as the tests do.
    pub(crate) fn build() -> Result<Self> {
        // With these, dependencies get the features that the tests give them, and so are compiled
        // once for both.
        Self::build_with(&["--workspace", "--examples"])
    }

    /// Builds it as users get it.
    pub(crate) fn build_release() -> Result<Self> {
        Self::build_in_profile("release")
    }

    /// Builds it in a Cargo profile, with the same dependencies that `cargo install` compiles.
    pub(crate) fn build_in_profile(profile: &str) -> Result<Self> {
        Self::build_with(&["--profile", profile, "--package=cli"])
    }

    /// Takes a program that is built already.
    pub(crate) fn at(path: &Path) -> Result<Self> {
        path.canonicalize().map(Self).with_context(|| format!("no berth at {}", path.display()))
    }

    /// Runs `cargo build` with `options`, and reads the program's path from Cargo's messages.
    fn build_with(options: &[&str]) -> Result<Self> {
        let messages = workspace::cargo()
            .args(["build", "--locked", "--bin=berth"])
            .args(options)
            .arg("--message-format=json-render-diagnostics")
            .stderr(Stdio::inherit())
            .read()?;
        messages
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|message| message["target"]["name"] == "berth")
            .find_map(|message| Some(Self(message["executable"].as_str()?.into())))
            .context("Cargo built no `berth` program")
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// Runs it, and returns its standard output with one final line break, as a file has.
    pub(crate) fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(Command::new(&self.0).args(arguments).read()? + "\n")
    }

    /// A command that runs in `folder` and shows its progress on the terminal.
    pub(crate) fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.0);
        command.current_dir(folder).stdin(Stdio::null()).stderr(Stdio::inherit());
        command
    }
}
