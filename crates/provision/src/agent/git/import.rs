//! Bringing the agent's work to the host: its branch, its staged changes, and copies of the rest.

use super::exchange::{Exchange, HostSide};
use super::objects;
use crate::git::{Checkout, Refs, Staged};
use crate::model::{Problem, Result};

/// The refs that git or a fetch makes, and that hold no work.
const NOT_WORK: [&str; 5] =
    ["refs/remotes/", "refs/bisect/", "refs/rewritten/", "refs/prefetch/", "refs/stash"];

impl Exchange<'_> {
    /// Imports the agent's branch and staged changes. Returns whether there was anything new.
    pub(super) fn import_own_work(&mut self, host: &HostSide) -> Result<bool> {
        let own_ref = self.agreed.own_ref.clone();
        let is_settled = self.agent.is_settled_on(&own_ref);
        let old_tip = self.agreed.refs.get(&own_ref).cloned();
        // Halfway through a rebase, a detached `HEAD` is no result yet.
        let new_tip = self.agent.refs.get(&own_ref).cloned();
        let new_tip = new_tip.filter(|id| Some(id) != old_tip.as_ref());
        let new_tip = new_tip.filter(|_| is_settled || own_ref != "HEAD");
        if let Some(tip) = &new_tip {
            self.import_objects(&[tip], host)?;
        }

        // The index goes first. While the user writes a commit's message it is locked, and then
        // nothing moves.
        let change = match (&old_tip, &new_tip) {
            _ if is_settled => self.agents_staged()?.map(|new| (self.agreed_staged.clone(), new)),
            (Some(old), Some(new)) => Some((self.git.staged_at(old)?, self.git.staged_at(new)?)),
            _ => None,
        };
        let change = change.filter(|(old, new)| old != new);
        if let Some((old, new)) = &change {
            self.import_staged(old, new, host)?;
        }

        if let Some(tip) = &new_tip {
            self.move_own_ref(old_tip.as_deref(), tip, host)?;
            if let Some(old) = old_tip.filter(|_| host.head.as_ref() == Some(&own_ref)) {
                self.update_unseen_files(&old, tip, host)?;
                // A partial clone may lack what this reads.
                let _ = self.warn_of_stand_ins(&old, tip);
            }
            self.agreed.refs.insert(own_ref, tip.clone());
        }
        Ok(change.is_some() || new_tip.is_some())
    }

    /// Makes the change from `old` to `new` in the host's index, but for paths changed there too.
    fn import_staged(&mut self, old: &Staged, new: &Staged, host: &HostSide) -> Result<()> {
        let changed = old.changed_in(new);
        let blobs: Vec<_> = changed.iter().flat_map(|path| new.blobs_at(path)).collect();
        self.import_objects(&blobs, host)?;

        let is_same_branch = host.head.as_ref() == Some(&self.agreed.own_ref);
        let differing = changed.iter().filter(|path| host.staged.at(path) != new.at(path));
        let (free, taken): (Vec<&[u8]>, Vec<&[u8]>) =
            differing.partition(|path| is_same_branch && host.staged.at(path) == old.at(path));
        if !free.is_empty() {
            self.git.stage(&free, &host.staged, new)?;
        }
        for path in taken.into_iter().filter(|_| is_same_branch) {
            let name = String::from_utf8_lossy(path);
            let mut problem = Problem::new(format!(
                "both you and the agent staged {name:?}, and the index keeps your version"
            ));
            problem.hint =
                new.blobs_at(path).last().map(|id| format!("the agent's: git show {id}"));
            self.warn(problem);
        }

        for path in changed {
            self.agreed_staged.take_from(new, path);
        }
        Ok(())
    }

    /// Moves the host's branch to `new`. If that would undo something done on the host, the agent's
    /// commits get a ref of their own instead.
    fn move_own_ref(&self, old: Option<&str>, new: &str, host: &HostSide) -> Result<()> {
        let own_ref = &self.agreed.own_ref;
        let now = host.refs.get(own_ref).map(String::as_str);
        let operation = self.checkout.and_then(Checkout::unfinished_operation);
        let is_free = host.head.as_ref() == Some(own_ref) && operation.is_none();
        // After a kill, the host may be at a commit of the agent's that is not on record.
        let is_on_the_way = |now, old| -> Result<bool> {
            Ok(self.git.is_in_history(now, new)? && !self.git.is_in_history(now, old)?)
        };

        match (now, old) {
            _ if is_free && now == old => return self.git.swap_ref(own_ref, now, new),
            (Some(now), _) if self.git.is_in_history(new, now)? => return Ok(()),
            (Some(now), Some(old)) if is_free && is_on_the_way(now, old)? => {
                return self.git.swap_ref(own_ref, Some(now), new);
            }
            _ => {}
        }

        let copy = format!("{}/diverged/{new:.10}", self.repository.copies_prefix());
        self.git.set_ref(&copy, new)?;
        let reason = match operation {
            Some(operation) => format!("a git {operation} is unfinished on the host"),
            None => "the branch changed on the host meanwhile".to_owned(),
        };
        let message = format!("{reason}, so the agent's commits are at {copy}");
        let hint =
            format!("commit their changes, which are in the worktree, or see: git log {copy}");
        self.warn(Problem::new(message).hint(hint));
        Ok(())
    }

    /// Keeps a copy on the host of each stash, tag, other branch and detached commit of the
    /// agent's, so that none exists only in its folder.
    pub(super) fn import_other_refs(&mut self, host: &HostSide) -> Result<()> {
        let wanted = self.wanted_copies(host);
        let old = self.agreed.copies.clone();
        let changed = || wanted.iter().filter(|(name, id)| old.get(*name) != Some(id));
        self.import_objects(&changed().map(|(_, id)| id.as_str()).collect::<Vec<_>>(), host)?;

        for name in old.keys().filter(|name| !wanted.contains_key(*name)) {
            self.git.delete_ref(name)?;
        }
        for (name, id) in changed() {
            self.git.set_ref(name, id)?;
        }
        self.agreed.copies = wanted;
        self.save()
    }

    fn wanted_copies(&self, host: &HostSide) -> Refs {
        let prefix = self.repository.copies_prefix();
        let mut copies = Refs::new();
        for (name, id) in &self.agent.refs {
            let is_known =
                [&self.agreed.refs, &host.refs].iter().any(|refs| refs.get(name) == Some(id));
            if !is_known && !NOT_WORK.iter().any(|start| name.starts_with(start)) {
                copies.insert(self.repository.copy_name(name), id.clone());
            }
        }
        for (kind, id) in &self.agent.unnamed {
            copies.insert(format!("{prefix}/{kind}/{id:.10}"), id.clone());
        }
        copies
    }

    fn import_objects(&self, wanted: &[&str], host: &HostSide) -> Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        let common_dir = self.common_dir();
        let quarantine = self.scratch.join("objects");

        objects::import_lfs_objects(self.folder, common_dir)?;
        objects::fill_quarantine(self.folder, &quarantine)?;
        let bases = [&*common_dir.join("objects"), &self.stores.history, &self.stores.staged];
        self.git.import_objects(&quarantine, &bases, wanted, &host.tips())
    }
}
