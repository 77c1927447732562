//! `[processes]`: dev servers and workers on the host, which berth keeps running.
//!
//! 1. [`plan`] works out each one's port, and the services that it replaces.
//! 2. [`launch`] starts a [`supervisor`] for it, which outlives the command. That runs it, keeps its
//!    [`log`], passes containers' [`connections`] to it, and starts it again after a crash.
//! 3. [`status`] tells how it is doing, from the files in its [`folder`], and [`readiness`] waits
//!    for that to be well.
//! 4. [`stop`] ends its whole [`tree`], and [`pause`] holds that still while data is copied.
//!
//! No process is known by its id alone, which another may have by now. Each one that descends from
//! a supervisor carries a [`tag`], and [`system`] finds those that do. Set-up steps are
//! ended in the same way, by [`job_tree`].

mod connections;
mod folder;
mod job_tree;
mod launch;
mod log;
mod log_reader;
mod pause;
mod plan;
mod ports;
mod programs;
mod readiness;
mod status;
mod stop;
mod supervisor;
mod system;
mod tag;
mod tree;

pub(crate) use self::folder::{ProcessFolder, Run};
pub(crate) use self::job_tree::{end_job_tree, job_variable};
pub(crate) use self::launch::{Stage, SupervisorCall, launch};
pub(crate) use self::log_reader::read_log;
pub(crate) use self::pause::PausedProcesses;
pub(crate) use self::plan::plan_processes;
pub(crate) use self::ports::{HeldPorts, held_ports, process_listeners, server_listeners};
pub(crate) use self::programs::{kill_if_command_has, programs_on, without_tag};
pub(crate) use self::readiness::wait_until_ready;
pub(crate) use self::status::{active_processes, observe, process_statuses};
pub(crate) use self::stop::{stop_every_process, stop_outdated_processes, stop_processes};
pub(crate) use self::supervisor::supervise;
pub(crate) use self::system::{Listener, SocketId};
