//! Only Linux tells of the sockets that have been closed.

use std::io;

use super::Socket;

pub(super) enum HostSockets {}

impl HostSockets {
    pub(super) fn begin() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn all(&mut self) -> io::Result<Vec<Socket>> {
        match *self {}
    }
}
