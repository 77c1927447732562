//! What the runners of programs, steps and processes share: a child's output, its exit code, and
//! the signal that it gets when it is given up.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use futures_util::stream::{self, Stream};
use runtime::Chunk;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

/// The most bytes of output that are read at once.
const CHUNK_SIZE: usize = 64 << 10;

/// Gives `command` a process group of its own, and one pipe for both outputs, which keeps its lines
/// in their order. The stream ends once `command` is dropped and every writer has ended.
pub(crate) fn in_own_group_with_one_output(
    command: &mut Command,
) -> io::Result<impl Stream<Item = io::Result<Chunk>> + use<>> {
    let (reader, writer) = io::pipe()?;
    command.stdout(writer.try_clone()?).stderr(writer).process_group(0);
    Ok(stream::try_unfold(Receiver::from_owned_fd(reader.into())?, async |mut reader| {
        let mut bytes = Vec::with_capacity(CHUNK_SIZE);
        let count = reader.read_buf(&mut bytes).await?;
        Ok((count > 0).then(|| (Chunk::Stdout(bytes.into()), reader)))
    }))
}

/// The exit code as a shell gives it: a signal counts as 128 and its number.
pub(crate) fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

/// Who gets the signal of a [`SignalOnDrop`].
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    Child,
    /// The process group that the child leads.
    Group,
}

/// Signals a child that is given up, as when a future is dropped, unless it is disarmed first.
pub(crate) struct SignalOnDrop {
    child: Pid,
    reach: Reach,
    signal: Signal,
}

impl SignalOnDrop {
    pub(crate) fn new(child: Pid, reach: Reach, signal: Signal) -> Self {
        Self { child, reach, signal }
    }

    pub(crate) fn disarm(self) {
        std::mem::forget(self);
    }
}

impl Drop for SignalOnDrop {
    fn drop(&mut self) {
        // It fails only if the child has ended already.
        let _ = match self.reach {
            Reach::Child => kill_process(self.child, self.signal),
            Reach::Group => kill_process_group(self.child, self.signal),
        };
    }
}
