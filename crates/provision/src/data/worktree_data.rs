//! Finds the data that lies in a worktree: folders that are mounted on their own, the database
//! files and upload folders among source that a service or a command on the host can write to, the
//! folders there that only a container can read, and what `[sandbox.data] include` names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use detect::{Project, Role, clean_path};
use runtime::data::Location;
use walkdir::{DirEntry, WalkDir};

use super::contents::Contents;
use super::packages::is_tool_folder;
use crate::base::database_file::is_database;
use crate::base::disk::is_unreadable_folder;
use crate::base::environment::Environment;
use crate::base::paths;
use crate::config::Config;
use crate::git::{Git, IGNORE_PROBE};
use crate::model::{Place, Problem, Result};
use crate::state::Stack;

/// Names for probing an upload folder, of which a rule like `*.jpg` may ignore only some files.
const UPLOAD_PROBES: [&str; 4] =
    ["berth-probe.jpg", "berth-probe.mp4", "berth-probe.pdf", "berth-probe.png"];

/// The endings of the paths where web frameworks keep uploads.
const UPLOAD_FOLDERS: [&str; 12] = [
    "attachments",
    "media",
    "media_root",
    "mediafiles",
    "public/system",
    "sites/default/files",
    "storage",
    "storage/app",
    "upload",
    "uploaded_files",
    "uploads",
    "user_uploads",
];

/// A worktree, with the paths in it that a stack can write to. Paths are relative to `root`.
pub(super) struct WorktreeData<'a> {
    pub(super) env: &'a Environment,
    pub(super) root: &'a Path,
    /// The folders that are mounted writable. The root itself is the empty path.
    pub(super) mounts: BTreeSet<PathBuf>,
    pub(super) config: &'a Config,
}

/// The paths in a worktree that `project` mounts writable, relative to its root.
pub(crate) fn writable_mounts(root: &Path, project: &Project) -> BTreeSet<PathBuf> {
    let used = project.host_paths.iter();
    let writable = used.filter(|used| matches!(used.role, Role::Bind { read_only: false, .. }));
    writable.filter_map(|used| used.path.strip_prefix(root).ok()).map(Path::to_owned).collect()
}

/// The value of [`Stack::disposable_folders`]: the data folders that a wanted service mounts
/// writable, less those that `[sandbox.data] exclude` names.
pub(crate) fn disposable_folders(
    root: &Path,
    project: &Project,
    config: &Config,
    stack: &Stack,
) -> BTreeSet<PathBuf> {
    let is_filled = |folder: &Path| {
        project.host_paths.iter().any(|used| {
            matches!(used.role, Role::Bind { read_only: false, .. })
                && used.path == root.join(folder)
                && used.service.as_ref().is_some_and(|service| stack.wanted.contains(service))
        })
    };
    let is_excluded = |folder: &Path| {
        Place::Folder { path: folder.into() }.is_listed_in(&config.sandbox().data.exclude)
    };
    let folders = stack.data_folders.iter();
    folders.filter(|folder| is_filled(folder) && !is_excluded(folder)).cloned().collect()
}

impl WorktreeData<'_> {
    /// The places that exist here, and those of `incoming` that would be data here if they did.
    pub(super) fn places(&self, incoming: &Contents) -> Result<BTreeSet<Place>> {
        let included = self.included()?;

        // A mounted folder that git ignores is data as a whole. Any other one is source code.
        let folders = self.mounts.iter().filter(|path| self.root.join(path).is_dir());
        let below_root = folders.clone().filter(|path| !path.as_os_str().is_empty());
        let mounted = self.ignored(below_root.map(|path| Place::Folder { path: path.clone() }))?;
        let is_source = |path: &&PathBuf| !mounted.iter().any(|place| place.contains_path(path));
        let mut sources: Vec<_> = folders.filter(is_source).map(PathBuf::as_path).collect();
        if self.config.has_host_commands() {
            sources = vec![Path::new("")];
        }

        // What the config names, and what looks like data.
        let mut named: BTreeSet<_> =
            included.iter().filter_map(|path| self.existing(path)).collect();
        let (unreadable, mut likely): (BTreeSet<_>, BTreeSet<_>) = sources
            .iter()
            .flat_map(|path| self.search(path))
            .partition(|it| self.is_unreadable(it));
        // What a container keeps to itself counts as included, unless a part of it is coming in.
        let has_incoming_part = |folder: &Place| {
            let mut others = incoming.places.keys().filter(|place| *place != folder);
            others.any(|place| place.path().is_some_and(|path| folder.contains_path(path)))
        };
        named.extend(unreadable.into_iter().filter(|folder| !has_incoming_part(folder)));
        let databases = self.mounts.iter().filter(|path| is_database(&self.root.join(path)));
        likely.extend(databases.map(|path| Place::File { path: path.clone() }));

        for place in incoming.places.keys() {
            let Some(path) = place.path() else { continue };
            let existing = self.root.join(path).symlink_metadata();
            let is_in_source = sources.iter().any(|source| path.starts_with(source));
            let is_likely = matches!(place, Place::File { .. })
                || is_upload_folder(path)
                || path.ancestors().any(holds_only_uploads);
            let is_private = is_in_source && incoming.private.contains(place);
            match existing {
                Ok(file) if is_private && file.is_dir() => named.insert(place.clone()),
                Err(_) if is_private || included.contains(path) => named.insert(place.clone()),
                Err(_) if is_likely && is_in_source => likely.insert(place.clone()),
                _ => false,
            };
        }

        // Of a folder that is included, whatever git ignores is data, however little that is.
        let (named_folders, named_files): (Vec<_>, Vec<_>) =
            named.into_iter().partition(|place| matches!(place, Place::Folder { .. }));
        let mut all = self.ignored_or_below(likely.into_iter().chain(named_files).collect())?;
        all.extend(mounted);
        all.extend(named_folders);
        Ok(all)
    }

    /// Where the engine finds a place of this worktree. A file is reached through its folder.
    pub(super) fn location(&self, place: &Place) -> Option<Location> {
        let path = self.root.join(place.path()?);
        match place {
            Place::File { .. } => path.parent().map(Location::folder),
            _ => Some(Location::folder(path)),
        }
    }

    /// The entries of `[sandbox.data] include`, read as paths.
    fn included(&self) -> Result<BTreeSet<PathBuf>> {
        let mut included = BTreeSet::new();
        for entry in &self.config.sandbox().data.include {
            let path = clean_path(entry.as_ref());
            if path.as_os_str().is_empty() || !paths::stays_below(&path) || path.starts_with(".git")
            {
                let message = format!("[sandbox.data] cannot include `{entry}`");
                let hint =
                    "name a git-ignored file or folder inside the worktree, such as `./var/state`";
                return Err(Problem::new(message).hint(hint).invalid());
            }
            included.insert(path);
        }
        Ok(included)
    }

    /// The folder or plain file at `path`, if there is one.
    fn existing(&self, path: &Path) -> Option<Place> {
        let kind = self.root.join(path).symlink_metadata().ok()?.file_type();
        let path = path.to_owned();
        if kind.is_dir() {
            return Some(Place::Folder { path });
        }
        kind.is_file().then_some(Place::File { path })
    }

    /// Whether `place` is a folder that only a container can read.
    pub(super) fn is_unreadable(&self, place: &Place) -> bool {
        matches!(place, Place::Folder { path } if is_unreadable_folder(&self.root.join(path)))
    }

    /// What looks like a database file or an upload folder below `source`, ignored or not, and each
    /// folder that cannot be searched for those.
    fn search(&self, source: &Path) -> Vec<Place> {
        let walk = WalkDir::new(self.root.join(source)).min_depth(1).into_iter();
        let skipped: Vec<_> = self.made_by_steps().map(|output| self.root.join(output)).collect();
        let belongs_to_app = |entry: &DirEntry| {
            let path = entry.path();
            !entry.file_type().is_dir()
                || !(skipped.iter().any(|output| output == path) || is_tool_folder(path))
        };
        let mut found = Vec::new();
        for entry in walk.filter_entry(belongs_to_app).flatten() {
            // The engine takes only paths that are text.
            let path = entry.path().strip_prefix(self.root).ok().and_then(Path::to_str);
            let Some(path) = path.map(PathBuf::from) else { continue };
            if entry.file_type().is_dir()
                && (is_upload_folder(&path) || is_unreadable_folder(entry.path()))
            {
                found.push(Place::Folder { path });
            } else if entry.file_type().is_file() && is_database(entry.path()) {
                found.push(Place::File { path });
            }
        }
        found
    }

    /// The outputs of the early steps. Those run while data is copied, and do not touch it.
    fn made_by_steps(&self) -> impl Iterator<Item = PathBuf> {
        let early = self.config.early_steps().flat_map(|step| &step.outputs);
        early.map(|output| clean_path(output))
    }

    /// Those of `candidates` that git ignores, and the ignored folders below the upload folders
    /// that it tracks.
    fn ignored_or_below(&self, mut candidates: Vec<Place>) -> Result<BTreeSet<Place>> {
        let mut found = BTreeSet::new();
        while !candidates.is_empty() {
            found.extend(self.ignored(candidates.iter().cloned())?);
            let tracked = candidates.iter().filter(|place| !found.contains(place));
            candidates = tracked.flat_map(|place| self.upload_subfolders(place)).collect();
        }
        Ok(found)
    }

    /// The folders directly in `place`, if that is an upload folder or lies in one.
    fn upload_subfolders(&self, place: &Place) -> Vec<Place> {
        let Place::Folder { path } = place else { return Vec::new() };
        if !path.ancestors().any(holds_only_uploads) {
            return Vec::new();
        }

        let entries = WalkDir::new(self.root.join(path)).min_depth(1).max_depth(1);
        let mut subfolders = Vec::new();
        for entry in entries.into_iter().flatten() {
            if entry.file_type().is_dir()
                && !is_tool_folder(entry.path())
                && let Some(name) = entry.file_name().to_str()
            {
                subfolders.push(Place::Folder { path: path.join(name) });
            }
        }
        subfolders
    }

    /// Those of `places` that git ignores: a file, or the content of a folder.
    fn ignored(&self, places: impl Iterator<Item = Place>) -> Result<BTreeSet<Place>> {
        let places: Vec<_> = places.collect();
        let all_probes: Vec<_> = places.iter().flat_map(probes).collect();
        let ignored = Git::new(self.env, self.root).ignored_among(&all_probes)?;
        let is_ignored = |place: &Place| probes(place).iter().any(|path| ignored.contains(path));
        Ok(places.into_iter().filter(is_ignored).collect())
    }
}

/// The git-ignored database files anywhere in a worktree, whether or not they count as its data.
pub(crate) fn database_files(
    env: &Environment,
    root: &Path,
    config: &Config,
) -> Result<BTreeSet<Place>> {
    let worktree = WorktreeData { env, root, mounts: BTreeSet::new(), config };
    let found = worktree.search(Path::new("")).into_iter();
    worktree.ignored(found.filter(|place| matches!(place, Place::File { .. })))
}

pub(crate) fn is_upload_folder(path: &Path) -> bool {
    UPLOAD_FOLDERS.iter().any(|ending| path.ends_with(ending))
}

/// Whether this is an upload folder other than `storage`, which is also where frameworks keep logs
/// and caches, and a common name for a module.
fn holds_only_uploads(path: &Path) -> bool {
    is_upload_folder(path) && !path.ends_with("storage")
}

/// The paths to ask git about. `place` is data if git ignores any of them.
fn probes(place: &Place) -> Vec<PathBuf> {
    match place {
        Place::Folder { path } if holds_only_uploads(path) => {
            [IGNORE_PROBE].iter().chain(&UPLOAD_PROBES).map(|name| path.join(name)).collect()
        }
        Place::Folder { path } => vec![path.join(IGNORE_PROBE)],
        _ => place.path().map(Path::to_owned).into_iter().collect(),
    }
}
