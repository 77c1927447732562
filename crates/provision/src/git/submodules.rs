//! Submodules, which git leaves empty in a new worktree and keeps inside that worktree's own
//! git folder.

use std::path::Path;

use super::command::{Git, records};
use crate::disk;
use crate::error::Result;

struct Submodule {
    name: String,
    path: String,
}

impl Git<'_> {
    /// Checks out the submodules that are still empty. With a `main` checkout, only those that
    /// it has, and from its copies, which needs no network.
    pub(crate) fn fill_submodules(&self, main: Option<&Path>) -> Result<()> {
        for submodule in self.submodules()? {
            let folder = self.dir.join(&submodule.path);
            let copy = main.map(|main| main.join(&submodule.path));
            let unused = copy.as_ref().is_some_and(|copy| !copy.join(".git").exists());
            if unused || !folder.is_dir() || disk::has_entries(&folder) {
                continue;
            }
            let cloned =
                copy.as_ref().is_some_and(|copy| self.clone_from(&submodule, copy).is_ok());
            if !cloned {
                // The branch may pin a commit that the main checkout has not fetched.
                self.online().run(&[
                    "submodule",
                    "--quiet",
                    "update",
                    "--init",
                    "--",
                    &submodule.path,
                ])?;
            }
            Git::new(self.env, &folder).fill_submodules(copy.as_deref())?;
        }
        Ok(())
    }

    fn clone_from(&self, submodule: &Submodule, copy: &Path) -> Result<()> {
        let Submodule { name, path } = submodule;
        let url = format!("submodule.{name}.url={}", copy.display());
        let active = format!("submodule.{name}.active=true");
        let settings = ["-c", "protocol.file.allow=always", "-c", &url, "-c", &active];
        let updated =
            self.online().run(&[&settings[..], &["submodule", "update", "--", path]].concat());

        let folder = self.dir.join(path);
        let origin = Git::new(self.env, copy).ask(&["remote", "get-url", "origin"])?;
        if let Some(origin) = origin.filter(|_| folder.join(".git").exists()) {
            Git::new(self.env, &folder).run(&["remote", "set-url", "--", "origin", &origin])?;
        }
        updated.map(drop)
    }

    fn submodules(&self) -> Result<Vec<Submodule>> {
        if !self.dir.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let query =
            ["config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"];
        let listed = self.ask(&query)?.unwrap_or_default();
        let parse = |record| {
            let (key, path) = std::str::from_utf8(record).ok()?.split_once('\n')?;
            let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
            let below = crate::paths::stays_below(Path::new(path)) && path != ".";
            below.then(|| Submodule { name: name.to_owned(), path: path.to_owned() })
        };
        Ok(records(listed.as_bytes()).filter_map(parse).collect())
    }
}
