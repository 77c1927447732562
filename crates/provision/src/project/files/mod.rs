//! The git-ignored files that a new worktree lacks: finding them, copying them, and aiming the
//! env files among them at the sandbox.

mod block;
mod builds;
mod copy;
mod edited;
mod extras;
mod ignore_cache;
mod in_place;
mod ledger;
mod links;
mod listed;
mod merge;
mod mount_points;
mod own_version;
mod provide;
mod setting_names;
mod settings;
mod sparse;
mod submodules;
mod substitution;
mod used_path;

use std::path::{Path, PathBuf};

pub(crate) use self::block::{
    block_in, holds_only_the_block, refuse_block_in_main, set_block, with_block, without_block,
};
pub(crate) use self::copy::{Copier, ShowsKeys};
pub(crate) use self::edited::EditedCopy;
pub(crate) use self::in_place::mark_covered;
pub(crate) use self::ledger::Ledger;
pub(crate) use self::links::follow_links;
pub(crate) use self::mount_points::{create_folder, names_a_file};
pub(crate) use self::own_version::{
    ContainerWrite, OwnVersion, carry_back, remove_versions, rescue_unmerged,
};
pub(crate) use self::provide::{FileInputs, Provided, missing_in_main, provide};
pub(crate) use self::setting_names::{
    is_env_file, is_for_production, is_in_package, is_prose, is_setting,
};
pub(crate) use self::settings::is_foreign_folder;
pub(crate) use self::sparse::check_out_sparse;
pub(crate) use self::substitution::Substitution;
use crate::model::{Error, Problem};

/// What is in `folder`, relative to `root` as `folder` is. One that cannot be listed is empty.
fn entries_of(root: &Path, folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(root.join(folder)) else { return Vec::new() };
    entries.flatten().map(|entry| folder.join(entry.file_name())).collect()
}

/// Turns the error of a failed copy into a problem, so that the other copies can go on.
fn problem_of(error: Error) -> Problem {
    match error {
        Error::Refused(problem) | Error::Invalid(problem) => *problem,
        other => Problem::new(other.to_string()),
    }
}
