//! The process that starts the command, and stays until the last of its descendants has ended.

use std::io::{self, BufReader, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::mpsc;
use std::{fs, ptr, thread};

use libc::c_int;
use rustix::io::Errno;
use rustix::process::{self, DumpableBehavior, Pid, PidfdFlags, Signal, WaitOptions};

use super::answer::answer_all;
use super::listener::Listener;
use super::nesting::RuleSets;
use super::process::{end_like, release_inherited};
use super::{filter, moving, signals};
use crate::Error;

/// The running command.
struct Child {
    pid: Pid,
    /// Signals go through this, as the id may be another process's by then.
    pidfd: OwnedFd,
}

/// Runs `command` under the filter. `channel` leads to the foreground process.
pub(super) fn supervise(
    command: Command,
    mut rules: RuleSets,
    channel: UnixStream,
) -> Result<ExitCode, Error> {
    let foreground = process::getppid();
    // Orphans become this process's children, so that it stays their ancestor.
    process::set_child_subreaper(Some(process::getpid())).map_err(io::Error::from)?;
    // `pkill berth` is meant for the command, and must not look like a signal to the whole group.
    let _ = fs::write("/proc/self/comm", "redirect");

    let (listener, command) = start_on_own_thread(command, channel.try_clone()?)?;
    thread::Builder::new().spawn(move || {
        answer_all(listener, |request, memories| moving::decide(request, memories, &mut rules))
    })?;
    // It holds other processes' memory open, and must be as closed as they are.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable).map_err(io::Error::from)?;
    release_inherited()?;

    let status = wait_for_command(command, foreground, &channel)?;
    if has_children() {
        // What stays behind is no part of the job that has ended, and nor is its supervisor.
        let _ = process::setsid();
        report(&channel, status);
        while !matches!(process::wait(WaitOptions::empty()), Err(Errno::CHILD)) {}
    }
    Ok(end_like(status))
}

/// Starts the command from a new thread. The filter holds for that thread and what it starts, and
/// not for the others, which make the calls. The thread goes on to deliver the command's signals.
fn start_on_own_thread(command: Command, channel: UnixStream) -> Result<(Listener, Pid), Error> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || match start(command) {
        Ok((listener, child)) => {
            let _ = sender.send(Ok((listener, child.pid)));
            deliver_signals(&child, channel);
        }
        Err(error) => drop(sender.send(Err(error))),
    })?;
    receiver.recv().map_err(io::Error::other)?
}

fn start(mut command: Command) -> Result<(Listener, Child), Error> {
    let listener = filter::install()?;
    let die_with_supervisor = || Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?);
    // SAFETY: the closure makes one system call, which is allowed between `fork` and `exec`.
    unsafe { command.pre_exec(die_with_supervisor) };

    let pid = Pid::from_child(&command.spawn().map_err(Error::Start)?);
    let pidfd = process::pidfd_open(pid, PidfdFlags::empty()).map_err(io::Error::from)?;
    // The command was not there to get these.
    signals::take_all();
    Ok((listener, Child { pid, pidfd }))
}

/// Sends the command each signal that the foreground process got, and kills it if that is killed.
///
/// A signal to the whole process group, such as Ctrl-C, has reached the command already. This
/// process is in the group too, and so knows such a signal by having one pending.
fn deliver_signals(child: &Child, channel: UnixStream) {
    for signal in BufReader::new(channel).bytes().map_while(Result::ok).map(c_int::from) {
        let is_in_group = process::getpgid(Some(child.pid)) == Ok(process::getpgrp());
        let has_arrived = signals::take(signal) && is_in_group;
        // A second SIGCONT does no harm, and undoes a stop that was delivered late.
        if !has_arrived || signal == libc::SIGCONT {
            child.signal(signal);
        }
    }
    child.signal(libc::SIGKILL);
}

/// Reaps children until the command has ended, and has the foreground process stop and go on with it.
fn wait_for_command(
    command: Pid,
    foreground: Option<Pid>,
    channel: &UnixStream,
) -> io::Result<ExitStatus> {
    let mut is_stopped = false;
    loop {
        let changed = process::wait(WaitOptions::UNTRACED | WaitOptions::CONTINUED)?;
        let Some((_, status)) = changed.filter(|(pid, _)| *pid == command) else { continue };
        let status = ExitStatus::from_raw(status.as_raw());

        if status.stopped_signal().is_some() {
            is_stopped = true;
            report(channel, status);
            continue;
        }
        // The command may have been continued or killed by a signal to it alone.
        if is_stopped && let Some(foreground) = foreground {
            let _ = process::kill_process(foreground, Signal::CONT);
        }
        is_stopped = false;
        if !status.continued() {
            return Ok(status);
        }
    }
}

/// Reaps the children that have ended, and says whether any other is left.
fn has_children() -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Tells the foreground process of the command's status, if it is still there.
fn report(mut channel: &UnixStream, status: ExitStatus) {
    let _ = channel.write_all(&status.into_raw().to_ne_bytes());
}

impl Child {
    /// Sends any signal, also a real-time one. It does nothing once the command has ended.
    fn signal(&self, signal: c_int) {
        let no_details = ptr::null::<libc::siginfo_t>();
        // SAFETY: the descriptor is open, and the one pointer may be null.
        unsafe {
            libc::syscall(
                libc::SYS_pidfd_send_signal,
                self.pidfd.as_raw_fd(),
                signal,
                no_details,
                0,
            )
        };
    }
}
