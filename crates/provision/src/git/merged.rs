//! Whether a branch's work is in another branch, also after a squash or a rebase.

use std::collections::BTreeSet;

use super::catch_up::CREATED;
use super::changes::Change;
use super::command::Git;
use super::references::Move;
use super::upstream::PullRequest;
use crate::model::{Problem, Result};

/// The usual names of a default branch, for a repository whose `origin` names none.
const USUAL_DEFAULTS: [&str; 3] = ["main", "master", "trunk"];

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
    /// that they change and has reverted none.
    pub(crate) fn is_merged(&self, branch: &str, tip: &str, target: &str) -> Result<bool> {
        let Some(target) = self.object(target)? else { return Ok(false) };
        let Some(fork) = self.merge_base(tip, &target)? else { return Ok(false) };

        // History alone cannot tell a branch that was merged from one that has only followed others.
        let moves = self.moves_of(branch)?;
        let work = Work::since_reset(&moves);
        let is_copy = moves.last().is_some_and(|first| is_copy_of_remote(branch, &first.message));
        if work.is_none() && !is_copy {
            return Ok(false);
        }
        // One that has caught up with the target since goes by the last commit that was made on it.
        let has_caught_up = self.changes_of(&[format!("{tip} {fork}")])?.is_empty();
        let tip = work.filter(|_| has_caught_up).map_or(tip, |work| work.last);

        let is_in_target = self.is_in_history(tip, &target)?;
        let before = if !is_in_target {
            target.clone()
        } else if let Some(before) = self.before_merge_of(tip, &target)? {
            before
        } else if let Some(work) = work {
            // After a fast-forward, only the reflog tells where its own commits begin.
            let Some(before) = self.object(&format!("{tip}~{}", work.count))? else {
                return Ok(true);
            };
            before
        } else {
            // A remote's branch with no commits yet is somewhere on the target's own line.
            return Ok(false);
        };

        let Some(fork) = self.merge_base(tip, &before)? else { return Ok(is_in_target) };
        let commits = self.commits(&["--no-merges", tip, "--not", &before])?;
        let whole = self.patches(&[format!("{tip} {fork}")])?;
        let own = self.patches(&commits)?;
        let theirs = self.changes_of(&self.commits_to_same_files(&commits, tip, &target)?)?;

        let merges = self.commits(&["--merges", tip, "--not", &before])?;
        let has_landed = is_in_target
            || has_all(&theirs, &whole)
            || (has_all(&theirs, &own) && !self.adds_to_parents(&merges)?);
        Ok(has_landed && !is_reverted(&theirs, whole.first(), &own))
    }

    pub(crate) fn merge_base(&self, one: &str, other: &str) -> Result<Option<String>> {
        self.ask(&["merge-base", one, other])
    }

    /// Where `target` was before the merge that brought it `commit`. `None` after a fast-forward.
    fn before_merge_of(&self, commit: &str, target: &str) -> Result<Option<String>> {
        let descendants = self.commits(&["--ancestry-path", target, "--not", commit])?;
        let descendants = BTreeSet::from_iter(descendants);
        let line = self.commits(&["--first-parent", target, "--not", commit])?;
        let Some(merge) = line.iter().rfind(|each| descendants.contains(*each)) else {
            return Ok(None);
        };
        Ok(self.object(&format!("{merge}^"))?.filter(|parent| parent != commit))
    }

    fn patches(&self, commits: &[String]) -> Result<Vec<Patch>> {
        let pairs = self.changes_of(commits)?.into_iter().zip(self.reverts_of(commits)?);
        Ok(pairs.map(|(change, revert)| Patch { change, revert }).collect())
    }
}

/// One of a branch's changes, and the change that undoes it.
struct Patch {
    change: Change,
    revert: Change,
}

/// The commits that were made on a branch, and that no reset has dropped again.
#[derive(Clone, Copy)]
struct Work<'a> {
    last: &'a str,
    count: usize,
}

impl<'a> Work<'a> {
    /// Reads a branch's `moves`, of which the latest is first.
    fn since_reset(moves: &'a [Move]) -> Option<Self> {
        let begins =
            |each: &Move, verbs: &[&str]| verbs.iter().any(|verb| each.message.starts_with(verb));
        let is_commit = |each: &&Move| begins(each, &["commit", "cherry-pick", "revert", "am:"]);
        // A rebase that has left no commit ends on the one that it names.
        let is_rebase = |each: &&Move| {
            each.message.contains("(finish): ") && !each.message.ends_with(&each.commit)
        };

        let mut moves = moves.iter().take_while(|each| !begins(each, &["reset:", "branch:"]));
        let commits = moves.clone().filter(is_commit);
        commits.clone().next()?;
        let count = commits.filter(|each| !begins(each, &["commit (amend)"])).count().max(1);
        Some(Self { last: &moves.find(|each| is_commit(each) || is_rebase(each))?.commit, count })
    }
}

/// Whether there are `wanted` changes, and each has one of `theirs` to itself.
fn has_all(theirs: &[Change], wanted: &[Patch]) -> bool {
    let mut unused = theirs.to_vec();
    let is_found = |patch: &Patch| {
        let index = unused.iter().position(|each| *each == patch.change);
        index.map(|index| unused.swap_remove(index)).is_some()
    };
    !wanted.is_empty() && wanted.iter().all(is_found)
}

/// Whether one of `theirs`, of which the latest is first, undoes the `whole` of a branch or one of
/// its `own` commits, and none brings that back.
fn is_reverted(theirs: &[Change], whole: Option<&Patch>, own: &[Patch]) -> bool {
    let mut open: Vec<_> = own.iter().collect();
    for Change { lines, .. } in theirs {
        if open.is_empty() || whole.is_some_and(|whole| whole.change.lines == *lines) {
            return false;
        }
        // A branch may revert a commit of its own.
        if own.iter().any(|each| each.change.lines == *lines) {
            open.retain(|each| each.change.lines != *lines);
        } else if open.iter().copied().chain(whole).any(|each| each.revert.lines == *lines) {
            return true;
        }
    }
    false
}

/// Whether `entry`, the first of its reflog, made `branch` from a remote's of that name or from a
/// pull request.
fn is_copy_of_remote(branch: &str, entry: &str) -> bool {
    let source = entry.strip_prefix(CREATED).unwrap_or_default();
    let on_remote = source.trim_start_matches("refs/remotes/").split_once('/');
    on_remote.is_some_and(|(_, name)| name == branch || PullRequest::parse(name).is_some())
}
