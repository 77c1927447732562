//! The supervisor: it runs one process, tells when that is ready, and starts it again after a crash.
//!
//! A command that stops the process first cancels the run, and then ends the tree itself. The
//! supervisor only stays until the last line is in the log.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use runtime::Redactor;
use rustix::process::{Pid, WaitOptions, wait};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::connections::pass_on_connections;
use super::folder::{Phase, ProcessFolder, Report, Run};
use super::launch::SupervisorCall;
use super::log::{copy_output, note};
use super::ports::listening_ports;
use super::system;
use super::tree::{GRACE_PERIOD, Tree};
use crate::base::child::{exit_code, in_own_group_with_one_output};
use crate::model::Problem;

/// The pause before each restart of a process that keeps crashing. After the last, it stays down.
const RESTART_DELAYS_MS: [u64; 5] = [250, 500, 1000, 2000, 4000];
/// A process that ran this long before it crashed does not count as one that keeps crashing.
const STABLE_AFTER: Duration = Duration::from_secs(30);
/// A worker that has run this long counts as ready.
const WORKER_READY_AFTER: Duration = Duration::from_millis(500);
/// The shortest and the longest pause between two looks for the port, or for a cancellation.
const SHORT_POLL: Duration = Duration::from_millis(20);
const LONG_POLL: Duration = Duration::from_secs(1);
/// How long the output may stay open after the tree has ended.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(2);

/// Says why the worktree's code may not run now, if it may not.
type Objection<'a> = &'a dyn Fn() -> Option<Problem>;

struct Supervisor<'a> {
    call: &'a SupervisorCall,
    folder: ProcessFolder,
    run: Run,
    redactor: Redactor,
    report: Report,
}

/// Supervises the process of `call` until it is stopped or stays down. A failure goes to its log.
pub(crate) async fn supervise(call: &SupervisorCall, redactor: Redactor, objection: Objection<'_>) {
    let folder = call.folder();
    let Ok(Some(run)) = folder.run() else { return };
    let report = Report {
        supervisor: std::process::id(),
        phase: Phase::Starting,
        exit_code: None,
        restarts: 0,
    };
    let mut supervisor = Supervisor { call, folder: folder.clone(), run, redactor, report };

    let outcome = async {
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            outcome = supervisor.keep_running(objection) => outcome,
            _ = terminate.recv() => Tree::new(folder.tag()).end().await.map(drop),
        }
    };
    if let Err(error) = outcome.await {
        note(&folder, &error.to_string());
        supervisor.set_phase(Phase::Exited);
    }
}

impl Supervisor<'_> {
    async fn keep_running(&mut self, objection: Objection<'_>) -> io::Result<()> {
        system::become_root_of_tree(self.folder.tag())?;
        let socket_folder = self.call.slot_dir().process_socket_folder(self.folder.name());
        if let Some(port) = self.run.port.filter(|_| self.is_wanted() && socket_folder.is_dir()) {
            pass_on_connections(&socket_folder, port)?;
        }
        self.set_phase(Phase::Starting);

        let mut crashes = 0;
        while self.is_wanted() {
            let began = Instant::now();
            let Some(code) = self.run_once().await? else { break };
            self.report.exit_code = Some(code);
            if began.elapsed() > STABLE_AFTER {
                crashes = 0;
            }
            if code == 0 && self.run.port.is_none() {
                self.set_phase(Phase::Completed);
                break;
            }
            // Whoever starts it hears that it never came up.
            if self.report.phase == Phase::Starting {
                self.set_phase(Phase::Exited);
                break;
            }
            let Some(&delay) = RESTART_DELAYS_MS.get(crashes) else {
                note(&self.folder, &format!("exited with code {code}, and keeps crashing"));
                self.set_phase(Phase::Exited);
                break;
            };

            note(&self.folder, &format!("exited with code {code}; starting it again"));
            self.set_phase(Phase::Restarting);
            crashes += 1;
            let _ = timeout(Duration::from_millis(delay), self.cancelled(SHORT_POLL)).await;
            if let Some(problem) = objection().filter(|_| self.is_wanted()) {
                note(&self.folder, &problem.message);
                return self.folder.mark_untrusted().map_err(io::Error::other);
            }
            self.report.restarts += 1;
        }
        Ok(())
    }

    /// Runs the process until it exits, and returns its exit code. `None` if it was stopped.
    async fn run_once(&mut self) -> io::Result<Option<i64>> {
        let mut children = signal(SignalKind::child())?;
        let (child, output) = self.spawn()?;
        let code = tokio::select! {
            code = wait_for(&child, &mut children) => Some(code),
            () = self.watch() => None,
        };
        if code.is_some() && !self.is_wanted() {
            let _ = output.await;
            return Ok(None);
        }

        // What it has left behind may hold its port.
        Tree::new(self.folder.tag()).end().await?;
        let _ = timeout(OUTPUT_TIMEOUT, output).await;
        Ok(code)
    }

    fn spawn(&self) -> io::Result<(Child, JoinHandle<()>)> {
        let (program, arguments) = self.call.words.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.run.dir);
        // Some watchers end when their input does, so it is a pipe that stays open.
        let output = in_own_group_with_one_output(command.stdin(Stdio::piped()))?;

        let child = command.spawn().map_err(|error| {
            io::Error::other(format!("cannot run {}: {error}", program.display()))
        })?;
        Ok((child, tokio::spawn(copy_output(output, self.folder.clone(), self.redactor.clone()))))
    }

    /// Reports when the process is ready. It returns only if the run was cancelled and nobody has
    /// ended the process, as when that command was killed, or the state folder was deleted.
    async fn watch(&mut self) {
        let is_ready = tokio::select! {
            () = self.ready() => true,
            () = self.cancelled(LONG_POLL) => false,
        };
        if is_ready {
            self.set_phase(Phase::Running);
        }
        self.cancelled(LONG_POLL).await;
        sleep(GRACE_PERIOD).await;
    }

    async fn ready(&self) {
        let Some(port) = self.run.port else { return sleep(WORKER_READY_AFTER).await };
        let began = Instant::now();
        while !listening_ports(&self.folder).contains(&port) {
            sleep((began.elapsed() / 20).clamp(SHORT_POLL, LONG_POLL)).await;
        }
    }

    async fn cancelled(&self, poll_interval: Duration) {
        while self.is_wanted() {
            sleep(poll_interval).await;
        }
    }

    fn is_wanted(&self) -> bool {
        self.folder.wanted_run().as_ref() == Some(&self.call.run_id)
    }

    /// Saves the report, unless the folder may be a later run's by now.
    fn set_phase(&mut self, phase: Phase) {
        self.report.phase = phase;
        if self.is_wanted() {
            // A full disk must not stop the process.
            let _ = self.folder.save_report(&self.report);
        }
    }
}

/// Waits for `child`, and meanwhile for the orphans that have become this process's children.
async fn wait_for(child: &Child, children: &mut Signal) -> i64 {
    loop {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid == Pid::from_child(child) {
                return exit_code(ExitStatus::from_raw(status.as_raw())).into();
            }
        }
        children.recv().await;
    }
}
