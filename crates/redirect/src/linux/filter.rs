//! The seccomp filter: which system calls go to the supervisor, and which ways round it are closed.

use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use libc::{c_long, c_ulong, seccomp_data, sock_filter, sock_fprog};

use super::checked;
use super::listener::Listener;

/// A system call that the supervisor is asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Syscall {
    Connect,
    Bind,
    /// `socketcall`, through which a 32-bit x86 program makes all of its socket calls.
    SocketCall,
    /// `prctl(PR_SET_DUMPABLE, 0)`, after which the caller's memory can no longer be opened.
    HideMemory,
    /// `sendto`. It and the next two are supervised only in a confined command.
    SendTo,
    /// `sendmsg`.
    SendMessage,
    /// `sendmmsg`.
    SendMessages,
}

/// The first argument of `socketcall` for `bind`.
pub(super) const SOCKETCALL_BIND: u32 = 2;
const SOCKETCALL_CONNECT: u32 = 3;

/// The kernel's `AUDIT_ARCH_…` values for this processor's 64-bit and 32-bit programs.
#[cfg(target_arch = "x86_64")]
const ARCH: (u32, u32) = (0xC000_003E, 0x4000_0003);
#[cfg(target_arch = "aarch64")]
const ARCH: (u32, u32) = (0xC000_00B7, 0x4000_0028);
const ARCH_64: u32 = ARCH.0;
const ARCH_32: u32 = ARCH.1;

/// The bit that x32 programs add to the number of a 64-bit call.
#[cfg(target_arch = "x86_64")]
const X32: c_long = 0x4000_0000;

/// Each call for the supervisor, with its architecture and its number there.
const SUPERVISED: &[(u32, c_long, Syscall)] = &[
    (ARCH_64, libc::SYS_connect, Syscall::Connect),
    (ARCH_64, libc::SYS_bind, Syscall::Bind),
    (ARCH_64, libc::SYS_prctl, Syscall::HideMemory),
    (ARCH_64, libc::SYS_sendto, Syscall::SendTo),
    (ARCH_64, libc::SYS_sendmsg, Syscall::SendMessage),
    (ARCH_64, libc::SYS_sendmmsg, Syscall::SendMessages),
    #[cfg(target_arch = "x86_64")]
    (ARCH_64, X32 | libc::SYS_connect, Syscall::Connect),
    #[cfg(target_arch = "x86_64")]
    (ARCH_64, X32 | libc::SYS_bind, Syscall::Bind),
    #[cfg(target_arch = "x86_64")]
    (ARCH_32, 362, Syscall::Connect),
    #[cfg(target_arch = "x86_64")]
    (ARCH_32, 361, Syscall::Bind),
    #[cfg(target_arch = "x86_64")]
    (ARCH_32, 102, Syscall::SocketCall),
    #[cfg(target_arch = "aarch64")]
    (ARCH_32, 283, Syscall::Connect),
    #[cfg(target_arch = "aarch64")]
    (ARCH_32, 282, Syscall::Bind),
];

/// The calls that can open a connection with TCP Fast Open, each with the place of its flags.
const SENDING: [(c_long, usize); 3] =
    [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)];

/// A 32-bit program's `sendto`, `sendmsg` and `sendmmsg`.
#[cfg(target_arch = "x86_64")]
const SENDING_32: [c_long; 3] = [369, 370, 345];
#[cfg(target_arch = "aarch64")]
const SENDING_32: [c_long; 3] = [290, 296, 374];
/// The first argument of `socketcall` for those three.
const SOCKETCALL_SENDING: [u32; 3] = [11, 16, 20];

const NOTIFY: u32 = libc::SECCOMP_RET_USER_NOTIF;

impl Syscall {
    /// The call that a notification is about.
    pub(super) fn of(data: &seccomp_data) -> Option<Self> {
        let mut known = SUPERVISED.iter();
        let found = known.find(|(arch, number, _)| (*arch, *number) == (data.arch, data.nr.into()));
        found.map(|(_, _, syscall)| *syscall)
    }
}

/// Installs the filter for the calling thread, and for whatever that starts.
pub(super) fn install() -> io::Result<Listener> {
    listen_to(Program::redirecting())
}

/// Installs a filter that also has the supervisor check where datagrams are sent.
pub(super) fn install_confining() -> io::Result<Listener> {
    let mut program = Program::redirecting();
    program.add(ARCH_64, libc::SYS_sendto, &[Condition::names_address()], NOTIFY);
    program.add(ARCH_64, libc::SYS_sendmsg, &[], NOTIFY);
    program.add(ARCH_64, libc::SYS_sendmmsg, &[], NOTIFY);
    program.forbid_32_bit_sends();
    listen_to(program)
}

/// Adds a filter to that of [`install`], under which no datagram socket can be made.
///
/// It is for a delegate's command. The first filter does not stop sends, as that would slow every
/// redirected program down, and a second one cannot have a supervisor.
pub(super) fn forbid_datagrams() -> io::Result<()> {
    let mut program = Program::default();
    for family in [libc::AF_INET, libc::AF_INET6, libc::AF_UNIX] {
        // SOCK_RAW has this bit too.
        let is_datagram = Condition::has_bit(argument(1), libc::SOCK_DGRAM as u32);
        let conditions = [Condition::equals(argument(0), family as u32), is_datagram];
        program.add(ARCH_64, libc::SYS_socket, &conditions, fail_with(libc::EACCES));
    }
    program.forbid_32_bit_sends();
    program.load(0).map(drop)
}

fn listen_to(program: Program) -> io::Result<Listener> {
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // Since Linux 5.19, a signal need not interrupt a call that the supervisor is already making.
    let fd = match program.load(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => program.load(flags),
        outcome => outcome,
    }?;
    // SAFETY: with NEW_LISTENER the result is a new descriptor, which nothing else owns.
    Ok(Listener::new(unsafe { OwnedFd::from_raw_fd(fd as RawFd) }))
}

fn fail_with(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

/// A filter as classic BPF. The first rule whose conditions all hold decides, and a call that has
/// none goes ahead.
#[derive(Default)]
struct Program(Vec<sock_filter>);

impl Program {
    fn redirecting() -> Self {
        let mut program = Self::default();
        for &(arch, number, syscall) in SUPERVISED {
            match syscall {
                Syscall::Connect | Syscall::Bind => program.add(arch, number, &[], NOTIFY),
                Syscall::SocketCall => {
                    for call in [SOCKETCALL_BIND, SOCKETCALL_CONNECT] {
                        program.add(arch, number, &[Condition::equals(argument(0), call)], NOTIFY);
                    }
                }
                Syscall::HideMemory => {
                    let sets_it = Condition::equals(argument(0), libc::PR_SET_DUMPABLE as u32);
                    program.add(
                        arch,
                        number,
                        &[sets_it, Condition::equals(argument(1), 0)],
                        NOTIFY,
                    );
                }
                Syscall::SendTo | Syscall::SendMessage | Syscall::SendMessages => {}
            }
        }

        // Both of these connect without `connect`. They fail as they do on a kernel that has them
        // turned off, which programs expect.
        for arch in [ARCH_64, ARCH_32] {
            program.add(arch, libc::SYS_io_uring_setup, &[], fail_with(libc::ENOSYS));
        }
        for (number, flags) in SENDING {
            let is_fast_open = Condition::has_bit(argument(flags), libc::MSG_FASTOPEN as u32);
            program.add(ARCH_64, number, &[is_fast_open], fail_with(libc::EOPNOTSUPP));
        }
        program
    }

    /// The supervisor does not read the arguments of these calls, which are laid out differently.
    fn forbid_32_bit_sends(&mut self) {
        let forbid = fail_with(libc::EPERM);
        let [send_to, send_message, send_messages] = SENDING_32;
        self.add(ARCH_32, send_to, &[Condition::names_address()], forbid);
        self.add(ARCH_32, send_message, &[], forbid);
        self.add(ARCH_32, send_messages, &[], forbid);
        for &(arch, number, _) in SUPERVISED.iter().filter(|call| call.2 == Syscall::SocketCall) {
            for call in SOCKETCALL_SENDING {
                self.add(arch, number, &[Condition::equals(argument(0), call)], forbid);
            }
        }
    }

    fn add(&mut self, arch: u32, number: c_long, on_arguments: &[Condition], action: u32) {
        let is_this_call = [
            Condition::equals(offset_of!(seccomp_data, arch), arch),
            Condition::equals(offset_of!(seccomp_data, nr), number as u32),
        ];
        self.0.extend(rule(&[&is_this_call, on_arguments].concat(), action));
    }

    /// Installs it for the calling thread, and returns what `seccomp` returns.
    fn load(&self, flags: c_ulong) -> io::Result<c_long> {
        let mut instructions = [&self.0[..], &rule(&[], libc::SECCOMP_RET_ALLOW)].concat();
        let program =
            sock_fprog { len: instructions.len() as u16, filter: instructions.as_mut_ptr() };
        let mode = c_ulong::from(libc::SECCOMP_SET_MODE_FILTER);
        // Without SPEC_ALLOW, older kernels slow a filtered program down to guard against speculation.
        let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        let load = || {
            // SAFETY: the kernel only reads the program, which outlives the call.
            checked(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) })
        };
        match load() {
            // Only root may do without `no_new_privs`, and so keeps `sudo` and `su`.
            Err(error) if error.raw_os_error() == Some(libc::EACCES) => {
                // SAFETY: this `prctl` takes numbers only.
                checked(unsafe {
                    libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64)
                })?;
                load()
            }
            outcome => outcome,
        }
    }
}

/// A test of one 32-bit word of `seccomp_data`.
#[derive(Clone, Copy)]
struct Condition {
    offset: usize,
    test: u32,
    value: u32,
}

impl Condition {
    fn equals(offset: usize, value: u32) -> Self {
        Self { offset, test: libc::BPF_JEQ, value }
    }

    fn has_bit(offset: usize, value: u32) -> Self {
        Self { offset, test: libc::BPF_JSET, value }
    }

    /// Whether a `sendto` has an address, by the length that it gives.
    fn names_address() -> Self {
        Self::has_bit(argument(5), u32::MAX)
    }
}

/// The offset of an argument's low half, on a little-endian processor.
fn argument(index: usize) -> usize {
    offset_of!(seccomp_data, args) + index * size_of::<u64>()
}

/// Instructions that return `action` if every condition holds, and otherwise go on after them.
fn rule(conditions: &[Condition], action: u32) -> Vec<sock_filter> {
    let instruction = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let load_word = libc::BPF_LD | libc::BPF_W | libc::BPF_ABS;

    let mut instructions = Vec::new();
    for (index, Condition { offset, test, value }) in conditions.iter().enumerate() {
        let rest_of_rule = 2 * (conditions.len() - index - 1) + 1;
        instructions.push(instruction(load_word, *offset as u32, 0));
        instructions.push(instruction(libc::BPF_JMP | test, *value, rest_of_rule as u8));
    }
    instructions.push(instruction(libc::BPF_RET, action, 0));
    instructions
}
