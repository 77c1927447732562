//! Deciding which files a worktree needs, and providing them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use detect::{HostPath, Project, Role, clean_path};

use super::copy::{Copier, ShowsKeys};
use super::ignore_cache::IgnoreCache;
use super::ledger::{Copied, Ledger};
use super::setting_names::{is_env_file, is_in_package, is_prose, is_setting};
use super::settings::LocalSettings;
use super::used_path::UsedPath;
use super::{links, mount_points, problem_of, sparse, submodules};
use crate::base::database_file::is_database;
use crate::base::disk;
use crate::base::environment::Environment;
use crate::base::quote::{shell_path, toml_string};
use crate::config::Config;
use crate::git::{Checkout, Git, Listing};
use crate::model::{Event, NoticeKind, Observer, Problem, Result};
use crate::state::project_folder;

/// The inputs that decide which files a worktree gets.
pub(crate) struct FileInputs<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) checkout: &'a Checkout,
    pub(crate) config: &'a Config,
    pub(crate) project: &'a Project,
    /// The main checkout's project, if it can be read.
    pub(crate) main_project: Option<&'a Project>,
    /// The files that Compose reads in place of `.env`.
    pub(crate) env_files: &'a [PathBuf],
    /// Only these services' missing files are problems.
    pub(crate) enabled: &'a BTreeSet<String>,
    /// Whether the worktree had no sandbox before.
    pub(crate) is_new: bool,
    pub(crate) shows_keys: ShowsKeys<'a>,
}

/// What [`provide`] found and did. Paths are relative to the worktree.
#[derive(Debug, Default)]
pub(crate) struct Provided {
    /// The git-ignored folders that are mounted writable.
    pub(crate) data_folders: BTreeSet<PathBuf>,
    /// The git-ignored env files, whose addresses should follow the slot's ports.
    pub(crate) env_files: BTreeSet<PathBuf>,
    /// The other copies that may hold settings. Their addresses should follow too.
    pub(crate) settings_files: BTreeSet<PathBuf>,
    /// The files that are missing, or that could not be copied.
    pub(crate) problems: Vec<Problem>,
}

/// The state of one call of [`provide`].
pub(super) struct Provider<'a> {
    pub(super) wanted: &'a FileInputs<'a>,
    pub(super) checkout: &'a Checkout,
    /// `None` in the main checkout, which has nowhere to copy from.
    pub(super) copier: Option<Copier<'a>>,
    pub(super) ignored: IgnoreCache<'a>,
    pub(super) observer: Observer<'a>,
    pub(super) provided: Provided,
}

/// Provides what the config and `.worktreeinclude` list, what the services of every profile mount,
/// read or build from, the main checkout's local settings, and git's hooks.
pub(crate) fn provide(
    wanted: &FileInputs,
    ledger: &mut Ledger,
    observer: Observer<'_>,
) -> Result<Provided> {
    let FileInputs { env, checkout, config, project, shows_keys, .. } = *wanted;
    let worktree = checkout.root.as_path();
    sparse::check_out_sparse(env, checkout, &sparse::required_paths(wanted), observer)?;

    let mut ignored_in_main = Listing::default();
    let mut settings = LocalSettings::default();
    if let Some(main) = checkout.main_checkout() {
        ignored_in_main = Git::new(env, main).ignored()?;
        settings = LocalSettings::find(wanted, main, &ignored_in_main)?;
        if wanted.is_new {
            for problem in submodules::only_on_the_branch(worktree, main) {
                observer(Event::Warning(problem));
            }
        }
    }
    let mut used_paths = UsedPath::all(checkout, project);
    let env_files = named_env_files(wanted, &used_paths);

    // One question to git covers most of what the steps below ask about.
    let mut ignored = IgnoreCache::new(Git::new(env, worktree));
    let known = env_files.iter().chain(&settings.to_copy).chain(copied_env_files(ledger));
    let to_check = used_paths.iter().flat_map(UsedPath::paths_to_check).chain(known.cloned());
    let answers = ignored.among(to_check)?;
    for used_path in &mut used_paths {
        used_path.mark_ignored(&answers);
    }

    let copier = checkout.main_checkout().map(|main| Copier {
        main,
        worktree,
        ledger,
        shows_keys,
        observer,
    });
    let provided = Provided::default();
    let mut provider = Provider { wanted, checkout, copier, ignored, observer, provided };
    let data = used_paths.iter().filter(|used_path| provider.is_data(used_path));
    provider.provided.data_folders = data.map(|used_path| used_path.relative.clone()).collect();

    provider.replace_links(&env_files, &settings)?;
    provider.copy_configured(config);
    provider.copy_listed(&used_paths, &ignored_in_main)?;
    for used_path in &used_paths {
        provider.provide_path(used_path);
    }
    provider.copy_settings(&settings, &used_paths, &env_files)?;
    mount_points::create(worktree, project, wanted.enabled)?;
    provider.finish(env_files, &settings, &used_paths)
}

/// The env files in the worktree that Compose reads, with links followed.
fn named_env_files(wanted: &FileInputs, used_paths: &[UsedPath]) -> BTreeSet<PathBuf> {
    let worktree = wanted.checkout.root.as_path();
    let main = wanted.checkout.main_checkout().unwrap_or(worktree);
    let sources = wanted.project.sources.iter().filter(|path| is_env_file(path));
    let sources =
        sources.chain(wanted.env_files).filter_map(|path| path.strip_prefix(worktree).ok());
    let sources = sources.map(|relative| links::follow_links(worktree, main, relative));
    let of_services = used_paths.iter().filter(|path| path.is_env_file());
    sources.chain(of_services.map(|path| path.relative.clone())).collect()
}

/// Whether a file is this project's to rewrite, and not that of a Compose project beside it,
/// which gets a sandbox of its own.
fn is_own(wanted: &FileInputs, file: &Path) -> bool {
    let worktree = &wanted.checkout.root;
    let dir = &wanted.project.dir;
    if worktree.join(file).starts_with(dir) {
        return true;
    }
    let folder = file.parent().and_then(|folder| project_folder(worktree, folder));
    folder.is_none_or(|folder| dir.starts_with(worktree.join(folder)))
}

fn copied_env_files(ledger: &Ledger) -> impl Iterator<Item = &PathBuf> {
    ledger.copied().filter(|path| is_env_file(path))
}

impl Provider<'_> {
    /// Works out the files whose addresses should follow the slot. `env_files` are those that
    /// Compose reads.
    fn finish(
        mut self,
        mut env_files: BTreeSet<PathBuf>,
        settings: &LocalSettings,
        used_paths: &[UsedPath],
    ) -> Result<Provided> {
        let copies = self.copier.iter().flat_map(|copier| copied_env_files(copier.ledger));
        let found = settings.to_copy.iter().filter(|file| is_env_file(file)).chain(copies);
        env_files.extend(found.filter(|file| is_own(self.wanted, file)).cloned());

        let others = self.copies_with_settings(used_paths);
        self.provided.settings_files = self.ignored.among(others.difference(&env_files))?;
        self.provided.env_files = self.ignored.among(env_files)?;
        Ok(self.provided)
    }

    /// The copies that are named as settings, or that were copied under their own name. Those
    /// that Compose reads are not among them: the override has their addresses.
    fn copies_with_settings(&self, used_paths: &[UsedPath]) -> BTreeSet<PathBuf> {
        let Some(copier) = &self.copier else { return BTreeSet::new() };
        let configured = self.wanted.config.sandbox().files.keys().map(|to| clean_path(to));
        let used = used_paths.iter().filter(|path| path.ignored).map(|path| path.relative.clone());
        let named: BTreeSet<_> = configured.chain(used).collect();

        let holds_settings = |(file, copied): &(&PathBuf, &Copied)| {
            if copied.in_folder || file.ancestors().skip(1).any(|folder| named.contains(folder)) {
                !is_in_package(file) && is_setting(file)
            } else {
                named.contains(*file) || !is_prose(file)
            }
        };
        let may_be_edited = |file: &&PathBuf| {
            let path = copier.worktree.join(file);
            path.is_file()
                && !self.wanted.project.sources.contains(&path)
                && is_own(self.wanted, file)
        };
        let files = copier.ledger.copies.iter().filter(holds_settings).map(|(file, _)| file);
        files.filter(may_be_edited).cloned().collect()
    }

    /// The absolute path of `relative` in the main checkout.
    pub(super) fn in_main(&self, relative: &Path) -> PathBuf {
        self.checkout.main_checkout().unwrap_or(&self.checkout.root).join(relative)
    }

    /// Whether a path is a folder. If it exists nowhere, its names and its sample decide.
    fn is_folder(&self, used_path: &UsedPath) -> bool {
        let copies =
            [self.checkout.root.join(&used_path.relative), self.in_main(&used_path.relative)];
        if let Some(found) = copies.iter().find(|path| path.exists()) {
            return found.is_dir();
        }
        let is_mounted_as_folder = |used: &&HostPath| match &used.role {
            Role::Bind { target, .. } => !mount_points::names_a_file(&used_path.relative, target),
            _ => false,
        };
        used_path.uses.iter().all(is_mounted_as_folder)
            && self.sample(&used_path.relative).is_none_or(|path| path.is_dir())
    }

    /// Whether a path is a data folder: git-ignored, and mounted writable.
    fn is_data(&self, used_path: &UsedPath) -> bool {
        (used_path.ignored || used_path.content_ignored)
            && used_path.is_writable()
            && self.is_folder(used_path)
    }

    fn sample(&self, relative: &Path) -> Option<PathBuf> {
        detect::sample_beside(self.in_main(relative))
            .or_else(|| detect::sample_beside(self.checkout.root.join(relative)))
    }

    /// Copies what `[sandbox.files]` lists.
    fn copy_configured(&mut self, config: &Config) {
        for (to, entry) in &config.sandbox().files {
            let from = clean_path(entry.get_ref());
            let to = clean_path(to);
            let outcome = if self.in_main(&from).exists() {
                self.copy(&from, &to)
            } else if self.checkout.root.join(&to).exists() {
                Ok(())
            } else {
                Err(self.missing(&from))
            };
            if let Err(problem) = outcome {
                self.provided.problems.push(problem.at(&config.locate(entry)));
            }
        }
    }

    /// Makes a path exist, since Docker would make a root-owned folder there. A failure is a
    /// problem only if an enabled service requires the path.
    fn provide_path(&mut self, used_path: &UsedPath) {
        let outcome = self.copy_or_create(used_path);
        let Some(used) = used_path.required_use(self.wanted.enabled) else { return };

        let relative = used_path.path();
        let path = self.checkout.root.join(relative);
        let original = self.in_main(relative);
        let is_data = self.provided.data_folders.contains(relative);
        if is_data && original != path && holds_data(&original) && !holds_data(&path) {
            (self.observer)(NoticeKind::DataStartsEmpty { path: relative.to_owned() }.into());
        }
        if let Err(problem) = outcome
            && !path.exists()
        {
            self.provided.problems.push(problem.at(&used.at));
        }
    }

    /// Copies a git-ignored path that is no data folder, or else creates a missing folder.
    fn copy_or_create(&mut self, used_path: &UsedPath) -> Result<(), Problem> {
        let relative = used_path.path();
        let original = self.in_main(relative);
        let is_data = self.provided.data_folders.contains(relative);
        if used_path.ignored && !is_data && original.exists() {
            return match &mut self.copier {
                Some(copier) if used_path.is_writable() && is_database(&original) => {
                    copier.seed(relative, relative).map_err(problem_of)
                }
                _ => self.copy(relative, relative),
            };
        }

        let path = self.checkout.root.join(relative);
        if path.symlink_metadata().is_ok() {
            Ok(())
        } else if self.is_folder(used_path) {
            mount_points::create_folder(&self.checkout.root, &path).map_err(problem_of)
        } else {
            Err(self.missing(relative))
        }
    }

    fn copy(&mut self, from: &Path, to: &Path) -> Result<(), Problem> {
        let Some(copier) = &mut self.copier else { return Ok(()) };
        let is_data = self.provided.data_folders.contains(to);
        let copied = if is_data { copier.seed(from, to) } else { copier.sync(from, to).map(drop) };
        copied.map_err(problem_of)
    }

    /// The problem with a path that the worktree lacks and cannot be given.
    fn missing(&self, relative: &Path) -> Problem {
        let shown = relative.display();
        let original = self.in_main(relative);
        if original.exists() {
            let name = toml_string(relative.to_string_lossy());
            return Problem::new(format!(
                "{shown} is in the main checkout, but not on this branch"
            ))
            .hint(format!("commit it, or put this under [sandbox.files]: {name} = {name}"));
        }
        missing_in_main(relative, &original, self.sample(relative))
    }
}

/// The problem that `original` does not exist. Its hint offers `sample`, or else one beside it.
pub(crate) fn missing_in_main(
    relative: &Path,
    original: &Path,
    sample: Option<PathBuf>,
) -> Problem {
    let hint = match sample.or_else(|| detect::sample_beside(original)) {
        Some(sample) => {
            format!(
                "there is a sample beside it: cp -R {} {}",
                shell_path(&sample),
                shell_path(original)
            )
        }
        None => format!("create {}", original.display()),
    };
    Problem::new(format!("{} is missing in the main checkout", relative.display())).hint(hint)
}

/// Whether a folder holds more than the placeholder that keeps it in git.
fn holds_data(folder: &Path) -> bool {
    let is_placeholder = |entry: &std::fs::DirEntry| {
        [".gitkeep", ".gitignore", ".keep"].iter().any(|name| entry.file_name() == *name)
    };
    if !disk::has_entries(folder) {
        return false;
    }
    // A folder that cannot be listed is taken to hold data.
    let Ok(entries) = std::fs::read_dir(folder) else { return true };
    entries.flatten().any(|entry| !is_placeholder(&entry))
}
