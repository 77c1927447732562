//! What differs between two commits, and the means to make that change in single files.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::command::{Git, path, records};
use crate::base::disk;
use crate::model::Result;

impl Git<'_> {
    /// The files that differ in `range`, which is `OLD..NEW`, or `OLD...NEW` for what `NEW` has
    /// changed since the two parted. With `text`, only those in which that has come or gone.
    pub(crate) fn changed_files(
        &self,
        range: &str,
        text: Option<&str>,
    ) -> Result<BTreeSet<PathBuf>> {
        let diff = ["diff", "--name-only", "-z", "--no-renames", "--no-textconv", "-O/dev/null"];
        let search = text.map(|text| format!("-S{text}"));
        let command = [&diff[..], search.as_deref().as_slice(), &[range, "--"]].concat();
        Ok(records(&self.run(&command)?).map(path).collect())
    }

    /// The files that a commit has deleted which `tip` leads to, and none of `known` does.
    pub(crate) fn deleted_since(&self, tip: &str, known: &[&str]) -> Result<BTreeSet<PathBuf>> {
        let range: String = known.iter().map(|id| format!("^{id}\n")).collect();
        let log = ["log", "--no-show-signature", "--format=", "--name-only", "-z", "--no-renames"];
        let command = [&log[..], &["--diff-filter=D", "--diff-merges=combined", "--stdin", tip]];
        Ok(records(&self.run_with_input(range.as_bytes(), &command.concat())?).map(path).collect())
    }

    /// What a checkout of `commit` would write into `file`. `None` if it has no such file.
    pub(crate) fn checked_out(&self, commit: &str, file: &Path) -> Result<Option<Vec<u8>>> {
        let name = OsString::from_iter([commit.as_ref(), ":".as_ref(), file.as_os_str()]);
        if self.run(&["cat-file".as_ref(), "-e".as_ref(), name.as_os_str()]).is_err() {
            return Ok(None);
        }
        self.run(&["cat-file".into(), "--filters".into(), name]).map(Some)
    }

    /// Writes `file` from the index. It fails if something is there, and follows no link.
    pub(crate) fn check_out_new(&self, file: &Path) -> Result<()> {
        self.run(&["checkout-index".as_ref(), "--".as_ref(), file]).map(drop)
    }

    /// `ours` with the change from `base` to `theirs`. A conflict is an error. It writes files into
    /// the folder `scratch`.
    pub(crate) fn merged(
        &self,
        [ours, base, theirs]: [&[u8]; 3],
        scratch: &Path,
    ) -> Result<Vec<u8>> {
        let mut command = vec![PathBuf::from("merge-file"), "--stdout".into()];
        for (name, bytes) in [("ours", ours), ("base", base), ("theirs", theirs)] {
            disk::write_private(&scratch.join(name), bytes)?;
            command.push(scratch.join(name));
        }
        self.run(&command)
    }
}
