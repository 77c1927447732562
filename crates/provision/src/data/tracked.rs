//! The files in a data folder that git does not ignore, such as a `.gitkeep`. They belong to the
//! branch and not to the data, so a copy into the folder must leave them as they were.

use std::fs;
use std::path::{Path, PathBuf};

use runtime::data::Location;

use super::contents::Contents;
use crate::disk;
use crate::error::{IoContext, Problem, Result};
use crate::event::{Event, Observer};
use crate::sandbox::Sandbox;

/// Copies of those files, in the slot's folder until the data is complete.
pub(super) struct Tracked {
    worktree: PathBuf,
    folders: Vec<PathBuf>,
    aside: PathBuf,
}

impl Tracked {
    /// After a kill the worktree may lack the files, so what was set aside before then stays.
    pub(super) fn set_aside(sandbox: &Sandbox, own: &Contents) -> Result<Self> {
        let folders = own.places.values().filter_map(|location| match location {
            Location::Folder(path) => Some(path.clone()),
            _ => None,
        });
        let (worktree, aside) = (sandbox.worktree().to_owned(), sandbox.dir.set_aside_folder());
        let tracked = Self { worktree, folders: folders.collect(), aside };
        if !tracked.folders.is_empty() && !tracked.aside.exists() {
            let draft = tracked.aside.with_extension("draft");
            disk::remove_dir(&draft)?;
            disk::create_private_dir(&draft)?;
            for file in tracked.present()? {
                copy(&tracked.worktree.join(&file), &draft.join(&file))?;
            }
            fs::rename(&draft, &tracked.aside).on("write", &tracked.aside)?;
        }
        Ok(tracked)
    }

    /// Removes those that came with the data, and brings back the branch's own. A service may have
    /// made the folder its own, which is no reason to withhold the data.
    pub(super) fn put_back(self, observer: Observer<'_>) -> Result<()> {
        let walk = walkdir::WalkDir::new(&self.aside).into_iter().flatten();
        let kept: Vec<_> = (walk.filter(|entry| !entry.file_type().is_dir()))
            .filter_map(|entry| Some(entry.path().strip_prefix(&self.aside).ok()?.to_owned()))
            .collect();
        let present = self.present()?;
        let strangers = present.iter().filter(|file| !kept.contains(file));
        let removals = strangers.map(|file| disk::remove_file(&self.worktree.join(file)));
        let mut outcomes: Vec<_> = removals.collect();
        outcomes.extend(kept.iter().map(|file| self.restore(file)));
        for error in outcomes.into_iter().filter_map(Result::err) {
            let hint = "`git status` shows what differs from the branch";
            observer(Event::Warning(Problem::new(error.to_string()).hint(hint)));
        }
        disk::remove_dir(&self.aside)
    }

    fn restore(&self, file: &Path) -> Result<()> {
        let (from, to) = (self.aside.join(file), self.worktree.join(file));
        if to.parent().is_some_and(|folder| crate::paths::resolve(folder) != folder) {
            let message = format!("cannot put {} back: the data has a link there", file.display());
            return Err(Problem::new(message).refused());
        }
        if !to.is_symlink()
            && fs::read(&to).is_ok_and(|now| fs::read(&from).is_ok_and(|was| now == was))
        {
            return Ok(());
        }
        disk::remove_file(&to)?;
        copy(&from, &to)
    }

    /// Relative to the worktree. It does not look into what git ignores.
    fn present(&self) -> Result<Vec<PathBuf>> {
        let (mut files, mut level) = (Vec::new(), Vec::new());
        level.extend(
            self.folders
                .iter()
                .filter_map(|f| Some(f.strip_prefix(&self.worktree).ok()?.to_owned())),
        );
        while !level.is_empty() {
            let ignored = detect::ignored(&self.worktree, &level)?;
            let (folders, others): (Vec<_>, Vec<_>) =
                (level.into_iter()).filter(|path| !ignored.contains(path)).partition(|path| {
                    self.worktree.join(path).symlink_metadata().is_ok_and(|m| m.is_dir())
                });
            files.extend(others);
            level = folders.iter().flat_map(|folder| entries(&self.worktree, folder)).collect();
        }
        Ok(files)
    }
}

/// Whether `folder` holds anything but the branch's files. One that cannot be listed does.
pub(super) fn has_ignored(worktree: &Path, folder: &Path) -> Result<bool> {
    let entries = entries(worktree, folder.strip_prefix(worktree).unwrap_or(folder));
    if entries.is_empty() {
        return Ok(disk::has_entries(folder));
    }
    Ok(!detect::ignored(worktree, entries)?.is_empty())
}

fn entries(worktree: &Path, folder: &Path) -> Vec<PathBuf> {
    let listed = fs::read_dir(worktree.join(folder)).into_iter().flatten().flatten();
    listed.map(|entry| folder.join(entry.file_name())).collect()
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let attempt = || {
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        match from.read_link() {
            Ok(target) => std::os::unix::fs::symlink(target, to),
            Err(_) => fs::copy(from, to).map(drop),
        }
    };
    attempt().on("write", to)
}
