use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::{Address, Exit, Invocation, Output, Sandbox, SandboxError};

/// How long a silent command is left alone between looks at its deadline.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// Runs commands on this machine, each in a process group that ends with the call.
///
/// Commands inherit this process's environment, as any child does.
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
    pub fn env(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        self.env.extend(variables);
        self
    }

    /// Declares loopback ports as the sandbox's own, so that a target variable may name them.
    #[must_use]
    pub fn own_ports(mut self, ports: impl IntoIterator<Item = u16>) -> Self {
        self.ports.extend(ports);
        self
    }

    fn spawn(&self, invocation: &Invocation<'_>, group: &Group) -> io::Result<Child> {
        let (program, args) =
            invocation.argv.split_first().ok_or_else(|| io::Error::other("no program is named"))?;
        let dir = std::path::absolute(&self.dir)?;
        // Platforms differ on which directory a relative program is looked up in.
        let program = if program.contains('/') { dir.join(program) } else { program.into() };
        Command::new(program)
            .args(args)
            .current_dir(dir)
            .envs(self.env.iter().chain(invocation.env))
            .stdin(input(invocation.stdin)?)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(group.id().as_raw_nonzero().get())
            .spawn()
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("dir", &self.dir).finish_non_exhaustive()
    }
}

impl Sandbox for Host {
    fn run(&self, invocation: &Invocation<'_>) -> Result<Output, SandboxError> {
        let started = Instant::now();
        let group = Group::new()?;
        let mut child = self.spawn(invocation, &group)?;
        let mut streams = [Stream::new(child.stdout.take()), Stream::new(child.stderr.take())];
        let exit = loop {
            if let Some(status) = child.try_wait()? {
                break status.code().map_or(Exit::Signal(status.signal().unwrap_or(0)), Exit::Code);
            }
            let cancelled = invocation.is_cancelled();
            if cancelled || started.elapsed() >= invocation.timeout {
                kill_tree(Pid::from_child(&child));
                child.wait()?;
                break if cancelled { Exit::Cancelled } else { Exit::TimedOut };
            }
            pump(&mut streams)?;
        };
        drop(group);
        // A daemon that left the group may hold the pipes, so their end is not waited for.
        let ended = Instant::now();
        while pump(&mut streams)? && ended.elapsed() < Duration::from_secs(2) {}
        let [stdout, stderr] = streams;
        Ok(Output::new(exit, stdout.kept, stderr.kept))
    }

    fn owns(&self, address: &Address) -> bool {
        address.is_loopback() && address.port.is_some_and(|port| self.ports.contains(&port))
    }
}

/// A file never blocks its writer, whether or not the command reads it.
fn input(bytes: &[u8]) -> io::Result<Stdio> {
    if bytes.is_empty() {
        return Ok(Stdio::null());
    }
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file.into())
}

/// A process group that dies when dropped, and also when this process is killed outright: its
/// leader waits on a pipe from us and kills the group when that closes.
struct Group(Child);

impl Group {
    fn new() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "read -r line; kill -s KILL 0"]).env_clear().process_group(0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Both fail only when there is nothing left to kill or reap.
        let _ = kill_process_group(self.id(), Signal::KILL);
        let _ = self.0.wait();
    }
}

/// Kills `root` and its descendants, some of which may have made groups of their own.
fn kill_tree(root: Pid) {
    // Without `ps`, the end of the group still takes all that stayed in it.
    let listing = Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let pid = |word: &str| Pid::from_raw(word.trim().parse().ok()?);
    let family: Vec<(Pid, Pid)> = String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(|line| line.trim().split_once(' '))
        .filter_map(|(child, parent)| pid(child).zip(pid(parent)))
        .collect();
    let mut doomed = vec![root];
    while let Some(next) = doomed.pop() {
        let _ = kill_process(next, Signal::KILL);
        doomed.extend(family.iter().filter(|(_, parent)| *parent == next).map(|(child, _)| child));
    }
}

struct Stream {
    pipe: Option<File>,
    kept: Vec<u8>,
}

impl Stream {
    fn new(pipe: Option<impl Into<OwnedFd>>) -> Self {
        Self { pipe: pipe.map(|pipe| pipe.into().into()), kept: Vec::new() }
    }

    fn read_once(&mut self) -> io::Result<()> {
        let mut chunk = [0; 1 << 16];
        match self.pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(&mut chunk))? {
            0 => self.pipe = None,
            read => self.kept.extend(&chunk[..read.min(Output::LIMIT + 1 - self.kept.len())]),
        }
        Ok(())
    }
}

/// Waits up to a tick for output and takes it. Returns whether there may be more right away.
fn pump(streams: &mut [Stream; 2]) -> io::Result<bool> {
    let pipes = streams.iter().filter_map(|stream| stream.pipe.as_ref());
    let mut waits: Vec<_> = pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
    if waits.is_empty() {
        thread::sleep(Duration::from_millis(1));
        return Ok(false);
    }
    match poll(&mut waits, Some(&TICK)) {
        Err(rustix::io::Errno::INTR) => return Ok(true),
        other => other?,
    };
    let ready: Vec<bool> = waits.iter().map(|wait| !wait.revents().is_empty()).collect();
    let open = streams.iter_mut().filter(|stream| stream.pipe.is_some());
    open.zip(&ready).filter(|(_, ready)| **ready).try_for_each(|(stream, _)| stream.read_once())?;
    Ok(ready.contains(&true))
}
