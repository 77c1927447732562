//! `infra.toml`: finding it, reading it, and pointing at its lines.

pub(crate) mod agent;
mod check;
pub(crate) mod egress;
mod explain;
mod inputs;
mod mount;
mod port;
mod schema;
mod secret;
mod settings;
mod setup;
mod share;
mod size;
mod template;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use detect::Location;
use toml::Spanned;

pub(crate) use self::check::variable_name_error;
pub(crate) use self::inputs::InputPatterns;
pub use self::schema::config_schema;
pub(crate) use self::secret::{SCHEMES, SecretReference, SecretSource, is_variable_name};
pub(crate) use self::settings::Health;
use self::settings::{Sandbox, Settings};
pub(crate) use self::setup::{CommandLine, Process, SetupStep, Teardown};
pub(crate) use self::share::Namespace;
pub(crate) use self::template::Placeholder;
use crate::base::database_file::has_database_name;
use crate::base::disk;
use crate::git::Checkout;
use crate::model::{Problem, Result};

/// Where a checkout may keep its configuration, in order of preference.
const FILE_PATHS: [&str; 2] = ["infra.toml", ".devops-ai/infra.toml"];
/// The most bytes that the file may have.
const SIZE_LIMIT: u64 = 1 << 20;

/// A project's configuration. Without a file, everything has its default.
#[derive(Debug, Default)]
pub(crate) struct Config {
    /// The file that it was read from, if there is one.
    pub(crate) path: Option<PathBuf>,
    /// The file's text, which turns a value's span into a line and a column.
    pub(crate) text: String,
    pub(crate) settings: Settings,
}

impl Config {
    /// Reads the worktree's own file, or else the main checkout's, so that an uncommitted one
    /// works.
    pub(crate) fn of(checkout: &Checkout) -> Result<Self> {
        Self::first_in([checkout.root.as_path()].into_iter().chain(checkout.main_checkout()))
    }

    /// Reads the file of the first of `roots` that has one.
    pub(crate) fn first_in<'a>(roots: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let path = roots.into_iter().find_map(Self::path_in);
        path.map_or_else(|| Ok(Self::default()), |path| Self::read(&path))
    }

    /// Reads the file at `path`.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        if path.metadata().is_ok_and(|file| file.len() > SIZE_LIMIT) {
            return Err(Problem::new(format!("{} is larger than 1 MiB", path.display())).invalid());
        }

        let text = disk::read_text(path)?.unwrap_or_default();
        Self::parse(path.to_owned(), text)
    }

    /// The configuration file of the checkout at `root`, if it has one.
    pub(crate) fn path_in(root: &Path) -> Option<PathBuf> {
        FILE_PATHS.iter().map(|relative| root.join(relative)).find(|path| path.is_file())
    }

    /// Parses and checks `text`. `path` is the file that problems point at.
    pub(crate) fn parse(path: PathBuf, text: String) -> Result<Self> {
        let mut config = Self { path: Some(path), text, settings: Settings::default() };
        config.settings = toml::from_str(&config.text)
            .map_err(|error| explain::parse_error(&config, &error).invalid())?;

        check::check_settings(&config).map_err(Problem::invalid)?;
        agent::check(&config).map_err(Problem::invalid)?;
        setup::check(&config).map_err(Problem::invalid)?;
        Ok(config)
    }

    /// The `[sandbox]` table.
    pub(crate) fn sandbox(&self) -> &Sandbox {
        &self.settings.sandbox
    }

    /// The `[agent]` table.
    pub(crate) fn agent(&self) -> &agent::Agent {
        &self.settings.agent
    }

    /// The `[[setup]]` steps, in their order.
    pub(crate) fn steps(&self) -> &[Spanned<SetupStep>] {
        &self.settings.setup
    }

    /// The `[[teardown]]` commands, in their order.
    pub(crate) fn teardowns(&self) -> &[Spanned<Teardown>] {
        &self.settings.teardown
    }

    /// The `[processes]` table.
    pub(crate) fn processes(&self) -> &BTreeMap<String, Spanned<Process>> {
        &self.settings.processes
    }

    /// Whether it has steps or processes, for which a sandbox needs no Compose file.
    pub(crate) fn has_commands(&self) -> bool {
        !self.steps().is_empty() || !self.processes().is_empty()
    }

    /// Whether a step or a process runs on the host, where it can write anywhere in the worktree.
    pub(crate) fn has_host_commands(&self) -> bool {
        !self.processes().is_empty() || self.steps().iter().any(|it| it.get_ref().service.is_none())
    }

    /// The first steps, which run before the services: those on the host that have outputs. They are
    /// taken not to touch the data, so none of them is `once` or makes a database file.
    pub(crate) fn early_steps(&self) -> impl Iterator<Item = &SetupStep> {
        self.steps().iter().map(Spanned::get_ref).take_while(|step| {
            let makes_database = step.outputs.iter().any(|output| has_database_name(output));
            step.service.is_none() && !step.outputs.is_empty() && !step.once && !makes_database
        })
    }

    /// The outputs of all steps, relative to the worktree.
    pub(crate) fn outputs(&self) -> impl Iterator<Item = PathBuf> {
        let outputs = self.steps().iter().flat_map(|step| &step.get_ref().outputs);
        outputs.map(|output| detect::clean_path(output))
    }

    /// Whether `[sandbox] optional` lets `service` fail.
    pub(crate) fn is_optional(&self, service: &str) -> bool {
        self.sandbox().optional.iter().any(|name| name.get_ref() == service)
    }

    /// A warning for each setting that is accepted but has no effect.
    pub(crate) fn warnings(&self) -> impl Iterator<Item = Problem> {
        let message = "[sandbox.otel] has no effect: berth runs no shared telemetry stack";
        self.sandbox().otel.iter().map(move |otel| self.problem(otel, message))
    }

    /// Where `value` stands in the file.
    pub(crate) fn locate<T>(&self, value: &Spanned<T>) -> Option<Location> {
        self.locate_span(value.span())
    }

    /// A problem with `value`, pointing at its line.
    pub(crate) fn problem<T>(&self, value: &Spanned<T>, message: impl Into<String>) -> Problem {
        Problem::new(message).at(&self.locate(value))
    }

    fn locate_span(&self, span: Range<usize>) -> Option<Location> {
        let before = self.text.get(..span.start)?;
        let line = before.matches('\n').count() + 1;
        let column = before.rsplit('\n').next()?.chars().count() + 1;
        Some(Location::new(self.path.as_ref()?, line, column))
    }
}

#[cfg(test)]
mod tests;
