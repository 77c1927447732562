//! Whether a branch's work is in another branch, also after a squash or a rebase.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::catch_up::CREATED;
use super::command::{Git, records};
use super::exchange::is_object_id;
use super::upstream::PullRequest;
use crate::model::{Problem, Result};

/// The usual names of a default branch, for a repository whose `origin` names none.
const USUAL_DEFAULTS: [&str; 3] = ["main", "master", "trunk"];

/// The digest of what a commit changes, without the places and the lines around them.
type Change = [u8; 32];

impl Git<'_> {
    /// The branch that work is merged into: `asked`, or else the default one. It is given as its
    /// local name, with the names of those of its copies that exist, such as `origin/main`.
    pub(crate) fn merge_targets(&self, asked: Option<&str>) -> Result<(String, Vec<String>)> {
        let of_origin =
            self.ask(&["symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD"])?;
        let names = match asked {
            Some(asked) => vec![asked],
            None => of_origin.as_deref().into_iter().chain(USUAL_DEFAULTS).collect(),
        };

        let existing = self.revision_names()?;
        for name in names {
            let name = name.strip_prefix("origin/").unwrap_or(name);
            let mut copies = vec![name.to_owned(), format!("origin/{name}")];
            copies.retain(|copy| existing.contains(copy));
            if !copies.is_empty() {
                return Ok((name.to_owned(), copies));
            }
        }
        let message = match asked {
            Some(asked) => format!("there is no branch `{asked}`"),
            None => "this repository has no default branch".to_owned(),
        };
        let hint = "name the branch that work is merged into: berth done --merged --into BRANCH";
        Err(Problem::new(message).hint(hint).invalid())
    }

    /// Whether `branch`, which is at the commit `tip`, has commits of its own, and `target` has all
    /// that they change.
    pub(crate) fn is_merged(&self, branch: &str, tip: &str, target: &str) -> Result<bool> {
        let Some(target) = self.object(target)? else { return Ok(false) };
        let Some(fork) = self.ask(&["merge-base", tip, &target])? else { return Ok(false) };

        // History alone cannot tell a branch that was merged from one that has only followed others.
        let reflog = self.reflog(branch)?;
        let is_worked_on = has_commit_since_reset(&reflog);
        if !is_worked_on && !reflog.last().is_some_and(|first| is_copy_of_remote(branch, first)) {
            return Ok(false);
        }
        if fork == tip {
            // A remote's branch with no commits yet is somewhere on the target's own line.
            return Ok(is_worked_on || !self.is_on_first_parent_line(tip, &target)?);
        }

        let own = self.commits(&["--no-merges", tip, "--not", &target])?;
        let theirs = self.changes_of(&self.commits_to_same_files(&own, tip, &target)?)?;
        let has_all = |changes: BTreeSet<Change>| !changes.is_empty() && changes.is_subset(&theirs);
        Ok(has_all(self.changes_of(&[format!("{tip} {fork}")])?) || has_all(self.changes_of(&own)?))
    }

    /// Whether `target` leads to its ancestor `commit` through first parents alone.
    fn is_on_first_parent_line(&self, commit: &str, target: &str) -> Result<bool> {
        let later = self.commits(&["--first-parent", target, "--not", commit])?;
        let Some(oldest) = later.last() else { return Ok(true) };
        Ok(self.object(&format!("{oldest}^"))?.is_some_and(|parent| parent == commit))
    }

    /// The commits of `target` that `tip` lacks, and that change a file which one of `own` changes.
    fn commits_to_same_files(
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
        let args = ["--literal-pathspecs", "rev-list", "--no-merges", "--full-history", "--stdin"];
        let listed = self.run_with_input(&query, &args)?;
        Ok(String::from_utf8_lossy(&listed).lines().map(str::to_owned).collect())
    }

    /// What each of `commits` changes. `git patch-id` would take a change of indentation for none.
    fn changes_of(&self, commits: &[String]) -> Result<BTreeSet<Change>> {
        let patches = self.diff_tree(commits, &["--patch", "--unified=0", "--full-index"])?;
        let mut digests: Vec<Sha256> = Vec::new();
        let mut blobs: &[u8] = &[];
        for line in patches.split_inclusive(|byte| *byte == b'\n') {
            if str::from_utf8(line).is_ok_and(|line| is_object_id(line.trim_end())) {
                digests.push(Sha256::new());
            } else if line.starts_with(b"index ") {
                blobs = line;
            } else if let Some(digest) = digests.last_mut().filter(|_| !line.starts_with(b"@@")) {
                digest.update(if line.starts_with(b"Binary files ") { blobs } else { line });
            }
        }
        Ok(digests.into_iter().map(|digest| digest.finalize().into()).collect())
    }

    /// Compares each of `commits` with its parent, or with the commit that follows it in its line.
    fn diff_tree(&self, commits: &[String], format: &[&str]) -> Result<Vec<u8>> {
        let input: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        let args = ["diff-tree", "--stdin", "-r", "--no-renames", "--ignore-submodules=none"];
        self.run_with_input(input.as_bytes(), &[&args, format].concat())
    }
}

/// Whether a branch's `reflog`, latest first, shows a commit that no reset has dropped again.
fn has_commit_since_reset(reflog: &[String]) -> bool {
    let is_commit = |entry: &String| {
        ["commit", "cherry-pick", "revert", "am:"].iter().any(|verb| entry.starts_with(verb))
    };
    let is_reset = |entry: &&String| entry.starts_with("reset:") || entry.starts_with("branch:");
    reflog.iter().take_while(|entry| !is_reset(entry)).any(is_commit)
}

/// Whether `entry`, the first of its reflog, made `branch` from a remote's of that name or from a
/// pull request.
fn is_copy_of_remote(branch: &str, entry: &str) -> bool {
    let source = entry.strip_prefix(CREATED).unwrap_or_default();
    let on_remote = source.trim_start_matches("refs/remotes/").split_once('/');
    on_remote.is_some_and(|(_, name)| name == branch || PullRequest::parse(name).is_some())
}
