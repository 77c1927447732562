//! The mark by which a command knows that no other has used a sandbox meanwhile.

use std::fs;
use std::path::PathBuf;

use super::slot_dir::SlotDir;
use crate::base::file_error::IoContext;
use crate::model::Result;

/// The extension of the file beside the mark that admits steps.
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

    /// Whether a step has called berth or its `docker` since steps were last admitted.
    pub(crate) fn was_used_by_step(&self) -> bool {
        self.0.with_extension(FOR_STEPS).metadata().is_ok_and(|about| about.len() > 0)
    }

    /// Removes the mark of another operation.
    pub(super) fn spoil(dir: &SlotDir, is_for_step: bool) {
        let path = Self::path(dir);
        if !fs::read_to_string(&path).is_ok_and(|by| by != this_operation()) {
            return;
        }
        let for_steps = path.with_extension(FOR_STEPS);
        if !(is_for_step && for_steps.exists() && fs::write(for_steps, "used").is_ok()) {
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
