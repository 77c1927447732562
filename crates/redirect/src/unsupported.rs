//! The crate's functions on a system that cannot redirect.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode};
use std::sync::Arc;

use crate::{Error, OpenRules, Policy, Unsupported};

/// Says why this system cannot redirect.
pub fn check() -> Result<(), Unsupported> {
    Err(Unsupported::System)
}

/// Does nothing, as no process here is redirected.
pub fn leave() {}

/// Fails without running the command.
pub fn run(_: Command, _: &Path, _: OpenRules) -> Result<ExitCode, Error> {
    Err(io::Error::other(Unsupported::System).into())
}

/// Cannot be made on this system.
#[derive(Debug)]
pub enum Confinement {}

/// Cannot be made on this system.
#[derive(Debug)]
pub enum Supervision {}

impl Confinement {
    /// Says why this system cannot confine.
    pub fn new(_: Arc<dyn Policy>) -> Result<Self, Unsupported> {
        Err(Unsupported::System)
    }

    /// Is never called.
    pub fn spawn(&self, _: &mut Command) -> io::Result<(Child, Supervision)> {
        match *self {}
    }

    /// Is never called.
    pub fn finish(&self, _: Supervision) -> Vec<String> {
        match *self {}
    }

    /// Is never called.
    pub fn cut_off_daemons(&self) {
        match *self {}
    }
}

/// Cannot be made on this system.
#[derive(Debug)]
pub enum WriteLimit {}

impl WriteLimit {
    /// Gives `None`.
    pub fn new(_: &[PathBuf]) -> Option<Self> {
        None
    }

    /// Is never called.
    pub fn apply<T: Send>(&self, _: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        match *self {}
    }
}
