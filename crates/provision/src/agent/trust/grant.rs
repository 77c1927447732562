//! One way in which a project's files reach the host.

use std::collections::BTreeMap;
use std::path::Path;

use detect::Location;

use crate::error::Problem;
use crate::names::digest;

/// Shorter values turn up by chance.
const SHORTEST_MASKED: usize = 4;

/// Access to a path, as a grant's level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Read = 1,
    Write = 2,
}

#[must_use]
pub(super) struct Grant {
    /// What it is, whatever its level and wherever it is written.
    identity: String,
    /// Trust in one level covers those below it.
    pub(super) level: u64,
    /// A sentence of berth's, with names but no values.
    what: String,
    /// The value, into which variables may have gone.
    detail: Option<String>,
    at: Option<Location>,
    /// False for what would take effect only if the host had something that it now lacks.
    pub(super) in_effect: bool,
}

impl Grant {
    pub(super) fn new(what: impl Into<String>) -> Self {
        let what = what.into();
        Self { identity: what.clone(), level: 0, what, detail: None, at: None, in_effect: true }
    }

    /// `who` has `access` to `path`, whose links have been followed.
    pub(super) fn path(who: &str, access: Access, path: &Path, place: &str) -> Self {
        let verb = if access == Access::Write { "writes" } else { "reads" };
        let grant = Self::new(who).showing(path.to_string_lossy());
        grant.ranked(access as u64, format!("{who} {verb} {place}"))
    }

    /// Adds a value that is shown, and that makes it another grant if it changes.
    pub(super) fn showing(self, detail: impl Into<String>) -> Self {
        let detail = detail.into();
        Self { detail: Some(detail.clone()), ..self.depending_on(&detail) }
    }

    /// The same for a value that may hold a secret, and is not shown.
    pub(super) fn depending_on(self, value: &str) -> Self {
        Self { identity: format!("{}\0{value}", self.identity), ..self }
    }

    pub(super) fn ranked(self, level: u64, what: String) -> Self {
        Self { level, what, ..self }
    }

    pub(super) fn at<'a>(self, at: impl Into<Option<&'a Location>>) -> Self {
        Self { at: at.into().cloned(), ..self }
    }

    pub(super) fn only_if(self, in_effect: bool) -> Self {
        Self { in_effect, ..self }
    }

    /// Each `sensitive` value is shown as `${NAME}`.
    pub(super) fn describe(&self, sensitive: &[(String, String)]) -> Problem {
        let mut values: Vec<_> =
            sensitive.iter().filter(|v| v.1.len() >= SHORTEST_MASKED).collect();
        values.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        let mask = |text: String, (name, value): &(String, String)| {
            text.replace(value, &format!("${{{name}}}"))
        };
        let message = match self.detail.clone() {
            Some(detail) => format!("{}: {}", self.what, values.into_iter().fold(detail, mask)),
            None => self.what.clone(),
        };
        // An agent wrote this text, and must not be able to redraw the list that it stands in.
        Problem::new(message.replace(char::is_control, "\u{fffd}")).at(&self.at)
    }
}

/// Grants by a digest of their identity, which is all that is stored of them.
#[derive(Default)]
pub(super) struct Grants(pub(super) BTreeMap<String, Grant>);

impl Grants {
    pub(super) fn add(&mut self, grant: Grant) {
        let id = digest(&grant.identity);
        let weight = |grant: &Grant| (grant.in_effect, grant.level);
        if self.0.get(&id).is_none_or(|known| weight(known) < weight(&grant)) {
            self.0.insert(id, grant);
        }
    }
}
