//! Running the user's filters among the main checkout's files.
//!
//! git starts a filter in the worktree that it converts files for. There `./filter.sh`, and also
//! `python -m nbstripout`, would run a file of the branch on the host.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::checkout::{Checkout, Repository};
use super::command::Git;
use crate::base::quote::shell_path;
use crate::model::Result;

/// The filters that are left to run in the worktree. They need it, find their keys in the common
/// git folder, and run none of its files.
pub(super) const WORKTREE_AWARE_FILTERS: [&str; 2] = ["lfs", "annex"];

/// The arguments that show that a git command may start a filter.
const FILTERING_WORDS: [&str; 11] = [
    "--filters",
    "add",
    "checkout",
    "checkout-index",
    "hash-object",
    "read-tree",
    "reset",
    "sparse-checkout",
    "status",
    "submodule",
    "update-index",
];

impl Git<'_> {
    /// The options under which the command `args` runs its filters in the main checkout.
    pub(super) fn filter_options(&self, args: &[&OsStr]) -> Result<Vec<String>> {
        // A git folder that is opened by itself has no files of a branch, and may have no checkout.
        let has_files = self.git_dir != Some(self.dir);
        if !has_files || !args.iter().any(|arg| FILTERING_WORDS.iter().any(|word| arg == word)) {
            return Ok(Vec::new());
        }
        let commands = self.filter_commands()?;
        if commands.is_empty() {
            return Ok(Vec::new());
        }

        let folder = shell_path(&self.filter_folder()?);
        let mut prelude = format!("cd {folder} || exit; export GIT_WORK_TREE={folder};");
        if let Some(git_dir) = self.filter_git_dir {
            prelude += &format!(" export GIT_DIR={};", shell_path(git_dir));
        }

        // `%` begins a placeholder, except in the command of a long-running filter.
        let escaped = prelude.replace('%', "%%");
        let mut options = Vec::new();
        for (key, command) in commands {
            let prelude = if key.ends_with(".process") { &prelude } else { &escaped };
            options.extend(["-c".to_owned(), format!("{key}={prelude} {command}")]);
        }
        Ok(options)
    }

    /// Each filter's commands by their key, from all of git's configuration.
    fn filter_commands(&self) -> Result<BTreeMap<String, String>> {
        let keys = r"^filter\..*\.(clean|process|smudge)$";
        let listed = self.ask(&["config", "-z", "--get-regexp", keys])?.unwrap_or_default();
        let settings = listed.split('\0').filter_map(|setting| setting.split_once('\n'));

        let mut commands: BTreeMap<String, String> =
            settings.map(|(key, command)| (key.into(), command.into())).collect();
        commands.retain(|key, command| {
            let is_of = |name: &&str| key.starts_with(&format!("filter.{name}."));
            !command.is_empty() && !WORKTREE_AWARE_FILTERS.iter().any(is_of)
        });
        Ok(commands)
    }

    /// The folder that filters run in: the main checkout, or the common git folder if there is
    /// none. It is found from the git folder, since the links of a worktree's submodules are broken
    /// while `done` has it set aside.
    fn filter_folder(&self) -> Result<PathBuf> {
        let discover = || Some(Checkout::discover(self.env, self.dir).ok()?.git_dir);
        let git_dir = self.git_dir.map(Path::to_owned).or_else(discover).unwrap_or_default();

        // A linked worktree's git folder is `<common>/worktrees/<name>`, and those of its
        // submodules are below that.
        let is_linked = |dir: &&Path| dir.is_absolute() && dir.join("commondir").is_file();
        let linked = git_dir.ancestors().filter(is_linked).last();
        let common_dir = linked.and_then(|dir| dir.ancestors().nth(2));
        let repository = Repository::discover(self.env, common_dir.unwrap_or(self.dir))?;
        Ok(repository.main.unwrap_or(repository.common_dir))
    }
}
