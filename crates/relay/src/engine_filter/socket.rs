//! Makes the socket that a service takes for the engine's.
//!
//! It lies in a volume that the service mounts over the socket's folder. A mount of the socket
//! alone would go on leading to the old one after the filter has restarted.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::net::UnixListener;
use std::thread;
use std::time::{Duration, Instant};

use super::http::Reply;
use super::leftovers;
use super::scope::Scope;
use super::settings::Socket;

/// The pause between two looks for the service's container grows from the first to the second.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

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
    // Podman's events can miss what happens right after they are asked for.
    let began = Instant::now();
    while scope.engine.users_of(volume)?.len() < 2 {
        thread::sleep((began.elapsed() / 200).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
    Ok(())
}
