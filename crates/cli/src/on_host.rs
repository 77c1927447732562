//! Running a program on the host in a sandbox's name, for `shell` and `exec --host`.

use std::ffi::OsString;
use std::path::Path;

use provision::Sandbox;
use redirect::Unsupported;

use crate::failure::{Failure, Outcome};
use crate::{launcher, ui};

/// A program to run on the host.
pub(crate) struct HostProgram<'a> {
    /// The program and its arguments.
    pub(crate) words: Vec<OsString>,
    /// Variables to set besides the sandbox's.
    pub(crate) env: Vec<(String, String)>,
    /// The folder to run it in.
    pub(crate) dir: &'a Path,
    /// Whether the project's original ports should lead to the sandbox.
    pub(crate) redirect: bool,
    /// Whether it is the user's shell, which at a terminal is introduced with a line.
    pub(crate) is_users_shell: bool,
}

impl HostProgram<'_> {
    /// Replaces this process with the program, and so returns only if that fails.
    pub(crate) fn exec(mut self, sandbox: &Sandbox) -> Outcome {
        if let Some(program) = self.words.first() {
            self.words.splice(1..1, sandbox.shell_flags(program));
        }
        let support = self.redirect.then(redirect::check);
        match &support {
            Some(Ok(())) => drop(self.words.splice(..0, launcher::words(sandbox.slot_dir())?)),
            Some(Err(reason)) => ask_to_go_unredirected(sandbox, reason)?,
            None => {}
        }
        let Some((program, arguments)) = self.words.split_first() else {
            return Err(Failure::usage("there is no command to run"));
        };

        let mut command = sandbox.host_command(program, &self.env, self.dir)?;
        command.args(arguments);
        if self.is_users_shell && ui::can_ask() {
            let name = sandbox.name();
            let localhost = match support {
                Some(Ok(())) => format!("localhost is now `{name}`"),
                Some(Err(reason)) => format!("a shell for `{name}`, without redirection: {reason}"),
                None => format!("a shell for `{name}`, without redirection"),
            };
            ui::say(format!("{localhost}; `exit` leaves it"));
        }
        Ok(launcher::exec(command))
    }
}

/// Fails if the command could reach the main stack, unless the user accepts that for the project.
fn ask_to_go_unredirected(sandbox: &Sandbox, reason: &Unsupported) -> Result<(), Failure> {
    let addresses = sandbox.addresses_at_risk()?;
    if addresses.is_empty() {
        return Ok(());
    }
    let risk = format!(
        "connections cannot be redirected here, as {reason}. These tracked files lead to the main \
         stack, which is running, or to a sandbox that has the focus"
    );
    let hint = "stop the main stack and run `berth focus`, use `berth run`, or go ahead with --no-redirect";
    if !ui::can_ask() {
        return Err(Failure::failed(risk).details(addresses).hint(hint));
    }

    ui::say(risk);
    for line in ui::status::address_lines(&addresses, ui::status::ADDRESSES_SHOWN) {
        ui::say(format!("  {line}"));
    }
    if !ui::confirm("Run commands all the same, in every sandbox of this project?")? {
        return Err(Failure::failed("nothing was run").hint(hint));
    }
    Ok(sandbox.accept_addresses_at_risk()?)
}
