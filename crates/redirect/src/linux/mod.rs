//! The crate's functions on Linux.

mod answer;
mod caller;
mod confinement;
mod delegation;
mod filter;
mod foreground;
mod listener;
mod moving;
mod nesting;
mod process;
mod request;
mod signals;
mod socket;
mod supervisor;
mod write_limit;

use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io, thread};

pub use self::confinement::{Confinement, Supervision};
use self::nesting::RuleSets;
pub use self::write_limit::WriteLimit;
use crate::{Error, OpenRules, Unsupported};

/// Finds out whether [`run`] can work here.
pub fn check() -> Result<(), Unsupported> {
    if nesting::is_supervised() {
        return Ok(());
    }
    if is_forbidden_by_yama() {
        return Err(Unsupported::Yama);
    }
    caller::check().map_err(|source| Unsupported::Kernel { feature: "pidfd_getfd", source })?;

    match on_own_thread(|| filter::install().map(drop)) {
        Ok(()) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::ResourceBusy => Err(Unsupported::Supervised),
        Err(source) => Err(Unsupported::Kernel { feature: "seccomp's user notification", source }),
    }
}

/// Ends the redirection of this process, if there is one, and of those that it starts from now on.
pub fn leave() {
    // It fails where there is no supervisor, and then there is nothing to leave.
    let _ = nesting::switch_to(None);
}

/// Runs `command` under the rules that `rules` names, in place of this process: signals for this
/// process go to the command, and it stops and ends as the command does.
///
/// This process must have one thread. The function also returns in a fork of it, so the caller must
/// only report an error and exit.
pub fn run(mut command: Command, rules: &Path, open: OpenRules) -> Result<ExitCode, Error> {
    if nesting::is_supervised() {
        nesting::switch_to(Some(rules))?;
        return Err(Error::Start(command.exec()));
    }

    let rules = RuleSets::new(rules, open)?;
    let (to_supervisor, to_foreground) = UnixStream::pair()?;
    signals::block_all_but_for(&mut command);
    match process::fork()? {
        Some(supervisor) => {
            drop(to_foreground);
            Ok(foreground::follow(supervisor, to_supervisor)?)
        }
        None => {
            drop(to_supervisor);
            supervisor::supervise(command, rules, to_foreground)
        }
    }
}

/// Whether Yama keeps even an ancestor from reading a process's memory and sockets.
fn is_forbidden_by_yama() -> bool {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    match scope.trim() {
        "2" => !rustix::process::geteuid().is_root(),
        "3" => true,
        _ => false,
    }
}

/// Does `work` on a new thread. A filter or a Landlock ruleset stays with the thread that takes it
/// on, and with what that starts.
fn on_own_thread<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, work)?;
        thread.join().unwrap_or(Err(io::ErrorKind::Other.into()))
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Turns the result of a system call into the error in `errno`, if it is -1.
fn checked<T: From<i8> + PartialEq>(result: T) -> io::Result<T> {
    if result == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(result) }
}
