//! The `[resources]` table: what is created for cases, and removed after them.

use super::format::{Definitions, Node, TomlKey, TomlTable, TomlValue, one_of, table};
use super::step::with_named_resources;
use super::template::RESERVED_WORDS;
use super::{Locator, Placeholder, Step};
use crate::pattern::pattern;

table! {
    /// Something that is created for the cases that name it, and removed after them.
    pub(crate) struct Resource as "Resource" {
        #[line] line: usize,
        /// The step that makes it. Pass it `{name}`, which is unique to this resource and run.
        create: Step,
        /// Where its id is in the output of `create`. Without this key, the id is `{name}`.
        id: Option<Locator> = None,
        /// A SAFE step, or a list of them, that reads it back once it is created.
        then: Vec<Step> = Vec::new(),
        /// Resources to create first though no placeholder names them.
        needs: Vec<String> = Vec::new(),
        /// A SAFE step that lists it for as long as it exists. It finds one whose `create` was
        /// killed, and catches a `remove` that only claims success.
        find: Option<Step> = None,
        /// Where the id is in one record of that list. The default is the last segment of the
        /// pointer in `id`, or the same regular expression.
        find_id: Option<Locator> = None,
        /// Create one instance for the whole run, instead of a fresh one for each write.
        shared: bool = false,
        /// It is a guess of `berth smoke init`, so it is never created. Delete this key to confirm
        /// it.
        guess: bool = false,
        ..disposal: Disposal,
    }
}

one_of! {
    /// What becomes of a resource after its cases.
    pub(crate) enum Disposal {
        /// The step that deletes it: `["orders.rm", "{id}"]`.
        remove => Remove(Step),
        /// Instead of `remove`: why it cannot be deleted.
        keep => Keep(String),
    } else "given one of `remove` and `keep = \"why it cannot be removed\"`"
}

impl Resource {
    /// Whether it is created with a unique name of its own.
    pub(crate) fn is_named(&self) -> bool {
        self.create.placeholders().any(|placeholder| matches!(placeholder, Placeholder::Name))
    }

    /// Its `create` step, and then its `remove` step if it has one.
    pub(crate) fn writes(&self) -> impl Iterator<Item = &Step> {
        let remove = if let Disposal::Remove(step) = &self.disposal { Some(step) } else { None };
        [&self.create].into_iter().chain(remove)
    }

    /// Its `then` and `find` steps.
    pub(crate) fn reads(&self) -> impl Iterator<Item = &Step> {
        self.then.iter().chain(&self.find)
    }

    /// Fills in what other keys imply: the resources that its placeholders name, and `find_id`.
    pub(super) fn with_implied_values(mut self) -> Self {
        let placeholders = self.writes().chain(self.reads()).flat_map(Step::placeholders);
        self.needs = with_named_resources(self.needs.clone(), placeholders);
        if self.find_id.is_none() {
            // A listing's records are not wrapped, as the output of `create` may be.
            self.find_id = self.id.as_ref().map(Locator::last_segment);
        }
        self
    }
}

/// A key of `[resources]`: one word that means nothing else in a placeholder.
#[derive(Clone, Debug)]
pub(super) struct ResourceName(pub(super) String);

impl TomlKey for ResourceName {
    fn from_key(node: Node<'_>, name: &str) -> Option<Self> {
        if RESERVED_WORDS.contains(&name) || !pattern!(r"^[A-Za-z_][\w-]*$").is_match(name) {
            let rule = format!("use one word, other than {}", RESERVED_WORDS.join(", "));
            return node.reject(format!("a resource cannot be called `{name}`; {rule}"));
        }
        Some(Self(name.to_owned()))
    }
}
