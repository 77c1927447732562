//! The filter's listener, on which the supervisor receives calls and answers them.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use libc::{seccomp_notif, seccomp_notif_resp};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::{checked, delegation};

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`: caller and supervisor take turns on one processor.
const SYNC_WAKE_UP: u64 = 1;

#[derive(Debug)]
pub(super) enum Listener {
    Kernel(OwnedFd),
    /// A delegate's channel to the supervisor that has the kernel's listener.
    Delegated(UnixStream),
}

/// The answer to one call.
#[derive(Clone, Copy, Debug)]
pub(super) enum Reply {
    /// The kernel makes the call as the program asked.
    Continue,
    /// The call returns this value.
    Return(i64),
    /// The call fails with this `errno`.
    Fail(i32),
}

impl From<io::Result<i64>> for Reply {
    fn from(outcome: io::Result<i64>) -> Self {
        match outcome {
            Ok(value) => Self::Return(value),
            Err(error) => Self::Fail(error.raw_os_error().unwrap_or(libc::EIO)),
        }
    }
}

impl Listener {
    pub(super) fn new(fd: OwnedFd) -> Self {
        // This only saves time, and fails before Linux 6.6.
        // SAFETY: the request takes a number.
        unsafe { libc::ioctl(fd.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Self::Kernel(fd)
    }

    /// Waits for the next call. `None` if its caller has stopped waiting. It fails once no process
    /// is left.
    pub(super) fn receive(&self) -> io::Result<Option<seccomp_notif>> {
        let fd = match self {
            Self::Kernel(fd) => fd,
            Self::Delegated(channel) => return delegation::receive(channel).map(Some),
        };
        let mut waits = [PollFd::new(fd, PollFlags::IN)];
        retry_on_intr(|| poll(&mut waits, None))?;
        if waits[0].revents().contains(PollFlags::HUP) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if !waits[0].revents().contains(PollFlags::IN) {
            return Ok(None);
        }

        // SAFETY: the structure holds numbers only. The kernel wants it zeroed.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        let request = libc::SECCOMP_IOCTL_NOTIF_RECV;
        // SAFETY: the request fills in one `seccomp_notif`.
        match checked(unsafe { libc::ioctl(fd.as_raw_fd(), request, &raw mut call) }) {
            Ok(_) => Ok(Some(call)),
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Whether the call still waits for its answer. If so, its caller's id has not been reused.
    pub(super) fn is_waiting(&self, id: u64) -> bool {
        // A delegate cannot ask.
        let Self::Kernel(fd) = self else { return true };
        let request = libc::SECCOMP_IOCTL_NOTIF_ID_VALID;
        // SAFETY: the request reads one `u64`.
        unsafe { libc::ioctl(fd.as_raw_fd(), request, &raw const id) == 0 }
    }

    /// Answers a call. If its caller has gone, nobody is left to tell of the failure.
    pub(super) fn send(&self, id: u64, reply: Reply) {
        let fd = match self {
            Self::Kernel(fd) => fd,
            Self::Delegated(channel) => return drop(delegation::send(channel, id, reply)),
        };
        let mut response = seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
        match reply {
            Reply::Continue => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Reply::Return(value) => response.val = value,
            Reply::Fail(errno) => response.error = -errno,
        }
        let request = libc::SECCOMP_IOCTL_NOTIF_SEND;
        // SAFETY: the request reads one `seccomp_notif_resp`.
        let send = || checked(unsafe { libc::ioctl(fd.as_raw_fd(), request, &raw const response) });
        while send().is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {}
    }
}
