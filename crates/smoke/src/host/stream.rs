//! Reads a command's two pipes without blocking on either.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::Output;

/// How long to wait for output before the deadline is checked again.
const POLL_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// One output pipe, until it closes, and what has been read from it.
pub(super) struct Stream {
    pipe: Option<File>,
    pub(super) kept: Vec<u8>,
}

impl Stream {
    pub(super) fn new(pipe: Option<impl Into<OwnedFd>>) -> Self {
        Self { pipe: pipe.map(|pipe| pipe.into().into()), kept: Vec::new() }
    }

    pub(super) fn is_open(&self) -> bool {
        self.pipe.is_some()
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

/// Waits briefly for output and reads it. Returns whether there may be more right away.
pub(super) fn read_available(streams: &mut [Stream; 2]) -> io::Result<bool> {
    let pipes = streams.iter().filter_map(|stream| stream.pipe.as_ref());
    let mut waits: Vec<_> = pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
    if waits.is_empty() {
        thread::sleep(Duration::from_micros(200));
        return Ok(false);
    }
    match poll(&mut waits, Some(&POLL_TIMEOUT)) {
        Err(rustix::io::Errno::INTR) => return Ok(true),
        other => other?,
    };
    let ready: Vec<bool> = waits.iter().map(|wait| !wait.revents().is_empty()).collect();
    let open = streams.iter_mut().filter(|stream| stream.pipe.is_some());
    for (stream, is_ready) in open.zip(&ready) {
        if *is_ready {
            stream.read_once()?;
        }
    }
    Ok(ready.contains(&true))
}
