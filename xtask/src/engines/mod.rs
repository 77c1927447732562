//! `--engine NAME`: an engine of the task's own, on a test host that is apart from the machine.
//!
//! The scripts in `xtask/engines` make the host. It shares the machine's files, and has its own
//! mounts, network and processes, so the machine's engine and firewall are not touched.

mod host;
mod system;

use clap::ValueEnum;

pub(crate) use self::host::TestHost;

/// The kinds of engine that people have.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Engine {
    /// Current Docker, with BuildKit and the containerd image store
    Docker,
    /// Rootless Docker, used by an ordinary user
    Rootless,
    /// Docker with userns-remap
    Remapped,
    /// Podman, through its Docker socket
    Podman,
    /// Rootless Podman, used by an ordinary user
    RootlessPodman,
    /// Docker as on a Mac: only its socket, its published ports and the worktrees are shared
    Vm,
}

impl Engine {
    /// Its name on the command line, in the scripts and in `BERTH_TEST_ENGINE`.
    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}
