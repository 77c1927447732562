//! Running one step or teardown to its end, or to its time-out.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use futures_util::stream::{Stream, StreamExt};
use runtime::{Chunk, ContainerState, ExecSpec, Redactor};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};

use super::output::Output;
use super::under_way::{JobPlace, MARK_LABEL, MARK_VARIABLE, UnderWay};
use crate::base::child::{Reach, SignalOnDrop, exit_code, in_own_group_with_one_output};
use crate::model::{Error, Event, Observer, Result, SetupEvent, SetupPhase};
use crate::processes::job_variable;
use crate::project::secrets::slot_redactor;
use crate::state::{Host, Slot, lock_pass};

/// How long output is waited for once a process has ended. A daemon may hold its pipe for good.
const DRAIN_TIME: Duration = Duration::from_millis(200);

const STOP_POLL_INTERVAL: Duration = Duration::from_millis(250);
/// The exit code of a command that SIGKILL has ended.
const KILLED: i32 = 137;
/// The exit code of an exec that the engine could not start.
const CANNOT_START: i32 = 126;

/// A command that is ready to run.
pub(crate) struct Job<'a> {
    pub(crate) name: &'a str,
    pub(crate) launch: Launch,
    pub(crate) timeout: Duration,
    pub(crate) log: PathBuf,
}

/// How a job is started.
pub(crate) enum Launch {
    /// As a process on the host.
    Host(Command),
    /// In a running container.
    Exec { container: String, spec: ExecSpec },
    /// In a container of its own. `compose` ends in `run`, and `args` follow that.
    OneOff { compose: Command, args: Vec<String> },
}

/// Why a job did not pass. It displays as the end of a sentence about the job.
#[derive(Debug)]
pub(crate) struct JobFailure {
    cause: Cause,
    last_lines: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("exited with code {0}")]
    Exited(i32),
    #[error("took more than its `timeout` of {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("could not be run, as its container has ended")]
    Down,
    #[error("was killed, or its container has ended")]
    Killed,
    #[error("was cut off from its container")]
    Lost,
    #[error("was stopped, as a program is that asks on the terminal; a step gets no input")]
    Stopped,
    #[error("could not be run: {0}")]
    NotRun(String),
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::NotRun(error.to_string())
    }
}

impl Job<'_> {
    /// Runs the job. `on_begin` is called once it counts as under way.
    ///
    /// If the future is dropped, [`end_abandoned_jobs`](super::end_abandoned_jobs) ends what is left.
    pub(crate) async fn run(
        self,
        host: &Host,
        slot: &Slot,
        on_begin: impl FnOnce() -> Result<()>,
        observer: Observer<'_>,
    ) -> Result<Result<(), JobFailure>> {
        let Self { name, launch, timeout, log } = self;
        let report = |phase| observer(Event::Setup(SetupEvent { name: name.to_owned(), phase }));
        let on_line = |line: &str| report(SetupPhase::Output(line.to_owned()));
        let redactor = slot_redactor(slot)?;
        let mut output = Output::new(&log, &on_line)?;
        let under_way = UnderWay::begin(host, slot, launch.place()).await?;
        on_begin()?;

        report(SetupPhase::Started);
        let began = Instant::now();
        let run = Box::pin(launch.run(host, slot, under_way.mark(), &redactor, &mut output));
        let ended =
            tokio::time::timeout(timeout, run).await.unwrap_or(Err(Cause::TimedOut(timeout)));
        if matches!(ended, Err(Cause::TimedOut(_) | Cause::Lost | Cause::Stopped)) {
            under_way.end(host).await?;
        }
        under_way.finish()?;

        let last_lines = output.finish();
        let phase = if ended.is_ok() { SetupPhase::Passed } else { SetupPhase::Failed };
        report(phase(began.elapsed()));
        Ok(ended.map_err(|cause| JobFailure { cause, last_lines }))
    }
}

impl Launch {
    /// The container that it runs in, if that outlasts it.
    pub(crate) fn container(&self) -> Option<&str> {
        match self {
            Self::Exec { container, .. } => Some(container),
            Self::Host(_) | Self::OneOff { .. } => None,
        }
    }

    fn place(&self) -> JobPlace {
        match self {
            Self::Host(_) => JobPlace::Host,
            Self::Exec { container, .. } => JobPlace::Exec { container: container.clone() },
            Self::OneOff { .. } => JobPlace::OneOff,
        }
    }

    async fn run(
        self,
        host: &Host,
        slot: &Slot,
        mark: u64,
        redactor: &Redactor,
        output: &mut Output<'_>,
    ) -> Result<(), Cause> {
        let not_run = |error: &dyn fmt::Display| Cause::NotRun(redactor.redact(&error.to_string()));
        let code = match self {
            Self::Host(mut command) => {
                command.envs([lock_pass(slot.worktree()), job_variable(mark)]);
                run_process(command, redactor, output).await?
            }
            Self::OneOff { mut compose, args } => {
                compose.args(["--rm", "-T", "--label", &format!("{MARK_LABEL}={mark}")]).args(args);
                compose.env("COMPOSE_PROGRESS", "plain").env("COMPOSE_ANSI", "never");
                compose.envs([job_variable(mark)]);
                run_process(compose, redactor, output).await?
            }
            Self::Exec { container, spec } => {
                let spec = spec.env([(MARK_VARIABLE, mark.to_string())]);
                let engine = host.engine().await.map_err(|error| not_run(&error))?;
                let mut exec = match engine.exec(&container, &spec).await {
                    Ok(exec) => exec.redact(redactor),
                    Err(runtime::Error::Refused { status: 409, .. }) => return Err(Cause::Down),
                    Err(error) => return Err(not_run(&error)),
                };
                exec.input.close().await;
                copy(exec.output, output).await;
                match exec.control.wait().await.ok().and_then(|exit| exit.code()) {
                    Some(KILLED) => return Err(Cause::Killed),
                    Some(CANNOT_START) if !is_running(host, slot, &container).await => {
                        return Err(Cause::Down);
                    }
                    code => code.ok_or(Cause::Lost)?,
                }
            }
        };
        if code == 0 { Ok(()) } else { Err(Cause::Exited(code)) }
    }
}

/// Whether the engine says that one of the sandbox's containers runs.
async fn is_running(host: &Host, slot: &Slot, id: &str) -> bool {
    let Ok(engine) = host.engine().await else { return false };
    let containers = engine.containers(&slot.labels()).await.unwrap_or_default();
    containers.iter().any(|each| each.id == id && each.state == ContainerState::Running)
}

/// Runs `command` with no input, in a process group of its own. Returns its code as a shell would.
async fn run_process(
    mut command: Command,
    redactor: &Redactor,
    output: &mut Output<'_>,
) -> Result<i32, Cause> {
    let chunks = in_own_group_with_one_output(command.stdin(Stdio::null()))?;
    let mut child = spawn(command)?;
    let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).ok_or(Cause::Killed)?;
    let group = SignalOnDrop::new(pid, Reach::Group, Signal::TERM);

    let mut copying = pin!(copy(redactor.redact_stream(chunks), output));
    let ended = async {
        tokio::select! {
            () = &mut copying => child.wait().await,
            status = child.wait() => {
                let _ = tokio::time::timeout(DRAIN_TIME, copying).await;
                status
            }
        }
    };
    let status = tokio::select! {
        status = ended => status?,
        () = stopped_by_terminal(pid) => return Err(Cause::Stopped),
    };
    group.disarm();
    Ok(exit_code(status))
}

/// Returns once the child `pid` has been stopped for using the terminal, from which it is cut off.
async fn stopped_by_terminal(pid: Pid) {
    let signals = [Signal::TTIN, Signal::TTOU].map(Signal::as_raw);
    let is_stopped = || {
        let status = waitid(WaitId::Pid(pid), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
        let signal = status.ok().flatten().and_then(|status| status.stopping_signal());
        signal.is_some_and(|signal| signals.contains(&signal))
    };
    while !is_stopped() {
        tokio::time::sleep(STOP_POLL_INTERVAL).await;
    }
}

/// Starts `command`, and closes the pipe's ends that it holds.
fn spawn(command: Command) -> io::Result<tokio::process::Child> {
    let missing_dir = command.get_current_dir().filter(|dir| !dir.is_dir());
    if let Some(dir) = missing_dir.map(Path::display) {
        return Err(io::Error::new(ErrorKind::NotFound, format!("there is no folder {dir}")));
    }
    tokio::process::Command::from(command).spawn()
}

/// Passes `chunks` on, up to their end or their first error.
async fn copy<E>(chunks: impl Stream<Item = Result<Chunk, E>>, output: &mut Output<'_>) {
    let mut chunks = pin!(chunks);
    while let Some(Ok(chunk)) = chunks.next().await {
        output.push(&chunk);
    }
}

impl JobFailure {
    /// The failure of a job that `error` kept from running.
    pub(crate) fn of_error(error: &Error) -> Self {
        let problems = error.problems().iter().map(ToString::to_string);
        let lines: Vec<_> =
            [error.to_string()].into_iter().chain(problems).chain(error.hints()).collect();
        Self { cause: Cause::NotRun(lines.join("\n  ")), last_lines: Vec::new() }
    }

    pub(crate) fn has_run(&self) -> bool {
        !matches!(self.cause, Cause::NotRun(_) | Cause::Down)
    }

    /// Whether the container that it was to run in may have ended under it.
    pub(crate) fn is_cut_off(&self) -> bool {
        matches!(self.cause, Cause::Down | Cause::Killed | Cause::Lost)
    }

    /// Whether it could go better with the services up, and a try takes no longer than it must.
    pub(crate) fn is_worth_a_retry(&self) -> bool {
        !matches!(self.cause, Cause::TimedOut(_) | Cause::Stopped)
    }
}

impl fmt::Display for JobFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)?;
        if !self.last_lines.is_empty() {
            f.write_str("; its last lines:")?;
        }
        self.last_lines.iter().try_for_each(|line| write!(f, "\n  {line}"))
    }
}
