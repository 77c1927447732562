//! The one way in which this crate runs a program and collects what it prints.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use super::child::{Reach, SignalOnDrop};

/// Why a program gave no output. It displays as the end of a sentence about the program.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ProcessError {
    #[error("could not be run: {0}")]
    Io(#[from] io::Error),
    #[error("gave no answer within {} s", .0.as_secs())]
    Deadline(Duration),
    #[error("printed more than {} KiB", .0 / 1024)]
    TooLong(u64),
}

/// What a program printed and how it ended, or why that is not known.
type Outcome = Result<Output, ProcessError>;

/// A program that is about to be run. By default it has no input and no limits.
pub(crate) struct Process {
    command: Command,
    /// Written to its standard input, if that is a pipe.
    input: Vec<u8>,
    deadline: Duration,
    /// The most bytes that are taken from each of its two outputs.
    output_limit: u64,
}

impl Process {
    pub(crate) fn new(mut command: Command) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, input: Vec::new(), deadline: Duration::MAX, output_limit: u64::MAX }
    }

    /// Gives it these bytes as its standard input.
    pub(crate) fn input(mut self, bytes: &[u8]) -> Self {
        self.input = bytes.to_vec();
        self.stdin(Stdio::piped())
    }

    /// Connects its standard input to a file or a pipe.
    pub(crate) fn stdin(mut self, stdin: Stdio) -> Self {
        self.command.stdin(stdin);
        self
    }

    /// Has it print into a file.
    pub(crate) fn stdout(mut self, file: File) -> Self {
        self.command.stdout(file);
        self
    }

    /// Kills it if it has not ended after this long.
    pub(crate) fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Kills it if it prints more than this many bytes.
    pub(crate) fn output_limit(self, output_limit: u64) -> Self {
        Self { output_limit, ..self }
    }

    /// Runs it and waits. It stays in berth's process group, so it can ask on the terminal, and
    /// Ctrl-C reaches it.
    pub(crate) fn output(self) -> Outcome {
        let (running, kill) = self.start(Reach::Child)?;
        let output = running.wait()?;
        kill.disarm();
        Ok(output)
    }

    /// Runs it in a process group of its own. A limit, or dropping the future, kills that whole
    /// group. If it ends by itself, what it has started for later, such as a key agent, stays.
    pub(crate) async fn output_in_own_group(mut self) -> Outcome {
        self.command.process_group(0);
        let (running, kill) = self.start(Reach::Group)?;
        let outcome = tokio::task::spawn_blocking(|| running.wait()).await;
        let output = outcome.map_err(io::Error::other)??;
        kill.disarm();
        Ok(output)
    }

    /// Spawns the program, with one thread that feeds it and one that collects its output.
    fn start(mut self, reach: Reach) -> io::Result<(Running, SignalOnDrop)> {
        let mut child = self.command.spawn()?;
        let kill = SignalOnDrop::new(Pid::from_child(&child), reach, Signal::KILL);
        if let Some(mut stdin) = child.stdin.take() {
            // A program may end without reading all of its input.
            thread::Builder::new().spawn(move || stdin.write_all(&self.input))?;
        }

        let (sender, outcome) = mpsc::channel();
        thread::Builder::new().spawn(move || collect(child, self.output_limit, &sender))?;
        Ok((Running { deadline: self.deadline, outcome }, kill))
    }
}

/// Writes a finished run to the debug log. `what` must hold no secret.
pub(crate) fn log_run(what: &str, began: Instant, outcome: &Outcome) {
    let elapsed = began.elapsed();
    tracing::debug!(target: "berth::process", ?elapsed, outcome = %describe(outcome), "{what}");
}

/// How a run ended, in words and without anything that the program printed.
pub(crate) fn describe(outcome: &Outcome) -> String {
    match outcome {
        Ok(output) => output.status.to_string(),
        Err(error) => error.to_string(),
    }
}

/// A started program, whose output another thread collects.
struct Running {
    deadline: Duration,
    outcome: Receiver<Outcome>,
}

impl Running {
    fn wait(self) -> Outcome {
        let outcome = self.outcome.recv_timeout(self.deadline);
        outcome.unwrap_or(Err(ProcessError::Deadline(self.deadline)))
    }
}

/// Reads both outputs to their ends and waits for the program. A failure is sent at once, so that
/// the receiver can kill a program that would go on.
fn collect(mut child: Child, limit: u64, sender: &Sender<Outcome>) {
    let outputs = thread::scope(|scope| {
        let read_stderr = || read_or_report(child.stderr.as_mut(), limit, sender);
        let stderr = thread::Builder::new().spawn_scoped(scope, read_stderr)?;
        let stdout = read_or_report(child.stdout.as_mut(), limit, sender);
        io::Result::Ok((stdout, stderr.join().unwrap_or_default()))
    });

    let output =
        outputs.and_then(|(stdout, stderr)| Ok(Output { status: child.wait()?, stdout, stderr }));
    let _ = sender.send(output.map_err(ProcessError::Io));
}

/// Reads a pipe to its end. On a failure, it sends the error and returns no bytes.
fn read_or_report(pipe: Option<&mut impl Read>, limit: u64, sender: &Sender<Outcome>) -> Vec<u8> {
    let Some(pipe) = pipe else { return Vec::new() };
    match read_up_to(pipe, limit) {
        Ok(bytes) => bytes,
        Err(error) => {
            let _ = sender.send(Err(error));
            Vec::new()
        }
    }
}

fn read_up_to(pipe: &mut dyn Read, limit: u64) -> Result<Vec<u8>, ProcessError> {
    let mut bytes = Vec::new();
    pipe.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(ProcessError::TooLong(limit));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(line: &str) -> Process {
        let mut command = Command::new("sh");
        command.args(["-c", line]);
        Process::new(command)
    }

    #[test]
    fn input_and_outputs_larger_than_a_pipe_flow_together() {
        let input = vec![b'x'; 1 << 20];
        let output =
            shell("head -c 200000 /dev/zero >&2; cat; exit 3").input(&input).output().unwrap();
        assert_eq!(output.stdout, input);
        assert_eq!(output.stderr.len(), 200_000);
        assert_eq!(output.status.code(), Some(3));
    }

    #[test]
    fn a_program_that_hangs_is_given_up_on() {
        let outcome = shell("exec sleep 600").deadline(Duration::from_millis(20)).output();
        assert!(matches!(outcome, Err(ProcessError::Deadline(_))));
    }

    #[tokio::test]
    async fn a_flood_on_either_output_is_cut_off() {
        for line in ["yes", "yes >&2"] {
            let outcome = shell(line).output_limit(1024).output_in_own_group().await;
            assert!(matches!(outcome, Err(ProcessError::TooLong(1024))));
        }
    }
}
