//! Making the container's git folders, and working out their mounts.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use detect::clean_path;
use runtime::agent::Mount;

use super::config::ConfigFile;
use super::folder::UntrustedFolder;
use super::hooks::write_hooks;
use super::mirror::Mirror;
use super::objects::lfs_store;
use super::repository::AgentRepository;
use super::{AgentGit, ObjectStores, SUPPORT_INSIDE, lock_git_folders, sparse};
use crate::base::disk;
use crate::base::file_error::IoContext;
use crate::git::{Checkout, LocalConfig, Settings, git_folders_in, with_rules_for};
use crate::model::Result;
use crate::state::{Host, Slot};

const LFS_FILTER: &str = include_str!("lfs_filter.sh");
/// The names of the object stores in the support folder. git-lfs looks for `lfs/objects` beside them.
const HISTORY: &str = "objects";
const STAGED: &str = "staged-objects";

impl AgentGit {
    /// Makes the git folders if need be. A run needs them [filled](Self::fill) too.
    pub(in crate::agent) fn prepare(
        host: &Host,
        slot: &Slot,
        checkout: &Checkout,
        settings: &Settings,
        may_commit: bool,
    ) -> Result<Self> {
        disk::create_private_dir(&slot.dir.agent_git_folder())?;
        let _lock = lock_git_folders(slot)?;
        let inside = git_dir_inside(checkout);
        let mut layout =
            Layout { slot, checkout, settings, inside, mounts: Vec::new(), user_files: Vec::new() };

        let support = layout.folder("support")?;
        support.write("lfs-filter", LFS_FILTER.as_bytes())?;
        layout.mounts.push(Mount::read_only(support.path(), SUPPORT_INSIDE));
        let stores = ObjectStores::of(host, slot);
        stores.create()?;
        layout.share(&support, &stores.history, HISTORY)?;
        layout.share(&support, &stores.staged, STAGED)?;
        let attributes = layout.user_file("core.attributesFile", "attributes");
        support.write("attributes", &attributes)?;
        // Without them, `git add --all` would commit the private files that only they keep out.
        let ignore_rules = layout.user_file("core.excludesFile", "ignore");
        let mut mirrors = layout.submodules()?;
        let mut repository = None;
        if may_commit {
            layout.repository(&support)?;
            repository = Some(AgentRepository::of(host, slot));
        } else {
            mirrors.push(layout.mirror()?);
        }

        let mounts = layout.mounts;
        let (host, slot, checkout) = (host.clone(), slot.clone(), checkout.clone());
        Ok(Self { host, slot, checkout, mirrors, repository, mounts, ignore_rules })
    }

    /// Gives the container the user's own ignore rules, and one for each `withheld` path, so that
    /// `git add --all` passes over those that are untracked.
    pub(super) fn write_ignore_rules(&self, withheld: &[PathBuf]) -> Result<()> {
        let _lock = lock_git_folders(&self.slot)?;
        let support = UntrustedFolder::new(self.slot.dir.agent_git_folder().join("support"));
        Ok(support.write("ignore", &with_rules_for(&self.ignore_rules, withheld))?)
    }
}

struct Layout<'a> {
    slot: &'a Slot,
    checkout: &'a Checkout,
    settings: &'a Settings,
    /// Where git in the container looks for the worktree's git folder.
    inside: PathBuf,
    mounts: Vec<Mount>,
    /// The settings that name the container's versions of the user's files for all repositories.
    user_files: Vec<(String, String)>,
}

impl Layout<'_> {
    /// Points the container's setting `key` at the support file `name`, and returns the text of the
    /// user's file for that setting.
    fn user_file(&mut self, key: &str, name: &str) -> Vec<u8> {
        let file = self.settings.user_file(key, name);
        // One in the worktree is there already, and the agent could link it to any file.
        let (inside, text) = if clean_path(&file).starts_with(&self.checkout.root) {
            (file, Vec::new())
        } else {
            (Path::new(SUPPORT_INSIDE).join(name), fs::read(&file).unwrap_or_default())
        };
        self.user_files.push((key.to_owned(), inside.to_string_lossy().into_owned()));
        text
    }

    /// The git folder of an agent that only reads.
    fn mirror(&mut self) -> Result<Mirror> {
        let folder = self.folder("mirror")?;
        let own = self.settings.of_repository();
        let mut config = ConfigFile::format_of(&own);
        config.add_shared(&own);
        config.add_shared(&self.user_files);
        config.add_filters_for_reading(&self.settings.keys());

        folder.create_folder("modules")?;
        self.mounts.push(Mount::read_only(folder.path(), &self.inside));
        let git_dir = self.checkout.git_dir.clone();
        let common_dir = self.checkout.repository.common_dir.clone();
        complete(Mirror { git_dir, common_dir, in_worktree: PathBuf::new(), folder }, &config)
    }

    /// The git folders of the submodules, which no agent can commit in.
    fn submodules(&mut self) -> Result<Vec<Mirror>> {
        let inside = self.inside.join("modules");
        let all = self.folder("modules")?;
        self.mounts.push(Mount::read_only(all.path(), &inside));

        let modules = self.checkout.git_dir.join("modules");
        let mut mirrors = Vec::new();
        for git_dir in git_folders_in(&modules) {
            let name = git_dir.strip_prefix(&modules).unwrap_or(&git_dir).to_owned();
            all.create_folder(&name.to_string_lossy())?;
            let folder = UntrustedFolder::new(all.path().join(&name));

            let local = LocalConfig::of(&git_dir);
            let mut config = ConfigFile::format_of(local.entries());
            config.add_shared(local.entries());
            config.add_shared(&self.user_files);
            let mut keys = self.settings.keys();
            keys.extend(local.entries().iter().map(|(key, _)| key.as_str()));
            config.add_filters_for_reading(&keys);

            let root = clean_path(&git_dir.join(local.get("core.worktree").unwrap_or_default()));
            let in_worktree = root.strip_prefix(&self.checkout.root).unwrap_or(&name).to_owned();
            let mirror = Mirror { common_dir: git_dir.clone(), git_dir, in_worktree, folder };
            mirrors.push(complete(mirror, &config)?);
        }
        Ok(mirrors)
    }

    /// The git folder of an agent that commits, all but what follows the host's.
    fn repository(&mut self, support: &UntrustedFolder) -> Result<()> {
        let common_dir = &self.checkout.repository.common_dir;
        let folder = self.folder(AgentRepository::FOLDER)?;
        self.mounts.push(Mount::writable(folder.path(), &self.inside));
        folder.create_folder("refs")?;
        folder.create_folder("modules")?;

        write_alternates(&folder)?;
        self.share(support, &lfs_store(common_dir).join("objects"), "lfs/objects")?;

        let (hooks, _) = self.settings.hooks_and_includes(common_dir);
        let is_in_git_dir = hooks.starts_with(common_dir);
        let inside =
            if is_in_git_dir { self.share(support, &hooks, "host-hooks")? } else { hooks.clone() };
        write_hooks(support, &hooks, &inside)?;

        let own = self.settings.of_repository();
        let mut config = ConfigFile::default();
        config.add_shared(&own);
        config.add_shared(&self.user_files);
        config.add_filters_for_commits(&self.settings.keys());
        config.set("core.hooksPath", &format!("{SUPPORT_INSIDE}/hooks"));
        config.set("core.logAllRefUpdates", "true");
        config.set("gc.auto", "0");
        config.set("maintenance.auto", "false");
        config.set("include.path", &self.inside.join(sparse::SETTINGS).to_string_lossy());
        support.write("config", config.to_string().as_bytes())?;

        // This file is written once, so that what the agent sets lasts.
        if !folder.has("config")? {
            let mut config = ConfigFile::format_of(&own);
            config.set("include.path", &format!("{SUPPORT_INSIDE}/config"));
            folder.write("config", config.to_string().as_bytes())?;
        }
        Ok(())
    }

    /// Mounts the host's `source`, if it exists, as `name` in the support folder. Returns that path
    /// in the container.
    fn share(&mut self, support: &UntrustedFolder, source: &Path, name: &str) -> Result<PathBuf> {
        let inside = Path::new(SUPPORT_INSIDE).join(name);
        if source.is_dir() {
            support.create_folder(name)?;
            self.mounts.push(Mount::read_only(source, &inside));
        }
        Ok(inside)
    }

    /// Makes a folder in the slot for the worktree's owner, whom the agent runs as.
    fn folder(&self, name: &str) -> Result<UntrustedFolder> {
        let path = self.slot.dir.agent_git_folder().join(name);
        if !path.exists() {
            disk::create_private_dir(&path)?;
            let owner = self.checkout.root.metadata().on("open", &self.checkout.root)?;
            let _ = chown(&path, Some(owner.uid()), Some(owner.gid()));
        }
        Ok(UntrustedFolder::new(path))
    }
}

/// Gives a mirror its configuration and its objects.
fn complete(mirror: Mirror, config: &ConfigFile) -> Result<Mirror> {
    let folder = &mirror.folder;
    folder.write("config", config.to_string().as_bytes())?;
    folder.create_folder("refs")?;
    write_alternates(folder)?;
    Ok(mirror)
}

/// Has git in the container find the objects of the git folder `folder` in the two stores.
fn write_alternates(folder: &UntrustedFolder) -> Result<()> {
    let lines = format!("{SUPPORT_INSIDE}/{HISTORY}\n{SUPPORT_INSIDE}/{STAGED}\n");
    Ok(folder.write("objects/info/alternates", lines.as_bytes())?)
}

/// The worktree's git folder as its `.git` spells it, with no link followed.
fn git_dir_inside(checkout: &Checkout) -> PathBuf {
    let pointer = checkout.pointer().map(|pointer| clean_path(&checkout.root.join(pointer)));
    pointer.unwrap_or_else(|| checkout.git_dir.clone())
}
