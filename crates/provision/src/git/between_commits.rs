//! What differs between two commits, and the means to make that change in single files.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::command::{Git, path, records};
use crate::base::disk;
use crate::model::Result;

/// What a commit has at one path.
#[derive(PartialEq)]
pub(crate) struct CommittedFile {
    /// Its `MODE ID STAGE`, as in an index.
    pub(crate) entry: String,
    /// What a checkout would write. `None` unless it is a regular file.
    pub(crate) bytes: Option<Vec<u8>>,
}

impl CommittedFile {
    pub(crate) fn is_executable(&self) -> bool {
        self.entry.starts_with("100755 ")
    }
}

impl Git<'_> {
    /// The files that differ. With `text`, only those in which that has come or gone.
    pub(crate) fn changed_files(
        &self,
        old: &str,
        new: &str,
        text: Option<&str>,
    ) -> Result<BTreeSet<PathBuf>> {
        let diff = ["diff", "--name-only", "-z", "--no-renames", "--no-textconv", "-O/dev/null"];
        let search = text.map(|text| format!("-S{text}"));
        let command = [&diff[..], search.as_deref().as_slice(), &[old, new, "--"]].concat();
        Ok(records(&self.run(&command)?).map(path).collect())
    }

    /// The files that a commit has deleted which `tip` leads to, and none of `known` does.
    pub(crate) fn deleted_since(&self, tip: &str, known: &[&str]) -> Result<BTreeSet<PathBuf>> {
        let range: String = known.iter().map(|id| format!("^{id}\n")).collect();
        let log = ["log", "--no-show-signature", "--format=", "--name-only", "-z", "--no-renames"];
        let command = [&log[..], &["--diff-filter=D", "--diff-merges=combined", "--stdin", tip]];
        Ok(records(&self.run_with_input(range.as_bytes(), &command.concat())?).map(path).collect())
    }

    /// `None` if `commit` has nothing at that path.
    pub(crate) fn file_at(&self, commit: &str, file: &Path) -> Result<Option<CommittedFile>> {
        let list = ["--literal-pathspecs", "ls-tree", commit, "--"].map(Path::new);
        let line = self.run(&[&list[..], &[file]].concat())?;
        let line = String::from_utf8_lossy(&line);
        let [mode, _, id, ..] = line.split([' ', '\t']).collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        let mut bytes = None;
        if mode.starts_with("100") {
            let name = OsString::from_iter([commit.as_ref(), ":".as_ref(), file.as_os_str()]);
            bytes = Some(self.run(&["cat-file".into(), "--filters".into(), name])?);
        }
        Ok(Some(CommittedFile { entry: format!("{mode} {id} 0"), bytes }))
    }

    /// Writes `file` from the index. It fails if something is there, and follows no link.
    pub(crate) fn check_out_new(&self, file: &Path) -> Result<()> {
        self.run(&["update-index".as_ref(), "--no-skip-worktree".as_ref(), "--".as_ref(), file])?;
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
