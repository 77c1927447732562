//! Works out the mounts of a workspace's container, so that a command cannot get round a read-only
//! mount or a hidden path.

mod guarded;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use bollard::models::{self, MountTmpfsOptions, MountType, MountVolumeOptions};
use serde::Serialize;

pub(super) use self::guarded::GuardedPaths;
use self::guarded::{Guarded, Identity, identity_of};
use crate::endpoint::Address;
use crate::path::clean;
use crate::{Endpoint, Error, Labels, Result};

/// A file or folder of the host, shown in a workspace's container.
///
/// The source must exist. So must a target that lies inside another mount, as the engine would
/// otherwise create it on the host. The folders above such a target cannot be renamed from inside,
/// so a read-only mount guards its path.
///
/// If the host replaces a guarded file, as git does with its `config`, the guard is gone, and the
/// runs then under way are killed. A read-only folder with writable mounts inside has no such gap.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mount {
    source: PathBuf,
    target: PathBuf,
    writable: bool,
}

impl Mount {
    /// Shows the host's `source` at `target`, for reading. Both are absolute.
    pub fn read_only(source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self { source: source.into(), target: target.into(), writable: false }
    }

    /// Shows the host's `source` at `target`, for reading and writing. Both are absolute.
    pub fn writable(source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self { source: source.into(), target: target.into(), writable: true }
    }
}

/// What changes the view that the mounts give.
#[derive(Debug, Clone, Default)]
pub(super) struct Overlays {
    /// Paths of the container, each with another at which it is shown too.
    pub(super) repeated: Vec<(PathBuf, PathBuf)>,
    /// Files of the host, each with the one that is shown in its place.
    pub(super) covered: Vec<(PathBuf, PathBuf)>,
    /// Paths of the host that look empty.
    pub(super) hidden: Vec<PathBuf>,
    /// Folders of the container that have the image's content.
    pub(super) from_image: Vec<PathBuf>,
}

/// What is mounted at each path of the container.
#[derive(Debug, Default, Serialize)]
#[serde(transparent)]
pub(super) struct MountTable {
    entries: BTreeMap<String, Entry>,
    /// The paths to hide that a mount would show if they existed.
    #[serde(skip)]
    absent: Vec<PathBuf>,
}

/// One mount of the table.
#[derive(Debug, Serialize)]
struct Entry {
    content: Content,
    /// The inode and creation time of the host's file.
    ///
    /// A mount stays with a file, not with its name. Once the host has put another file in its
    /// place, the table must differ, so that a new container is made.
    identity: Identity,
    /// The host's file, if the mount is there to keep commands from it.
    #[serde(skip)]
    guarded: Option<PathBuf>,
}

/// What a mount shows.
#[derive(Debug, PartialEq, Serialize)]
enum Content {
    Host {
        source: String,
        writable: bool,
    },
    EmptyFile,
    EmptyFolder,
    /// A file in place of the one whose identity the entry has. `inode` is its own.
    Substitute {
        source: String,
        writable: bool,
        inode: u64,
    },
    CopyOfImage,
}

impl MountTable {
    /// Checks the `asked` mounts, and adds those that protect them and those of `overlays`. It
    /// reads the file system, and so blocks.
    pub(super) fn resolve(asked: &[Mount], overlays: &Overlays, engine: &Endpoint) -> Result<Self> {
        let mut mounts =
            asked.iter().map(|mount| follow_links(mount, asked)).collect::<Result<Vec<_>>>()?;
        let repeated = overlays.repeated.iter().map(|(path, to)| repeat(path, to, &mounts));
        let repeated = repeated.collect::<Result<Vec<_>>>()?;
        // Of two at one target, the later is the one asked for, and the earlier lies inside another.
        for mount in repeated.into_iter().flatten().rev() {
            if mounts.iter().all(|other| other.target != mount.target) {
                mounts.push(mount);
            }
        }

        let mut table = Self::default();
        for mount in &mounts {
            refuse_socket(mount, engine)?;
            if mounts.iter().any(|other| other.target == mount.target && other != mount) {
                return Err(refusal(mount, "another mount has the same target"));
            }
            let content = Content::Host { source: utf8(&mount.source)?, writable: mount.writable };
            table.insert(&mount.target, &mount.source, content)?;
        }

        for mount in &mounts {
            let Some((outer, inside)) = enclosing(&mount.target, &mounts) else { continue };
            let on_host = outer.source.join(inside);
            if real_path(&on_host)? != on_host {
                return Err(refusal(mount, "its target is reached through a link"));
            }
            table.pin_folders(outer, inside)?;
            let is_guard = outer.writable && !mount.writable && on_host == mount.source;
            if is_guard && let Some(entry) = table.entries.get_mut(&utf8(&mount.target)?) {
                entry.guarded = Some(on_host);
            }
        }

        for (file, substitute) in &overlays.covered {
            table.cover(file, substitute, &mounts)?;
        }
        for path in &overlays.hidden {
            table.hide(path, &mounts)?;
        }
        for target in &overlays.from_image {
            let Some((outer, inside)) = enclosing(target, &mounts) else { continue };
            table.entries.retain(|other, _| !Path::new(other).starts_with(target));
            table.insert(target, &outer.source.join(inside), Content::CopyOfImage)?;
        }
        Ok(table)
    }

    /// The host's paths that are covered, hidden or read-only.
    pub(super) fn guarded_paths(&self) -> GuardedPaths {
        let mounted = self.entries.values().filter_map(|entry| {
            let guarded = match entry.content {
                Content::Host { .. } => Guarded::ReadOnly(entry.identity),
                _ => Guarded::OutOfSight(entry.identity),
            };
            Some((entry.guarded.clone()?, guarded))
        });
        let absent = self.absent.iter().map(|path| (path.clone(), Guarded::Absent));
        GuardedPaths(mounted.chain(absent).collect())
    }

    /// The table as the mounts of a request that creates a container.
    pub(super) fn for_engine(&self, labels: &Labels) -> Vec<models::Mount> {
        let mount = |(target, entry): (&String, &Entry)| {
            let (typ, source, writable) = match &entry.content {
                Content::Host { source, writable }
                | Content::Substitute { source, writable, .. } => {
                    (MountType::BIND, Some(&**source), *writable)
                }
                Content::CopyOfImage => (MountType::VOLUME, None, true),
                Content::EmptyFile => (MountType::BIND, Some("/dev/null"), false),
                Content::EmptyFolder => (MountType::TMPFS, None, false),
            };
            let tmpfs =
                MountTmpfsOptions { size_bytes: Some(4096), mode: Some(0o555), options: None };
            let volume = MountVolumeOptions { labels: Some(labels.to_map()), ..Default::default() };
            models::Mount {
                typ: Some(typ),
                source: source.map(str::to_owned),
                target: Some(target.clone()),
                read_only: Some(!writable),
                tmpfs_options: (typ == MountType::TMPFS).then_some(tmpfs),
                volume_options: (typ == MountType::VOLUME).then_some(volume),
                ..Default::default()
            }
        };
        self.entries.iter().map(mount).collect()
    }

    /// Whether a mount is at the container's `path`, or above it.
    pub(super) fn reaches(&self, path: &Path) -> bool {
        self.entries.keys().any(|target| path.starts_with(target))
    }

    /// Puts `substitute` wherever one of `mounts` shows the host's `file`.
    fn cover(&mut self, file: &Path, substitute: &Path, mounts: &[Mount]) -> Result<()> {
        let real = real_path(file)?;
        let inode = fs::metadata(substitute).map_err(Error::path(substitute))?.ino();
        for (target, mount) in places_of(&real, mounts) {
            let (source, writable) = (utf8(substitute)?, mount.writable);
            self.insert(&target, &real, Content::Substitute { source, writable, inode })?;
            if let Some((outer, inside)) = enclosing(&target, mounts) {
                self.pin_folders(outer, inside)?;
            }
        }
        Ok(())
    }

    /// Covers the host's `path` with an empty file or folder, wherever one of `mounts` shows it.
    fn hide(&mut self, path: &Path, mounts: &[Mount]) -> Result<()> {
        require_absolute(path)?;
        let real = match fs::canonicalize(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let folder = path.ancestors().find_map(|above| fs::canonicalize(above).ok());
                if folder.is_some_and(|folder| !places_of(&folder, mounts).is_empty()) {
                    self.absent.push(path.to_owned());
                }
                return Ok(());
            }
            other => other.map_err(Error::path(path))?,
        };
        for (target, _) in places_of(&real, mounts) {
            let is_already_hidden_by = |(other, entry): (&String, &Entry)| {
                entry.content == Content::EmptyFolder && target.starts_with(other)
            };
            if self.entries.iter().any(is_already_hidden_by) {
                continue;
            }

            self.entries.retain(|other, _| !Path::new(other).starts_with(&target));
            let content = if real.is_dir() { Content::EmptyFolder } else { Content::EmptyFile };
            self.insert(&target, &real, content)?;
            if let Some((outer, inside)) = enclosing(&target, mounts) {
                self.pin_folders(outer, inside)?;
            }
        }
        Ok(())
    }

    /// Mounts each folder between `outer` and the path `inside` it on itself, so that it cannot be
    /// renamed.
    ///
    /// Renaming a folder would carry the mounts in it away, and free their paths.
    fn pin_folders(&mut self, outer: &Mount, inside: &Path) -> Result<()> {
        for folder in inside.ancestors().skip(1).filter(|folder| folder.parent().is_some()) {
            let source = outer.source.join(folder);
            let target = outer.target.join(folder);
            if outer.writable && !self.entries.contains_key(&utf8(&target)?) {
                let content = Content::Host { source: utf8(&source)?, writable: true };
                self.insert(&target, &source, content)?;
            }
        }
        Ok(())
    }

    /// Adds a mount at `target`. `on_host` is the file that it shows or covers.
    fn insert(&mut self, target: &Path, on_host: &Path, content: Content) -> Result<()> {
        let identity = identity_of(on_host).map_err(Error::path(on_host))?;
        let is_guard = !matches!(content, Content::Host { .. } | Content::CopyOfImage);
        let guarded = is_guard.then(|| on_host.to_owned());
        self.entries.insert(utf8(target)?, Entry { content, identity, guarded });
        Ok(())
    }
}

/// Each path of the container at which the host's `real` is shown, with the mount that shows it.
fn places_of<'a>(real: &Path, mounts: &'a [Mount]) -> Vec<(PathBuf, &'a Mount)> {
    let place = |mount: &'a Mount| {
        let target = clean(&mount.target.join(real.strip_prefix(&mount.source).ok()?));
        // A nested mount can show something else at this target.
        let (nearest, inside) = showing(&target, mounts)?;
        (nearest.source.join(inside) == real).then_some((target, nearest))
    };
    mounts.iter().filter_map(place).collect()
}

/// The mounts that show at `target` all that `mounts` show at `path`.
fn repeat(path: &Path, target: &Path, mounts: &[Mount]) -> Result<Vec<Mount>> {
    require_absolute(target)?;
    let Some((outer, inside)) = showing(path, mounts) else {
        return Err(Error::Invalid(format!("{} is not mounted", path.display())));
    };
    let whole =
        Mount { source: clean(&outer.source.join(inside)), target: clean(target), ..*outer };
    if real_path(&whole.source)? != whole.source {
        return Err(refusal(&whole, "it is reached through a link"));
    }
    let inner = mounts.iter().filter_map(|mount| {
        let target = clean(&target.join(mount.target.strip_prefix(path).ok()?));
        Some(Mount { target, ..mount.clone() })
    });
    Ok(inner.chain([whole]).collect())
}

/// The mount at `target` or else the nearest above it, and the path of `target` inside that.
fn showing<'a, 'b>(target: &'b Path, mounts: &'a [Mount]) -> Option<(&'a Mount, &'b Path)> {
    let around = mounts.iter().filter_map(|it| Some((it, target.strip_prefix(&it.target).ok()?)));
    around.min_by_key(|(_, inside)| inside.components().count())
}

/// Returns `mount` with the links in its source resolved.
///
/// An agent can replace anything in a writable mount with a link. One that leads out of that mount
/// is refused, as it would bring something else into the container.
fn follow_links(mount: &Mount, all: &[Mount]) -> Result<Mount> {
    require_absolute(&mount.source)?;
    require_absolute(&mount.target)?;
    if mount.target.components().any(|part| part == Component::ParentDir) {
        return Err(refusal(mount, "its target has `..` in it"));
    }
    let source = real_path(&mount.source)?;
    for outer in all.iter().filter(|outer| outer.writable) {
        let root = real_path(&outer.source)?;
        // Walking down the path, each step that starts inside `root` must end there too.
        let mut at = PathBuf::new();
        for part in mount.source.components() {
            let next = real_path(&at.join(part))?;
            if at.starts_with(&root) && !next.starts_with(&root) && part != Component::ParentDir {
                return Err(refusal(mount, "it is a link that leads out of a writable mount"));
            }
            at = next;
        }
    }
    Ok(Mount { source, target: clean(&mount.target), writable: mount.writable })
}

/// Refuses a mount that holds the engine's socket.
fn refuse_socket(mount: &Mount, engine: &Endpoint) -> Result<()> {
    match &engine.0 {
        Address::Unix(socket) if real_path(Path::new(socket))?.starts_with(&mount.source) => {
            Err(refusal(mount, "that would give the container the engine's socket"))
        }
        _ => Ok(()),
    }
}

/// The nearest mount above `target`, and the path of `target` inside it.
fn enclosing<'a>(target: &'a Path, mounts: &'a [Mount]) -> Option<(&'a Mount, &'a Path)> {
    let (outer, _) = showing(target.parent()?, mounts)?;
    Some((outer, target.strip_prefix(&outer.target).ok()?))
}

fn refusal(mount: &Mount, reason: &str) -> Error {
    let source = mount.source.display();
    let target = mount.target.display();
    Error::Invalid(format!("refusing to mount {source} at {target}: {reason}"))
}

fn require_absolute(path: &Path) -> Result<()> {
    if path.is_absolute() {
        return Ok(());
    }
    Err(Error::Invalid(format!("{} must be an absolute path", path.display())))
}

fn real_path(path: &Path) -> Result<PathBuf> {
    fs::canonicalize(path).map_err(Error::path(path))
}

/// A path as the string that the engine needs.
pub(super) fn utf8(path: &Path) -> Result<String> {
    path.to_str().map(str::to_owned).ok_or_else(|| {
        Error::Invalid(format!("the engine cannot use {}, which is not UTF-8", path.display()))
    })
}

#[cfg(test)]
mod tests;
