//! Starts a test host, runs commands on it, and removes it.

use std::ffi::{OsStr, OsString};
use std::fs::Permissions;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use signal_hook::consts::SIGINT;

use super::{Engine, system};
use crate::process::Run;
use crate::{interrupt, setup, workspace};

/// A running engine with the example's images. Dropping it removes the engine and all that is on it.
pub(crate) struct TestHost {
    /// `run.sh`, which ends the host once its standard input closes.
    script: Child,
    state: PathBuf,
}

impl TestHost {
    pub(crate) fn start(engine: Engine) -> Result<Self> {
        let system = if engine == Engine::Docker { system::FORKY } else { system::TRIXIE };
        let system = system.install_if_needed()?;
        let buildx = system::buildx()?;
        // Ctrl-C then ends only the command that runs, and this process waits for the removal.
        interrupt::catch(&[SIGINT])?;

        eprintln!("Starting the engine `{}`", engine.name());
        // The engine's sockets need a short path, and the user of a rootless one a way in.
        let state = tempfile::Builder::new()
            .prefix("berth-engine-")
            .permissions(Permissions::from_mode(0o755))
            .tempdir_in("/tmp")?;
        let script = Command::new("bash")
            .arg(script_path("run.sh"))
            .arg(engine.name())
            .args([&system, state.path(), &workspace::root(), &buildx])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .context("cannot run `bash`")?;
        let mut host = Self { script, state: state.keep() };

        let output = host.script.stdout.take().context("the script has no output")?;
        let first_line = BufReader::new(output).lines().next().transpose()?;
        ensure!(first_line.as_deref() == Some("ready"), "the engine did not start");
        host.load_images(engine)?;
        ensure!(!interrupt::has_come(), "interrupted");
        Ok(host)
    }

    /// Whether this process runs on a test host, which is set up already.
    pub(crate) fn is_here() -> bool {
        std::env::var_os("BERTH_TEST_HOST").is_some()
    }

    /// The words that run the command behind them on this host.
    pub(crate) fn runner(&self) -> [OsString; 3] {
        ["bash".into(), script_path("enter.sh").into(), self.state.clone().into()]
    }

    /// A command that runs `program` on this host.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let [shell, arguments @ ..] = self.runner();
        let mut command = Command::new(shell);
        command.args(arguments).arg(program);
        command
    }

    /// Copies the example's images from the machine's engine.
    fn load_images(&self, engine: Engine) -> Result<()> {
        let mut save = Command::new("docker")
            .arg("save")
            .args(setup::image_tags())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot run `docker`")?;
        let archive = save.stdout.take().context("`docker save` has no output")?;
        let loaded = self.command("docker").arg("load").stdin(archive).read();
        let status = save.wait()?;
        loaded?;
        ensure!(status.success(), "`docker save` failed ({status})");

        if engine == Engine::Podman {
            // Podman names a loaded image `localhost/…`, and a pulled one `docker.io/…`.
            for tag in setup::image_tags() {
                let loaded = format!("localhost/{tag}");
                self.command("docker")
                    .args(["tag", &loaded, &format!("docker.io/{tag}")])
                    .read()?;
                self.command("docker").args(["rmi", &loaded]).read()?;
            }
        }
        Ok(())
    }
}

impl Drop for TestHost {
    fn drop(&mut self) {
        eprintln!("Removing the engine");
        // `wait` closes the script's standard input first.
        if let Err(error) = self.script.wait() {
            eprintln!("warning: {} may be left: {error}", self.state.display());
        }
    }
}

fn script_path(name: &str) -> PathBuf {
    workspace::root().join("xtask/engines").join(name)
}
