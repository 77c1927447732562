//! The mark by which a command knows that no other has used a sandbox meanwhile.

use std::fs::{self, File};
use std::io::Write;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use super::slot_dir::SlotDir;
use crate::base::file_error::IoContext;
use crate::model::Result;

/// While a sandbox has the mark, the connections of its steps come from this address of loopback.
pub(crate) const STEP_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 98, 101, 114);

/// The extension of the file beside the mark that admits steps. It has a byte for each entry.
const FOR_STEPS: &str = "steps";

/// A file in a slot that names the operation which set it. Any other removes it when it uses the
/// sandbox, and so does a drop.
pub(crate) struct UntouchedMark(PathBuf);

impl UntouchedMark {
    pub(crate) fn set(dir: &SlotDir) -> Result<Self> {
        let path = Self::path(dir);
        fs::write(&path, this_operation()).on("write", &path)?;
        Ok(Self(path))
    }

    /// Whether this operation's mark is still there.
    pub(crate) fn is_set(&self) -> bool {
        fs::read_to_string(&self.0).is_ok_and(|by| by == this_operation())
    }

    /// From now on, a berth command that is part of a step leaves the mark. Until then a step could
    /// have put something in a database whose first start is being saved.
    pub(crate) fn admit_steps(&self) -> Result<()> {
        Ok(fs::write(self.0.with_extension(FOR_STEPS), "").on("write", &self.0)?)
    }

    /// How often a step has entered a container, by berth or its `docker`, since steps were last
    /// admitted.
    pub(crate) fn entries_by_step(&self) -> usize {
        fs::read(self.0.with_extension(FOR_STEPS)).map_or(0, |entries| entries.len())
    }

    /// Counts one such entry.
    pub(super) fn count_entry(dir: &SlotDir) {
        let file = File::options().append(true).open(Self::path(dir).with_extension(FOR_STEPS));
        // An entry that is not counted is taken for somebody else's.
        let _ = file.and_then(|mut file| file.write_all(b"."));
    }

    /// Whether any operation's mark is there.
    pub(super) fn exists(dir: &SlotDir) -> bool {
        Self::path(dir).exists()
    }

    /// Removes the mark of another operation.
    pub(super) fn spoil(dir: &SlotDir, is_for_step: bool) {
        let path = Self::path(dir);
        if !fs::read_to_string(&path).is_ok_and(|by| by != this_operation()) {
            return;
        }
        if !(is_for_step && path.with_extension(FOR_STEPS).exists()) {
            let _ = fs::remove_file(path);
        }
    }

    fn path(dir: &SlotDir) -> PathBuf {
        dir.path().join("untouched")
    }
}

impl Drop for UntouchedMark {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
        let _ = fs::remove_file(self.0.with_extension(FOR_STEPS));
    }
}

/// Each operation has a thread of its own.
fn this_operation() -> String {
    format!("{} {:?}", std::process::id(), std::thread::current().id())
}
