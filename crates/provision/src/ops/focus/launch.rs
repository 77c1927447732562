//! Starting a forwarder that has nothing of the command which started it.
//!
//! It takes two runs of berth's hidden command. The first leaves the terminal's session, starts the
//! second without the files that it has inherited, and ends once that listens or has failed.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, setsid};

use crate::base::names::ProjectName;
use crate::base::process::Process;
use crate::model::{Problem, Result};
use crate::ops::end_focus::FORWARDER_COMMAND;
use crate::processes::without_tag;
use crate::state::{FocusRecord, Host, Slot, SlotDir};

const DETACH: &str = "detach";
const RUN: &str = "run";
const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// Each port and each connection takes two files. This is the most that macOS allows.
const OPEN_FILES: u64 = 10_240;

/// The arguments of the hidden command that forwards a sandbox's original ports.
///
/// The program that [`Berth::with_program`](crate::Berth::with_program) names must look for it first.
/// It then either [detaches](Self::detach), or passes on the connections of
/// [`Berth::listen_for_focus`](crate::Berth::listen_for_focus).
#[derive(Clone, Debug)]
pub struct ForwarderCall {
    program: PathBuf,
    is_detached: bool,
    home: PathBuf,
    pub(super) project: ProjectName,
    pub(super) skipped: BTreeSet<u16>,
}

/// Starts the sandbox's forwarder, and returns when that listens.
pub(super) fn launch(host: &Host, slot: &Slot, skipped: BTreeSet<u16>) -> Result<()> {
    let Some(program) = host.program() else {
        return Err(Problem::new("only the `berth` program can forward ports").refused());
    };
    let call = ForwarderCall {
        program: program.to_owned(),
        is_detached: false,
        home: host.home().to_owned(),
        project: slot.project().clone(),
        skipped,
    };

    let detach = call.with_arguments(without_tag(host.env()).command(program));
    let reason = match Process::new(detach).output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => format!("{} {error}", program.display()),
    };
    Err(Problem::new(format!("cannot forward the ports of `{}`: {reason}", slot.name())).refused())
}

impl ForwarderCall {
    /// Reads a whole command line. `None` if it is not that of the hidden command.
    pub fn parse(words: &[OsString]) -> Option<Self> {
        let [program, command, stage, home, project, skipped @ ..] = words else { return None };
        if command != FORWARDER_COMMAND || (stage != DETACH && stage != RUN) {
            return None;
        }
        Some(Self {
            program: program.into(),
            is_detached: stage == RUN,
            home: home.into(),
            project: ProjectName::parse(project.to_str()?)?,
            skipped: skipped
                .iter()
                .map(|port| port.to_str()?.parse().ok())
                .collect::<Option<_>>()?,
        })
    }

    /// The state directory.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The Compose project of the sandbox.
    pub fn project(&self) -> &ProjectName {
        &self.project
    }

    /// Whether this is the second run, which is the forwarder itself.
    pub fn is_detached(&self) -> bool {
        self.is_detached
    }

    /// Does the work of the first run. If the second ends, the error is what it has said.
    pub fn detach(&self) -> io::Result<()> {
        setsid()?;
        close_fds::set_fds_cloexec(3, &[]);
        allow_more_open_files();

        let call = Self { is_detached: true, ..self.clone() };
        let mut command = call.with_arguments(Command::new(&self.program));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn()?;

        let dir = SlotDir::new(&self.home, &self.project);
        while child.try_wait()?.is_none() {
            let record = FocusRecord::current(&dir).ok().flatten();
            if record.is_some_and(|record| record.forwarder == child.id()) {
                return Ok(());
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        let output = child.wait_with_output()?;
        Err(io::Error::other(match String::from_utf8_lossy(&output.stderr).trim() {
            "" => format!("the forwarder has ended ({})", output.status),
            said => said.to_owned(),
        }))
    }

    fn with_arguments(&self, mut command: Command) -> Command {
        let stage = if self.is_detached { RUN } else { DETACH };
        command.args([FORWARDER_COMMAND, stage]).arg(&self.home).arg(self.project.as_str());
        command.args(self.skipped.iter().map(u16::to_string)).current_dir("/");
        command
    }
}

/// Raises the limit that a shell has set, which is 256 on macOS. Without that, less fits.
fn allow_more_open_files() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(OPEN_FILES).min(OPEN_FILES);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
