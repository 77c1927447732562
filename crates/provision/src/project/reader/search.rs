//! Finding a worktree's Compose project, and fetching the files that it takes to read it.

use std::path::Path;

use detect::{Project, clean_path};

use super::{COPY_ROUNDS, ProjectReader};
use crate::git::Git;
use crate::model::{Error, Event, Observer, Result};
use crate::project::files;
use crate::project::files::{Copier, Ledger};
use crate::project::secrets::Secrets;
use crate::state::project_folder;

impl ProjectReader<'_> {
    /// Finds and loads the plain project, after copying the git-ignored files that decide what it
    /// is. `check_trust` is called before each round of copies, and can stop it.
    pub(crate) fn find_and_copy(
        &mut self,
        fallbacks: &[&Path],
        ledger: &mut Ledger,
        check_trust: &dyn Fn() -> Result<()>,
        shows_keys: files::ShowsKeys<'_>,
        observer: Observer<'_>,
    ) -> Result<Project> {
        self.search(fallbacks, |reader| {
            for _ in 0..COPY_ROUNDS {
                let project = reader.plain(&Secrets::default(), ledger);
                check_trust()?;
                if !reader.copy_asked(ledger, shows_keys, observer)? {
                    return project;
                }
            }
            reader.plain(&Secrets::default(), ledger)
        })
    }

    /// Whether the checkout has no Compose file.
    pub(crate) fn finds_no_file(&mut self) -> bool {
        let plain = |reader: &Self| reader.plain(&Secrets::default(), &Ledger::default());
        let checkout = self.checkout;
        self.search(&[&checkout.asked_in], plain).is_err_and(|error| error.is_no_compose_file())
    }

    /// Finds the project's folder, and returns what `load` gives there.
    ///
    /// Unless the config names the folder, it is the one that Compose would use in `fallbacks`. A
    /// project whose files are yet to be copied is found by trying `load` in each of those.
    pub(crate) fn search(
        &mut self,
        fallbacks: &[&Path],
        mut load: impl FnMut(&Self) -> Result<Project>,
    ) -> Result<Project> {
        let sandbox = self.config.sandbox();
        if sandbox.project_dir.is_some() {
            return load(self);
        }
        if sandbox.compose_file.is_empty() {
            let root = &self.checkout.root;
            let projects = fallbacks.iter().filter_map(|folder| project_folder(root, folder));
            let deepest = projects.max_by_key(|folder| folder.iter().count());
            self.start_dir = deepest.unwrap_or_default();
        }

        let mut outcome = load(self);
        for folder in fallbacks.iter().filter(|folder| !folder.as_os_str().is_empty()) {
            if !outcome.as_ref().is_err_and(|error| self.is_wrong_folder(error)) {
                break;
            }
            self.start_dir = folder.to_path_buf();
            outcome = load(self);

            // Compose searches upwards. Env files pin the folder, as their paths start there.
            if let Ok(project) = &outcome
                && let Ok(dir) = project.dir.strip_prefix(&self.checkout.root)
                && folder.starts_with(dir)
                && !self.has_env_files()
            {
                self.start_dir = dir.to_owned();
            }
        }
        outcome
    }

    /// Whether a load failed because its folder has no Compose file. Env files are read first, so
    /// a missing one can hide that.
    fn is_wrong_folder(&self, error: &Error) -> bool {
        let root = &self.checkout.root;
        let lacks_compose_file = || {
            let loaded = self.bare_loader(root).load();
            loaded.is_err_and(|error| Error::from(error).is_no_compose_file())
        };
        error.is_no_compose_file() || (self.has_env_files() && lacks_compose_file())
    }

    fn has_env_files(&self) -> bool {
        !self.env_files(&self.checkout.root).is_empty()
    }

    /// Brings in the files that loading asked for: from outside a sparse checkout, and from the
    /// main checkout if git ignores them or `[sandbox.files]` lists them. Says whether that changed
    /// any.
    fn copy_asked(
        &self,
        ledger: &mut Ledger,
        shows_keys: files::ShowsKeys<'_>,
        observer: Observer<'_>,
    ) -> Result<bool> {
        let worktree = &self.checkout.root;
        let asked = self.asked();
        if files::check_out_sparse(self.env, self.checkout, &asked, observer)? {
            return Ok(true);
        }

        let Some(main) = self.checkout.main_checkout() else { return Ok(false) };
        let asked = asked.iter().filter_map(|path| path.strip_prefix(worktree).ok());
        let asked: Vec<_> = asked.map(|path| files::follow_links(worktree, main, path)).collect();
        let in_main = asked.iter().filter(|path| main.join(path).is_file());
        let ignored = Git::new(self.env, worktree).ignored_among(in_main)?;

        let mut copier = Copier { main, worktree, ledger, shows_keys, observer };
        let mut wrote = false;
        for to in &asked {
            let mut listed = self.config.sandbox().files.iter();
            let listed = listed.find(|(path, _)| clean_path(path) == *to);
            let Some(from) = listed.map(|(_, from)| from.get_ref()).or(ignored.get(to)) else {
                continue;
            };
            if !main.join(from).is_file() {
                continue;
            }
            match copier.sync(from, to) {
                Ok(copied) => wrote |= copied,
                Err(Error::Refused(problem)) => observer(Event::Warning(*problem)),
                Err(error) => return Err(error),
            }
        }
        Ok(wrote)
    }
}
