//! Deletes what a service has left in the folder of its socket, such as pid files and locks.
//!
//! The folder is a volume, and so outlives the container whose own it would have been.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::json;

use super::http::Reply;
use super::scope::Scope;
use super::settings::Socket;

/// The file in the folder that lists what the service's image put there.
const IMAGE_FILES: &str = ".berth-image-files";

/// Clears the folders now, and whenever a container ends or goes, until the engine hangs up.
pub(super) fn keep_clearing(scope: &Scope) -> Result<(), Reply> {
    // `remove` is Podman's word for `destroy`.
    let filters = json!({ "event": ["die", "destroy", "remove"] });
    let endings = scope.engine.container_events(filters, &[])?;
    for socket in &scope.settings.sockets {
        note_image_files(scope, socket)?;
        clear(scope, socket);
    }
    for _ in endings.filter(|ending| scope.owns(&ending["Actor"]["Attributes"])) {
        for socket in &scope.settings.sockets {
            clear(scope, socket);
        }
    }
    Ok(())
}

/// Lists, once, what the engine has put in the socket's folder. The service may be running by now,
/// and its own files are younger than its container.
fn note_image_files(scope: &Scope, socket: &Socket) -> Result<(), Reply> {
    let list = socket.folder().join(IMAGE_FILES);
    if list.exists() {
        return Ok(());
    }
    let mut paths = paths_below(socket.folder());
    if let Some(filled) = first_creation(scope, socket) {
        // Podman fills a volume only at the start, but a copy keeps the time of its last change.
        let made = |file: Metadata| Some(file.created().ok()?.min(file.modified().ok()?));
        paths.retain(|path| {
            path.symlink_metadata().ok().and_then(made).is_none_or(|at| at <= filled)
        });
    }
    let paths = Vec::from_iter(paths.iter().map(|path| path.to_string_lossy()));
    Ok(fs::write(list, json!(paths).to_string())?)
}

/// When the engine finished creating the first of the service's containers, if it remembers that. A
/// container's own `Created` is from before its volumes were filled.
fn first_creation(scope: &Scope, socket: &Socket) -> Option<SystemTime> {
    let users = scope.engine.users_of(&socket.volume).ok().filter(|users| !users.is_empty())?;
    // Podman stops reading past events once `until` has come.
    let until = UNIX_EPOCH.elapsed().ok()?.as_secs() + 3;
    let past = [("since", "1".to_owned()), ("until", until.to_string())];
    let filters = json!({ "event": ["create"], "container": users });
    let creation = scope.engine.container_events(filters, &past).ok()?.next()?;
    UNIX_EPOCH.checked_add(Duration::from_nanos(creation["timeNano"].as_u64()?))
}

/// The time before which the folder's files belong to no container, or `None` if one has a claim to
/// them. One that is stopped keeps them, but for a tmpfs.
fn abandoned_before(scope: &Scope, socket: &Socket) -> Option<SystemTime> {
    let now = SystemTime::now();
    let mut last_created = None;
    for user in scope.engine.users_of(&socket.volume).ok()? {
        // Unlike a listing, this waits for a start that is under way.
        let path = format!("/containers/{user}/json");
        let Some(user) = scope.engine.inspect(&path).ok()? else { continue };
        match user["State"]["Status"].as_str()? {
            // Compose copies some secrets and configs into a container before it starts.
            "created" => {
                let created = humantime::parse_rfc3339(user["Created"].as_str()?).ok()?;
                last_created = last_created.max(Some(created));
            }
            "exited" | "restarting" if socket.is_tmpfs => {}
            "removing" => {}
            _ => return None,
        }
    }
    Some(last_created.unwrap_or(now))
}

/// Deletes what is abandoned in the socket's folder, as far as it can.
fn clear(scope: &Scope, socket: &Socket) -> Option<()> {
    let before = abandoned_before(scope, socket)?.duration_since(UNIX_EPOCH).ok()?;
    let before = (i64::try_from(before.as_secs()).ok()?, i64::from(before.subsec_nanos()));
    let is_old = |path: &PathBuf| {
        path.symlink_metadata().is_ok_and(|file| (file.ctime(), file.ctime_nsec()) < before)
    };

    let list = socket.folder().join(IMAGE_FILES);
    let mut kept: BTreeSet<PathBuf> = serde_json::from_slice(&fs::read(&list).ok()?).ok()?;
    kept.extend(scope.settings.sockets.iter().map(|socket| socket.path.clone()));
    kept.insert(list);

    let mut paths = paths_below(socket.folder());
    paths.retain(|path| !kept.contains(path) && is_old(path));
    for path in paths.iter().rev() {
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
    }
    Some(())
}

/// Each path below `folder`, after its parent. Links are not followed.
fn paths_below(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        paths.push(entry.path());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            paths.extend(paths_below(&entry.path()));
        }
    }
    paths
}
