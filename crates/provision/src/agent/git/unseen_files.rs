//! What the agent's commits mean for the files that it does not see as they are. Its git
//! [leaves those alone](super::sparse), so berth makes the changes that a rebase or a merge brings.

use std::path::Path;

use super::Withheld;
use super::exchange::{Exchange, HostSide};
use super::folder::UntrustedFolder;
use crate::agent::keys::MARK;
use crate::base::quote::shell_path;
use crate::model::{Problem, Result};

impl Exchange<'_> {
    /// Has the worktree's unseen files follow the agent's branch from the commit `old` to `new`, and
    /// warns of each that does not.
    pub(super) fn update_unseen_files(&self, old: &str, new: &str, host: &HostSide) -> Result<()> {
        let withheld = Withheld::load(&self.repository.slot)?;
        let Some(checkout) = self.checkout.filter(|_| withheld.is_seen_by_git) else {
            return Ok(());
        };
        let mut changed = self.git.changed_files(&format!("{old}..{new}"), None)?;
        changed.retain(|file| withheld.has(file));
        if changed.is_empty() {
            return Ok(());
        }

        let brought = self.git.changed_files(&format!("{old}...{new}"), None).unwrap_or_default();
        let deleted_by_agent = self.git.deleted_since(new, &host.tips())?;
        let worktree = UntrustedFolder::new(checkout.root.clone());
        for file in changed {
            let change = Change {
                old,
                new,
                is_brought: brought.contains(&file) && !deleted_by_agent.contains(&file),
                is_hidden: !withheld.covered.contains(&file),
            };
            if !self.update_file(&worktree, &file, &change).unwrap_or(false) {
                let name = shell_path(&file);
                let message = format!(
                    "the agent's branch has changed or removed {name}, and your file stays as it was"
                );
                self.warn(
                    Problem::new(message)
                        .hint(format!("compare them: git diff {new:.10} {old:.10} -- {name}")),
                );
            }
        }
        Ok(())
    }

    /// Returns whether `file` has the change now.
    fn update_file(
        &self,
        worktree: &UntrustedFolder,
        file: &Path,
        change: &Change,
    ) -> Result<bool> {
        let Some(name) = file.to_str() else { return Ok(false) };
        let old = self.git.checked_out(change.old, file)?;
        let new = self.git.checked_out(change.new, file)?;
        match (old, worktree.read(name)?, new) {
            (_, now, new) if now == new => {}
            // The user has deleted it, or the host's own sparse checkout leaves it out.
            (Some(_), None, _) => {}
            (None, None, _) if self.git.is_sparse()? => {}
            (None, None, _) => self.git.check_out_new(file)?,
            // After a reset, the file may be the only place that still has this work.
            _ if !change.is_brought => return Ok(false),
            (old, now, None) if old == now => worktree.remove(name)?,
            (old, now, Some(new)) if old == now => worktree.overwrite(name, &new)?,
            (Some(old), Some(now), Some(new)) if !change.is_hidden => {
                worktree.overwrite(name, &self.git.merged([&now, &old, &new], &self.scratch)?)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Warns of the stand-ins that the agent has copied into files, and committed since `old`.
    pub(super) fn warn_of_stand_ins(&self, old: &str, new: &str) -> Result<()> {
        for file in self.git.changed_files(&format!("{old}..{new}"), Some(MARK))? {
            let has_one = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(MARK);
            if self.git.checked_out(new, &file)?.is_some_and(has_one) {
                let name = shell_path(&file);
                let message = format!("the agent has committed a stand-in for a key, in {name}");
                self.warn(Problem::new(message).hint(format!("see it: git grep {MARK} -- {name}")));
            }
        }
        Ok(())
    }
}

/// How one file differs between the commits `old` and `new`.
struct Change<'a> {
    old: &'a str,
    new: &'a str,
    /// Whether `new` brings it from elsewhere, and does not just undo or delete.
    is_brought: bool,
    /// Whether the agent may not edit it, so that nothing is merged into the user's edits.
    is_hidden: bool,
}
