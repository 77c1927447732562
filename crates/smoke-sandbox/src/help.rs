//! Reading a program's `--help` in the place where it runs. This takes no lock and runs no case.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use provision::{Berth, Observer, Target};
use smoke::{Cancel, CheckReport, Discovery, Event, Leaf, Matrix, Place, Smoke, Variables};

use crate::matrix::{self, EnvFile};
use crate::sandbox::SmokeSandbox;
use crate::{AllowedFolders, Result};

/// How to stop the reading of help, and how to follow it.
pub struct HelpOptions {
    /// The handle that interrupts it.
    pub cancel: Cancel,
    /// Receives its notes.
    pub on_event: Box<dyn Fn(Event<'_>) + Send + Sync>,
}

impl HelpOptions {
    fn discovery(self, sandbox: &SmokeSandbox, program: Vec<String>) -> Discovery<'_> {
        Discovery::new(sandbox, program).cancel(self.cancel).on_event(self.on_event)
    }
}

impl fmt::Debug for HelpOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HelpOptions").finish_non_exhaustive()
    }
}

/// Reads the help of a program that has no matrix yet.
#[derive(Debug)]
pub struct ProgramHelp {
    sandbox: SmokeSandbox,
    place: Place,
    program: Vec<String>,
}

impl ProgramHelp {
    /// Prepares to run `program` in `place`, starting in `dir` with the variables of `shell`.
    /// `observer` follows the making of the agent container, if that is the place.
    pub async fn open(
        berth: &Berth,
        target: &Target,
        program: Vec<String>,
        place: Place,
        dir: &Path,
        shell: &BTreeMap<String, String>,
        observer: Observer<'_>,
    ) -> Result<Self> {
        let sandbox = SmokeSandbox::open(berth, target, &place, dir, observer).await?;
        Ok(Self { sandbox: sandbox.for_help(berth, dir, shell)?, place, program })
    }

    /// Lists the program's commands.
    pub async fn discover(self, options: HelpOptions) -> Result<Vec<Leaf>> {
        let Self { sandbox, program, .. } = self;
        sandbox.run_blocking(|sandbox| options.discovery(sandbox, program).leaves()).await
    }

    /// Writes a draft of the program's matrix to `file`, and returns the commands in it.
    pub async fn draft_matrix(self, file: PathBuf, options: HelpOptions) -> Result<Vec<Leaf>> {
        let Self { sandbox, place, program } = self;
        let draft =
            move |sandbox: &SmokeSandbox| options.discovery(sandbox, program).init(&place, file);
        sandbox.run_blocking(draft).await
    }
}

/// Reads the help of a matrix's program, in its place and with its variables.
#[derive(Debug)]
pub struct MatrixHelp {
    sandbox: SmokeSandbox,
    matrix: Matrix,
    variables: Variables,
}

impl MatrixHelp {
    /// Prepares to run the program of `matrix`, which may use the variables of `shell`. `observer`
    /// follows the making of the agent container, if the program runs there.
    pub async fn open(
        berth: &Berth,
        target: &Target,
        matrix: Matrix,
        shell: BTreeMap<String, String>,
        observer: Observer<'_>,
    ) -> Result<Self> {
        let variables =
            matrix::variables(&matrix, EnvFile::Optional, &AllowedFolders::All, shell.clone())?;
        let sandbox =
            SmokeSandbox::open(berth, target, matrix.place(), matrix.dir(), observer).await?;
        let sandbox = sandbox.for_help(berth, matrix.dir(), &shell)?;
        let variables = sandbox.add_variables(variables);
        Ok(Self { sandbox, matrix, variables })
    }

    /// Lists the program's commands.
    pub async fn discover(self, options: HelpOptions) -> Result<Vec<Leaf>> {
        self.read(options, |smoke| smoke.discover()).await
    }

    /// Adds to the matrix the commands that it lacks, and returns them.
    pub async fn add_missing(self, options: HelpOptions) -> Result<Vec<Leaf>> {
        self.read(options, |smoke| smoke.add_missing()).await
    }

    /// Finds where the matrix and its program disagree.
    pub async fn check(self, options: HelpOptions) -> Result<CheckReport> {
        self.read(options, |smoke| smoke.check()).await
    }

    async fn read<T: Send + 'static>(
        self,
        options: HelpOptions,
        work: fn(&Smoke<'_>) -> Result<T, smoke::Error>,
    ) -> Result<T> {
        let Self { sandbox, matrix, variables } = self;
        let read = move |sandbox: &SmokeSandbox| {
            let smoke = Smoke::new(&matrix, sandbox).variables(variables);
            work(&smoke.cancel(options.cancel).on_event(options.on_event))
        };
        sandbox.run_blocking(read).await
    }
}
