//! The mount table of an engine that runs on this kernel, which tells at no cost that it sees a
//! path. Only Linux shows it. Elsewhere the engine is asked, in `shared_paths.rs`.

use std::fs;
use std::path::{Path, PathBuf};

use tokio::net::UnixStream;

use crate::Endpoint;
use crate::endpoint::Address;

/// The programs that listen on an engine's own socket. Any other may be a proxy for a far one.
const LISTENERS: [&str; 3] = ["dockerd", "podman", "systemd"];

/// The text of `/proc/PID/mountinfo`, for this process and for the engine.
pub(super) struct EngineMounts {
    ours: String,
    theirs: String,
}

impl EngineMounts {
    /// `None` unless the engine is a process that this one can see.
    pub(super) async fn of(endpoint: &Endpoint) -> Option<Self> {
        let Address::Unix(socket) = &endpoint.0 else { return None };
        let ours = fs::read_to_string("/proc/self/mountinfo").ok()?;
        let pid = UnixStream::connect(socket).await.ok()?.peer_cred().ok()?.pid()?;
        let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}")).ok();
        read("comm").filter(|name| LISTENERS.contains(&name.trim_end()))?;
        Some(Self { ours, theirs: read("mountinfo")? })
    }

    /// Whether `path` is the same place of the same file system for both.
    pub(super) fn shares(&self, path: &Path) -> bool {
        let Ok(path) = fs::canonicalize(path) else { return false };
        let ours = place_of(&self.ours, &path);
        ours.is_some() && ours == place_of(&self.theirs, &path)
    }
}

/// The device that holds `path` by `table`, and the path from the top of that.
fn place_of<'a>(table: &'a str, path: &Path) -> Option<(&'a str, PathBuf)> {
    let mut path = path.to_str()?.to_owned();
    for special in ['\\', ' ', '\t', '\n'] {
        path = path.replace(special, &format!("\\{:03o}", u32::from(special)));
    }
    let mounts = table.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(2);
        let (device, top, target) = (fields.next()?, fields.next()?, fields.next()?);
        let inside = Path::new(&path).strip_prefix(target).ok()?;
        Some((target.len(), device, Path::new(top).join(inside)))
    });
    // Of two at one target, the later covers the earlier.
    mounts.max_by_key(|(depth, ..)| *depth).map(|(_, device, place)| (device, place))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_placed_by_the_deepest_and_latest_mount() {
        let table = "1 0 8:1 / / rw\n2 1 0:9 / /my\\040disk rw\n3 2 8:2 /data /my\\040disk rw\n";
        let place = |path: &str| place_of(table, Path::new(path));
        assert_eq!(place("/home/app"), Some(("8:1", "/home/app".into())));
        assert_eq!(place("/my disk/app"), Some(("8:2", "/data/app".into())));
        assert_eq!(place("/my disks"), Some(("8:1", "/my\\040disks".into())));
    }
}
