//! What the foreground process and the supervisor both do as processes.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use rustix::process::{DumpableBehavior, Pid, set_dumpable_behavior};

use super::{checked, signals};

/// Forks this process. It returns the child's id in the parent, and `None` in the child.
pub(super) fn fork() -> io::Result<Option<Pid>> {
    if fs::read_dir("/proc/self/task")?.count() != 1 {
        return Err(io::Error::other("the process has more than one thread"));
    }
    // SAFETY: there is no other thread, so none can hold a lock that the child would need.
    Ok(Pid::from_raw(checked(unsafe { libc::fork() })?))
}

/// Lets go of the files and the folder that were inherited for the command. A reader of its output
/// would otherwise wait for this process too.
pub(super) fn release_inherited() -> io::Result<()> {
    std::env::set_current_dir("/")?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    for entry in fs::read_dir("/proc/self/fd")? {
        let Ok(fd) = entry?.file_name().to_string_lossy().parse::<RawFd>() else { continue };
        // Whatever this process opened itself is closed on `exec`, and so has a flag.
        // SAFETY: reading a descriptor's flags changes nothing.
        if unsafe { libc::fcntl(fd, libc::F_GETFD) } == 0 {
            // SAFETY: no value here owns the descriptor, and it stays open.
            if unsafe { libc::dup2(null.as_raw_fd(), fd) } == -1 {
                // SAFETY: it is above the limit on open files, so nothing will get its number.
                unsafe { libc::close(fd) };
            }
        }
    }
    Ok(())
}

/// Ends this process with the signal that ended another, or else returns that one's exit code.
pub(super) fn end_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        // A core dump of this process would only hide the command's.
        let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
        signals::obey(signal);
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}
