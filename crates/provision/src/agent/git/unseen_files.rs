//! What the agent's commits mean for the files that it does not see as they are. Its git
//! [leaves those alone](super::sparse), so berth makes the changes that a rebase or a merge brings.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::exchange::{Exchange, HostSide};
use super::folder::UntrustedFolder;
use super::repository::AgentRepository;
use super::{Withheld, lock_git_folders};
use crate::agent::keys::MARK;
use crate::base::disk;
use crate::base::file_error::IoContext;
use crate::base::quote::shell_path;
use crate::git::{CommittedFile, Git};
use crate::model::{Event, Observer, Problem, Result};

impl Exchange<'_> {
    /// Has the worktree's unseen files follow the agent's branch from the commit `old` to `new`. One
    /// that cannot is noted, and tried again at the next move.
    pub(super) fn update_unseen_files(
        &mut self,
        old: &str,
        new: &str,
        host: &HostSide,
    ) -> Result<()> {
        let withheld = Withheld::load(&self.repository.slot)?;
        let Some(checkout) = self.checkout.filter(|_| withheld.needs_sparse_checkout) else {
            return Ok(());
        };
        let mut behind = self.agreed.files_behind.clone();
        for file in
            self.git.changed_files(old, new, None)?.into_iter().filter(|it| withheld.has(it))
        {
            behind.entry(file).or_insert_with(|| old.to_owned());
        }
        if behind.is_empty() {
            return Ok(());
        }

        let deleted_by_agent = self.git.deleted_since(new, &host.tips())?;
        let worktree = &UntrustedFolder::new(checkout.root.clone());
        behind.retain(|file, old| {
            let staged = self.agreed_staged.at(file.as_os_str().as_encoded_bytes());
            let (git, scratch) = (self.git, &self.scratch);
            let unseen = UnseenFile { git, worktree, withheld: &withheld, scratch, file, staged };
            deleted_by_agent.contains(file) || !unseen.follow(old, new).unwrap_or(false)
        });
        self.agreed.files_behind = behind;
        Ok(())
    }

    /// Warns of the stand-ins that the agent has copied into files, and committed since `old`.
    pub(super) fn warn_of_stand_ins(&self, old: &str, new: &str) -> Result<()> {
        for file in self.git.changed_files(old, new, Some(MARK))? {
            let bytes = self.git.file_at(new, &file)?.and_then(|it| it.bytes).unwrap_or_default();
            if String::from_utf8_lossy(&bytes).contains(MARK) {
                let name = shell_path(&file);
                let message = format!("the agent has committed a stand-in for a key, in {name}");
                self.warn(Problem::new(message).hint(format!("see it: git grep {MARK} -- {name}")));
            }
        }
        Ok(())
    }
}

impl AgentRepository {
    /// Hands over to the user the unseen files that have not followed the branch.
    pub(super) fn warn_of_files_behind(&self, observer: Observer<'_>) -> Result<()> {
        let _lock = lock_git_folders(&self.slot)?;
        let mut agreed = self.agreed()?;
        if agreed.files_behind.is_empty() {
            return Ok(());
        }
        for (file, old) in std::mem::take(&mut agreed.files_behind) {
            let name = shell_path(&file);
            let message = format!("the agent's branch has a change to {name} that your files lack");
            let hint = format!("see it: git diff {old:.10} HEAD -- {name}");
            observer(Event::Warning(Problem::new(message).hint(hint)));
        }
        Ok(disk::save(&self.agreed_file(), &agreed)?)
    }
}

struct UnseenFile<'a> {
    git: Git<'a>,
    worktree: &'a UntrustedFolder,
    withheld: &'a Withheld,
    scratch: &'a Path,
    file: &'a Path,
    /// Its entries in the agent's index.
    staged: &'a [String],
}

impl UnseenFile<'_> {
    /// Makes in the file the change between two commits. Returns whether it has that now.
    fn follow(&self, old_commit: &str, new_commit: &str) -> Result<bool> {
        let old = self.git.file_at(old_commit, self.file)?;
        let new = self.git.file_at(new_commit, self.file)?;
        if old == new {
            return Ok(true);
        }
        // After `reset --soft`, the index keeps the old version.
        let is_staged = self.staged.iter().eq(new.iter().map(|it| &it.entry));
        let Some(name) = self.file.to_str().filter(|_| is_staged) else { return Ok(false) };
        let parted = self.git.merge_base(old_commit, new_commit)?;
        let base = parted.map(|commit| self.git.file_at(&commit, self.file)).transpose()?.flatten();
        // After any reset, the file may be the only place that still has the branch's own change.
        if base != old && !self.has_change(new.as_ref(), base.as_ref(), old.as_ref())? {
            return Ok(false);
        }

        // If a hidden path itself came or went, the runs under way would be killed.
        let root = self.worktree.path();
        let is_around = |path| self.file.starts_with(path) && root.join(path).is_dir();
        let is_in_hidden_folder = self.withheld.paths.iter().any(is_around);
        match (old, self.worktree.read(name)?, new) {
            // The user has deleted it, or the host's own sparse checkout leaves it out.
            (Some(_), ..) if disk::is_absent(&root.join(name)) => {}
            (None, None, _) if is_in_hidden_folder => self.git.check_out_new(self.file)?,
            (None, now @ Some(_), Some(new)) if now == new.bytes => {}
            (Some(old), now @ Some(_), None) if is_in_hidden_folder && now == old.bytes => {
                self.worktree.remove(name)?;
            }
            (Some(old), Some(now), Some(new)) => return self.rewrite(name, &old, &now, &new),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Whether `file` has the change from `base` to `changed` in it.
    fn has_change(
        &self,
        file: Option<&CommittedFile>,
        base: Option<&CommittedFile>,
        changed: Option<&CommittedFile>,
    ) -> Result<bool> {
        let [Some(file), Some(base), Some(changed)] =
            [file, base, changed].map(|it| it?.bytes.as_ref())
        else {
            return Ok(false);
        };
        Ok(self.git.merged([file, base, changed], self.scratch)? == *file)
    }

    /// Changes the file in place, from the bytes `now`.
    fn rewrite(
        &self,
        name: &str,
        old: &CommittedFile,
        now: &[u8],
        new: &CommittedFile,
    ) -> Result<bool> {
        let (Some(from), Some(to)) = (&old.bytes, &new.bytes) else { return Ok(false) };
        let bytes = if now == from || now == to {
            to.clone()
        } else if from == to || self.withheld.covered.iter().any(|it| it == self.file) {
            self.git.merged([now, from, to], self.scratch)?
        } else {
            // A merge would let an agent write into a hidden file that is not in git.
            return Ok(false);
        };
        let file = self.worktree.overwrite(name, &bytes)?;

        if old.is_executable() != new.is_executable() {
            let mode = file.metadata().on("open", self.file)?.permissions().mode();
            let mode = if new.is_executable() { mode | (mode & 0o444) >> 2 } else { mode & !0o111 };
            file.set_permissions(Permissions::from_mode(mode)).on("write", self.file)?;
        }
        Ok(true)
    }
}
