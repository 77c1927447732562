//! The variables that a caller supplies, and the environment that a matrix makes of them.

use std::collections::BTreeMap;
use std::fmt;

use crate::matrix::{EnvTemplate, Placeholder};
use crate::redact::Redactor;
use crate::{Error, Matrix};

type Values = BTreeMap<String, String>;

/// The values that a matrix may use. The sandbox's beat the env file's, which beat the shell's.
#[derive(Clone, Default)]
pub struct Variables {
    shell: Values,
    file: Values,
    sandbox: Values,
    hidden: Vec<String>,
}

impl Variables {
    /// No values.
    pub fn new() -> Self {
        Self::default()
    }

    /// The caller's environment. Only what the matrix names is passed on from it.
    #[must_use]
    pub fn shell(
        mut self,
        values: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.shell.extend(owned(values));
        self
    }

    /// The contents of [`Matrix::env_file`]. All of them are passed to the program.
    #[must_use]
    pub fn env_file(
        mut self,
        values: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.file.extend(owned(values));
        self
    }

    /// What the sandbox sets where the program runs.
    #[must_use]
    pub fn sandbox(
        mut self,
        values: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.sandbox.extend(owned(values));
        self
    }

    /// More values to redact, such as the sandbox's own secrets.
    #[must_use]
    pub fn redact(mut self, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.hidden.extend(values.into_iter().map(Into::into));
        self
    }

    fn get(&self, name: &str) -> Option<&String> {
        [&self.sandbox, &self.file, &self.shell].into_iter().find_map(|values| values.get(name))
    }
}

/// `pairs` as owned strings.
pub(crate) fn owned(
    pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) -> impl Iterator<Item = (String, String)> {
    pairs.into_iter().map(|(name, value)| (name.into(), value.into()))
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Variables").finish_non_exhaustive()
    }
}

/// The variables of one matrix, resolved.
pub(crate) struct Environment<'a> {
    variables: &'a Variables,
    /// What every call is given.
    pub(crate) passed: Values,
    pub(crate) redactor: Redactor,
    /// The error for the first variable that has no value. A run needs every variable. Reading help
    /// does not, so a check works with no credentials.
    pub(crate) unset: Option<Error>,
}

impl<'a> Environment<'a> {
    pub(crate) fn resolve(matrix: &Matrix, variables: &'a Variables) -> Self {
        let program = &matrix.program;
        // The target variable is passed even if it would be inherited, so that the program sees the
        // very value that was proven.
        let target = matrix.target.variable.iter();
        let names = variables.file.keys().chain(&program.secrets).chain(target);
        let mut passed: Values =
            names.filter_map(|name| Some((name.clone(), variables.get(name)?.clone()))).collect();

        let unset_error = |line, name| Error::UnsetVariable { at: matrix.at(line), name };
        let mut unset = None;
        for (name, EnvTemplate(template)) in &program.env {
            let value = template.render(&mut |placeholder| match placeholder {
                Placeholder::Env(name) => variables.get(name).cloned().ok_or(name.clone()),
                _ => Err(name.clone()),
            });
            match value {
                Ok(value) => {
                    passed.insert(name.clone(), value);
                }
                Err(name) => {
                    unset.get_or_insert(unset_error(template.line, name));
                }
            }
        }
        if let Some(name) = program.secrets.iter().find(|name| !passed.contains_key(*name)) {
            unset.get_or_insert(unset_error(program.line, name.clone()));
        }

        let secrets = program.secrets.iter().flat_map(|name| {
            [&passed, &variables.file, &variables.shell].map(|values| values.get(name))
        });
        let redactor =
            Redactor::new(secrets.flatten().chain(&variables.hidden).map(String::as_str));
        Self { variables, passed, redactor, unset }
    }

    /// A copy in which the variable `name` has another value.
    pub(crate) fn with(&self, name: &str, value: String) -> Self {
        let mut passed = self.passed.clone();
        passed.insert(name.to_owned(), value);
        Self { variables: self.variables, passed, redactor: self.redactor.clone(), unset: None }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&String> {
        self.passed.get(name).or_else(|| self.variables.get(name))
    }
}
