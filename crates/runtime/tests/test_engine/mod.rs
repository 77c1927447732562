//! Which engine the end-to-end tests run on, and what it can do.
//!
//! A test of something that an engine lacks asks here, and then asserts berth's refusal. It never
//! skips. The answers do not come from berth, as berth's own view of the engine is under test.

use std::env;

/// The engine that `cargo xtask e2e --engine NAME` has started, and named in `BERTH_TEST_ENGINE`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TestEngine {
    /// The machine's own, which is taken for Docker that root runs on Linux.
    Machine,
    /// Current Docker, with BuildKit and the containerd image store.
    Docker,
    /// Rootless Docker under systemd, with no controllers for limits. The tests run as its user.
    Rootless,
    /// Docker with `userns-remap`.
    Remapped,
    /// Podman, through its Docker socket.
    Podman,
    /// Rootless Podman without control groups. The tests run as its user.
    RootlessPodman,
    /// Docker in a network and a process namespace of its own, as in the VM of a Mac.
    Vm,
}

impl TestEngine {
    /// The engine of this run.
    pub fn current() -> Self {
        match env::var("BERTH_TEST_ENGINE").unwrap_or_default().as_str() {
            "" => Self::Machine,
            "docker" => Self::Docker,
            "rootless" => Self::Rootless,
            "remapped" => Self::Remapped,
            "podman" => Self::Podman,
            "rootless-podman" => Self::RootlessPodman,
            "vm" => Self::Vm,
            other => panic!("BERTH_TEST_ENGINE names no engine: {other}"),
        }
    }

    /// Whether Compose builds with BuildKit. Without buildx, it uses the classic builder.
    pub fn has_buildkit(self) -> bool {
        let buildx = std::process::Command::new("docker").args(["buildx", "version"]).output();
        !self.is_podman() && buildx.is_ok_and(|output| output.status.success())
    }

    /// Whether it can pause a container.
    pub fn can_pause(self) -> bool {
        self != Self::RootlessPodman
    }

    /// Whether it can measure and limit a container's resources.
    pub fn has_limits(self) -> bool {
        !self.is_rootless()
    }

    /// Whether root in a container is the user of the tests.
    pub fn is_rootless(self) -> bool {
        matches!(self, Self::Rootless | Self::RootlessPodman)
    }

    /// Whether it can keep the host off the network between an agent and a stack.
    pub fn has_closed_networks(self) -> bool {
        self != Self::Podman
    }

    /// Whether it reports every access to a container, without which no data goes into a template.
    pub fn has_data_templates(self) -> bool {
        !self.is_podman()
    }

    /// Whether its archives of volumes and folders hold every file.
    pub fn has_whole_archives(self) -> bool {
        !self.is_podman() && self != Self::Remapped
    }

    /// Whether it is Podman, whoever runs that.
    pub fn is_podman(self) -> bool {
        matches!(self, Self::Podman | Self::RootlessPodman)
    }

    /// Whether a container in the host's network shares the tests' loopback.
    pub fn shares_loopback(self) -> bool {
        !matches!(self, Self::Rootless | Self::Vm)
    }

    /// Whether the tests can connect to a container's own address.
    pub fn has_reachable_containers(self) -> bool {
        !self.is_rootless() && self != Self::Vm
    }
}
