//! Deciding which secrets are keys that an agent must not see, and replacing those in text.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::files::{Format, is_private_env_file};
use super::scan::{Found, Opens, scan};
use super::stand_in::stand_in;
use crate::project::secrets::recognize::is_listed;

/// A shorter key may be an ordinary word elsewhere, so it is replaced only after its name.
const SHORTEST_UNMISTAKABLE: usize = 16;
/// The words that give away a value that opens nothing.
pub(super) const PLACEHOLDER_WORDS: &str =
    "changeme dummy example fake mock placeholder sample test your";
/// The words that go with those, as in `fake-api-key`.
const GENERIC_WORDS: &str = "api here key password secret token value";

/// What is known about secrets, apart from the files that they are in.
#[derive(Default)]
pub(super) struct Rules {
    /// What makes this sandbox's stand-ins its own.
    pub(super) seed: String,
    /// The variable of each credential, by its value.
    pub(super) credentials: BTreeMap<String, String>,
    /// The values that `[agent] secrets` gives to the agent.
    pub(super) given: BTreeSet<String>,
    /// Text that the agent can read anyway, such as `.env.example`.
    pub(super) public: String,
    /// The generated secrets, and those of the stack's own servers.
    pub(super) own: BTreeSet<String>,
    /// The keys of earlier runs. No edit of a file makes one the sandbox's own.
    pub(super) known: BTreeSet<String>,
}

impl Rules {
    /// The keys among `found`. One value is judged once, by all that is said of it.
    pub(super) fn keys<'a>(&self, found: impl IntoIterator<Item = &'a Found>) -> Keys {
        let mut by_value = BTreeMap::<&str, Vec<&Found>>::new();
        for each in found {
            by_value.entry(&each.value).or_default().push(each);
        }

        let mut keys = Vec::new();
        for (value, variable) in &self.credentials {
            by_value.remove(value.as_str());
            let stand_in = stand_in(&self.seed, variable, value);
            keys.push(Key { value: value.clone(), names: [String::new()].into(), stand_in });
        }
        for (value, places) in by_value.iter().filter(|(value, at)| self.is_key(value, at)) {
            let names: BTreeSet<_> = places.iter().map(|each| each.name.clone()).collect();
            // The space keeps it apart from a credential of the same name.
            let name = format!("setting {}", names.first().map_or("", String::as_str));
            let stand_in = stand_in(&self.seed, &name, value);
            keys.push(Key { value: (*value).to_owned(), names, stand_in });
        }
        let is_credential = |key: &Key| self.credentials.contains_key(&key.value);
        keys.sort_by_key(|key| (!is_credential(key), Reverse(key.value.len())));
        Keys(keys)
    }

    /// Whether `file` is a private env file, and its `text` has a key by all that is said there.
    pub(super) fn finds_key_in(
        &self,
        file: &Path,
        text: &str,
        own_hosts: &BTreeSet<String>,
    ) -> bool {
        if !is_private_env_file(file) {
            return false;
        }
        let found = scan(file, text, Format::Env, own_hosts);
        let keys = self.keys(&found);
        found.iter().any(|each| keys.has(each))
    }

    fn is_key(&self, value: &str, places: &[&Found]) -> bool {
        let opens = |what| places.iter().any(|each| each.opens == what);
        let is_given = self.given.iter().any(|given| find_word(given, value).is_some());
        if is_given || find_word(&self.public, value).is_some() {
            return false;
        }
        if opens(Opens::Outside) {
            return true;
        }
        let is_harmless = opens(Opens::Sandbox) || is_only_placeholder(value);
        !self.own.contains(value) && (!is_harmless || self.known.contains(value))
    }
}

/// Whether `value` has nothing but words that anyone would make up, so that it hides nothing.
fn is_only_placeholder(value: &str) -> bool {
    let words = || value.split(['-', '_']);
    words().any(|word| is_listed(PLACEHOLDER_WORDS, word))
        && words().all(|word| is_listed(PLACEHOLDER_WORDS, word) || is_listed(GENERIC_WORDS, word))
}

struct Key {
    value: String,
    /// The settings that have it. The empty name stands for any place.
    names: BTreeSet<String>,
    stand_in: String,
}

/// The keys with their stand-ins, in the order in which they are replaced.
pub(super) struct Keys(Vec<Key>);

impl Keys {
    pub(super) fn has(&self, found: &Found) -> bool {
        self.0.iter().any(|key| key.value == found.value)
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|key| &key.value)
    }

    /// The keys that are long enough to be known in any text.
    pub(super) fn unmistakable(&self) -> BTreeSet<String> {
        self.values().filter(|value| value.len() >= SHORTEST_UNMISTAKABLE).cloned().collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `text` would get a stand-in.
    pub(super) fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|key| text.contains(&key.value)) && self.replace_in(text) != text
    }

    /// `text` with a stand-in for each key.
    pub(super) fn replace_in(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for key in &self.0 {
            if key.value.len() >= SHORTEST_UNMISTAKABLE {
                text = text.replace(&key.value, &key.stand_in);
            } else if text.contains(&key.value) {
                text = text.split_inclusive('\n').map(|it| key.replace_after_name(it)).collect();
            }
        }
        text
    }
}

impl Key {
    fn replace_after_name(&self, line: &str) -> String {
        let ends = self.names.iter().filter_map(|name| Some(line.find(name)? + name.len()));
        let (done, mut rest) = line.split_at(ends.min().unwrap_or(line.len()));
        let mut done = done.to_owned();
        while let Some((before, after)) = find_word(rest, &self.value) {
            done.extend([before, &self.stand_in]);
            rest = after;
        }
        done + rest
    }
}

/// What comes before and after the first `word` in `text` that is not part of a longer one.
fn find_word<'a>(text: &'a str, word: &str) -> Option<(&'a str, &'a str)> {
    text.match_indices(word).find_map(|(at, _)| {
        let (before, after) = (text.get(..at)?, text.get(at + word.len()..)?);
        let is_joined =
            before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
        (!is_joined && !word.is_empty()).then_some((before, after))
    })
}
