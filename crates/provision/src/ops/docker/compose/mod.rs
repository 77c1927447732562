//! Decides which project a Compose command means, and aims it at the sandbox if that is the one.
//!
//! The command is read as Compose would read it without the variables that berth has set. The
//! project's name or files then mean the sandbox, in whichever checkout those files are.

mod call;
mod other_project;
mod own_project;

use std::path::{Path, PathBuf};
use std::process::Command;

use detect::MAIN_FILES;

pub(super) use self::call::{ComposeCall, without_sandbox_settings};
use super::checkouts::Checkouts;
use super::on_sandbox_engine;
use super::stacks::Stacks;
use crate::base::environment::Environment;
use crate::model::{Observer, Result};
use crate::ops::compose::{builds_or_starts, stack_with_names};
use crate::project::files::holds_only_the_block;
use crate::state::{Host, Slot, Stack, project_folder, slots_sharing_worktree};

/// A Compose command, and the sandbox that it is held against.
struct Request<'a> {
    call: &'a ComposeCall<'a>,
    host: &'a Host,
    /// The variables without those that berth has set for Compose.
    env: &'a Environment,
    checkouts: &'a Checkouts,
    slot: &'a Slot,
    stack: Stack,
    /// The Compose files that a flag or a variable names.
    files: Vec<PathBuf>,
    observer: Observer<'a>,
}

impl ComposeCall<'_> {
    /// The command that acts on the sandbox. `None` if the call is to run as it is.
    pub(super) async fn for_sandbox(
        &self,
        host: &Host,
        slot: &Slot,
        observer: Observer<'_>,
    ) -> Result<Option<Command>> {
        if !self.has_project() {
            return Ok(None);
        }
        let Some(host) = &on_sandbox_engine(host, &self.engine_flags)? else { return Ok(None) };
        let env = &without_sandbox_settings(host.env(), slot)?;
        let checkouts = &Checkouts::of(host, slot)?;
        let mut files = self.files(env);
        files.retain(|file| *file != slot.dir.override_file());

        let slot = &self.slot_meant(host, slot, checkouts, &files)?;
        let host = &slot.host(host);
        let stack = stack_with_names(host, slot, observer).await?;
        let request = Request { call: self, host, env, checkouts, slot, stack, files, observer };
        if request.means_sandbox().await? {
            Ok(Some(own_project::command(&request).await?))
        } else {
            Ok(None)
        }
    }

    /// `slot`, or the sandbox of another project of its worktree if the call is for that one.
    fn slot_meant(
        &self,
        host: &Host,
        slot: &Slot,
        checkouts: &Checkouts,
        files: &[PathBuf],
    ) -> Result<Slot> {
        let Some(file) = files.first().cloned().or_else(|| self.found_file(checkouts, slot)) else {
            return Ok(slot.clone());
        };
        let file = checkouts.in_worktree(&file).unwrap_or(file);
        let has_file = |slot: &Slot| slot.stack().is_ok_and(|stack| stack.files.contains(&file));
        let mut candidates = [slot.clone()].into_iter().chain(slots_sharing_worktree(host, slot)?);
        Ok(candidates.find(has_file).unwrap_or_else(|| slot.clone()))
    }

    /// The file that Compose would find by itself, unless that is at the top of a checkout or in the
    /// folder of the sandbox's project. There the sandbox is meant, whichever files it is made from.
    fn found_file(&self, checkouts: &Checkouts, slot: &Slot) -> Option<PathBuf> {
        let file_in = |folder: &Path| {
            MAIN_FILES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
        };
        let start = self.start_dir();
        let Some(in_worktree) = checkouts.in_worktree(&start) else {
            return start.ancestors().find_map(file_in);
        };
        let root = slot.worktree();
        let folder = project_folder(root, in_worktree.strip_prefix(root).ok()?)?;
        let is_own = folder.as_os_str().is_empty() || folder == slot.project_folder();
        if is_own { None } else { file_in(&root.join(folder)) }
    }
}

impl Request<'_> {
    /// Whether the call is for the sandbox. It fails if it is not, and must not run as it is.
    async fn means_sandbox(&self) -> Result<bool> {
        let name = self.call.project_name(self.env);
        let mut files = self.files.clone();
        if files.is_empty() {
            files.extend(self.call.found_file(self.checkouts, self.slot));
        }
        let foreign = files.iter().find(|file| !self.is_own_file(file));

        // The usual case needs no engine.
        let written = self.stack.original_names.as_ref().map(|names| names.project.as_str());
        let is_known = |name| name == self.slot.project().as_str() || Some(name) == written;
        if foreign.is_none() && name.is_none_or(is_known) {
            return Ok(true);
        }

        let stacks = Stacks::read(self.host, self.slot, self.observer).await?;
        let is_alias = name.is_some_and(|name| stacks.aliases.contains(name));
        if is_alias && (foreign.is_none() || self.goes_by_name_alone()) {
            return Ok(true);
        }
        match foreign {
            Some(file) => other_project::check_files(self, &stacks, file)?,
            None => other_project::check_name(self, &stacks, name.unwrap_or_default())?,
        }
        Ok(false)
    }

    /// Whether Compose would look for a named project's containers, and use no file.
    fn goes_by_name_alone(&self) -> bool {
        self.files.is_empty() && !builds_or_starts(&self.call.verb())
    }

    /// Whether `file` is one of the sandbox's, in any checkout.
    fn is_own_file(&self, file: &Path) -> bool {
        let file = self.in_worktree(file);
        // A script that adds an override file if there is one finds that of berth's making.
        self.stack.files.contains(&file)
            || (file.starts_with(&self.stack.dir) && holds_only_the_block(&file))
    }

    /// The same place in the worktree, or `path` itself if it is outside the repository.
    fn in_worktree(&self, path: &Path) -> PathBuf {
        self.checkouts.in_worktree(path).unwrap_or_else(|| path.to_owned())
    }
}
