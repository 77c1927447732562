//! What every command starts from: the environment, the current folder and the global flags.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, io};

use etcetera::BaseStrategy;
use provision::{Berth, RelayProgram, Sandbox, Target};
use serde::Serialize;

use crate::failure::{Failure, Outcome};
use crate::ui;

/// The heading in help of the flags that every command has.
pub(crate) const GLOBAL_HEADING: &str = "Global options";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = GLOBAL_HEADING)]
pub(crate) struct Globals {
    /// Act on this sandbox instead of the current worktree's
    #[arg(long, global = true, value_name = "NAME")]
    sandbox: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

/// The installation, the current folder and the global flags.
#[derive(Debug)]
pub(crate) struct Context {
    pub(crate) berth: Berth,
    pub(crate) dir: PathBuf,
    pub(crate) json: bool,
    sandbox: Option<String>,
}

impl Context {
    pub(crate) fn new(globals: Globals) -> Result<Self, Failure> {
        let dir = env::current_dir().map_err(|error| {
            Failure::usage(format!("cannot use the current folder: {error}"))
                .hint("if it has been removed, `cd` to another")
        })?;
        let berth = installation(&home()?)?;
        Ok(Self { berth, dir, json: globals.json, sandbox: globals.sandbox })
    }

    /// Which sandbox the command means: that of `--sandbox`, or else the current folder's.
    pub(crate) fn target(&self) -> Target {
        Target::at(&self.dir).named(self.sandbox.clone())
    }

    /// Finds the sandbox of [`Self::target`].
    pub(crate) fn sandbox(&self) -> Result<Sandbox, Failure> {
        Ok(self.berth.find(&self.target())?)
    }

    /// Finds the sandbox for a program on the host, which may use the ports of services that
    /// publish none.
    pub(crate) async fn sandbox_with_open_ports(&self) -> Result<Sandbox, Failure> {
        let progress = ui::Progress::new();
        Ok(self.sandbox()?.open_ports(&|event| progress.show(event)).await?)
    }

    /// Prints `result`: as JSON if that was asked for, and otherwise through `render`.
    pub(crate) fn report<T: Serialize>(
        &self,
        result: &T,
        render: impl FnOnce(&T) -> io::Result<()>,
    ) -> Outcome {
        if self.json {
            ui::print_json(result)?;
        } else {
            render(result)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The installation in `home`, with this process's variables and all that this program adds.
pub(crate) fn installation(home: &Path) -> io::Result<Berth> {
    Ok(Berth::new(home, env::vars_os())
        .with_relay(relay())
        .with_launcher(crate::launcher::words_if_supported)
        .with_program(env::current_exe()?))
}

/// The relay that `build.rs` has provided, if any.
fn relay() -> Option<RelayProgram> {
    static BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/relay"));
    (!BYTES.is_empty()).then(|| RelayProgram::new(BYTES, env!("RELAY_DIGEST")))
}

/// berth's state folder.
fn home() -> Result<PathBuf, Failure> {
    if let Some(home) = env::var_os("BERTH_HOME").filter(|home| !home.is_empty()) {
        return Ok(home.into());
    }
    let platform = etcetera::choose_base_strategy()
        .map_err(|error| Failure::usage(error.to_string()).hint("set BERTH_HOME"))?;
    Ok(platform.state_dir().unwrap_or_else(|| platform.data_dir()).join("berth"))
}
