//! The [`Sandbox`] trait, through which every command is run.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use crate::cancel::StopAt;
use crate::live::LiveCall;
use crate::{Address, Cancel};

/// The error type of a [`Sandbox`].
pub type SandboxError = Box<dyn std::error::Error + Send + Sync>;

/// Where the program under test runs.
///
/// Methods block, and [`run`](Self::run) is called from several threads at once. The defaults
/// describe a place that shares this machine's files, owns no address and cannot be reset.
pub trait Sandbox: Sync {
    /// Runs a command to its end. An error means that it did not start, or its end is unknown.
    ///
    /// Past [`Invocation::timeout`], or once [`Invocation::is_cancelled`], end it with all that it
    /// started and return what it had printed. Until then, pass its output to
    /// [`Invocation::printed`].
    fn run(&self, invocation: &Invocation<'_>) -> Result<Output, SandboxError>;

    /// Whether `address`, connected to from where commands run, leads to this sandbox and nothing
    /// else.
    fn owns(&self, _address: &Address) -> bool {
        false
    }

    /// Whether commands are kept from reaching anything but this sandbox. A run then needs no other
    /// proof of its target, and discovery asks even `reset` for its help.
    fn is_confined(&self) -> bool {
        false
    }

    /// Makes a file of this machine readable by commands, and returns the path that they use.
    /// The file's name must be kept, since programs go by its extension.
    ///
    /// For `{tmp}` it is given a folder, and returns one that commands can write to. It is called
    /// for each use, and must return the same path each time.
    fn share(&self, file: &Path) -> Result<String, SandboxError> {
        Ok(std::path::absolute(file)?.to_string_lossy().into_owned())
    }

    /// Saves the data in place of any earlier checkpoint, in a way that outlives this process.
    /// Returns `false` if this sandbox has no checkpoints.
    fn checkpoint(&self) -> Result<bool, SandboxError> {
        Ok(false)
    }

    /// Restores the checkpoint, drops it, and returns once the sandbox is ready again.
    /// With no checkpoint it does nothing, so that it can be repeated after a crash.
    fn reset(&self) -> Result<(), SandboxError> {
        Ok(())
    }

    /// Keeps a copy of the data for the user. It comes before an earlier run's clean-up and reset,
    /// which undo whatever has been added since that run. If it fails, neither takes place.
    fn preserve(&self) -> Result<(), SandboxError> {
        Ok(())
    }
}

/// One command for a [`Sandbox`] to run.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub(crate) argv: &'a [String],
    pub(crate) env: &'a BTreeMap<String, String>,
    pub(crate) stdin: &'a [u8],
    pub(crate) timeout: Duration,
    pub(crate) cancel: &'a Cancel,
    pub(crate) stop_at: StopAt,
    /// Set if something waits for its output.
    pub(crate) live: Option<&'a LiveCall>,
}

impl Invocation<'_> {
    /// The program and its arguments, for no shell to read.
    pub fn argv(&self) -> &[String] {
        self.argv
    }

    /// Variables to set over the sandbox's own. They may be secret.
    pub fn env(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// All of the standard input.
    pub fn stdin(&self) -> &[u8] {
        self.stdin
    }

    /// How long it may take.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Whether to give up on the command. Ask a few times a second.
    pub fn is_cancelled(&self) -> bool {
        self.cancel.stops(self.stop_at) || self.live.is_some_and(LiveCall::is_stopped)
    }

    /// Tells all that the command has printed so far. Call it whenever there is more: a command
    /// that streams is cancelled once its output has come.
    pub fn printed(&self, stdout: &[u8], stderr: &[u8]) {
        if let Some(live) = self.live {
            live.update([stdout, stderr]);
        }
    }
}

impl fmt::Debug for Invocation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Invocation").field("argv", &self.argv).finish_non_exhaustive()
    }
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Exit {
    /// By itself, with this code.
    Code(i32),
    /// By this signal, which the sandbox did not send.
    Signal(i32),
    /// Killed at its deadline.
    TimedOut,
    /// Ended because [`Invocation::is_cancelled`].
    Cancelled,
}

/// What a command printed, up to [`Output::LIMIT`] bytes a stream, and how it ended.
#[derive(Clone, PartialEq, Eq)]
pub struct Output {
    pub(crate) exit: Exit,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
    pub(crate) refused: Vec<String>,
}

impl Output {
    /// A call that prints more than this to one stream fails, so keep no more than one byte past
    /// it.
    pub const LIMIT: usize = 16 << 20;

    /// The end of a command and its two streams.
    pub fn new(exit: Exit, stdout: impl Into<Vec<u8>>, stderr: impl Into<Vec<u8>>) -> Self {
        Self { exit, stdout: stdout.into(), stderr: stderr.into(), refused: Vec::new() }
    }

    /// Names the addresses that the command was kept from reaching. Any of them fails its step.
    #[must_use]
    pub fn refused(self, addresses: Vec<String>) -> Self {
        Self { refused: addresses, ..self }
    }

    /// How the command ended.
    pub fn exit(&self) -> Exit {
        self.exit
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").field("exit", &self.exit).finish_non_exhaustive()
    }
}
