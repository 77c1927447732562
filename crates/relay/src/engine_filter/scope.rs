//! Which of the engine's objects are the sandbox's, and what they are called on each side.

use serde_json::Value;

use super::engine::Engine;
use super::http::Reply;
use super::labels;
use super::settings::{Names, Settings};

/// One sandbox on the engine.
#[derive(Debug)]
pub(super) struct Scope {
    pub(super) settings: Settings,
    pub(super) engine: Engine,
}

/// A kind of object that belongs to one stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Container,
    Network,
    Volume,
}

/// An object that the sandbox may use.
#[derive(Debug)]
pub(super) struct Found {
    /// Its name on the engine.
    pub(super) name: String,
    /// Whether it is the sandbox's, and not shared.
    pub(super) is_own: bool,
}

impl Kind {
    /// Where an inspected or listed object has its labels, as a JSON pointer.
    pub(super) fn labels_in(self, object: &Value) -> &'static str {
        // In Podman's listings, `Config` is there and null.
        let is_inspected = self == Self::Container && object["Config"].is_object();
        if is_inspected { "/Config/Labels" } else { "/Labels" }
    }

    fn path_of(self, name: &str) -> String {
        match self {
            Self::Container => format!("/containers/{name}/json"),
            Self::Network => format!("/networks/{name}"),
            Self::Volume => format!("/volumes/{name}"),
        }
    }

    /// The engine's answer for an object that it lacks. Clients match on these words.
    fn missing(self, name: &str) -> Reply {
        let message = match self {
            Self::Container => format!("No such container: {name}"),
            Self::Network => format!("network {name} not found"),
            Self::Volume => format!("get {name}: no such volume"),
        };
        Reply::error(404, message)
    }
}

impl Scope {
    /// Whether `labels` are those of one of the sandbox's objects. berth's own do not count.
    pub(super) fn owns(&self, labels: &Value) -> bool {
        let has = |(key, value): (&String, &String)| labels[key] == *value;
        self.settings.labels.iter().all(has) && !labels::are_berths_own(labels)
    }

    /// The inspected or listed `object`, if the sandbox may use it.
    pub(super) fn admit(&self, kind: Kind, object: &Value) -> Option<Found> {
        let name = object["Name"].as_str().unwrap_or_default().trim_start_matches('/');
        let is_own = object.pointer(kind.labels_in(object)).is_some_and(|labels| self.owns(labels));
        let is_built_in = kind == Kind::Network && ["bridge", "host", "none"].contains(&name);
        let is_shared = is_built_in || self.names(kind).shared.contains(name);
        (is_own || is_shared).then(|| Found { name: name.to_owned(), is_own })
    }

    /// The object that a client means by a name, an id or the start of an id.
    pub(super) fn find(&self, kind: Kind, reference: &str) -> Result<Found, Reply> {
        self.try_find(kind, reference)?.ok_or_else(|| kind.missing(reference))
    }

    /// The engine's name for what a client is about to call `name`. That of an existing object is
    /// kept, so that the engine answers as it would in the main stack.
    pub(super) fn name_for_new(&self, kind: Kind, name: &str) -> Result<String, Reply> {
        let name = name.trim_start_matches('/');
        let spellings = self.spellings(kind, name);
        let existing = self.try_find(kind, name)?.filter(|found| spellings.contains(&found.name));
        if let Some(found) = existing {
            return Ok(found.name);
        }

        // The engine hands out a volume that exists, such as one of an undo copy.
        let is_socket = self.settings.sockets.iter().any(|socket| socket.volume == name);
        let is_berths = || self.labels_of(kind, name).is_some_and(|it| labels::are_berths_own(&it));
        if self.is_own_name(name) && !is_socket && is_berths() {
            return Err(Reply::forbidden(&format!("to use berth's own {name}")));
        }
        Ok(self.made_name(name))
    }

    /// Whether the engine's object `name` is one that berth has made for its own work. Once it is
    /// gone only the name can tell: Compose and the filter put no dash after the project's.
    pub(super) fn is_berths_own_or_was(&self, kind: Kind, name: &str) -> bool {
        let rest = name.strip_prefix(&self.settings.project).unwrap_or_default();
        self.labels_of(kind, name).map_or(rest.starts_with('-'), |it| labels::are_berths_own(&it))
    }

    fn labels_of(&self, kind: Kind, name: &str) -> Option<Value> {
        let object = self.engine.inspect(&kind.path_of(name)).ok()??;
        object.pointer(kind.labels_in(&object)).cloned()
    }

    /// Each name that the engine may have for what a client calls `name`, the likeliest first.
    pub(super) fn spellings(&self, kind: Kind, name: &str) -> Vec<String> {
        let Settings { project, main_project, .. } = &self.settings;
        let names = self.names(kind);
        let mut spellings =
            Vec::from_iter(names.shown.get(name).or(names.fixed.get(name)).cloned());
        if !name.starts_with(project) {
            spellings.push(self.made_name(name));
            let rest = name.strip_prefix(main_project).filter(|rest| rest.starts_with(['-', '_']));
            spellings.extend(rest.map(|rest| format!("{project}{rest}")));
        }
        spellings.push(name.to_owned());
        spellings
    }

    /// The name that a client is shown for the engine's `name`.
    pub(super) fn shown_name<'a>(&'a self, kind: Kind, name: &'a str) -> &'a str {
        if let Some((shown, _)) = self.names(kind).shown.iter().find(|(_, own)| *own == name) {
            return shown;
        }
        let made =
            name.strip_prefix(&self.settings.project).and_then(|rest| rest.strip_prefix('.'));
        made.unwrap_or(name)
    }

    /// Whether a name is one that Compose or the filter gives to the sandbox's objects.
    pub(super) fn is_own_name(&self, name: &str) -> bool {
        let rest = name.strip_prefix(&self.settings.project);
        rest.is_some_and(|rest| rest.starts_with(['-', '_', '.']))
    }

    /// The engine's name for something that a client makes. Each stack's may ask for the same one.
    fn made_name(&self, name: &str) -> String {
        if self.is_own_name(name) {
            return name.to_owned();
        }
        format!("{}.{name}", self.settings.project)
    }

    /// What [`find`](Self::find) finds, or `None`.
    pub(super) fn try_find(&self, kind: Kind, reference: &str) -> Result<Option<Found>, Reply> {
        let reference = reference.trim_start_matches('/');
        let is_plain = reference.starts_with(|c: char| c.is_ascii_alphanumeric())
            && reference.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
        if !is_plain {
            return Ok(None);
        }

        let mut spellings = self.spellings(kind, reference);
        // Most requests name a whole id. A short one, such as `db`, may be a name, which wins.
        if is_id(reference) {
            spellings.reverse();
        }
        for spelling in spellings {
            let object = self.engine.inspect(&kind.path_of(&spelling))?;
            if let Some(found) = object.and_then(|object| self.admit(kind, &object)) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn names(&self, kind: Kind) -> &Names {
        match kind {
            Kind::Container => &self.settings.containers,
            Kind::Network => &self.settings.networks,
            Kind::Volume => &self.settings.volumes,
        }
    }
}

/// Whether `text` is a whole id, which is also what an anonymous volume is called.
pub(super) fn is_id(text: &str) -> bool {
    text.len() == 64 && text.chars().all(|c| c.is_ascii_hexdigit())
}
