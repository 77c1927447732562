//! What the supervisor can learn of the thread that made a call.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

/// A thread that waits for an answer, by its id.
#[derive(Clone, Copy, Debug)]
pub(super) struct Caller(pub(super) u32);

/// Reads callers' memory.
///
/// Programs that hold keys, such as `ssh-agent` and some coding agents, forbid that once they run.
/// Their memory is opened just before, or none of their connections could be told from another.
#[derive(Debug, Default)]
pub(super) struct Memories {
    opened_early: HashMap<Pid, File>,
}

/// Tries on this process what the supervisor will do to others.
pub(super) fn check() -> io::Result<()> {
    let own = Caller(std::process::id());
    own.copy_of(own.open_memory()?.as_raw_fd()).map(drop)
}

impl Caller {
    /// A copy of one of its file descriptors.
    pub(super) fn copy_of(self, fd: RawFd) -> io::Result<OwnedFd> {
        let process = pidfd_open(self.process()?, PidfdFlags::empty())?;
        Ok(pidfd_getfd(process, fd, PidfdGetfdFlags::empty())?)
    }

    /// Whether it is known to be in another network namespace, with a loopback of its own.
    pub(super) fn has_other_network(self) -> bool {
        let theirs = fs::read_link(self.proc_file("ns/net"));
        matches!((theirs, fs::read_link("/proc/self/ns/net")), (Ok(theirs), Ok(ours)) if theirs != ours)
    }

    /// The file of the program that it runs.
    pub(super) fn program(self) -> Option<PathBuf> {
        fs::read_link(self.proc_file("exe")).ok()
    }

    /// Its soft limit on file locks, if it has one.
    pub(super) fn lock_limit(self) -> Option<u64> {
        self.number_after("Max file locks", "limits").ok()
    }

    pub(super) fn process(self) -> io::Result<Pid> {
        let id = i32::try_from(self.number_after("Tgid:", "status")?).ok();
        id.and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidData.into())
    }

    /// The path of one of its files in `/proc`.
    pub(super) fn proc_file(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    fn open_memory(self) -> io::Result<File> {
        File::open(self.proc_file("mem"))
    }

    /// The first number on the line of a file in `/proc` that begins with `label`.
    fn number_after(self, label: &str, file: &str) -> io::Result<u64> {
        let bytes = fs::read(self.proc_file(file))?;
        // A thread's name is in there too, and may be cut in the middle of a character.
        let text = String::from_utf8_lossy(&bytes);
        let rest = text.lines().find_map(|line| line.strip_prefix(label));
        let number = rest.and_then(|rest| rest.split_whitespace().next()?.parse().ok());
        number.ok_or(io::ErrorKind::InvalidData.into())
    }
}

impl Memories {
    /// The `length` bytes at `address` in the caller's memory.
    pub(super) fn read(&self, caller: Caller, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        match caller.open_memory() {
            Ok(memory) => memory.read_exact_at(&mut bytes, address)?,
            Err(error) => {
                let memory = self.opened_early.get(&caller.process()?).ok_or(error)?;
                memory.read_exact_at(&mut bytes, address)?;
            }
        }
        Ok(bytes)
    }

    /// Opens the caller's memory while that is still allowed.
    pub(super) fn open_early(&mut self, caller: Caller) {
        // The memory of a process that has ended reads as empty.
        self.opened_early.retain(|_, memory| !matches!(memory.read_at(&mut [0], 0), Ok(0)));
        if let (Ok(process), Ok(memory)) = (caller.process(), caller.open_memory()) {
            self.opened_early.insert(process, memory);
        }
    }
}
