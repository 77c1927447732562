//! Reading a program's `--help` in the place where it runs. This takes no lock and runs no case.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use provision::{Berth, Observer, Target};
use smoke::{Cancel, CheckReport, Discovery, Leaf, Matrix, Place, Smoke, Variables};

use crate::matrix::{self, EnvFile};
use crate::sandbox::SmokeSandbox;
use crate::{AllowedFolders, Result};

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
    pub async fn discover(self, cancel: Cancel) -> Result<Vec<Leaf>> {
        let Self { sandbox, program, .. } = self;
        sandbox
            .run_blocking(|sandbox| Discovery::new(sandbox, program).cancel(cancel).leaves())
            .await
    }

    /// Writes a draft of the program's matrix to `file`, and returns the commands in it.
    pub async fn draft_matrix(self, file: PathBuf, cancel: Cancel) -> Result<Vec<Leaf>> {
        let Self { sandbox, place, program } = self;
        let draft = move |sandbox: &SmokeSandbox| {
            Discovery::new(sandbox, program).cancel(cancel).init(&place, file)
        };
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
    pub async fn discover(self, cancel: Cancel) -> Result<Vec<Leaf>> {
        self.read(cancel, |smoke| smoke.discover()).await
    }

    /// Finds where the matrix and its program disagree.
    pub async fn check(self, cancel: Cancel) -> Result<CheckReport> {
        self.read(cancel, |smoke| smoke.check()).await
    }

    async fn read<T: Send + 'static>(
        self,
        cancel: Cancel,
        work: fn(&Smoke<'_>) -> Result<T, smoke::Error>,
    ) -> Result<T> {
        let Self { sandbox, matrix, variables } = self;
        let read = move |sandbox: &SmokeSandbox| {
            work(&Smoke::new(&matrix, sandbox).variables(variables).cancel(cancel))
        };
        sandbox.run_blocking(read).await
    }
}
