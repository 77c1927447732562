//! A [`Sandbox`] that runs commands on this machine.

mod group;
mod stream;

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use self::group::ProcessGroup;
pub(crate) use self::group::signal_trees;
use self::stream::{Stream, read_available};
use crate::variables::owned;
use crate::{Address, Exit, Invocation, Output, Sandbox, SandboxError};

/// The time between `SIGTERM` and `SIGKILL`.
pub(crate) const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// Runs commands on this machine, each in a process group that ends with the call.
///
/// Commands inherit this process's environment, as any child does.
#[derive(Clone)]
pub struct Host {
    dir: PathBuf,
    env: BTreeMap<String, String>,
    ports: Vec<u16>,
}

impl Host {
    /// Runs commands in `dir`.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), env: BTreeMap::new(), ports: Vec::new() }
    }

    /// Sets variables for every command.
    #[must_use]
    pub fn env(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.env.extend(owned(variables));
        self
    }

    /// Declares loopback ports as the sandbox's own, so that a target variable may name them.
    #[must_use]
    pub fn own_ports(mut self, ports: impl IntoIterator<Item = u16>) -> Self {
        self.ports.extend(ports);
        self
    }

    fn command(&self, invocation: &Invocation<'_>, group: &ProcessGroup) -> io::Result<Command> {
        let (program, args) =
            invocation.argv.split_first().ok_or_else(|| io::Error::other("no program is named"))?;
        let dir = std::path::absolute(&self.dir)?;
        // Platforms differ on which directory a relative program is looked up in.
        let program = if program.contains('/') { dir.join(program) } else { program.into() };
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(dir)
            .envs(self.env.iter().chain(invocation.env))
            .stdin(input(invocation.stdin)?)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(group.id().as_raw_nonzero().get());
        Ok(command)
    }

    /// Runs a command as [`Sandbox::run`] does, but lets `spawn` start it, and so confine it.
    ///
    /// # Errors
    ///
    /// Those of `spawn`, and of reading the command's output.
    pub fn run_with(
        &self,
        invocation: &Invocation<'_>,
        spawn: impl FnOnce(&mut Command) -> io::Result<Child>,
    ) -> Result<Output, SandboxError> {
        let started = Instant::now();
        let group = ProcessGroup::new()?;
        let mut child = spawn(&mut self.command(invocation, &group)?)?;
        let mut streams = [Stream::new(child.stdout.take()), Stream::new(child.stderr.take())];

        let exit = loop {
            if let Some(status) = child.try_wait()? {
                break status.code().map_or(Exit::Signal(status.signal().unwrap_or(0)), Exit::Code);
            }
            let cancelled = invocation.is_cancelled();
            if cancelled || started.elapsed() >= invocation.timeout {
                end(&mut child, &mut streams)?;
                break if cancelled { Exit::Cancelled } else { Exit::TimedOut };
            }
            read_available(&mut streams)?;
            invocation.printed(&streams[0].kept, &streams[1].kept);
        };

        drop(group);
        // A daemon that left the group may hold the pipes, so their end is not waited for.
        let ended = Instant::now();
        while streams.iter().any(Stream::is_open)
            && read_available(&mut streams)?
            && ended.elapsed() < GRACE_PERIOD
        {}
        let [stdout, stderr] = streams;
        Ok(Output::new(exit, stdout.kept, stderr.kept))
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("dir", &self.dir).finish_non_exhaustive()
    }
}

impl Sandbox for Host {
    fn run(&self, invocation: &Invocation<'_>) -> Result<Output, SandboxError> {
        self.run_with(invocation, Command::spawn)
    }

    fn owns(&self, address: &Address) -> bool {
        address.is_loopback() && address.port.is_some_and(|port| self.ports.contains(&port))
    }
}

/// Ends `child` and all that it started. They get a moment to release what they hold, such as a lock
/// on a server, which is over when the last has closed its output.
fn end(child: &mut Child, streams: &mut [Stream; 2]) -> io::Result<()> {
    let tree = signal_trees(vec![Pid::from_child(child)], Signal::TERM);
    let asked = Instant::now();
    while streams.iter().any(Stream::is_open) && asked.elapsed() < GRACE_PERIOD {
        if read_available(streams).is_err() {
            break;
        }
    }
    // The earlier list counts too, as a process whose parent has ended is no descendant any more.
    signal_trees(tree, Signal::KILL);
    child.wait().map(drop)
}

/// `bytes` as standard input. It is a file, because a pipe would block its writer if the command
/// did not read it.
fn input(bytes: &[u8]) -> io::Result<Stdio> {
    if bytes.is_empty() {
        return Ok(Stdio::null());
    }
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file.into())
}
