//! Starts commands that can connect only to what a [`Policy`] allows.
//!
//! Each command gets a filter of its own, and a thread of this process as its supervisor. So no
//! program is started besides the command, and every refusal belongs to one command.

mod judge;
mod own_sockets;
mod refusals;

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::{fmt, io, thread};

use self::judge::Judge;
use self::own_sockets::OwnSockets;
use self::refusals::Refusals;
use super::answer::answer_all;
use super::listener::Listener;
use super::{check, delegation, filter, lock, nesting, on_own_thread};
use crate::{Policy, Unsupported};

/// Starts commands that can connect only to what a [`Policy`] allows, and to each other.
pub struct Confinement {
    policy: Arc<dyn Policy>,
    own_sockets: Arc<OwnSockets>,
    /// Whether this process has a supervisor, and so must be that one's delegate.
    is_nested: bool,
    /// The refusals of the processes that finished commands have left running.
    left_running: Mutex<Vec<Arc<Mutex<Refusals>>>>,
}

/// The supervision of one command, which [`Confinement::finish`] ends.
#[derive(Debug)]
pub struct Supervision {
    refusals: Arc<Mutex<Refusals>>,
    /// A delegate's channel. It is never told that no process is left, so it ends with this value.
    channel: Option<UnixStream>,
}

impl Confinement {
    /// Fails on a system that cannot redirect.
    pub fn new(policy: Arc<dyn Policy>) -> Result<Self, Unsupported> {
        check()?;
        let is_nested = nesting::is_supervised();
        if is_nested {
            // Only a trial shows whether that supervisor takes delegates. No program is started.
            delegation::request(&mut Command::new("")).map_err(|_| Unsupported::Supervised)?;
        }
        Ok(Self { policy, own_sockets: Arc::default(), is_nested, left_running: Mutex::default() })
    }

    /// Starts `command`, as [`Command::spawn`] does.
    pub fn spawn(&self, command: &mut Command) -> io::Result<(Child, Supervision)> {
        let refusals = Arc::default();
        let judge = Judge {
            policy: Arc::clone(&self.policy),
            own_sockets: Arc::clone(&self.own_sockets),
            refusals: Arc::clone(&refusals),
        };
        let mut supervision = Supervision { refusals, channel: None };

        let (listener, mut child) = on_own_thread(|| {
            if !self.is_nested {
                return Ok((filter::install_confining()?, command.spawn()?));
            }
            let channel = delegation::request(command)?;
            supervision.channel = Some(channel.try_clone()?);
            filter::forbid_datagrams()?;
            // With this, glibc looks names up over TCP.
            command.env("RES_OPTIONS", "use-vc");
            Ok((Listener::Delegated(channel), command.spawn()?))
        })?;

        let answer = move || answer_all(listener, |call, memories| judge.decide(call, memories));
        if let Err(error) = thread::Builder::new().spawn(answer) {
            child.kill()?;
            child.wait()?;
            return Err(error);
        }
        Ok((child, supervision))
    }

    /// The addresses that a command was refused. Those of a daemon that an earlier command started
    /// count too, as it probably worked for this one.
    pub fn finish(&self, supervision: Supervision) -> Vec<String> {
        let mut left_running = lock(&self.left_running);
        left_running.push(Arc::clone(&supervision.refusals));
        drop(supervision);

        let mut refused = Vec::new();
        left_running.retain(|refusals| {
            let is_supervised = Arc::strong_count(refusals) > 1;
            refused.extend(lock(refusals).take());
            is_supervised
        });
        refused
    }

    /// Refuses every new connection of the processes that finished commands have left running.
    pub fn cut_off_daemons(&self) {
        for refusals in lock(&self.left_running).drain(..) {
            lock(&refusals).is_cut_off = true;
        }
    }
}

impl fmt::Debug for Confinement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Confinement").finish_non_exhaustive()
    }
}

impl Drop for Supervision {
    fn drop(&mut self) {
        if let Some(channel) = &self.channel {
            // It fails only if the supervisor has gone.
            let _ = channel.shutdown(Shutdown::Both);
        }
    }
}
