//! `env`: what must change in the caller's variables for programs to reach a sandbox. `shell` and
//! `exec --host` make the same changes.

use std::collections::BTreeMap;

use crate::config::is_variable_name;
use crate::isolate::{AddressRewriter, ChangedVariable, is_plain_address};
use crate::model::Result;
use crate::project::secrets::Secrets;
use crate::project::variables::{Reveal, slot_variables, stale_variables};
use crate::state::{Host, Slot};

/// The changes that aim the caller's environment at a sandbox.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EnvChanges {
    /// The variables to remove.
    pub unset: Vec<String>,
    /// The sandbox's own variables, and the caller's that hold a moved address.
    pub set: BTreeMap<String, String>,
    /// The edits of variables whose values may hold a secret, to be made in order. There are none
    /// with [`Reveal::Secrets`], which sets those too.
    pub replace: Vec<Replacement>,
}

/// An edit of one variable that does not show the rest of its value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replacement {
    /// The variable.
    pub name: String,
    /// The text whose first occurrence is replaced.
    pub from: String,
    /// What takes its place.
    pub to: String,
}

pub(crate) fn env_changes(host: &Host, slot: &Slot, reveal: Reveal) -> Result<EnvChanges> {
    let mut changes = EnvChanges {
        unset: stale_variables(host, slot)?,
        set: slot_variables(slot, reveal)?,
        replace: Vec::new(),
    };
    if host.is_aimed_elsewhere()
        && let Ok(endpoint) = host.endpoint()
    {
        let selected = host.as_selected();
        for (name, value) in endpoint.variables() {
            match value {
                Some(value) => drop(changes.set.insert(name.to_owned(), value)),
                None if selected.env().get(name).is_some() => changes.unset.push(name.to_owned()),
                None => {}
            }
        }
    }
    let exported = host.env().pairs().filter(|(name, _)| is_variable_name(name));
    let own = changes.set.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let addresses = AddressRewriter::of_slot(slot)?.also_from_others(host, slot)?;
    let changed = addresses.in_exported(exported.chain(own));

    let secrets = Secrets::stored(&slot.dir)?;
    for (name, variable) in changed {
        let may_be_shown = reveal == Reveal::Secrets
            || changes.set.contains_key(&name)
            || (is_plain_address(&variable.value) && secrets.get(&name).is_none());
        if may_be_shown {
            changes.set.insert(name, variable.value);
        } else if let Some(edits) = replacements(host, &name, &variable) {
            changes.replace.extend(edits);
        } else {
            changes.unset.push(name);
        }
    }
    Ok(changes)
}

/// The edits that give an exported variable its new value. `None` if the text of one comes earlier
/// in the value too, so that the wrong place would be edited.
fn replacements(host: &Host, name: &str, variable: &ChangedVariable) -> Option<Vec<Replacement>> {
    let old = host.env().get(name)?;
    let mut edited = old.to_owned();
    let mut edits = Vec::new();
    for (span, text) in &variable.replaced {
        // The marks around an address tell `@localhost/` from `localhost:10020`.
        let mark = |c: Option<char>| String::from_iter(c.filter(|c| "@/,;? ".contains(*c)));
        let before = mark(old[..span.start].chars().next_back());
        let after = mark(old[span.end..].chars().next());
        let from = format!("{before}{}{after}", &old[span.clone()]);
        let to = format!("{before}{text}{after}");
        edited = edited.replacen(&from, &to, 1);
        edits.push(Replacement { name: name.to_owned(), from, to });
    }
    (edited == variable.value).then_some(edits)
}
