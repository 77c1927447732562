//! `smoke.toml`: its tables, how it is read, and what can be wrong with it on its own.
//!
//! `document` declares the top-level table, and the modules named after the other tables declare
//! those. [`format`](mod@format) turns each declaration into a reader and a schema.

mod document;
mod entry;
mod error_rules;
mod format;
mod limitation;
mod locator;
mod parse;
mod program;
mod resource;
mod step;
mod stream;
mod template;
mod validate;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

pub use document::schema;
pub(crate) use entry::{Case, Entry, Meanwhile, Plan};
pub(crate) use error_rules::ErrorRules;
pub(crate) use limitation::Limitation;
pub(crate) use locator::{Locator, Pointer};
pub use program::{Endpoint, Place};
pub(crate) use program::{EnvTemplate, Program, Target};
pub(crate) use resource::{Disposal, Resource};
pub(crate) use step::{CallOptions, Step};
pub(crate) use stream::Stream;
pub(crate) use template::{Placeholder, RESERVED_WORDS, Template};

use crate::{Category, CommandPath, Error, Finding, FindingKind, Location};

/// What a matrix's file is called.
pub const FILE_NAME: &str = "smoke.toml";

/// A parsed `smoke.toml`.
#[derive(Clone, Debug)]
pub struct Matrix {
    path: PathBuf,
    pub(crate) program: Program,
    pub(crate) target: Target,
    pub(crate) errors: ErrorRules,
    pub(crate) entries: BTreeMap<CommandPath, Entry>,
    pub(crate) resources: BTreeMap<String, Resource>,
    /// The names of the resources that `init` has guessed, which a run knows nothing of.
    pub(crate) guessed_resources: BTreeSet<String>,
    pub(crate) limitations: Vec<Limitation>,
    /// Faults that left the file readable, so that a check can report them with its own.
    pub(crate) findings: Vec<Finding>,
}

impl Matrix {
    /// Reads a file.
    ///
    /// # Errors
    ///
    /// [`Error::NoMatrix`] if it does not exist, [`Error::Io`] if it cannot be read, and those of
    /// [`parse`](Self::parse).
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = fs::read(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::NoMatrix { path: path.to_owned() },
            _ => Error::io(path)(error),
        })?;
        let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
        if has_errors {
            let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
            let at = Location { file: path.to_owned(), line };
            let message = "this is not UTF-8; save the file as UTF-8".into();
            let findings = vec![Finding { kind: FindingKind::Malformed, at, message }];
            return Err(Error::Invalid { findings });
        }
        Self::parse(&text, path)
    }

    /// Reads `text` as if it were the file at `path`.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`], with every fault of syntax or shape. Faults of meaning, such as an
    /// unknown resource, are left for [`Smoke::check`](crate::Smoke::check).
    pub fn parse(text: &str, path: impl AsRef<Path>) -> Result<Self, Error> {
        let mut matrix = parse::matrix(text, path.as_ref())?;
        let mut findings = validate::findings(&matrix);
        matrix.findings.append(&mut findings);
        matrix.findings.sort_by_key(|finding| finding.at.line);
        Ok(matrix)
    }

    /// The file that it came from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's directory: where its paths start, and where the program runs on the host.
    pub fn dir(&self) -> &Path {
        self.path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// The program, and any arguments that go before its commands.
    pub fn command(&self) -> &[String] {
        &self.program.command.words
    }

    /// Where the program runs, which decides the [`Sandbox`](crate::Sandbox) to supply.
    pub fn place(&self) -> &Place {
        &self.program.runs_in
    }

    /// What a confined program may connect to besides the sandbox.
    pub fn allowed(&self) -> &[Endpoint] {
        &self.target.allow
    }

    /// The env file that the caller should read into [`Variables`](crate::Variables).
    pub fn env_file(&self) -> Option<PathBuf> {
        self.program.env_file.as_ref().map(|file| self.dir().join(file))
    }

    /// The location of a line of this file.
    pub(crate) fn at(&self, line: usize) -> Location {
        Location { file: self.path.clone(), line }
    }

    pub(crate) fn finding(&self, kind: FindingKind, line: usize, message: String) -> Finding {
        Finding { kind, at: self.at(line), message }
    }

    /// Every step in the file.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &Step> {
        let cases = self.entries.values().flat_map(Entry::cases);
        let of_cases = cases.flat_map(Case::steps);
        let of_resources = self.resources.values().flat_map(|r| r.writes().chain(r.reads()));
        of_cases.chain(of_resources).chain(self.standalone_steps())
    }

    /// The category that a case of `entry` is run in. One that writes to cause its output is a
    /// write, though its own command only reads.
    pub(crate) fn category_of(&self, entry: &Entry, case: &Case) -> Category {
        let only_reads = case.meanwhile.steps().iter().all(|step| self.is_safe(step));
        if only_reads { entry.category } else { Category::WriteSandbox }
    }

    /// Whether `step` calls a `SAFE` command.
    fn is_safe(&self, step: &Step) -> bool {
        let entry = step.command.as_ref().and_then(|path| self.entries.get(path));
        entry.is_some_and(|entry| entry.category == Category::Safe)
    }

    /// The steps that belong to no case, and so have no resources.
    fn standalone_steps(&self) -> impl Iterator<Item = &Step> {
        [&self.program.list, &self.target.guard, &self.target.inventory].into_iter().flatten()
    }

    /// The `DANGEROUS` command that a command line would run, however the line was put together.
    pub(crate) fn dangerous_in(&self, argv: &[String]) -> Option<&CommandPath> {
        let is_word = |word: &&String| !word.starts_with('-');
        let program: Vec<&String> = self.program.command.words.iter().filter(is_word).collect();
        let mut words = argv.iter().filter(is_word);
        if !words.by_ref().take(program.len()).eq(program) {
            return None;
        }

        let mut path = CommandPath::ROOT;
        for word in words {
            path = path.child(word);
            if let Some((path, entry)) = self.entries.get_key_value(&path)
                && entry.category == Category::Dangerous
            {
                return Some(path);
            }
        }
        None
    }

    /// `wanted` and all that they need, each after its own needs.
    pub(crate) fn creation_order<'a>(&'a self, wanted: &'a [String]) -> Vec<&'a str> {
        validate::walk_needs(self, wanted, |_| {})
    }
}
