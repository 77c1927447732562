//! Keeps third parties' keys from an agent, which gets stand-ins for them in the worktree's
//! git-ignored files and in a service's variables. What opens only the sandbox stays.
//!
//! `files` finds the files and `search` reads them, `entries` and `scan` find the secrets in them,
//! `replace` decides by the `settings` which are keys, `archives` which archives have those, `covers`
//! mounts the result, and `watch` checks during a run, through `changes` and `new_keys`, that no key
//! has come within reach.

mod archives;
mod changes;
mod covers;
mod editors;
mod entries;
mod events;
mod files;
mod new_keys;
mod record;
mod replace;
mod scan;
mod search;
mod servers;
mod settings;
mod source;
mod staged;
mod stand_in;
mod unpack;
mod watch;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use detect::clean_path;

use self::archives::ArchiveSearch;
pub(super) use self::covers::{Covers, carry_back_writes};
use self::editors::editors_copies;
use self::files::Format;
use self::new_keys::{NewKeys, telling_line};
use self::record::KeyRecord;
use self::replace::Keys;
use self::scan::Opens;
use self::search::Search;
use self::source::Source;
pub(super) use self::staged::staged_may_show_keys;
pub(super) use self::stand_in::{MARK, stand_in};
use self::unpack::is_archive;
pub(super) use self::watch::KeyWatch;
use super::git::{Withheld, is_unsettled};
use super::network::service_labels;
use super::workspace::host_path;
use crate::base::paths;
use crate::config::Config;
use crate::git::Checkout;
use crate::model::{NoticeKind, Observer, Result};
use crate::project::files::is_in_package;
use crate::project::secrets::Secrets;
use crate::state::{Host, ObjectKind, Slot, Stack, acquire_lock, has_agent_in};

/// What decides which keys a sandbox's agent must not see.
pub(super) struct KeyInputs {
    pub(super) host: Host,
    pub(super) slot: Slot,
    pub(super) checkout: Checkout,
    pub(super) submodules: Vec<PathBuf>,
    pub(super) config: Arc<Config>,
    pub(super) stack: Stack,
    /// The values of `[sandbox.secrets]`.
    pub(super) secrets: Secrets,
}

impl KeyInputs {
    /// Replaces the keys in `variables`, and writes the agent's versions of the files that have any.
    pub(super) async fn replace_keys(
        self,
        Search { mut sources, mut possible_copies, changes }: Search,
        variables: &mut Secrets,
        observer: Observer<'_>,
    ) -> Result<(Covers, Withheld, KeyWatch)> {
        let Self { host, slot, .. } = &self;
        let _lock = acquire_lock(host, &slot.dir.generated_folder(), "run", observer).await?;
        let earlier = KeyRecord::load(&slot.dir)?;
        let (mut record, own_hosts) = (earlier.clone(), &self.own_hosts());
        let mut elsewhere = self.scan_variables(variables, own_hosts);
        elsewhere.extend(record.found());
        let found = || sources.iter().flat_map(|source| &source.found).chain(&elsewhere);

        let mut rules = self.rules(&sources, &elsewhere, &[], &record);
        let mut keys = rules.keys(found());
        // The engine is asked only if a key may be one of the stack's own passwords after all.
        let is_outside =
            |value: &str| found().any(|it| it.value == value && it.opens == Opens::Outside);
        if self.stack.has_project() && found().any(|it| keys.has(it) && !is_outside(&it.value)) {
            let services = host.engine().await?.service_containers(&service_labels(slot)).await?;
            rules = self.rules(&sources, &elsewhere, &services, &record);
            keys = rules.keys(found());
        }
        rules.given.extend(found().filter(|it| !keys.has(it)).map(|it| it.value.clone()));
        self.warn_of_unused_entries(&sources, &elsewhere, observer);
        possible_copies.extend(record.archives.iter().filter(|it| !self.is_committed(it)).cloned());
        possible_copies.extend(self.edited_copies(&keys)?);
        // Halfway through a rebase, the agent's git tracks files that the host's does not. They hide
        // nothing.
        let is_unsettled = is_unsettled(host, slot);
        let is_checked_out = |file: &Path| is_unsettled && self.is_from_history(file);
        possible_copies.retain(|file| !is_archive(file) || !is_checked_out(file));
        let (archives, others) =
            self.in_sight(possible_copies, &sources).into_iter().partition(|it| is_archive(it));
        sources.extend(self.read_copies(others, &keys));

        let mut replaced = replace_in_variables(variables, &keys);
        let mut covers = Covers::default();
        for source in &sources {
            let is_given = self.lists(&source.relative);
            let text = source.with_stand_ins(&keys, is_given);
            let Some(text) = text.filter(|_| !is_checked_out(&source.relative)) else { continue };
            covers.add(slot, &source.relative, text)?;
            record.files.insert(source.relative.clone(), source.format);
            replaced.insert(describe(source, &keys));
        }
        let search =
            ArchiveSearch { root: &self.checkout.root, rules: &rules, keys: &keys, own_hosts };
        for archive in search.withheld(archives, &mut record) {
            covers.add(slot, &archive, format!("{MARK}\n"))?;
            replaced.insert(archive.display().to_string());
        }

        for found in sources.iter().flat_map(|source| source.with_keys(&keys)) {
            record.keys.entry(found.value.clone()).or_default().insert(found.name.clone());
            // A variable that comes from a file is named with that.
            replaced.remove(&found.name);
        }
        let new = Vec::from_iter(replaced.difference(&record.reported).cloned());
        record.reported.extend(replaced);
        if record != earlier {
            record.save(&slot.dir)?;
        }
        if !new.is_empty() {
            observer(NoticeKind::KeysReplaced { names: new.join(", ") }.into());
        }
        let reserved = self.cover_editors_copies(&mut covers)?;
        rules.known.extend(record.keys.into_keys());
        let new_keys = NewKeys { rules, unmistakable: keys.unmistakable() };
        let covered = Vec::from_iter(covers.versions().map(|(relative, _)| relative.to_owned()));
        let withheld = Withheld {
            paths: covered.iter().cloned().chain(self.hidden_paths()).collect(),
            covered,
            keys: new_keys.unmistakable.iter().map(|key| telling_line(key).to_owned()).collect(),
            ..Withheld::default()
        };
        Ok((covers, withheld, KeyWatch::new(self, reserved, changes, new_keys)))
    }

    /// Withholds what editors have copied of the covered and hidden files. Returns the paths of all
    /// those files and copies, also of the ones that do not exist.
    fn cover_editors_copies(&self, covers: &mut Covers) -> Result<BTreeSet<PathBuf>> {
        let covered = covers.versions().map(|(relative, _)| relative.to_owned());
        let mut paths = BTreeSet::from_iter(covered.chain(self.hidden_paths()));
        for copy in Vec::from_iter(paths.iter().flat_map(|path| editors_copies(path))) {
            let file = self.checkout.root.join(&copy).symlink_metadata();
            if paths.insert(copy.clone()) && file.is_ok_and(|file| file.is_file()) {
                covers.add(&self.slot, &copy, format!("{MARK}\n"))?;
            }
        }
        Ok(paths)
    }

    /// The paths in the worktree that the agent does not see, relative to it.
    fn hidden_paths(&self) -> impl Iterator<Item = PathBuf> {
        let Self { host, slot, checkout, config, .. } = self;
        let listed = config.agent().hide.iter().map(|path| host_path(host, slot, path));
        let real = listed.chain([host.home().to_owned()]).map(|path| paths::resolve(&path));
        real.filter_map(|path| Some(path.strip_prefix(&checkout.root).ok()?.to_owned()))
    }

    /// The names by which the stack's services are reached.
    fn own_hosts(&self) -> BTreeSet<String> {
        let names = self.stack.original_names.iter();
        let containers = names.flat_map(|it| it.replaced(ObjectKind::Container)).map(|it| it.0);
        self.stack.services.iter().chain(containers).cloned().collect()
    }

    /// Whether `[agent] secrets` has this name or path, or a folder above it.
    fn lists(&self, name: &Path) -> bool {
        let mut entries = self.config.agent().secrets.iter();
        entries.any(|entry| name.starts_with(clean_path(entry.get_ref().as_ref())))
    }
}

/// A test of whether an agent that is running now would find keys in a copy of a file, given the
/// original and the copy's path in `worktree`.
pub(crate) fn copy_shows_keys(
    host: &Host,
    worktree: &Path,
) -> Result<impl Fn(&Path, &Path) -> bool + use<>> {
    let has_agent = has_agent_in(host, worktree)?;
    Ok(move |original: &Path, relative: &Path| {
        if !has_agent || is_in_package(relative) {
            return false;
        }
        let format = Format::of(relative).unwrap_or(Format::Other);
        let source = Source::read(original, relative, format, false, &BTreeSet::new());
        source.is_some_and(|source| source.may_hold_keys())
    })
}

/// A variable as a line of an env file.
fn assignment(name: &str, value: &str) -> String {
    format!("{name}={value}")
}

/// Puts in the stand-ins, and returns the names of the variables that got one.
fn replace_in_variables(variables: &mut Secrets, keys: &Keys) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for (name, value) in variables.clone().exposed() {
        let line = keys.replace_in(&assignment(name, value));
        let replaced = line.split_once('=').map_or("", |(_, value)| value);
        if replaced != value {
            variables.insert(name, replaced);
            names.insert(name.to_owned());
        }
    }
    names
}

/// A file with the names of its keys, as in `.env (STRIPE_KEY)`.
fn describe(source: &Source, keys: &Keys) -> String {
    let names: BTreeSet<_> = source.with_keys(keys).map(|found| found.name.as_str()).collect();
    let names = Vec::from_iter(names.into_iter().filter(|name| !name.is_empty()));
    let file = source.relative.display();
    if names.is_empty() { file.to_string() } else { format!("{file} ({})", names.join(", ")) }
}

#[cfg(test)]
mod tests;
