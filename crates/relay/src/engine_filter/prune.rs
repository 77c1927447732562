//! Prunes the sandbox's objects, and none of berth's own.
//!
//! The engine can leave out only one label, and berth's objects have several. So it is asked twice,
//! for what Compose has made and for what a client has. Volumes are removed one by one instead, as
//! Podman prunes each that meets any one kind of filter.

use serde_json::{Value, json};

use super::filters;
use super::http::{Reply, Request};
use super::labels::{self, MASKS};
use super::scope::{Kind, Scope};

/// The label by which the engine tells an anonymous volume.
const ANONYMOUS: &str = "com.docker.volume.anonymous";
/// The first version of the API, after `v1.`, in which a prune spares named volumes unless asked.
const SPARES_NAMED_VOLUMES: u32 = 42;

/// Carries out `request`, which names the API's `version` or none, and returns the answer to it.
pub(super) fn prune(
    scope: &Scope,
    kind: Kind,
    version: Option<&str>,
    request: &Request,
) -> Result<Reply, Reply> {
    let made_by_compose = match kind {
        Kind::Container => "com.docker.compose.config-hash",
        Kind::Network => "com.docker.compose.network",
        Kind::Volume => return prune_volumes(scope, version, request),
    };
    let prune_with = |label| -> Result<Value, Reply> {
        let limited = filters::for_prune(scope, request, label)?;
        Ok(scope.engine.call(limited, None)?.json()?)
    };

    let mut body = prune_with(made_by_compose)?;
    let more = prune_with(MASKS)?;
    for (key, total) in body.as_object_mut().into_iter().flatten() {
        if let Some(bytes) = total.as_u64() {
            *total = bytes.saturating_add(more[key].as_u64().unwrap_or_default()).into();
            continue;
        }
        let deleted = [&*total, &more[key]].into_iter().filter_map(Value::as_array).flatten();
        *total = deleted.filter_map(Value::as_str).map(|it| scope.shown_name(kind, it)).collect();
    }
    Ok(Reply { status: 200, body })
}

fn prune_volumes(scope: &Scope, version: Option<&str>, request: &Request) -> Result<Reply, Reply> {
    let (wanted, is_for_all) = filters::of_volume_prune(request)?;
    let minor = version.and_then(|it| it.strip_prefix("v1.")?.parse::<u32>().ok());
    let takes_named = is_for_all || minor.is_some_and(|minor| minor < SPARES_NAMED_VOLUMES);

    let mut listing = scope.engine.call(Request::new("GET", "/volumes"), None)?.json()?;
    let mut deleted = Vec::new();
    for volume in listing["Volumes"].as_array_mut().into_iter().flatten() {
        let mut labels = volume["Labels"].take();
        let is_own = scope.owns(&labels) && (takes_named || labels.get(ANONYMOUS).is_some());
        labels::reveal(&scope.settings, &mut labels);
        if is_own
            && wanted.iter().all(|filter| labels::meet(&scope.settings, &labels, filter))
            && let Some(name) = volume["Name"].as_str()
            // The engine refuses to remove one that a container has.
            && scope.engine.call(Request::new("DELETE", &format!("/volumes/{name}")), None).is_ok()
        {
            deleted.push(scope.shown_name(Kind::Volume, name));
        }
    }
    Ok(Reply { status: 200, body: json!({ "VolumesDeleted": deleted, "SpaceReclaimed": 0 }) })
}
