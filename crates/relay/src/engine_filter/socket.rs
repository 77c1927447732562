//! Makes the socket that a service takes for the engine's.
//!
//! It lies in a volume that the service mounts over the socket's folder. A mount of the socket
//! alone would go on leading to the old one after the filter has restarted.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::net::UnixListener;

use serde_json::json;

use super::http::{Reply, Request};
use super::leftovers;
use super::scope::Scope;
use super::settings::Socket;

/// Listens at the socket's path. It has the owner and the mode of the socket that was there, which
/// the service may have changed, or else of the engine's.
pub(super) fn listen(scope: &Scope, socket: &Socket) -> io::Result<UnixListener> {
    let folder = socket.folder();
    if folder.read_dir()?.next().is_none() {
        wait_for_service(scope, &socket.volume)?;
    }
    leftovers::note_image_files(folder)?;

    let model = socket.path.metadata().or_else(|_| scope.settings.engine.metadata())?;
    let unfinished = folder.join(".berth-socket");
    let _ = fs::remove_file(&unfinished);
    let listener = UnixListener::bind(&unfinished)?;
    fs::set_permissions(&unfinished, model.permissions())?;
    // A rootless engine's socket can have a group that no container may name.
    let _ = chown(&unfinished, Some(model.uid()), Some(model.gid()));
    fs::rename(&unfinished, &socket.path)?;
    Ok(listener)
}

/// Waits until a container besides the filter's mounts `volume`. The engine fills the volume with
/// the image's files as it creates that one, but only if it is still empty, and `compose run`
/// starts the filter first.
fn wait_for_service(scope: &Scope, volume: &str) -> Result<(), Reply> {
    let mut creations = Request::new("GET", "/events");
    let filters = json!({ "type": ["container"], "event": ["create"] });
    creations.set_parameter("filters", &filters.to_string());
    let mut creations = BufReader::new(scope.engine.call(creations, None)?).lines();

    while created_users(scope, volume)? < 2 {
        creations.next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))?;
    }
    Ok(())
}

/// How many containers mount `volume`. Docker lists one before it has filled its volumes, but lets
/// it be inspected only after that.
fn created_users(scope: &Scope, volume: &str) -> Result<usize, Reply> {
    let mut count = 0;
    for id in scope.engine.users_of(volume)?.iter().filter_map(|user| user["Id"].as_str()) {
        count += usize::from(scope.engine.inspect(&format!("/containers/{id}/json"))?.is_some());
    }
    Ok(count)
}
