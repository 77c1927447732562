//! Bringing the host's refs and index to the agent's folder, where git may be at work.

use std::collections::BTreeSet;

use super::Withheld;
use super::exchange::{Exchange, HostSide, IndexMarks};
use super::mirror::{copy_index, write_packed_refs};
use super::snapshot::{Snapshot, packed_refs};
use crate::base::digest::digest;
use crate::base::disk;
use crate::git::{Staged, StagedFile, is_object_id};
use crate::model::Result;

impl Exchange<'_> {
    /// Exports what has changed on the host. If git is busy on either side, or the agent's has moved
    /// on since it was read, that is left to the next exchange.
    pub(super) fn export(&mut self, host: &HostSide) -> Result<()> {
        let Some(head) = host.head.as_ref().filter(|_| !host.is_busy || self.is_new()) else {
            return Ok(());
        };
        self.stores.add_history(self.git, self.common_dir(), host.refs.values())?;
        let is_settled = self.is_new() || self.agent.is_settled_on(&self.agreed.own_ref);
        let mut names = self.changed_refs(host, is_settled);
        let moves_head = is_settled && *head != self.agreed.own_ref;
        names.extend(moves_head.then(|| head.clone()));
        let withheld = Withheld::load(&self.repository.slot)?;
        let commit = host.refs.get(head).map(String::as_str);
        let index = if is_settled {
            self.prepare_index(host, commit, &withheld)?
        } else {
            self.mark_agents_index(&withheld)?
        };
        if names.is_empty() && !moves_head && index.is_none() {
            return Ok(());
        }

        let mut locked = BTreeSet::from(["index", "HEAD", "packed-refs"]);
        if self.is_new() {
            locked.clear();
        }
        for name in &names {
            if *name == self.agreed.own_ref || self.folder.open(name)?.is_some() {
                locked.insert(name);
            }
        }
        let locks: Option<Vec<_>> = locked.into_iter().map(|name| self.folder.lock(name)).collect();
        if locks.is_none() || Snapshot::of(self.folder)? != self.agent {
            return Ok(());
        }

        if moves_head {
            // What the agent made of this branch while it was another's lives on in its copy.
            self.agent.refs.remove(head);
            let copy = self.repository.copy_name(head);
            self.agreed.copies.remove(&copy);
        }
        self.export_refs(&names, host)?;
        if let Some((staged, marks)) = index {
            if let Some(checkout) = self.checkout {
                self.repository.write_plain_files(checkout, &withheld, &marks)?;
            }
            self.folder.replace("index", |file| copy_index(&self.host_index(), file).map(drop))?;
            self.agreed_staged = staged;
            self.agreed.index = marks;
        }
        if is_settled {
            let text = host.refs.get("HEAD").cloned().unwrap_or_else(|| format!("ref: {head}"));
            self.folder.write("HEAD", format!("{text}\n").as_bytes())?;
            self.agreed.own_ref.clone_from(head);
        }
        drop(locks);
        self.save()
    }

    /// Turns the copy of the host's index into the agent's, and returns what it then holds. `None` if
    /// the agent's is up to date.
    fn prepare_index(
        &self,
        host: &HostSide,
        commit: Option<&str>,
        withheld: &Withheld,
    ) -> Result<Option<(Staged, IndexMarks)>> {
        let index = self.host_index();
        let git = self.git.with_index(&index);
        let passed_over = git.passed_over()?;
        let mut marks = IndexMarks {
            hidden: withheld.paths.clone(),
            unstaged: Vec::new(),
            passed_over: digest(passed_over.join(&0)),
            has_marks_by_hand: git.has_marks_by_hand(&passed_over)?,
        };
        let is_usable = !self.is_new() && self.agent.index.is_some() && self.has_marks(withheld)?;
        let is_current = |staged: &Staged, marks: &IndexMarks| {
            is_usable && *staged == self.agreed_staged && *marks == self.agreed.index
        };
        if is_current(&host.staged, &marks) {
            return Ok(None);
        }

        let mut files = git.staged_files(commit)?;
        // What the agent has staged itself stays so.
        files.retain(|file| {
            let path = file.path.as_os_str().as_encoded_bytes();
            let is_intended = host.staged.at(path).is_empty() && !file.is_deleted;
            self.is_new() || is_intended || host.staged.at(path) != self.agreed_staged.at(path)
        });
        let files = withheld.among(git, "".as_ref(), files);
        let mut staged = host.staged.clone();
        if !files.is_empty() {
            git.unstage(&files)?;
            staged = self.git.staged_in(&index)?;
            marks.unstaged = StagedFile::new_among(&files);
        }
        if is_current(&staged, &marks) {
            return Ok(None);
        }

        // Otherwise `git commit --all` would delete the hidden files, and commit stand-ins.
        self.git.make_index_portable(&index, &staged.files_in(&withheld.paths))?;
        self.stores.add_staged(self.git, self.common_dir(), &index, commit)?;
        Ok(Some((staged, marks)))
    }

    /// Whether the agent's index still passes over what is withheld. `git sparse-checkout disable`
    /// takes those marks away.
    fn has_marks(&self, withheld: &Withheld) -> Result<bool> {
        let files = self.agreed_staged.files_in(&withheld.paths);
        if files.is_empty() {
            return Ok(true);
        }
        let Some(index) = self.copy_agents_index()? else { return Ok(false) };
        self.git.with_index(&index).skips_all(&files)
    }

    /// As [`Self::prepare_index`], while the agent's index must stay its own, as in a merge. It only
    /// gains the marks of what is newly withheld.
    fn mark_agents_index(&self, withheld: &Withheld) -> Result<Option<(Staged, IndexMarks)>> {
        let old = &self.agreed.index;
        let Some(bytes) = self.agent.index.as_ref().filter(|_| old.hidden != withheld.paths) else {
            return Ok(None);
        };
        // The export takes the agent's next index from this path.
        let index = self.host_index();
        disk::write_private(&index, bytes)?;
        let staged = self.git.staged_in(&index)?;
        self.git.make_index_portable(&index, &staged.files_in(&withheld.paths))?;
        // With no digest, it is made anew once the agent is settled.
        let marks = IndexMarks {
            hidden: withheld.paths.clone(),
            passed_over: String::new(),
            ..old.clone()
        };
        Ok(Some((self.agreed_staged.clone(), marks)))
    }

    /// The refs that have changed on the host. The agent's own waits until the agent is settled.
    fn changed_refs(&self, host: &HostSide, is_settled: bool) -> BTreeSet<String> {
        let agreed = &self.agreed;
        let names = host.refs.keys().chain(agreed.refs.keys());
        let changed = names.filter(|name| host.refs.get(*name) != agreed.refs.get(*name));
        let due =
            changed.filter(|name| is_settled || (**name != agreed.own_ref && *name != "HEAD"));
        due.cloned().collect()
    }

    /// Gives each of `names` the host's value, unless the agent has made that ref its own.
    fn export_refs(&mut self, names: &BTreeSet<String>, host: &HostSide) -> Result<()> {
        let is_untouched = |name: &&String| {
            let agents = self.agent.refs.get(*name);
            agents.is_none()
                || agents == self.agreed.refs.get(*name)
                || name.starts_with("refs/remotes/")
        };
        let untouched = names.iter().filter(|name| *name != "HEAD").filter(is_untouched);
        let untouched: Vec<_> = untouched.collect();

        let mut packed = packed_refs(self.folder)?;
        for name in &untouched {
            match host.refs.get(*name).filter(|value| is_object_id(value)) {
                Some(id) => packed.insert((*name).clone(), id.clone()),
                None => packed.remove(*name),
            };
        }
        write_packed_refs(self.folder, &packed)?;
        for name in untouched {
            match host.refs.get(name).filter(|value| !is_object_id(value)) {
                Some(symbolic) => self.folder.write(name, format!("{symbolic}\n").as_bytes())?,
                None => self.folder.remove(name)?,
            }
        }

        for name in names {
            match host.refs.get(name) {
                Some(value) => self.agreed.refs.insert(name.clone(), value.clone()),
                None => self.agreed.refs.remove(name),
            };
        }
        Ok(())
    }
}
