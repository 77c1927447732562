//! Sparse checkouts, which leave tracked files out of a worktree.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::checkout::Checkout;
use super::command::{Git, path, records};
use crate::base::disk;
use crate::base::environment::Environment;
use crate::base::quote::shell_path;
use crate::model::{Problem, Result};

/// A tracked path that is not checked out.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LeftOut {
    path: PathBuf,
    /// Whether it is anything but a folder: a file, a link or a submodule.
    is_file: bool,
}

/// Checks out those of `wanted` that the worktree's sparse patterns leave out altogether, and
/// returns what it added to the patterns. The main checkout is never changed, so there it fails.
pub(crate) fn widen_sparse_checkout<'p>(
    env: &Environment,
    checkout: &Checkout,
    wanted: impl IntoIterator<Item = &'p Path>,
) -> Result<Vec<PathBuf>> {
    if !checkout.git_dir.join("info/sparse-checkout").exists() {
        return Ok(Vec::new());
    }

    let is_absent = |path: &&Path| !path.is_file() && !disk::has_entries(path);
    let absent = wanted.into_iter().filter(is_absent);
    let absent: Vec<_> = absent.filter_map(|path| path.strip_prefix(&checkout.root).ok()).collect();
    let git = Git::new(env, &checkout.root).without_hooks();
    let left_out = git.left_out(&absent)?;
    if left_out.is_empty() {
        return Ok(Vec::new());
    }

    let cone_setting = git.ask(&["config", "--bool", "core.sparseCheckoutCone"])?;
    let is_cone = cone_setting.as_deref() == Some("true");
    let patterns: BTreeSet<_> = left_out.iter().map(|entry| entry.pattern(is_cone)).collect();
    let patterns = Vec::from_iter(patterns);
    if checkout.is_main() {
        let words = Vec::from_iter(patterns.iter().map(|path| shell_path(path))).join(" ");
        return Err(Problem::new(format!("the stack needs {words}, outside this sparse checkout"))
            .hint(format!("git sparse-checkout add {words}"))
            .refused());
    }

    let mut command = ["sparse-checkout", "add", "--"].map(PathBuf::from).to_vec();
    command.extend(patterns.iter().cloned());
    git.online().run(&command)?;
    git.check_out_submodules(checkout.main_checkout())?;
    Ok(patterns)
}

impl LeftOut {
    /// The sparse pattern that checks it out. Cone mode takes only folders.
    fn pattern(&self, is_cone: bool) -> PathBuf {
        if !is_cone {
            return Path::new("/").join(&self.path);
        }
        match self.path.parent() {
            Some(folder) if self.is_file => folder.to_owned(),
            _ => self.path.clone(),
        }
    }
}

impl Git<'_> {
    pub(crate) fn is_sparse(&self) -> Result<bool> {
        Ok(self.ask(&["config", "--bool", "core.sparseCheckout"])?.as_deref() == Some("true"))
    }

    /// What has to be checked out for `wanted` to be there: the path itself, a link or submodule on
    /// the way to it, and the `.gitignore` files that say whether it is to be copied.
    fn left_out(&self, wanted: &[&Path]) -> Result<BTreeSet<LeftOut>> {
        let tops: BTreeSet<_> = wanted.iter().filter_map(|path| path.iter().next()).collect();
        if tops.is_empty() {
            return Ok(BTreeSet::new());
        }

        let command = ["--literal-pathspecs", "ls-files", "-z", "-t", "--"].map(OsStr::new);
        let listed = self.run(&Vec::from_iter(command.into_iter().chain(tops)))?;
        let skipped = records(&listed).filter_map(|record| record.strip_prefix(b"S ")).map(path);

        let mut left_out = BTreeSet::new();
        for entry in skipped {
            // A `.gitignore` is needed for every path in its folder.
            let needed_for = match entry.parent() {
                Some(folder) if entry.ends_with(".gitignore") => folder,
                _ => &entry,
            };
            for path in wanted {
                if entry.starts_with(path) && entry != *path {
                    left_out.insert(LeftOut { path: path.to_path_buf(), is_file: false });
                } else if path.starts_with(needed_for) {
                    left_out.insert(LeftOut { path: entry.clone(), is_file: true });
                }
            }
        }
        Ok(left_out)
    }
}
