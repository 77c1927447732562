//! The key of a prebuild: a digest of all that shaped it.

use std::fmt;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::base::digest::digest;
use crate::base::disk;
use crate::base::file_error::IoContext;
use crate::base::random::{LETTERS_AND_DIGITS, random_text};
use crate::model::Result;
use crate::state::{Host, Slot};

/// The name of a prebuild, in hexadecimal. It is salted with a secret of the state directory, so
/// that nobody can test a guess at a password against it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Key(String);

impl Key {
    /// The key of what `inputs` make in the project of `slot`. It is the same in every sandbox of
    /// that project.
    pub(crate) fn new(host: &Host, slot: &Slot, inputs: &impl Serialize) -> Result<Self> {
        let folder = store_folder(host.home());
        let repository = slot.record.repository.to_string_lossy();
        let project = slot.project_folder();
        // Volumes cannot be had from another engine.
        let engine = host.engine_record().map(|engine| engine.address);
        let all = (salt(&folder)?, engine, repository, project.to_string_lossy(), inputs);
        let json = serde_json::to_vec(&all).map_err(io::Error::from).on("write", &folder)?;
        Ok(Self(digest(json)))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The folder of the state directory that holds the prebuilds.
pub(crate) fn store_folder(home: &Path) -> PathBuf {
    home.join("templates")
}

/// The salt in `folder`. Of several commands that make it at once, all get the first one's.
fn salt(folder: &Path) -> Result<Vec<u8>> {
    let path = folder.join(".salt");
    if let Some(salt) = disk::read(&path)? {
        return Ok(salt);
    }

    disk::create_private_dir(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder).on("write", &path)?;
    draft.write_all(random_text(LETTERS_AND_DIGITS, 32)?.as_bytes()).on("write", &path)?;
    match draft.persist_noclobber(&path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
            Ok(Err(failure.error).on("write", &path)?)
        }
        _ => Ok(std::fs::read(&path).on("read", &path)?),
    }
}
