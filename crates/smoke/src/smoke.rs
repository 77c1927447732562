//! [`Smoke`], the builder that starts a check or a run.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::{
    Cancel, CheckReport, Error, Event, Leaf, Matrix, Report, Sandbox, Selection, Variables,
};

/// Checks a matrix against its program, or runs it, in a [`Sandbox`].
pub struct Smoke<'a> {
    pub(crate) matrix: &'a Matrix,
    pub(crate) sandbox: &'a dyn Sandbox,
    pub(crate) variables: Variables,
    pub(crate) jobs: Option<usize>,
    pub(crate) cancel: Cancel,
    pub(crate) reset: bool,
    pub(crate) repository: Option<PathBuf>,
    pub(crate) repeat: Vec<String>,
    pub(crate) listener: Box<dyn Fn(Event<'_>) + Send + Sync + 'a>,
}

impl<'a> Smoke<'a> {
    /// Runs the program of `matrix` in `sandbox`.
    pub fn new(matrix: &'a Matrix, sandbox: &'a dyn Sandbox) -> Self {
        Self {
            matrix,
            sandbox,
            variables: Variables::new(),
            jobs: None,
            cancel: Cancel::new(),
            reset: true,
            repository: None,
            repeat: ["berth", "smoke", "run"].map(String::from).into(),
            listener: Box::new(|_| {}),
        }
    }

    /// The values of secrets, the target variable and `{env.NAME}`.
    #[must_use]
    pub fn variables(mut self, variables: Variables) -> Self {
        self.variables = variables;
        self
    }

    /// How many calls may run at once. The default is one case, or eight help pages.
    #[must_use]
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.jobs = Some(jobs);
        self
    }

    /// The handle that interrupts the work.
    #[must_use]
    pub fn cancel(mut self, cancel: Cancel) -> Self {
        self.cancel = cancel;
        self
    }

    /// Whether to take a checkpoint before the cases and reset the sandbox to it after them. The
    /// default is to do so.
    #[must_use]
    pub fn reset(mut self, reset: bool) -> Self {
        self.reset = reset;
        self
    }

    /// The top folder of the repository, in which a file that appears during a run is a leak, as
    /// is a change to one that git tracks. By default no folder is watched.
    #[must_use]
    pub fn repository(mut self, root: impl Into<PathBuf>) -> Self {
        self.repository = Some(root.into());
        self
    }

    /// The words that, followed by a command's path, run it again. The default is
    /// `berth smoke run`.
    #[must_use]
    pub fn repeat_with(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.repeat = words.into_iter().map(Into::into).collect();
        self
    }

    /// Receives the progress of a run, and the notes of discovery.
    #[must_use]
    pub fn on_event(mut self, listener: impl Fn(Event<'_>) + Send + Sync + 'a) -> Self {
        self.listener = Box::new(listener);
        self
    }

    /// The program's leaf commands, from its help or from the matrix's `list` command.
    ///
    /// # Errors
    ///
    /// [`Error::Discovery`], [`Error::Cancelled`], or [`Error::Invalid`] for a `list` that may not
    /// run.
    pub fn discover(&self) -> Result<Vec<Leaf>, Error> {
        crate::check::leaves(self)
    }

    /// Adds the commands that the matrix's file lacks to it, as guesses, and returns them. All that
    /// the file has stays as it is.
    ///
    /// # Errors
    ///
    /// Those of [`discover`](Self::discover) and of [`Matrix::load`], or [`Error::Io`].
    pub fn add_missing(&self) -> Result<Vec<Leaf>, Error> {
        crate::draft::extend(self.matrix.path(), self.discover()?)
    }

    /// Compares the matrix with the program. It runs no case.
    ///
    /// # Errors
    ///
    /// Those of [`discover`](Self::discover). What is wrong with the matrix is in the report.
    pub fn check(&self) -> Result<CheckReport, Error> {
        crate::check::check(self)
    }

    /// Finishes the clean-up of any earlier run, then runs the selected cases.
    ///
    /// `state_dir` holds the journal. Give each pair of matrix and sandbox a lasting one of its
    /// own.
    ///
    /// # Errors
    ///
    /// Whatever keeps the first case from starting, such as [`Error::Invalid`] or
    /// [`Error::Unproven`]. From then on, every failure is in the report.
    pub fn run(&self, state_dir: impl AsRef<Path>, selection: &Selection) -> Result<Report, Error> {
        crate::run::run(self, state_dir.as_ref(), Some(selection))
    }

    /// Finishes the clean-up of any earlier run, and runs no case.
    ///
    /// # Errors
    ///
    /// Those of [`run`](Self::run).
    pub fn clean_up(&self, state_dir: impl AsRef<Path>) -> Result<Report, Error> {
        crate::run::run(self, state_dir.as_ref(), None)
    }
}

impl fmt::Debug for Smoke<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Smoke").field("matrix", &self.matrix.path()).finish_non_exhaustive()
    }
}
