//! What commits change, as digests that stay the same through a squash or a rebase.
//!
//! `git patch-id` would take a change of indentation for none.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::command::{Git, records};
use super::exchange::is_object_id;
use crate::model::Result;

/// One line around a change tells where it is. git sees a conflict if another commit changes that.
const PATCH: [&str; 4] = ["--patch", "--unified=1", "--full-index", "--no-prefix"];

/// What one commit changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Change {
    /// The digest of the lines that it adds and removes.
    pub(super) lines: [u8; 32],
    /// The digest of the lines next to those.
    place: [u8; 32],
}

impl Git<'_> {
    /// What each of `commits` changes, less those that change nothing. An entry with two commits
    /// stands for what leads from the second to the first.
    pub(super) fn changes_of(&self, commits: &[String]) -> Result<Vec<Change>> {
        Ok(parse_changes(&self.diff_tree(commits, &PATCH)?))
    }

    /// For each of [`changes_of`](Self::changes_of), the change that undoes it.
    pub(super) fn reverts_of(&self, commits: &[String]) -> Result<Vec<Change>> {
        Ok(parse_changes(&self.diff_tree(commits, &[&PATCH[..], &["-R"]].concat())?))
    }

    /// Whether one of `merges` has lines that none of its parents has.
    pub(super) fn adds_to_parents(&self, merges: &[String]) -> Result<bool> {
        Ok(!self.diff_tree(merges, &["--cc", "--no-commit-id"])?.is_empty())
    }

    /// The commits of `target` that `tip` lacks, and that change a file which one of `own` changes.
    /// The latest is first.
    pub(super) fn commits_to_same_files(
        &self,
        own: &[String],
        tip: &str,
        target: &str,
    ) -> Result<Vec<String>> {
        let names = self.diff_tree(own, &["--name-only", "--no-commit-id", "-z"])?;
        let paths: BTreeSet<_> = records(&names).filter(|path| !path.contains(&b'\n')).collect();
        if paths.is_empty() {
            return Ok(Vec::new());
        }

        let mut query = format!("{target}\n^{tip}\n--\n").into_bytes();
        query.extend(Vec::from_iter(paths).join(&b'\n'));
        let list = ["rev-list", "--no-merges", "--full-history", "--topo-order", "--stdin"];
        let listed =
            self.run_with_input(&query, &[&["--literal-pathspecs"], &list[..]].concat())?;
        Ok(String::from_utf8_lossy(&listed).lines().map(str::to_owned).collect())
    }

    /// Compares each of `commits` with its parent, or with the commit that follows it in its line.
    fn diff_tree(&self, commits: &[String], format: &[&str]) -> Result<Vec<u8>> {
        let input: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        let args = ["diff-tree", "--stdin", "-r", "--no-renames", "--ignore-submodules=none"];
        self.run_with_input(input.as_bytes(), &[&args, format].concat())
    }
}

/// Reads patches, each of which follows a line with its commit's id.
fn parse_changes(patches: &[u8]) -> Vec<Change> {
    let mut digests: Vec<[Sha256; 2]> = Vec::new();
    let mut blobs: &[u8] = &[];
    for line in patches.split_inclusive(|byte| *byte == b'\n') {
        if str::from_utf8(line).is_ok_and(|line| is_object_id(line.trim_end())) {
            digests.push(Default::default());
        } else if line.starts_with(b"index ") {
            blobs = line;
        } else if let Some([lines, place]) = digests.last_mut() {
            match line {
                [b'@', b'@', ..] => {}
                [b' ' | b'\n' | b'\\', ..] => place.update(line),
                _ if line.starts_with(b"Binary files ") => lines.update(blobs),
                _ => lines.update(line),
            }
        }
    }
    let change = |[lines, place]: [Sha256; 2]| Change {
        lines: lines.finalize().into(),
        place: place.finalize().into(),
    };
    digests.into_iter().map(change).collect()
}
