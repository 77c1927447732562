//! Running the program in a container, and copying the files that it needs there.

mod agent;
mod call;
mod service;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use smoke::{Exit, Invocation, Output, SandboxError};
use tokio::runtime::Handle;
use tokio::sync::Mutex;

pub(crate) use self::agent::Agent;
use self::call::{Call, Captured};
pub(crate) use self::service::Service;

/// The time limit of the commands that berth runs for itself, such as the one that copies a file.
const OWN_COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
/// Saves standard input as the file `$1` in a new temporary folder, and prints its path.
const RECEIVE_FILE: &str = r#"dir=$(mktemp -d) && cat > "$dir/$1" && printf %s "$dir/$1""#;
/// Makes the folder `$1` in a new temporary folder, and prints its path.
const MAKE_FOLDER: &str = r#"dir=$(mktemp -d) && mkdir "$dir/$1" && printf %s "$dir/$1""#;

/// The container that the program under test runs in.
pub(crate) struct Container {
    exec_target: ExecTarget,
    runtime: Handle,
    /// The path in the container of each host file that has been copied there.
    copies: Mutex<BTreeMap<PathBuf, String>>,
}

/// How commands reach the container: an exec in a service, or a run in the agent container.
pub(crate) enum ExecTarget {
    Service(Box<Service>),
    Agent(Box<Agent>),
}

/// How a command that berth ran for itself ended.
struct OwnOutput {
    succeeded: bool,
    stdout: String,
    stderr: String,
}

impl Container {
    pub(crate) fn new(exec_target: ExecTarget) -> Self {
        Self { exec_target, runtime: Handle::current(), copies: Mutex::default() }
    }

    /// The variables that every command starts with. It is empty for an image that has no `cat`.
    pub(crate) async fn environment(&self) -> Result<BTreeMap<String, String>, SandboxError> {
        let output = self.run_own(&["cat", "/proc/self/environ"], &[]).await?;
        if !output.succeeded {
            return Ok(BTreeMap::new());
        }
        let pairs = output.stdout.split('\0').filter_map(|pair| pair.split_once('='));
        Ok(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    /// Removes the files that were copied to the container.
    pub(crate) async fn remove_copies(&self) {
        let copies = self.copies.lock().await;
        if copies.is_empty() {
            return;
        }
        let mut command = vec!["rm", "-rf", "--"];
        let paths = copies.values().filter_map(|copy| copy.rsplit_once('/'));
        command.extend(paths.map(|(folder, _name)| folder));
        // They are temporary files, and no reason to fail a run.
        let _ = self.run_own(&command, &[]).await;
    }

    /// Copies `file` to the container, once, and returns its path there. A folder, which is a
    /// `{tmp}`, is made there empty.
    async fn copy(&self, file: &Path) -> Result<String, SandboxError> {
        let mut copies = self.copies.lock().await;
        if let Some(copy) = copies.get(file) {
            return Ok(copy.clone());
        }

        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let (script, content) = if file.is_dir() {
            (MAKE_FOLDER, Vec::new())
        } else {
            (RECEIVE_FILE, std::fs::read(file)?)
        };
        let output = self.run_own(&["sh", "-c", script, "sh", &name], &content).await?;
        if !output.succeeded {
            let printed = output.stdout + &output.stderr;
            let needs = "that takes `sh` and a writable /tmp in the container";
            return Err(format!("{needs}: {}", printed.trim()).into());
        }

        copies.insert(file.to_owned(), output.stdout.clone());
        Ok(output.stdout)
    }

    /// Runs a command for berth itself, which cannot be cancelled.
    async fn run_own(&self, command: &[&str], stdin: &[u8]) -> Result<OwnOutput, SandboxError> {
        let argv: Vec<String> = command.iter().map(ToString::to_string).collect();
        let call = Call {
            argv: &argv,
            env: &BTreeMap::new(),
            stdin,
            timeout: OWN_COMMAND_TIMEOUT,
            invocation: None,
        };
        let mut captured = Captured::default();
        let exit = self.call(&call, &mut captured).await?;
        Ok(OwnOutput {
            succeeded: exit == Exit::Code(0),
            stdout: String::from_utf8_lossy(&captured.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&captured.stderr).into_owned(),
        })
    }

    async fn call(&self, call: &Call<'_>, captured: &mut Captured) -> Result<Exit, SandboxError> {
        match &self.exec_target {
            ExecTarget::Service(service) => service.call(call, captured).await,
            ExecTarget::Agent(agent) => agent.call(call, captured).await,
        }
    }
}

impl smoke::Sandbox for Container {
    fn run(&self, invocation: &Invocation<'_>) -> Result<Output, SandboxError> {
        let call = Call {
            argv: invocation.argv(),
            env: &invocation.env().map(|(name, value)| (name.into(), value.into())).collect(),
            stdin: invocation.stdin(),
            timeout: invocation.timeout(),
            invocation: Some(invocation),
        };
        let mut captured = Captured::default();
        let exit = self.runtime.block_on(self.call(&call, &mut captured))?;
        Ok(Output::new(exit, captured.stdout, captured.stderr))
    }

    fn share(&self, file: &Path) -> Result<String, SandboxError> {
        self.runtime.block_on(self.copy(file))
    }
}
