//! What becomes of each request of the Engine API. One that is not known here is refused.

use std::io::BufRead;

use serde_json::{Value, json};

use super::body::Body;
use super::http::{Reply, Request};
use super::scope::{Kind, Scope};
use super::view::{Document, View};
use super::{create, filters, images, prune};

/// How a request is passed on, besides the edits to its path and query.
#[derive(Debug)]
pub(super) struct Route {
    /// What is sent in place of the client's body.
    pub(super) new_body: Option<Value>,
    pub(super) view: View,
}

impl Route {
    const UNCHANGED: Self = Self { new_body: None, view: View::Unchanged };

    fn showing(document: Document) -> Self {
        Self { new_body: None, view: View::Document(document) }
    }
}

/// Aims `request` at the sandbox, or answers it.
pub(super) fn route(
    scope: &Scope,
    request: &mut Request,
    body: &mut Body<impl BufRead>,
) -> Result<Route, Reply> {
    // A client may put a container's name in the path with its leading slash.
    let path = request.path.replace("%2F", "/");
    let mut parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
    let version = parts.first().is_some_and(|first| is_version(first)).then(|| parts.remove(0));
    let method = request.method.clone();

    let kind = match parts.first() {
        Some(&"containers") => Kind::Container,
        Some(&"networks") => Kind::Network,
        Some(&"volumes") => Kind::Volume,
        _ => return other_route(scope, &parts, request),
    };
    match (kind, method.as_str(), &parts[1..]) {
        (Kind::Container, "GET", ["json"]) | (Kind::Network | Kind::Volume, "GET", []) => {
            let labels = filters::for_listing(scope, Some(kind), request)?;
            Ok(Route::showing(Document::List(kind, labels)))
        }
        (_, "POST", ["create"]) => create_route(scope, kind, request, read_object(body)?),
        (_, "POST", ["prune"]) => Err(prune::prune(scope, kind, version, request)?),
        (_, _, [reference, action @ ..]) => {
            let found = scope.find(kind, reference)?;
            let may_share = method == "GET" || matches!(action, ["connect" | "disconnect"]);
            if !found.is_own && !may_share {
                return Err(Reply::forbidden(&format!("to change the shared {reference}")));
            }
            let aimed = [version.as_slice(), &[parts[0], &found.name], action].concat();
            request.path = format!("/{}", aimed.join("/"));
            object_route(scope, kind, &found.name, action, request, body)
        }
        _ => Err(unknown(request)),
    }
}

/// The route of a request that makes a container, a network or a volume from `spec`.
fn create_route(
    scope: &Scope,
    kind: Kind,
    request: &mut Request,
    mut spec: Value,
) -> Result<Route, Reply> {
    if kind == Kind::Container {
        let name = request.parameter("name");
        create::container(scope, name.as_deref(), &mut spec)?;
        rename(scope, request)?;
    } else {
        create::network_or_volume(scope, kind, &mut spec)?;
    }
    let view =
        if kind == Kind::Volume { View::Document(Document::Object(kind)) } else { View::Unchanged };
    Ok(Route { new_body: Some(spec), view })
}

/// The route of a request for `action` on the object `name`, which the sandbox may use.
fn object_route(
    scope: &Scope,
    kind: Kind,
    name: &str,
    action: &[&str],
    request: &mut Request,
    body: &mut Body<impl BufRead>,
) -> Result<Route, Reply> {
    match (kind, request.method.as_str(), action) {
        (Kind::Container, "GET", ["json"]) | (Kind::Network | Kind::Volume, "GET", []) => {
            return Ok(Route::showing(Document::Object(kind)));
        }
        // Anonymous volumes have no labels, so nothing could find them later.
        (Kind::Container, "DELETE", []) => request.set_parameter("v", "1"),
        (Kind::Container, "POST", ["rename"]) => rename(scope, request)?,
        (Kind::Network, "POST", ["connect" | "disconnect"]) => {
            let mut link = read_object(body)?;
            create::network_link(scope, name, &mut link)?;
            return Ok(Route { new_body: Some(link), view: View::Unchanged });
        }
        _ => {}
    }
    Ok(Route::UNCHANGED)
}

/// The route of a request whose path names no container, network or volume.
fn other_route(scope: &Scope, parts: &[&str], request: &mut Request) -> Result<Route, Reply> {
    match parts {
        ["events"] => {
            let labels = filters::for_listing(scope, None, request)?;
            return Ok(Route { new_body: None, view: View::Events(labels) });
        }
        ["system", "df"] => return Ok(Route::showing(Document::DiskUsage)),
        ["exec", id, _] => {
            let exec = scope.engine.inspect(&format!("/exec/{id}/json"))?.unwrap_or_default();
            let container = exec["ContainerID"].as_str().unwrap_or_default();
            if !scope.try_find(Kind::Container, container)?.is_some_and(|found| found.is_own) {
                return Err(Reply::error(404, format!("No such exec instance: {id}")));
            }
        }
        ["commit"] => {
            let container = request.parameter("container").unwrap_or_default();
            request.set_parameter("container", &scope.find(Kind::Container, &container)?.name);
            images::aim_new_name(&scope.settings, request);
        }
        // Images and the build cache are every stack's, so the sandbox has none to prune.
        ["images" | "build", "prune"] => {
            return Err(Reply { status: 200, body: json!({ "SpaceReclaimed": 0 }) });
        }
        ["build"] => images::aim_build(&scope.settings, request)?,
        ["grpc"] => return Ok(Route { new_body: None, view: View::BuildKit }),
        ["images", rest @ ..] => images::aim(&scope.settings, rest, request)?,
        // Over a `session`, the engine asks the client for a build's files and secrets.
        ["_ping" | "auth" | "info" | "session" | "version"] | ["build" | "distribution", ..] => {}
        ["plugins", ..] if request.method == "GET" => {}
        _ => return Err(unknown(request)),
    }
    Ok(Route::UNCHANGED)
}

/// Makes the `name` that a request gives to a container one of the sandbox's.
fn rename(scope: &Scope, request: &mut Request) -> Result<(), Reply> {
    if let Some(name) = request.parameter("name") {
        request.set_parameter("name", &scope.name_for_new(Kind::Container, &name)?);
    }
    Ok(())
}

fn read_object(body: &mut Body<impl BufRead>) -> Result<Value, Reply> {
    let object = body.json().ok().filter(Value::is_object);
    object.ok_or_else(|| Reply::error(400, "the body is not a JSON object"))
}

/// Whether this first part of a path is like `v1.41`.
fn is_version(part: &str) -> bool {
    part.strip_prefix('v').is_some_and(|rest| rest.chars().all(|c| c.is_ascii_digit() || c == '.'))
}

fn unknown(request: &Request) -> Reply {
    Reply::forbidden(&format!("{} {}", request.method, request.path))
}
