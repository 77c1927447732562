//! A second real engine, with a network of its own. Starting it takes root and `dockerd`.

use std::fs;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::selecting;
use crate::world::{Run, World, eventually, read};

/// Dropping it removes the engine, with all that is on it.
pub(super) struct FarEngine<'a> {
    world: &'a World,
    namespaces: Child,
    /// Its path has no space, which the settings of ssh could not hold.
    pub(super) folder: TempDir,
}

impl<'a> FarEngine<'a> {
    /// Starts it, and gives it the example's base image.
    pub(super) fn start(world: &'a World) -> Self {
        Self::start_with(world, |_| {})
    }

    /// Starts one that also serves TLS on `listener`, with the `certificates` in that folder.
    pub(super) fn with_tls(world: &'a World, listener: TcpListener, certificates: &Path) -> Self {
        Self::start_with(world, |command| {
            command.args(["--host", "fd://", "--tlsverify"]).stdout(OwnedFd::from(listener));
            for (flag, file) in [("cacert", "ca"), ("cert", "cert"), ("key", "key")] {
                command.arg(format!("--tls{flag}={}/{file}.pem", certificates.display()));
            }
        })
    }

    fn start_with(world: &'a World, prepare: impl FnOnce(&mut Command)) -> Self {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/remote/far_engine.sh");
        let flags = "--mount --net --pid --fork --kill-child --mount-proc sh";
        let mut unshare = world.command(&world.root, "unshare", flags).command;
        prepare(unshare.arg(script).arg(folder.path()).stdin(Stdio::piped()).stdout(Stdio::null()));
        let mut engine = Self { world, namespaces: unshare.spawn().unwrap(), folder };
        eventually(|| {
            assert!(engine.namespaces.try_wait().unwrap().is_none(), "no namespaces without root");
            let log = fs::read_to_string(engine.folder.path().join("log")).unwrap_or_default();
            assert!(!log.contains("failed to start daemon"), "{log}");
            engine.socket().exists() && engine.docker("version").output().code == Some(0)
        });

        let image = engine.folder.path().join("image.tar");
        world.docker("save berth-example/base -o").arg(&image).ok();
        engine.docker("load -i").arg(&image).ok();
        engine
    }

    pub(super) fn socket(&self) -> PathBuf {
        self.folder.path().join("docker.sock")
    }

    pub(super) fn address(&self) -> String {
        format!("unix://{}", self.socket().display())
    }

    /// `run`, with this engine selected by its socket.
    pub(super) fn select(&self, run: Run) -> Run {
        selecting(run, &[("DOCKER_HOST", self.address())])
    }

    pub(super) fn docker(&self, words: &str) -> Run {
        self.select(self.world.docker(words))
    }

    /// The names of its containers and volumes.
    pub(super) fn objects(&self) -> String {
        self.docker("ps -a --format {{.Names}}").ok().stdout
            + &self.docker("volume ls -q").ok().stdout
    }

    /// A command that sees the engine's files and network.
    pub(super) fn inside(&self, words: &str) -> Run {
        let target = format!("--target {} --mount --net {words}", self.namespaces.id());
        self.world.command(Path::new("/"), "nsenter", &target)
    }

    /// Gives the engine an empty folder in place of this machine's `folder`.
    pub(super) fn hide(&self, folder: &Path) {
        self.inside("mount -t tmpfs tmpfs").arg(folder).ok();
    }

    /// Undoes [`hide`](Self::hide).
    pub(super) fn share(&self, folder: &Path) {
        self.inside("umount").arg(folder).ok();
    }
}

impl Drop for FarEngine<'_> {
    #[allow(clippy::print_stdout, reason = "a failed test shows the engine's log")]
    fn drop(&mut self) {
        // Containers have control groups on the machine, and a paused one cannot be killed.
        for id in self.docker("ps -aq").output().stdout.lines() {
            self.docker("unpause").arg(id).output();
            self.docker("rm -f").arg(id).output();
        }
        let _ = self.namespaces.wait();
        let log = self.folder.path().join("log");
        if std::thread::panicking() && log.exists() {
            println!("{}", read(log).lines().rev().take(10).collect::<Vec<_>>().join("\n"));
        }
    }
}
