//! Decides which files of a place are saved, and which may be replaced.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use runtime::data::{Filter, Part};

use crate::base::environment::Environment;
use crate::git::Git;
use crate::model::{Place, Result};

/// The files beside a database that hold its latest writes. It is corrupt without its own.
const JOURNAL_SUFFIXES: [&str; 4] = ["-journal", "-shm", "-wal", ".wal"];

/// What a saved copy takes of a place's location: all of it, or else one file with its journals.
pub(crate) fn part_to_save(place: &Place) -> Part {
    let Place::File { path } = place else { return Part::All };
    let name = path.file_name().unwrap_or_default();
    let journal = |suffix: &str| OsString::from_iter([name, suffix.as_ref()]);
    Part::Named([name.to_owned()].into_iter().chain(JOURNAL_SUFFIXES.map(journal)).collect())
}

/// What may be replaced of a place's location. In a folder, the files that git does not ignore
/// belong to the branch, and are never moved or written.
pub(super) fn part_to_replace(env: &Environment, worktree: &Path, place: &Place) -> Result<Part> {
    let Place::Folder { path: folder } = place else { return Ok(part_to_save(place)) };
    if !Git::new(env, worktree).ignored_among([folder])?.is_empty() {
        return Ok(Part::All);
    }

    let env = env.clone();
    let worktree = worktree.to_owned();
    let folder = folder.clone();
    Ok(Part::Filtered(Filter::new(move |paths| {
        // A `.gitignore` may ignore itself, and without it nothing beside it would be data.
        let paths = paths.iter().filter(|path| !path.ends_with(".gitignore"));
        let in_worktree = paths.map(|path| folder.join(path));
        let ignored =
            Git::new(&env, &worktree).ignored_among(in_worktree).map_err(io::Error::other)?;
        let in_folder = ignored.iter().filter_map(|path| path.strip_prefix(&folder).ok());
        Ok(in_folder.map(Path::to_owned).collect())
    })))
}
