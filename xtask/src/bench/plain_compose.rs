//! The example as people run it without berth: `git worktree add`, then Docker Compose.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::engine::docker;
use super::fixture::Fixture;
use crate::example::{self, Steps, git};
use crate::process::Run;

/// The services that have a health check, and the port that each publishes.
const SERVERS: [(&str, u16); 4] = [("db", 5432), ("cache", 6379), ("api", 8000), ("web", 8080)];
const IGNORED_FILES: [&str; 2] = [".env", "config.yaml"];
/// The example's package step, and its seed step as arguments of Compose.
pub(super) const INSTALL: &str = "python3 scripts/install.py";
pub(super) const SEED: &str = "run --rm --no-deps migrate psql postgresql://shop:shop@db/shop \
                               -v ON_ERROR_STOP=1 -1 -f /migrations/seed.sql";

/// Checks the example out, without its steps. Its image is built once for plain Compose and once for berth, whose
/// labels differ, so that every later build is from the cache.
pub(super) fn check_out_shop(fixture: &Fixture) -> Result<PathBuf> {
    let main = fixture.path("shop");
    example::check_out(&main, Steps::Removed)?;

    let mut plain = PlainStack::new(fixture, &main, "cache", None)?;
    plain.worktree = main.clone();
    plain.compose("build").read()?;

    fixture.berth(&main, "new cache --no-start").read()?;
    fixture.berth(&main, "compose --sandbox cache build").read()?;
    Ok(main)
}

/// Health checks that come sooner than the example says.
#[derive(Clone, Copy)]
pub(super) enum QuickChecks {
    /// This often, for as long as the container runs.
    Interval(&'static str),
    /// This often, until the first one passes. It needs Engine 25.
    StartInterval(&'static str),
}

impl QuickChecks {
    /// The key and the value in a `healthcheck`.
    pub(super) fn setting(self) -> (&'static str, &'static str) {
        match self {
            Self::Interval(every) => ("interval", every),
            Self::StartInterval(every) => ("start_interval", every),
        }
    }

    fn yaml(self) -> String {
        let (key, every) = self.setting();
        let patience = match self {
            // The example's ten retries would run out in a moment.
            Self::Interval(_) => "retries: 600",
            Self::StartInterval(_) => "start_period: 2m",
        };
        format!("healthcheck: {{{key}: {every}, {patience}}}")
    }
}

/// One worktree's stack, run by Docker Compose alone.
pub(super) struct PlainStack {
    main: PathBuf,
    worktree: PathBuf,
    project: String,
    override_file: PathBuf,
}

impl PlainStack {
    /// Writes the stack's override file, and starts nothing.
    pub(super) fn new(
        fixture: &Fixture,
        main: &Path,
        name: &str,
        checks: Option<QuickChecks>,
    ) -> Result<Self> {
        let project = fixture.unique_name(name);
        let override_file = fixture.path(&format!("{project}.yaml"));
        fs::write(&override_file, stack_yaml(&fixture.label(), checks))?;
        Ok(Self { main: main.to_owned(), worktree: fixture.path(&project), project, override_file })
    }

    /// Adds the worktree and starts the stack: the equivalent of `berth new`.
    pub(super) fn create(&self) -> Result<()> {
        self.add_worktree()?;
        self.compose("up --wait").read().map(drop)
    }

    pub(super) fn add_worktree(&self) -> Result<()> {
        add_worktree(&self.main, &self.worktree, &self.project)
    }

    /// Runs the commands of the example's `[[setup]]` steps.
    pub(super) fn run_steps(&self) -> Result<()> {
        self.install().and_then(|()| self.seed())
    }

    pub(super) fn install(&self) -> Result<()> {
        Command::new("sh").args(["-c", INSTALL]).current_dir(&self.worktree).read().map(drop)
    }

    pub(super) fn seed(&self) -> Result<()> {
        self.compose(SEED).read().map(drop)
    }

    /// Removes the stack and the worktree: the equivalent of `berth done`.
    pub(super) fn remove(&self) -> Result<()> {
        self.compose("down -v -t 0").read()?;
        git(&self.main).args(["worktree", "remove"]).arg(&self.worktree).read().map(drop)
    }

    pub(super) fn worktree(&self) -> &Path {
        &self.worktree
    }

    /// The database's volume.
    pub(super) fn volume(&self) -> String {
        format!("{}_db-data", self.project)
    }

    pub(super) fn container(&self, service: &str) -> String {
        format!("{}-{service}-1", self.project)
    }

    pub(super) fn compose(&self, words: &str) -> Command {
        let mut command = docker("compose -f compose.yaml -f");
        command.arg(&self.override_file).args(["-p", &self.project]).args(words.split(' '));
        command.current_dir(&self.worktree);
        command
    }
}

/// Adds a worktree on a new branch, with the example's git-ignored files.
pub(super) fn add_worktree(main: &Path, worktree: &Path, branch: &str) -> Result<()> {
    git(main).args(["worktree", "add", "-b", branch]).arg(worktree).read()?;
    for file in IGNORED_FILES {
        fs::copy(main.join(file), worktree.join(file))?;
    }
    Ok(())
}

/// A Compose override that labels everything, and drops the fixed name that another stack on this
/// machine may hold.
pub(super) fn labels_yaml(label: &str) -> String {
    override_yaml(label, |_| Vec::new())
}

/// What [`labels_yaml`] gives, with any free ports in place of the fixed ones.
fn stack_yaml(label: &str, checks: Option<QuickChecks>) -> String {
    let health = checks.map(QuickChecks::yaml);
    override_yaml(label, |port| {
        let ports = format!("ports: !override ['127.0.0.1::{port}']");
        [ports].into_iter().chain(health.clone()).collect()
    })
}

/// `more` gives the further settings of the server on a port.
fn override_yaml(label: &str, more: impl Fn(u16) -> Vec<String>) -> String {
    let labels = format!("labels: ['{label}']");
    let servers = SERVERS.map(|(service, port)| {
        let mut settings = vec![labels.clone()];
        match service {
            "db" => settings.push("container_name: !reset null".to_owned()),
            "api" => settings.push(format!("build: {{{labels}}}")),
            _ => {}
        }
        settings.extend(more(port));
        format!("  {service}:\n    {}\n", settings.join("\n    "))
    });
    format!(
        "services:\n{}  migrate: {{{labels}}}\n\
         networks: {{default: {{{labels}}}}}\nvolumes: {{db-data: {{{labels}}}}}\n",
        servers.concat()
    )
}
