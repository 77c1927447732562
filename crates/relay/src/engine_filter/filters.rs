//! The `filters` parameter of listings, events and prunes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::http::{Reply, Request};
use super::images;
use super::labels::{HIDDEN, RELAY};
use super::scope::{Kind, Scope};
use super::settings::Settings;

/// The filters that name an object, which may have another name on the engine.
const NAMING: [(&str, Kind); 3] =
    [("container", Kind::Container), ("network", Kind::Network), ("volume", Kind::Volume)];

/// Each filter's values. An object must match one of them, or for `label` all.
type Filters = BTreeMap<String, Vec<String>>;

/// Aims the filters of a listing of `kind`, or of events, at the sandbox. Those on labels are taken
/// out and returned: the engine cannot apply them to hidden labels.
pub(super) fn for_listing(
    scope: &Scope,
    kind: Option<Kind>,
    request: &mut Request,
) -> Result<Vec<String>, Reply> {
    let mut filters = read(request)?;
    let labels = filters.remove("label").unwrap_or_default();
    // Only this saves the engine work. Shared networks and their like lack the labels.
    if kind == Some(Kind::Container) {
        filters.insert("label".to_owned(), own_labels(scope).collect());
    }

    for (key, kind) in NAMING {
        if let Some(names) = filters.get_mut(key) {
            *names = names.iter().flat_map(|name| scope.spellings(kind, name)).collect();
        }
    }
    if let Some(kind) = kind
        && let Some(patterns) = filters.get_mut("name")
    {
        *patterns = patterns.iter().flat_map(|each| name_patterns(scope, kind, each)).collect();
    }
    write(&filters, request);
    Ok(labels)
}

/// Aims a listing of images by name at the sandbox's own.
pub(super) fn for_images(settings: &Settings, request: &mut Request) -> Result<(), Reply> {
    let mut filters = read(request)?;
    if let Some(names) = filters.get_mut("reference") {
        *names = names.iter().map(|name| images::own(settings, name).to_owned()).collect();
        write(&filters, request);
    }
    Ok(())
}

/// The prune that `request` asks for, limited to the sandbox's objects that have `label`.
pub(super) fn for_prune(scope: &Scope, request: &Request, label: &str) -> Result<Request, Reply> {
    let mut filters = read(request)?;
    if filters.contains_key("label!") {
        return Err(Reply::forbidden("a prune with `label!`"));
    }
    let labels = filters.entry("label".to_owned()).or_default();
    *labels = labels.iter().map(|label| format!("{HIDDEN}{label}")).collect();
    labels.extend(own_labels(scope).chain([label.to_owned()]));
    filters.insert("label!".to_owned(), vec![RELAY.to_owned()]);

    let mut limited = Request::new("POST", &request.path);
    write(&filters, &mut limited);
    Ok(limited)
}

/// The filters on labels of a prune of volumes, and whether it asks for named ones too.
pub(super) fn of_volume_prune(request: &Request) -> Result<(Vec<String>, bool), Reply> {
    let mut filters = read(request)?;
    let [labels, all] = ["label", "all"].map(|key| filters.remove(key).unwrap_or_default());
    match filters.keys().next() {
        Some(key) => Err(Reply::forbidden(&format!("a prune with `{key}`"))),
        None => Ok((labels, all.iter().any(|value| value == "true" || value == "1"))),
    }
}

/// The regular expressions that match, on the engine, the names which `pattern` is meant to.
fn name_patterns(scope: &Scope, kind: Kind, pattern: &str) -> Vec<String> {
    let rest = pattern.trim_start_matches(['^', '/', '?']);
    let name = rest.trim_end_matches('$');
    let start = &pattern[..pattern.len() - rest.len()];
    let end = &rest[name.len()..];
    scope.spellings(kind, name).iter().map(|name| format!("{start}{name}{end}")).collect()
}

fn own_labels(scope: &Scope) -> impl Iterator<Item = String> {
    scope.settings.labels.iter().map(|(key, value)| format!("{key}={value}"))
}

/// Reads both of the engine's forms: `{"label": ["a"]}` and `{"label": {"a": true}}`.
fn read(request: &Request) -> Result<Filters, Reply> {
    let Some(text) = request.parameter("filters") else { return Ok(Filters::new()) };
    let invalid = |_| Reply::error(400, "invalid filter");
    let written: Option<BTreeMap<String, Value>> = serde_json::from_str(&text).map_err(invalid)?;

    let mut filters = Filters::new();
    for (key, values) in written.unwrap_or_default() {
        let values = match values {
            Value::Object(set) => set.into_iter().map(|(value, _)| value).collect(),
            Value::Null => continue,
            list => serde_json::from_value(list).map_err(invalid)?,
        };
        filters.insert(key, values);
    }
    Ok(filters)
}

fn write(filters: &Filters, request: &mut Request) {
    request.set_parameter("filters", &json!(filters).to_string());
}
