//! Deciding whether a file that has changed during a run shows the agent a key.
//!
//! Nothing tells whether the host or the agent wrote a file. So a secret counts, unless the agent had
//! it before or it is plainly made up.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::KeyInputs;
use super::files::{Format, is_output};
use super::replace::{PLACEHOLDER_WORDS, Rules};
use super::scan::{Found, Opens};
use super::source::{Source, small_file};
use super::unpack::{is_archive, unpack};
use crate::git::Git;
use crate::project::secrets::recognize::{has_token, is_listed};

/// How many bytes of a changed archive are unpacked. The run's output waits meanwhile.
const MOST_UNPACKED: u64 = 16 << 20;

/// What the search before the run found, by which changed files are judged.
pub(super) struct NewKeys {
    /// Its `given` has all the secrets that the agent is known to have.
    pub(super) rules: Rules,
    /// The values with stand-ins that cannot be taken for other text.
    pub(super) unmistakable: BTreeSet<String>,
}

impl NewKeys {
    /// The first of `files` that shows a key. `known` is text that the agent had before.
    pub(super) fn first_among<'a>(
        &mut self,
        inputs: &KeyInputs,
        files: impl IntoIterator<Item = &'a PathBuf>,
        known: &[u8],
    ) -> Option<&'a PathBuf> {
        let candidates = LazyCell::new(|| inputs.candidates());
        // What is gone by now, or cannot be asked about, counts.
        let is_searched = |file: &Path| {
            candidates.as_ref().map_or(true, |all| all.files.contains_key(file))
                || !inputs.checkout.root.join(file).exists()
        };
        let mut files = files.into_iter().filter(|file| !inputs.lists(file));
        files.find(|file| {
            let mut keys = keys_in(&inputs.checkout.root.join(file), &self.unmistakable);
            match self.search(inputs, file) {
                Some(found) if found.is_empty() || !is_searched(file) => {}
                Some(found) => keys.extend(found),
                None if is_searched(file) => return true,
                None => {}
            }
            keys.iter().any(|key| !self.agent_has(inputs, key, known))
                && !inputs.is_from_history(file)
        })
    }

    /// The keys that a search before a run would find in `file`, if git ignores it. `None` if it
    /// would be withheld whole.
    fn search(&self, inputs: &KeyInputs, file: &Path) -> Option<Vec<String>> {
        let path = inputs.checkout.root.join(file);
        let format = inputs.stack.inputs.contains_key(&path).then(|| Format::of_input(file));
        let read = |format| Source::read(&path, file, format, false, &inputs.own_hosts());
        let Some(source) = format.or(Format::of(file)).and_then(read) else {
            return Some(Vec::new());
        };
        if !source.is_searchable() {
            return is_output(file).then(Vec::new);
        }
        let is_made_up = |key: &Found| {
            !self.rules.known.contains(&key.value)
                && (is_placeholder(&key.value) || (key.opens != Opens::Outside && is_output(file)))
        };
        let keys = self.rules.keys(&source.found);
        let real = source.with_keys(&keys).filter(|key| !is_made_up(key));
        Some(real.map(|key| key.value.clone()).collect())
    }

    /// Whether the agent had `key` before the change, as far as that can be shown.
    fn agent_has(&mut self, inputs: &KeyInputs, key: &str, known: &[u8]) -> bool {
        let part = telling_line(key);
        let has_it = self.rules.given.contains(key)
            || memmem::find(known, part.as_bytes()).is_some()
            || Git::new(inputs.host.env(), &inputs.checkout.root).head_contains(part);
        if has_it {
            self.rules.given.insert(key.to_owned());
        }
        has_it
    }
}

/// The line by which a key is known. Of a private key, the middle is what no other has.
pub(super) fn telling_line(key: &str) -> &str {
    let lines = Vec::from_iter(key.lines());
    let line = lines.get(lines.len() / 2).copied().filter(|line| line.len() > 32);
    line.or(lines.into_iter().max_by_key(|it| (!it.starts_with('-'), it.len()))).unwrap_or(key)
}

/// Those of `keys` that the file at `path` has, whatever its format.
pub(super) fn keys_in(path: &Path, keys: &BTreeSet<String>) -> Vec<String> {
    if keys.is_empty() {
        return Vec::new();
    }
    let mut found = Vec::new();
    let mut search = |bytes: &[u8]| {
        let has = |key: &&String| memmem::find(bytes, key.as_bytes()).is_some();
        found.extend(keys.iter().filter(has).cloned());
    };
    if is_archive(path) {
        unpack(path, MOST_UNPACKED, &mut |_, bytes| search(bytes));
    } else {
        search(&small_file(path).unwrap_or_default());
    }
    found
}

fn is_placeholder(value: &str) -> bool {
    let mut words = value.split(|c: char| !c.is_alphabetic());
    !has_token(value) && words.any(|word| is_listed(PLACEHOLDER_WORDS, word))
}
