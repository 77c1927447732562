//! The kernel's queue of changes to files, where it has one that is up to date at every moment.

use std::path::PathBuf;

pub(super) use self::system::FileEvents;

/// A path in the worktree that was written to, or that came to exist. It may be gone again.
pub(super) struct Change {
    pub(super) relative: PathBuf,
    /// Whether it was created or renamed to that.
    pub(super) is_new: bool,
}

#[cfg(target_os = "linux")]
mod system {
    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
    use rustix::io::Errno;

    use super::Change;

    /// The file systems that another kernel may write to: 9p, CIFS, FUSE, NFS and SMB2.
    const SHARED: [u32; 5] = [0x0102_1997, 0xff53_4d42, 0x6573_5546, 0x6969, 0xfe53_4d42];
    /// The most events that one call takes. The kernel's queue is this long by default.
    const MOST_EVENTS: usize = 16384;

    /// An inotify instance, with the folder of each watch.
    pub(in super::super) struct FileEvents {
        inotify: OwnedFd,
        folders: HashMap<i32, PathBuf>,
    }

    impl FileEvents {
        /// `None` if there can be no complete events for `root`.
        pub(in super::super) fn open(root: &Path) -> Option<Self> {
            let kind = rustix::fs::statfs(root).ok()?.f_type;
            if SHARED.contains(&(kind as u32)) {
                return None;
            }
            let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            Some(Self { inotify, folders: HashMap::new() })
        }

        /// Adds the folder at `path`, and returns whether the events are still complete.
        pub(in super::super) fn watch(&mut self, path: &Path, relative: &Path) -> bool {
            let changes = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::MODIFY;
            let flags = changes | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
            match inotify::add_watch(&self.inotify, path, flags) {
                Ok(watch) => drop(self.folders.insert(watch, relative.to_owned())),
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
                Err(_) => return false,
            }
            true
        }

        /// Adds to `changes` those since the last call, and returns whether that is all of them.
        pub(in super::super) fn take(&mut self, changes: &mut Vec<Change>) -> bool {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = Reader::new(&self.inotify, &mut buffer);
            for _ in 0..MOST_EVENTS {
                let event = match reader.next() {
                    Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => break,
                    Ok(event) => event,
                    Err(error) => return error == Errno::AGAIN,
                };
                if let Some((folder, name)) = self.folders.get(&event.wd()).zip(event.file_name()) {
                    let relative = folder.join(OsStr::from_bytes(name.to_bytes()));
                    let is_new = !event.events().contains(ReadFlags::MODIFY);
                    changes.push(Change { relative, is_new });
                }
            }
            false
        }
    }
}

/// The file events of macOS arrive some time after the change.
#[cfg(not(target_os = "linux"))]
mod system {
    use std::path::Path;

    use super::Change;

    pub(in super::super) enum FileEvents {}

    impl FileEvents {
        pub(in super::super) fn open(_root: &Path) -> Option<Self> {
            None
        }

        pub(in super::super) fn watch(&mut self, _path: &Path, _relative: &Path) -> bool {
            match *self {}
        }

        pub(in super::super) fn take(&mut self, _changes: &mut Vec<Change>) -> bool {
            match *self {}
        }
    }
}
