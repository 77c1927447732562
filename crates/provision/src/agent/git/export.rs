//! Bringing the host's refs and index to the agent's folder, where git may be at work.

use std::collections::BTreeSet;

use super::exchange::{Exchange, HostSide};
use super::mirror::{copy_index, write_packed_refs};
use super::snapshot::{Snapshot, packed_refs};
use crate::git::is_object_id;
use crate::model::Result;

impl Exchange<'_> {
    /// Exports what has changed on the host. If git is busy on either side, or the agent's has moved
    /// on since it was read, that is left to the next exchange.
    pub(super) fn export(&mut self, host: &HostSide) -> Result<()> {
        let Some(head) = host.head.as_ref().filter(|_| !host.is_busy || self.is_new()) else {
            return Ok(());
        };
        let is_settled = self.is_new() || self.agent.is_settled_on(&self.agreed.own_ref);
        let mut names = self.changed_refs(host, is_settled);
        let moves_head = is_settled && *head != self.agreed.own_ref;
        names.extend(moves_head.then(|| head.clone()));
        let hidden = self.repository.hidden()?;
        let is_index_stale = host.staged != self.agreed_staged || hidden != self.agreed.hidden;
        let needs_index =
            is_settled && (self.is_new() || self.agent.index.is_none() || is_index_stale);
        if names.is_empty() && !moves_head && !needs_index {
            return Ok(());
        }
        if needs_index {
            // Otherwise `git commit --all` would delete the hidden files.
            let skipped = host.staged.files_in(&hidden);
            self.git.make_index_portable(&self.host_index(), &skipped)?;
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
        if needs_index {
            self.folder.replace("index", |file| copy_index(&self.host_index(), file))?;
            self.agreed_staged = host.staged.clone();
            self.agreed.hidden = hidden;
        }
        if is_settled {
            let text = host.refs.get("HEAD").cloned().unwrap_or_else(|| format!("ref: {head}"));
            self.folder.write("HEAD", format!("{text}\n").as_bytes())?;
            self.agreed.own_ref.clone_from(head);
        }
        drop(locks);
        self.save()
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
