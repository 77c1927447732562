//! The two kinds of agent container: a workspace's own, and the shared one.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::container_spec::ContainerSpec;
use super::home::{Home, User};
use super::mounts::{Mount, MountTable, Overlays, utf8};
use super::settings::Settings;
use crate::{Engine, Error, Result, blocking};

/// Where a container has its plugin folders.
const PLUGINS: &str = "/plugins";

/// A named workspace: a container of its own, with a home that lasts.
#[derive(Debug, Clone)]
pub struct Workspace {
    name: String,
    settings: Settings,
    worktree: Option<PathBuf>,
    mounts: Vec<Mount>,
    overlays: Overlays,
    plugin_dirs: Vec<PathBuf>,
    image_home: Option<PathBuf>,
}

impl Workspace {
    /// A workspace with no mounts, whose commands run as user 1000.
    ///
    /// `name` begins the names of its objects, so it must be unique on the engine and consist of
    /// letters, digits, `_`, `.` and `-`.
    pub fn new(name: impl Into<String>, settings: Settings) -> Self {
        Self {
            name: name.into(),
            settings,
            worktree: None,
            mounts: Vec::new(),
            overlays: Overlays::default(),
            plugin_dirs: Vec::new(),
            image_home: None,
        }
    }

    /// Mounts this folder writable, at the absolute path that it has on the host, and runs commands
    /// in it. They run as the folder's owner, so that the files they write are the owner's. If that
    /// is root, they run as a root without capabilities.
    #[must_use]
    pub fn worktree(self, path: impl Into<PathBuf>) -> Self {
        Self { worktree: Some(path.into()), ..self }
    }

    /// Adds a mount.
    #[must_use]
    pub fn mount(mut self, mount: Mount) -> Self {
        self.mounts.push(mount);
        self
    }

    /// Makes a file or folder of the host look empty wherever a mount would show it. The path is
    /// absolute, or relative to the worktree. It need not exist.
    ///
    /// If the file appears or goes, or the host replaces it as editors do on saving, the runs then
    /// under way are killed, and no more of their output or traffic passes. It is hidden from the
    /// next.
    #[must_use]
    pub fn hide(mut self, path: impl Into<PathBuf>) -> Self {
        self.overlays.hidden.push(path.into());
        self
    }

    /// Shows the file `substitute` wherever a mount would show the host's `file`, and lets it be
    /// written where that could be. Both are absolute. It lasts as [`hide`](Self::hide) does.
    #[must_use]
    pub fn cover(mut self, file: impl Into<PathBuf>, substitute: impl Into<PathBuf>) -> Self {
        self.overlays.covered.push((file.into(), substitute.into()));
        self
    }

    /// Shows what the container has at `path` at `target` too, with all that is mounted, hidden or
    /// covered in it.
    #[must_use]
    pub fn show_again(mut self, path: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        self.overlays.repeated.push((path.into(), target.into()));
        self
    }

    /// Keeps the image's folder at `target` in sight though a mount lies over it, as a copy that
    /// goes with the container.
    #[must_use]
    pub fn keep_from_image(mut self, target: impl Into<PathBuf>) -> Self {
        self.overlays.from_image.push(target.into());
        self
    }

    /// Gives commands what the image has installed in the home folder `path`, which is `/root` or
    /// lies in `/home`. It becomes a copy of their own that goes with the container, and their home
    /// links to the folders in it.
    #[must_use]
    pub fn image_home(self, path: impl Into<PathBuf>) -> Self {
        Self { image_home: Some(path.into()), ..self }
    }

    /// Mounts a folder read-only under `/plugins`, and lists it in the payload's `plugin_dirs`.
    #[must_use]
    pub fn plugin_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.plugin_dirs.push(path.into());
        self
    }

    /// Describes the workspace's container as the host's files are now.
    pub(super) async fn spec(&self, engine: &Engine) -> Result<ContainerSpec> {
        let mut mounts: Vec<_> =
            self.worktree.iter().map(|dir| Mount::writable(dir, dir)).collect();
        mounts.extend_from_slice(&self.mounts);
        let mut plugin_dirs = Vec::new();
        for (index, source) in self.plugin_dirs.iter().enumerate() {
            // The number keeps two folders of one name apart.
            let name = source.file_name().unwrap_or_default().to_string_lossy();
            let target = format!("{PLUGINS}/{}-{name}", index + 1);
            mounts.push(Mount::read_only(source, &target));
            plugin_dirs.push(target);
        }
        let base = self.worktree.as_deref().unwrap_or(Path::new(""));
        let hidden = self.overlays.hidden.iter().map(|path| base.join(path)).collect();
        let overlays = Overlays { hidden, ..self.overlays.clone() };
        let endpoint = engine.endpoint().clone();
        let mounts =
            blocking::run(move || MountTable::resolve(&mounts, &overlays, &endpoint)).await??;

        Ok(ContainerSpec {
            name: self.name.clone(),
            settings: self.settings.clone(),
            mounts,
            home: Home::Lasting(self.runs_as(engine).await?),
            image_home: self.image_home.as_deref().map(utf8).transpose()?,
            workdir: self.worktree.as_deref().map(utf8).transpose()?,
            plugin_dirs: Some(plugin_dirs),
        })
    }

    /// The user that commands run as.
    async fn runs_as(&self, engine: &Engine) -> Result<User> {
        let Some(worktree) = &self.worktree else { return Ok(User { uid: 1000, gid: 1000 }) };
        // With a rootless engine, the container's root is the host's ordinary user.
        if engine.is_rootless().await? {
            return Ok(User::ROOT);
        }
        let owner = fs::metadata(worktree).map_err(Error::path(worktree))?;
        Ok(User { uid: owner.uid(), gid: owner.gid() })
    }
}

/// One container for many sessions, with nothing of the host in it.
///
/// Each session runs as a user of its own, in a scratch folder that lasts and that no other can
/// read. Sessions share the limits and the network, and can see each other's command lines.
#[derive(Debug, Clone)]
pub struct DefaultContainer {
    name: String,
    settings: Settings,
}

impl DefaultContainer {
    /// A shared container.
    ///
    /// `name` begins the names of its objects, so it must be unique on the engine and consist of
    /// letters, digits, `_`, `.` and `-`.
    pub fn new(name: impl Into<String>, settings: Settings) -> Self {
        Self { name: name.into(), settings }
    }

    pub(super) fn spec(&self) -> ContainerSpec {
        ContainerSpec {
            name: self.name.clone(),
            settings: self.settings.clone(),
            mounts: MountTable::default(),
            home: Home::PerSession,
            image_home: None,
            workdir: None,
            plugin_dirs: None,
        }
    }
}
