//! Lets a process under a supervisor answer the calls of its own children.
//!
//! A process can have only one supervisor. So the delegate hands that one an end of a channel, and
//! gets a [tag](super::nesting) for its children. The supervisor passes their calls down the channel
//! and the answers back to the kernel. It does nothing else for the delegate, and lends it no right.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{ptr, thread};

use libc::{seccomp_data, seccomp_notif};

use super::caller::Caller;
use super::listener::{Listener, Reply};
use super::{checked, lock, nesting};

/// The descriptor that marks a request to be a delegate. In place of a length it has the channel.
pub(super) const DELEGATE_FD: RawFd = -0x6265_7275;
/// The lowest tag of a delegate's children. It is far above those of nested rules.
const FIRST_TAG: u64 = 0x6300_0000;
/// A delegate that is stopped must not hold up other processes' calls for long.
const SEND_TIMEOUT: Duration = Duration::from_secs(1);

/// Asks the supervisor for the calls of `command`, and returns the channel that they come down.
pub(super) fn request(command: &mut Command) -> io::Result<UnixStream> {
    let (own, supervisors) = UnixStream::pair()?;
    let channel = supervisors.as_raw_fd() as libc::socklen_t;
    // SAFETY: the kernel rejects the descriptor before it would read the address.
    let tag = checked(unsafe { libc::connect(DELEGATE_FD, ptr::null(), channel) })?;
    // SAFETY: the closure makes two system calls, which are allowed between `fork` and `exec`.
    unsafe { command.pre_exec(move || nesting::take_tag(tag as u64)) };
    Ok(own)
}

/// The supervisor's channels to its delegates, by tag.
#[derive(Default)]
pub(super) struct Delegates {
    by_tag: HashMap<u64, Arc<Delegate>>,
    tags_given: u64,
}

struct Delegate {
    channel: UnixStream,
    /// The calls that it has yet to answer, or `None` once it has gone.
    waiting: Mutex<Option<HashSet<u64>>>,
}

impl Delegates {
    /// Takes on a delegate, and returns its tag.
    pub(super) fn add(&mut self, channel: UnixStream, listener: &Arc<Listener>) -> io::Result<i64> {
        self.by_tag.retain(|_, delegate| lock(&delegate.waiting).is_some());
        channel.set_write_timeout(Some(SEND_TIMEOUT))?;
        let delegate = Arc::new(Delegate { channel, waiting: Mutex::new(Some(HashSet::new())) });
        let tag = FIRST_TAG + self.tags_given;
        self.tags_given += 1;
        self.by_tag.insert(tag, Arc::clone(&delegate));

        let listener = Arc::clone(listener);
        thread::Builder::new().spawn(move || delegate.return_answers(&listener))?;
        Ok(tag as i64)
    }

    /// Passes a call on if it is for a delegate, and says whether it is. The call fails if that
    /// delegate has gone.
    pub(super) fn pass_on(&self, call: &seccomp_notif, listener: &Listener) -> bool {
        let tag = if self.tags_given > 0 { Caller(call.pid).lock_limit() } else { None };
        let Some(tag) = tag.filter(|tag| (FIRST_TAG..FIRST_TAG + self.tags_given).contains(tag))
        else {
            return false;
        };
        if !self.by_tag.get(&tag).is_some_and(|delegate| delegate.ask(call)) {
            listener.send(call.id, Reply::Fail(libc::ENOSYS));
        }
        true
    }
}

impl Delegate {
    /// Sends it a call, and says whether that worked.
    fn ask(&self, call: &seccomp_notif) -> bool {
        let is_there = lock(&self.waiting).as_mut().is_some_and(|ids| ids.insert(call.id));
        let seccomp_data { nr, arch, args, .. } = call.data;
        let head = [call.id, call.pid.into(), nr as u64, arch.into()];
        is_there && write_words(&self.channel, &[&head[..], &args].concat()).is_ok()
    }

    fn return_answers(&self, listener: &Listener) {
        while let Ok([id, goes_ahead, result]) = read_words(&self.channel) {
            let reply = match result as i64 {
                _ if goes_ahead != 0 => Reply::Continue,
                error @ -4095..0 => Reply::Fail(-error as i32),
                value => Reply::Return(value),
            };
            if lock(&self.waiting).as_mut().is_some_and(|ids| ids.remove(&id)) {
                listener.send(id, reply);
            }
        }
        for id in lock(&self.waiting).take().unwrap_or_default() {
            listener.send(id, Reply::Fail(libc::ENOSYS));
        }
    }
}

/// Waits, as a delegate, for the next call.
pub(super) fn receive(channel: &UnixStream) -> io::Result<seccomp_notif> {
    let [id, pid, nr, arch, args @ ..] = read_words::<10>(channel)?;
    let data = seccomp_data { nr: nr as i32, arch: arch as u32, instruction_pointer: 0, args };
    Ok(seccomp_notif { id, pid: pid as u32, flags: 0, data })
}

/// Answers a call as a delegate.
pub(super) fn send(channel: &UnixStream, id: u64, reply: Reply) -> io::Result<()> {
    match reply {
        Reply::Continue => write_words(channel, &[id, 1, 0]),
        Reply::Return(value) => write_words(channel, &[id, 0, value as u64]),
        Reply::Fail(errno) => write_words(channel, &[id, 0, -i64::from(errno) as u64]),
    }
}

fn write_words(mut channel: &UnixStream, words: &[u64]) -> io::Result<()> {
    channel.write_all(&words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<_>>())
}

fn read_words<const N: usize>(mut channel: &UnixStream) -> io::Result<[u64; N]> {
    let mut words = [[0; 8]; N];
    channel.read_exact(words.as_flattened_mut())?;
    Ok(words.map(u64::from_ne_bytes))
}
