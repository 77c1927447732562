//! The hidden command `berth __redirect SLOT_DIR PROGRAM [ARG…]`, which runs a program with the
//! project's original ports leading to one sandbox.
//!
//! It is a fresh process because `redirect` forks, and so must not meet another thread.

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, io};

use provision::{AddressMap, DockerProgram};
use redirect::{Call, Rules, Verdict};

use crate::failure::Failure;
use crate::ui;

const NAME: &str = "__redirect";

/// The words to put before a program and its arguments, starting with berth itself.
pub(crate) fn words(slot_dir: &Path) -> io::Result<[OsString; 3]> {
    Ok([env::current_exe()?.into(), NAME.into(), slot_dir.into()])
}

/// The [`words`], or `None` on a system that cannot redirect.
pub(crate) fn words_if_supported(slot_dir: &Path) -> Option<Vec<OsString>> {
    redirect::check().ok()?;
    words(slot_dir).ok().map(Vec::from)
}

/// Runs the hidden command, if that is what this process was started for.
pub(crate) fn run_if_requested() -> Option<ExitCode> {
    let words: Vec<_> = env::args_os().collect();
    let [_, name, slot_dir, program, arguments @ ..] = words.as_slice() else { return None };
    if name != NAME {
        return None;
    }

    let mut command = Command::new(program);
    command.args(arguments);
    Some(match redirect::run(command, Path::new(slot_dir), open_rules) {
        Ok(code) => code,
        Err(redirect::Error::Start(error)) => report_start_failure(program, &error),
        Err(error) => Failure::failed(error.to_string()).report_as_own(),
    })
}

/// Supervises an entry of `[processes]`, if that is what this process was started for.
pub(crate) fn supervise_if_requested() -> Option<ExitCode> {
    let words: Vec<_> = env::args_os().collect();
    Some(match provision::supervise_if_requested(&words, env::vars_os())? {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => Failure::failed(error.to_string()).report(),
    })
}

/// Replaces this process with `command`. It returns only if that fails, with the exit code to give.
pub(crate) fn exec(mut command: Command) -> ExitCode {
    let error = command.exec();
    report_start_failure(command.get_program(), &error)
}

/// Says why a program did not start, and returns the exit code that a shell gives for that.
fn report_start_failure(program: &OsStr, error: &io::Error) -> ExitCode {
    ui::say(ui::diagnostic::error(&format!("cannot run {}: {error}", program.display()), None));
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}

fn open_rules(slot_dir: &Path) -> io::Result<Box<dyn Rules>> {
    Ok(Box::new(SandboxRules(AddressMap::read(slot_dir).map_err(io::Error::other)?)))
}

/// Moves the original ports to the sandbox's, and refuses them once those are not known.
struct SandboxRules(AddressMap);

impl Rules for SandboxRules {
    fn decide(&mut self, call: Call, address: SocketAddr) -> Verdict {
        let is_current = self.0.refresh().is_ok();
        let target = match call {
            Call::Connect => self.0.for_client(address),
            Call::Bind => self.0.for_server(address),
        };
        let source = self.0.source_for(target.unwrap_or(address)).filter(|_| call == Call::Connect);
        match (target, source) {
            (Some(_), _) if !is_current => Verdict::Refuse,
            (_, Some(source)) => Verdict::MoveFrom { source, target: target.unwrap_or(address) },
            (Some(target), None) => Verdict::Move(target),
            (None, None) => Verdict::Allow,
        }
    }

    fn objection(&self, program: &Path, socket: &Path) -> Option<String> {
        DockerProgram::refusal_without_shim(program, socket)
    }
}
