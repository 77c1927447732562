//! Makes the socket that a service takes for the engine's.
//!
//! It lies in a volume that the service mounts over the socket's folder. A mount of the socket
//! alone would go on leading to the old one after the filter has restarted.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::net::UnixListener;

use serde_json::json;

use super::engine::Engine;
use super::http::Reply;
use super::scope::Scope;
use super::settings::Socket;

/// Listens at the socket's path. It has the owner and the mode of the socket that was there, which
/// the service may have changed, or else of the engine's.
pub(super) fn listen(scope: &Scope, socket: &Socket) -> io::Result<UnixListener> {
    let folder = socket.folder();
    if folder.read_dir()?.next().is_none() {
        wait_for_service(&scope.engine, &socket.volume)?;
    }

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

/// Waits until the service's container has been created. The engine then fills the volume with the
/// image's files, but only if it is still empty, and `compose run` starts the filter first.
fn wait_for_service(engine: &Engine, volume: &str) -> Result<(), Reply> {
    let creations = engine.container_events(json!({ "event": ["create"] }), &[])?;
    // Docker lists a container before it has filled its volumes, but inspects it only after that.
    for user in engine.users_of(volume)? {
        if engine.inspect(&format!("/containers/{user}/json"))?.is_some() {
            return Ok(());
        }
    }
    // To inspect it now would wait for its start, and the service would find no socket.
    for creation in creations {
        if engine.users_of(volume)?.iter().any(|user| creation["Actor"]["ID"] == *user) {
            return Ok(());
        }
    }
    Err(io::Error::from(io::ErrorKind::UnexpectedEof).into())
}
