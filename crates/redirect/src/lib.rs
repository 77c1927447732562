//! Runs a command whose connections to this machine are moved to other ports, or refused.
//!
//! This crate is internal to berth, and makes no promise to other users.
//!
//! A seccomp filter hands each `connect` and `bind` of the command and its descendants to a
//! supervisor. That asks the caller's [`Rules`], and makes a call that is to be moved itself, on a
//! copy of the socket. It needs no root, namespace or preloaded library, and it never sees the data.
//! Without the supervisor both calls fail, so no connection ever goes unchecked.
//!
//! ```text
//! foreground process     what the user's shell waits for; it stops and ends as the command does
//! └─ supervisor          answers the filter, and stays until the last descendant has ended
//!    └─ command
//! ```
//!
//! The supervisor has to be an ancestor, as Yama lets no other process take a copy of a socket. So it
//! cannot also be the process that ends with the command.
//!
//! A [`Confinement`] is stricter, and for many short commands: it refuses all that a [`Policy`] does
//! not allow, and the calling process is their supervisor. A [`WriteLimit`] guards files likewise.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[path = "linux/mod.rs"]
mod system;
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
#[path = "unsupported.rs"]
mod system;

pub use system::{Confinement, Supervision, WriteLimit, check, leave, run};

/// What a program wants to do with an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// Connect a TCP or UDP socket to it.
    Connect,
    /// Listen on it, or send from it.
    Bind,
}

/// What becomes of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It goes ahead as it is.
    Allow,
    /// It goes to this address instead. An IPv4 socket takes only the port of an IPv6 address.
    Move(SocketAddr),
    /// The connection is moved, and comes from an address by which it can be told from others.
    MoveFrom {
        /// An address of loopback. A socket that has an address already keeps that.
        source: Ipv4Addr,
        /// Where it goes.
        target: SocketAddr,
    },
    /// It fails: `connect` with "connection refused", and `bind` with "permission denied".
    Refuse,
}

/// Decides where a command's calls go.
pub trait Rules: Send {
    /// The verdict on one call. An IPv4-mapped address is given as IPv4. A call to another machine,
    /// or in another network namespace, goes ahead whatever the verdict.
    fn decide(&mut self, call: Call, address: SocketAddr) -> Verdict;

    /// Why `program` may not connect to the Unix socket at `path`, if it may not. The connection is
    /// then refused, and the text is written to the program's standard error.
    fn objection(&self, program: &Path, path: &Path) -> Option<String>;
}

/// Decides what the commands of a [`Confinement`] may reach. An IPv4-mapped address is given as IPv4.
pub trait Policy: Send + Sync {
    /// Where a call to this address of this machine goes instead, if anywhere.
    fn moved(&self, call: Call, address: SocketAddr) -> Option<SocketAddr>;

    /// Whether a command may connect or send to `address`, which has been moved already.
    fn allows(&self, address: SocketAddr) -> bool;

    /// Whether it may connect to the Unix socket with this real path, or `@` and abstract name.
    fn allows_socket(&self, path: &Path) -> bool;
}

/// Opens the rules that a path names. A nested [`run`] sends its path to the supervisor that runs
/// already, which opens it with this function too. What those rules allow goes to the outer ones.
pub type OpenRules = fn(&Path) -> io::Result<Box<dyn Rules>>;

/// Why this system cannot redirect.
#[derive(Debug, thiserror::Error)]
pub enum Unsupported {
    /// It is not Linux, or has another kind of processor.
    #[error("this is not Linux on x86-64 or ARM64")]
    System,
    /// A process can have only one supervisor.
    #[error("another program supervises this one's system calls already")]
    Supervised,
    /// `kernel.yama.ptrace_scope` is above 1.
    #[error("kernel.yama.ptrace_scope forbids it")]
    Yama,
    /// The kernel is older than 5.6, or a container's profile forbids one of its features.
    #[error("{feature} is not available ({source})")]
    Kernel {
        /// What was tried.
        feature: &'static str,
        /// How it failed.
        source: io::Error,
    },
}

/// Why a command did not run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its program could not be started.
    #[error(transparent)]
    Start(io::Error),
    /// Its connections could not be redirected.
    #[error("cannot redirect connections: {0}")]
    Redirect(#[from] io::Error),
}
