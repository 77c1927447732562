//! Questions about what the files of a worktree and of its last commit hold.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;

use super::command::Git;
use crate::base::digest::{digest, file_digest};
use crate::model::Result;

impl Git<'_> {
    /// Whether a file of the last commit has this line of text in it. A failure counts as no.
    pub(crate) fn head_contains(&self, line: &str) -> bool {
        let search = ["grep", "--quiet", "--fixed-strings", "-f", "-", "HEAD", "--"];
        self.run_with_input(line.as_bytes(), &search).is_ok()
    }

    /// Whether the last commit has a file of this folder with the content of `file`. A failure counts
    /// as no.
    pub(crate) fn head_has(&self, relative: &Path, file: File) -> bool {
        let name = OsString::from_iter(["HEAD:./".as_ref(), relative.as_os_str()]);
        let committed = self.run(&["rev-parse".into(), "--verify".into(), name]);
        committed
            .is_ok_and(|id| self.blob_id(file).is_some_and(|own| id.starts_with(own.as_bytes())))
    }

    /// Whether the object folder `store` has the content of `file`. A failure counts as no.
    pub(crate) fn is_blob_in(&self, store: &Path, file: File) -> bool {
        let git = Git { variables: &[("GIT_OBJECT_DIRECTORY", store)], ..*self };
        self.blob_id(file).is_some_and(|id| git.run(&["cat-file", "-e", &id]).is_ok())
    }

    fn blob_id(&self, file: File) -> Option<String> {
        let printed = self.run_holding(file, &["hash-object", "--no-filters", "--stdin"]).ok()?;
        Some(String::from_utf8_lossy(&printed).trim().to_owned())
    }

    /// A digest of the tracked and untracked files as they are on disk. Two clean worktrees of one
    /// tree have the same. A submodule counts with the commit that the index has for it.
    pub(crate) fn content_digest(&self) -> Result<String> {
        // `-t` marks the files that a sparse checkout leaves out.
        let mut content = self.run(&["ls-files", "-z", "-t", "--stage"])?;
        let changes = self.changes_without_submodules()?;
        for relative in changes.uncommitted.iter().chain(&changes.untracked) {
            let path = self.dir.join(relative);
            let link = path.read_link().unwrap_or_default();
            let file = file_digest(&path).unwrap_or_default();
            for part in [relative.as_os_str(), link.as_os_str(), file.as_ref()] {
                content.extend(part.as_encoded_bytes());
                content.push(0);
            }
        }
        Ok(digest(content))
    }
}
