//! The arguments of a call that names a socket address.

use std::io;
use std::mem::offset_of;
use std::os::fd::RawFd;

use super::caller::{Caller, Memories};
use super::filter::{SOCKETCALL_BIND, Syscall};
use crate::Call;

/// The most that is read of an address. It is the length of the longest path.
const LONGEST_READ: usize = libc::PATH_MAX as usize;

/// One address that a call names.
pub(super) struct Request {
    pub(super) caller: Caller,
    pub(super) call: Call,
    /// Whether it sends to the address. That counts as a `connect`, but cannot be moved.
    pub(super) is_send: bool,
    pub(super) fd: RawFd,
    /// Where the socket address is in the caller's memory.
    pointer: u64,
    pub(super) length: usize,
}

impl Request {
    /// The addresses that a call names. Only `sendmmsg` has several.
    pub(super) fn all_of(
        caller: Caller,
        syscall: Syscall,
        [first, second, third, _, fifth, sixth]: [u64; 6],
        memories: &Memories,
    ) -> io::Result<Vec<Self>> {
        // The descriptor and the length are 32-bit values, whatever is in the rest of the register.
        let new = |call, [fd, pointer, length]: [u64; 3]| {
            let length = length as u32 as usize;
            Self { caller, call, is_send: false, fd: fd as RawFd, pointer, length }
        };
        let send = |(pointer, length)| Self {
            is_send: true,
            ..new(Call::Connect, [first, pointer, length])
        };
        let mut requests = match syscall {
            Syscall::Connect => vec![new(Call::Connect, [first, second, third])],
            Syscall::Bind => vec![new(Call::Bind, [first, second, third])],
            Syscall::SocketCall => {
                let call = if first as u32 == SOCKETCALL_BIND { Call::Bind } else { Call::Connect };
                let bytes = memories.read(caller, second, 12)?;
                vec![new(call, [0, 4, 8].map(|offset| number(&bytes, offset, 4)))]
            }
            Syscall::SendTo => vec![send((fifth, sixth))],
            Syscall::SendMessage => {
                vec![send(destination(&memories.read(
                    caller,
                    second,
                    size_of::<libc::msghdr>(),
                )?))]
            }
            Syscall::SendMessages => {
                let count = (third as u32).min(libc::UIO_MAXIOV as u32) as usize;
                let bytes = memories.read(caller, second, count * size_of::<libc::mmsghdr>())?;
                bytes.chunks(size_of::<libc::mmsghdr>()).map(destination).map(send).collect()
            }
            Syscall::HideMemory => Vec::new(),
        };
        // What is sent to no address goes where the socket was connected.
        requests.retain(|request| !request.is_send || request.pointer != 0);
        Ok(requests)
    }

    /// The bytes of its `sockaddr`.
    pub(super) fn read(&self, memories: &Memories) -> io::Result<Vec<u8>> {
        memories.read(self.caller, self.pointer, self.length.min(LONGEST_READ))
    }
}

/// The place and the length of the address in a `msghdr`.
fn destination(header: &[u8]) -> (u64, u64) {
    let pointer = number(header, offset_of!(libc::msghdr, msg_name), 8);
    (pointer, number(header, offset_of!(libc::msghdr, msg_namelen), 4))
}

/// The little-endian number of `size` bytes at `offset`.
fn number(bytes: &[u8], offset: usize, size: usize) -> u64 {
    let digits = bytes.iter().skip(offset).take(size).rev();
    digits.fold(0, |number, byte| number << 8 | u64::from(*byte))
}
