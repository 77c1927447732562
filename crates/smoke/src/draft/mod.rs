//! Drafts a program's `smoke.toml`, or adds to one the commands that it lacks.

mod guess;
mod insert;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;
use toml::Value;

use crate::{Error, Leaf, Matrix, Place};

const INTRODUCTION: &str = r#"# All that has `guess = true` comes from the program's help, and no guess is run.
# To confirm one, put it in the right table, and:
#   [safe], [write_sandbox]  delete `guess = true`, and fill in each {BLANK}; `[]` is no arguments
#   [dangerous]              give why it is never run in its place: "Erases every account"
#   [resources]              delete `guess = true`, and see that `id` fits the output
# `berth smoke check` lists what is left to do, and `berth smoke init` adds new commands.

version = 1
"#;

const TARGET: &str = r#"# On a Linux host, localhost already leads to the sandbox. Elsewhere, aim the program at it.
# env = { API_URL = "http://localhost:{env.BERTH_PORT_API}" }
# env_file = ".env"
# secrets = ["API_TOKEN"]

# Except on a Linux host, one of these must prove that the program talks to a sandbox.
[target]
# variable = "API_URL"
# guard = { run = ["whoami"], contains = "sandbox" }

# A resource tests the commands that add and remove it. Cases use it: "{order}".
# [resources.order]
# create = ["orders.add", "--title", "{name}"]
# id = "/id"  # in JSON; in plain text: id = { regex = 'order (\d+)' }
# remove = ["orders.rm", "{id}"]
"#;

/// Writes a new matrix in which every leaf is a guess, unless the file exists.
pub(crate) fn create(
    path: &Path,
    program: &[String],
    place: &Place,
    leaves: &[Leaf],
) -> Result<(), Error> {
    let command = Value::from(program.to_vec());
    let place = match place {
        Place::Host => r#""host""#.to_owned(),
        Place::Agent => r#""agent""#.to_owned(),
        Place::Remote => r#""remote""#.to_owned(),
        Place::Service(name) => format!("{{ service = {} }}", Value::from(name.as_str())),
    };
    let empty = format!(
        "{INTRODUCTION}\n[program]\ncommand = {command}\nruns_in = {place}\n{TARGET}\n\
         [safe]\n\n[write_sandbox]\n\n[dangerous]\n"
    );
    let text = with_guesses(&empty, &Matrix::parse(&empty, path)?, leaves)?;
    File::create_new(path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(Error::io(path))
}

/// Adds the leaves that the matrix at `path` lacks, and returns those.
pub(crate) fn extend(path: &Path, mut leaves: Vec<Leaf>) -> Result<Vec<Leaf>, Error> {
    // It is read again, since it may have been edited while the help was read.
    let text = fs::read_to_string(path).map_err(Error::io(path))?;
    let matrix = Matrix::parse(&text, path)?;
    let text = with_guesses(&text, &matrix, &leaves)?;
    leaves.retain(|leaf| !matrix.entries.contains_key(&leaf.path));
    if !leaves.is_empty() {
        replace(path, &text).map_err(Error::io(path))?;
    }
    Ok(leaves)
}

/// `text`, which is that of `matrix`, with a guess for each leaf that it lacks.
fn with_guesses(text: &str, matrix: &Matrix, leaves: &[Leaf]) -> Result<String, Error> {
    let text = insert::insert(text, &guess::guesses(matrix, leaves));
    Matrix::parse(&text, matrix.path())?;
    Ok(text)
}

/// Replaces a file's text in one step. Its permissions, and a link to it, stay.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    let permissions = path.metadata()?.permissions();
    if permissions.readonly() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
