//! Ends a command when this process does, also by `kill -9`.
//!
//! The engine lets an exec run on without its client. So two shells wait for their input from this
//! process to end, and then kill the command:
//!
//! - One on the host, which costs next to nothing, and which the command cannot kill.
//! - One in the container, for when this process is killed along with its children. That is a
//!   second exec, which costs as much as a short command, so it is started a moment later. Should
//!   all be killed within that moment, `agent/run.sh` finds no such shell and ends the command.

use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Child;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::{ExecControl, ExecSpec, PendingExec, SIGNAL_MARKED};
use crate::{Error, Result};

/// `$0` is the command's mark. It kills again later, as the engine may just have been starting the
/// command.
const IN_CONTAINER: &str = r#"trap '' HUP INT QUIT TERM
read -r _ && exit
for pause in 1 2 4 0; do signal_marked "$0" KILL; sleep $pause; done"#;
/// Runs that script without input. A container that has no room left for it is killed whole.
const ON_HOST: &str = r#"trap '' HUP INT QUIT TERM
command -v docker || exit
read -r _ || docker exec --user "$1" --workdir / "$0" sh -c "$2" "$3" || docker kill "$0""#;
/// How long a command runs before it gets the shell in the container.
const DELAY: Duration = Duration::from_millis(200);
/// How long to wait for the shells to end. A paused container would never let its own.
const END_TIMEOUT: Duration = Duration::from_secs(5);

/// Kills a command and its children once it is dropped.
#[derive(Debug)]
pub(crate) struct Watchdog {
    command_ended: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Watchdog {
    /// Starts to watch over `command`, which can then be started.
    pub(crate) fn start(command: &PendingExec) -> Result<Self> {
        let control = command.control.clone();
        let script = format!("{SIGNAL_MARKED}\n{IN_CONTAINER}");
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", ON_HOST, &control.container]);
        shell.args([control.user.as_deref().unwrap_or(""), &script, &control.mark.to_string()]);
        shell.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        control.engine.endpoint().select_for(&mut shell);

        let shell = tokio::process::Command::from(shell).process_group(0).spawn();
        let shell = shell.map_err(Error::path("/bin/sh"))?;
        let (command_ended, has_ended) = oneshot::channel();
        Ok(Self { command_ended, task: tokio::spawn(watch(control, script, shell, has_ended)) })
    }

    /// Ends it after the command, and waits for its shells.
    pub(crate) async fn end(self) {
        let _ = self.command_ended.send(());
        let _ = timeout(END_TIMEOUT, self.task).await;
    }
}

/// Whether an exec with these arguments is a watchdog's shell. One lingers after its command.
pub(crate) fn is_watchdog(arguments: &[String]) -> bool {
    arguments.iter().any(|argument| argument.ends_with(IN_CONTAINER))
}

/// Holds the inputs of both shells open, and sends each a line once the command has ended.
async fn watch(
    control: ExecControl,
    script: String,
    mut on_host: Child,
    mut has_ended: oneshot::Receiver<()>,
) {
    let Some(mut host_input) = on_host.stdin.take() else { return };
    let early = tokio::select! {
        ended = &mut has_ended => Some(ended),
        () = sleep(DELAY) => None,
        // The host has no `docker`.
        _ = on_host.wait() => None,
    };
    let (ended, in_container) = match early {
        Some(ended) => (ended, None),
        None => {
            let mut spec = ExecSpec::new(["sh", "-c", &script, &control.mark.to_string()]);
            spec.user.clone_from(&control.user);
            let exec = control.engine.exec(&control.container, &spec.workdir("/")).await;
            (has_ended.await, exec.ok())
        }
    };
    if ended.is_err() {
        return;
    }

    // These fail only if a shell has ended already.
    let _ = host_input.write_all(b"\n").await;
    if let Some(mut exec) = in_container {
        let _ = exec.input.write_all(b"\n").await;
        let _ = exec.finish().await;
    }
    let _ = on_host.wait().await;
}
