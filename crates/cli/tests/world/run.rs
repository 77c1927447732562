//! Runs a program. An assertion about it that fails shows its output.

use std::ffi::OsStr;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use super::TestEngine;

/// A program that has not run yet.
#[derive(Debug)]
#[must_use]
pub struct Run {
    /// The command itself, for settings that have no method here.
    pub command: Command,
    input: Vec<u8>,
}

/// A program that has ended.
#[derive(Debug)]
pub struct Ran {
    /// Its exit code; `None` after a signal.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Run {
    /// Wraps `command`, with empty standard input.
    pub fn new(command: Command) -> Self {
        Self { command, input: Vec::new() }
    }

    /// Adds one argument, without splitting it.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Gives it standard input.
    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Starts it with all three streams piped.
    pub fn spawn(mut self) -> Child {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        self.command.spawn().unwrap()
    }

    /// Runs it to its end, and accepts any exit code.
    pub fn output(mut self) -> Ran {
        let input = std::mem::take(&mut self.input);
        let mut child = self.spawn();
        let mut stdin = child.stdin.take().unwrap();
        // In a thread, since the program may fill its output before it reads its input.
        std::thread::spawn(move || stdin.write_all(&input));
        Ran::from(child)
    }

    /// Runs it, and expects success.
    #[track_caller]
    pub fn ok(self) -> Ran {
        self.exits(0)
    }

    /// Runs it, and expects this exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        let arguments = format!("{:?}", self.command.get_args().collect::<Vec<_>>());
        let ran = self.output();
        assert_eq!(ran.code, Some(code), "{arguments}\n{}\n{}", ran.stdout, ran.stderr);
        ran
    }
}

impl From<Child> for Ran {
    fn from(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    /// Its standard output, as JSON.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// What a `berth run` said, without the warning that is due on an engine with no limits.
    #[track_caller]
    pub fn stderr_of_run(&self) -> String {
        let warning = "warning: this engine gives the run no memory, no CPU, no process limit\n\
                       hint: see `berth doctor`\n";
        assert_eq!(self.stderr.contains(warning), !TestEngine::current().has_limits(), "{self:?}");
        self.stderr.replace(warning, "")
    }

    /// Expects `text` on standard error.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    /// Expects `text` on standard output.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}\n{}", self.stdout, self.stderr);
        self
    }
}
