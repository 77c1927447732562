//! Docker Compose as a child process. It builds, pulls and creates; the engine does the rest.

mod actions;
mod call_log;
mod check;
mod image_build;
mod lines;
mod process;
mod project;

use std::ffi::OsString;
use std::process::Command;

pub use actions::{CreateOptions, ProviderAction};
pub use image_build::ImageBuild;
pub use lines::is_routine_line;
pub use project::ComposeProject;

use crate::Endpoint;
use crate::environment::Environment;

/// The Compose program, set up to use one engine.
#[derive(Debug, Clone)]
pub struct Compose {
    program: OsString,
    leading_args: Vec<OsString>,
    endpoint: Endpoint,
    env: Environment,
}

impl Compose {
    /// Uses `docker compose`, with the engine at `endpoint`.
    pub fn new(endpoint: &Endpoint) -> Self {
        Self {
            program: "docker".into(),
            leading_args: vec!["compose".into()],
            endpoint: endpoint.clone(),
            env: Environment::default(),
        }
    }

    /// Runs `program` instead, with `leading_args` before Compose's own.
    #[must_use]
    pub fn program(
        self,
        program: impl Into<OsString>,
        leading_args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        let leading_args = leading_args.into_iter().map(Into::into).collect();
        Self { program: program.into(), leading_args, ..self }
    }

    /// Sets variables for every call, such as the `PATH` on which the program is found. A project's
    /// own settings beat them.
    #[must_use]
    pub fn env(
        mut self,
        pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.env.set(pairs);
        self
    }

    /// The command for `project`, lacking only a subcommand.
    ///
    /// Its `Debug` output shows the project's environment, secrets included.
    pub fn command(&self, project: &ComposeProject) -> Command {
        let mut command = self.bare_command();
        project.apply(&mut command);
        self.endpoint.select_for(&mut command);
        command
    }

    /// The command with no project and no subcommand.
    fn bare_command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.leading_args).envs(self.env.iter());
        self.endpoint.select_for(&mut command);
        command
    }

    /// The program as a user would type it.
    fn name(&self) -> String {
        let words = [&self.program].into_iter().chain(&self.leading_args);
        words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
    }
}
