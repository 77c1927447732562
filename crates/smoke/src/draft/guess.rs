//! Guesses from the help of commands what they do, and which manage a resource.

use std::collections::{BTreeMap, BTreeSet};

use toml::Value;

use super::insert::Addition;
use crate::discover::Argument;
use crate::matrix::RESERVED_WORDS;
use crate::pattern::pattern;
use crate::{Category, Leaf, Matrix};

/// First words of commands that are guessed to be `SAFE`.
const READS: &str = "cat check count describe diff doctor find get health help history info inspect \
    list log logs ls ping ps query search show stats status tree validate version view whoami";
/// Words in commands that are guessed to be `DANGEROUS`.
const DESTROYS: &str = "deploy destroy downgrade drop flush login logout migrate nuke prune \
    publish purge reboot release reset restore revoke rollback rotate shutdown truncate uninstall \
    upgrade wipe";

/// The verbs of a resource's commands, each list with the likeliest first.
const CREATES: &str = "create add new";
const REMOVES: &str = "delete remove rm del";
const SHOWS: &str = "get show describe view inspect info";
const LISTS: &str = "list ls";

/// Commands that differ only in their verbs, of which one creates and one removes.
struct Resource<'a> {
    name: String,
    /// The words that its commands share.
    nouns: Vec<String>,
    create: &'a Leaf,
    remove: &'a Leaf,
    show: Option<&'a Leaf>,
    list: Option<&'a Leaf>,
}

/// What to add to `matrix` for the leaves that it lacks, sorted by table.
pub(super) fn guesses(matrix: &Matrix, leaves: &[Leaf]) -> Vec<Addition> {
    let resources = resources(matrix, leaves);
    let covered: BTreeSet<_> =
        resources.values().flat_map(|r| [&r.create.path, &r.remove.path]).collect();
    let is_missing =
        |leaf: &&Leaf| !matrix.entries.contains_key(&leaf.path) && !covered.contains(&leaf.path);
    let mut missing: Vec<_> = leaves.iter().filter(is_missing).collect();
    missing.sort_by_cached_key(|leaf| category(leaf));

    let by_nouns: BTreeMap<_, _> = resources.values().map(|r| (&r.nouns, r)).collect();
    let entries = missing.into_iter().map(|leaf| {
        let category = category(leaf);
        let own = verbs_and_nouns(leaf).find_map(|(_, nouns)| by_nouns.get(&nouns).copied());
        let own = own.and_then(|r| Some((r.id_argument()?, r.name.as_str())));
        let args = arguments(leaf, own, &resources);
        let mut fields = vec![("guess", "true".to_owned())];
        if category != Category::Dangerous && !args.is_empty() {
            fields.push(("args", Value::from(args).to_string()));
        }
        Addition {
            table: category.table(),
            key: Value::from(leaf.path.to_string()).to_string(),
            fields,
            comment: leaf.summary.clone(),
            has_header: false,
        }
    });
    entries.chain(resources.values().map(|resource| resource.addition(&resources))).collect()
}

/// The words of a command's path, with `db:add-user` as three.
fn parts(words: &[String]) -> Vec<String> {
    words.iter().flat_map(|word| word.split(['-', '_', ':'])).map(str::to_lowercase).collect()
}

fn category(leaf: &Leaf) -> Category {
    let words = leaf.path.words();
    let name = &words[words.len().saturating_sub(1)..];
    let is_in = |list: &str, word: &str| list.split_whitespace().any(|listed| listed == word);
    // The verb of `cache:list` comes after its namespace.
    let verb = name.iter().filter_map(|name| name.rsplit(':').next()?.split(['-', '_']).next());
    let has = |list: &str| parts(name).iter().any(|word| is_in(list, word));
    if has(DESTROYS) {
        Category::Dangerous
    } else if verb.map(str::to_lowercase).any(|verb| is_in(READS, &verb))
        || (!has(CREATES) && !has(REMOVES) && describes_a_read(&leaf.summary))
    {
        Category::Safe
    } else {
        Category::WriteSandbox
    }
}

/// Whether a description begins as `Shows the log` does, with no second verb as in `Show or set`.
fn describes_a_read(summary: &str) -> bool {
    let start = pattern!(r"(?i)^(?:describe|display|list|print|show|view)s? (and |or )?");
    start.captures(summary).is_some_and(|found| found.get(1).is_none())
}

/// Each part of a command's path as its verb, with the other parts.
fn verbs_and_nouns(leaf: &Leaf) -> impl Iterator<Item = (String, Vec<String>)> {
    let parts = parts(leaf.path.words());
    (0..parts.len()).rev().map(move |index| {
        let mut nouns = parts.clone();
        (nouns.remove(index), nouns)
    })
}

/// The resources, by name, of which `matrix` has neither the `create` nor the `remove` command.
fn resources<'a>(matrix: &Matrix, leaves: &'a [Leaf]) -> BTreeMap<String, Resource<'a>> {
    let mut families = BTreeMap::<Vec<String>, BTreeMap<String, &Leaf>>::new();
    for leaf in leaves.iter().filter(|leaf| category(leaf) != Category::Dangerous) {
        for (verb, nouns) in verbs_and_nouns(leaf) {
            families.entry(nouns).or_default().insert(verb, leaf);
        }
    }

    let mut resources = BTreeMap::new();
    for (nouns, by_verb) in families {
        let with = |verbs: &str| verbs.split(' ').find_map(|verb| by_verb.get(verb).copied());
        let is_new = |leaf: &&Leaf| !matrix.entries.contains_key(&leaf.path);
        let (Some(create), Some(remove)) =
            (with(CREATES).filter(is_new), with(REMOVES).filter(is_new))
        else {
            continue;
        };
        let is_free = |name: &String| {
            pattern!(r"^[a-z][a-z0-9_]*$").is_match(name)
                && !RESERVED_WORDS.contains(&name.as_str())
                && !matrix.resources.contains_key(name)
                && !matrix.guessed_resources.contains(name)
                && !resources.contains_key(name)
        };
        let short = singular(nouns.last().map_or("item", String::as_str));
        let long = singular(&nouns.join("_"));
        if let Some(name) = [short, long.clone(), long + "_item"].into_iter().find(is_free) {
            let (show, list) = (with(SHOWS), with(LISTS));
            resources.insert(name.clone(), Resource { name, nouns, create, remove, show, list });
        }
    }
    resources
}

fn singular(noun: &str) -> String {
    let noun = pattern!("ies$").replace(noun, "y");
    pattern!("(ss|x|sh)es$|([^aisu])s$").replace(&noun, "$1$2").into_owned()
}

/// The names of the values that a command requires.
fn values(leaf: &Leaf) -> impl DoubleEndedIterator<Item = &str> {
    leaf.required.iter().filter_map(|argument| match argument {
        Argument::Value(name) => Some(name.as_str()),
        Argument::Flag(_) => None,
    })
}

/// The resource that a value such as `ORDER` or `ORDER_ID` stands for.
fn resource_of<'a>(value: &str, resources: &'a BTreeMap<String, Resource<'_>>) -> Option<&'a str> {
    let name = pattern!("_?(ID|NAME)$").replace(value, "").to_lowercase();
    resources.get_key_value(&name).map(|(name, _)| name.as_str())
}

/// A command's required arguments, with a placeholder for each value. `own` gives that of one value.
fn arguments(
    leaf: &Leaf,
    own: Option<(&str, &str)>,
    resources: &BTreeMap<String, Resource<'_>>,
) -> Vec<String> {
    let text = |argument: &Argument| match (argument, own) {
        (Argument::Flag(flag), _) => flag.clone(),
        (Argument::Value(value), Some((name, placeholder))) if value == name => {
            format!("{{{placeholder}}}")
        }
        (Argument::Value(value), _) => {
            format!("{{{}}}", resource_of(value, resources).unwrap_or(value))
        }
    };
    leaf.required.iter().map(text).collect()
}

impl Resource<'_> {
    /// The value by which `remove` is told which one is meant.
    fn id_argument(&self) -> Option<&str> {
        values(self.remove).next_back()
    }

    fn addition(&self, resources: &BTreeMap<String, Resource<'_>>) -> Addition {
        let step = |leaf: &Leaf, own| {
            let words = [vec![leaf.path.to_string()], arguments(leaf, own, resources)].concat();
            Value::from(words).to_string()
        };
        let id = self.id_argument();
        let own_values = || {
            let is_own =
                |value: &&str| resource_of(value, resources).is_none_or(|r| r == self.name);
            values(self.create).filter(is_own)
        };
        let name = own_values().find(|value| Some(*value) == id);
        let name = name.or_else(|| own_values().find(|value| value.contains("NAME")));
        let name = name.or_else(|| own_values().next());

        let mut fields = vec![("guess", "true".to_owned())];
        fields.push(("create", step(self.create, name.map(|name| (name, "name")))));
        if name.is_none() || (name != id && id.is_some_and(|id| id.ends_with("ID"))) {
            fields.push(("id", r#""/id""#.to_owned()));
        }
        if let Some(show) = self.show {
            fields.push(("then", step(show, values(show).next_back().map(|value| (value, "id")))));
        }
        if let Some(list) = self.list.filter(|_| name.is_some()) {
            fields.push(("find", step(list, None)));
        }
        let remove = match id {
            Some(id) => step(self.remove, Some((id, "id"))),
            // Its help may not have been read.
            None => Value::from(vec![self.remove.path.to_string(), "{id}".into()]).to_string(),
        };
        fields.push(("remove", remove));
        let key = self.name.clone();
        Addition { table: "resources", key, fields, comment: String::new(), has_header: true }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_description_decides_where_the_name_says_nothing() {
        for (name, summary, expected) in [
            ("tips", "Show the newest ones.", Category::Safe),
            ("active", "displays which is in use", Category::Safe),
            ("owner", "Show or set the owner", Category::WriteSandbox),
            ("tag", "List, add or drop tags", Category::WriteSandbox),
            ("serve", "Listen on a port", Category::WriteSandbox),
            ("add", "List an item for sale", Category::WriteSandbox),
            ("downgrade", "Show the old version again", Category::Dangerous),
        ] {
            let (path, summary) = (name.parse().unwrap(), summary.into());
            let leaf = Leaf { path, summary, flags: None, required: Vec::new() };
            assert_eq!(category(&leaf), expected, "{name}");
        }
    }
}
