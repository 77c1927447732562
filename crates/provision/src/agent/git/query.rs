//! Questions to git that run no program of the repository's, whatever an agent has left in it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::paths;

/// The mode of a submodule in the index.
const GITLINK: &[u8] = b"160000 ";
/// Submodules that are links to their parents must not keep the search going.
const DEEPEST_SUBMODULE: usize = 16;

pub(crate) struct Query<'a> {
    env: &'a Environment,
    root: &'a Path,
}

impl<'a> Query<'a> {
    pub(crate) fn new(env: &'a Environment, root: &'a Path) -> Self {
        Self { env, root }
    }

    /// The folder of every submodule, nested ones too. They are taken from the index, as `git
    /// status` does, and not from `.gitmodules`, which need not list them.
    pub(crate) fn submodules(&self) -> Result<Vec<PathBuf>> {
        let mut all = Vec::new();
        let mut parents = vec![self.root.to_owned()];
        for depth in 0..DEEPEST_SUBMODULE {
            let known = all.len();
            for parent in &parents {
                let listed = self.run(parent, &["ls-files", "--stage", "-z"])?;
                if depth == 0 && !listed.status.success() {
                    let message = String::from_utf8_lossy(&listed.stderr).trim().to_owned();
                    return Err(Error::Git { command: "ls-files".to_owned(), message });
                }
                let links =
                    listed.stdout.split(|byte| *byte == 0).filter(|r| r.starts_with(GITLINK));
                let names = links.filter_map(|record| record.splitn(2, |b| *b == b'\t').nth(1));
                all.extend(names.map(|name| parent.join(OsStr::from_bytes(name))));
            }
            parents = all.iter().skip(known).cloned().collect();
            parents
                .retain(|folder| paths::resolve(folder) == *folder && folder.join(".git").exists());
        }
        Ok(all)
    }

    /// The folder that hooks are taken from, and the files that the configuration includes.
    pub(super) fn hooks_and_includes(&self, common_dir: &Path) -> Result<(PathBuf, Vec<PathBuf>)> {
        let keys = r"^(core\.hookspath|include\.path|includeif\..*\.path)$";
        let listed =
            self.run(self.root, &["config", "-z", "--show-origin", "--get-regexp", keys])?;
        let listed = String::from_utf8_lossy(&listed.stdout);
        let (mut hooks, mut included) = (common_dir.join("hooks"), Vec::new());
        let mut fields = listed.split('\0');
        while let (Some(origin), Some(setting)) = (fields.next(), fields.next()) {
            let Some((key, value)) = setting.split_once('\n') else { continue };
            let value = self.env.expand_home(value.as_ref());
            if key == "core.hookspath" {
                hooks = self.root.join(value);
            } else if let Some(file) = origin.strip_prefix("file:") {
                included.extend(self.root.join(file).parent().map(|folder| folder.join(value)));
            }
        }
        Ok((hooks, included))
    }

    /// The variables that make commits the user's, whose own settings are not in the container.
    pub(super) fn identity(&self) -> Result<Vec<(&'static str, String)>> {
        let answer = self.run(self.root, &["var", "GIT_AUTHOR_IDENT"])?;
        let answer = String::from_utf8_lossy(&answer.stdout);
        let person = answer.rsplit_once('>').and_then(|(person, _)| person.split_once(" <"));
        let variables = person.into_iter().flat_map(|(name, email)| {
            [
                ("GIT_AUTHOR_NAME", name),
                ("GIT_AUTHOR_EMAIL", email),
                ("GIT_COMMITTER_NAME", name),
                ("GIT_COMMITTER_EMAIL", email),
            ]
        });
        Ok(variables.map(|(name, value)| (name, value.to_owned())).collect())
    }

    fn run(&self, dir: &Path, args: &[&str]) -> Result<Output> {
        let mut command = self.env.command("git");
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
            command.env_remove(name);
        }
        // Reading an index starts its file-system monitor, and a sparse one may fetch a tree.
        command.env("GIT_ALLOW_PROTOCOL", "").args(["-c", "core.fsmonitor=", "-C"]).arg(dir);
        command.args(args).stdin(Stdio::null()).output().map_err(|error| Error::Git {
            command: args.join(" "),
            message: format!("cannot run git: {error}"),
        })
    }
}
