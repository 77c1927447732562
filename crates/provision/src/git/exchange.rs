//! Reading and changing a worktree's refs, index and objects piece by piece, to exchange them with
//! a git folder that git on the host must never open.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::command::{Git, path, records};
use super::copy_objects::quoted;
use super::references::branch_name;
use crate::base::disk;
use crate::base::environment::Environment;
use crate::base::file_error::IoContext;
use crate::model::Result;

/// The start of the names under which the host has copies of agents' stashes, tags and branches.
pub(crate) const AGENT_REFS: &str = "refs/berth";
/// What the reflog says of a ref that was moved here.
const REFLOG_MESSAGE: &str = "commit: made in berth run";
/// The message for a branch that has only followed another, and so has no work of its own yet.
const MOVED_MESSAGE: &str = "update: moved in berth run";
/// Keeps an index from becoming sparse, which git fails at if the index is also to be split.
const FULL_INDEX: [&str; 2] = ["-c", "index.sparse=false"];
/// Keeps git in a sparse checkout from dropping the skip-worktree marks of files that are there.
pub(super) const KEEP_MARKS: [&str; 2] = ["-c", "sparse.expectFilesOutsideOfPatterns=true"];
/// Changes a copy of an index, and leaves it as one file that any git reads.
pub(super) const UPDATE_COPY: [&str; 6] = [
    "-c",
    "index.sparse=false",
    "-c",
    "core.splitIndex=false",
    "update-index",
    "--force-write-index",
];
/// The tree that every repository has, by either hash.
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
const EMPTY_TREE_SHA256: &str = "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321";

/// Object ids by the full names of refs.
pub(crate) type Refs = BTreeMap<String, String>;

/// The content of an index: for each path, the `MODE ID STAGE` of its entries.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Staged(BTreeMap<Vec<u8>, Vec<String>>);

impl Staged {
    /// Reads what `git ls-files --stage -z` prints.
    pub(crate) fn parse(listing: &[u8]) -> Self {
        let mut staged = Self::default();
        for record in records(listing) {
            let mut fields = record.splitn(2, |byte| *byte == b'\t');
            if let (Some(entry), Some(path)) = (fields.next(), fields.next()) {
                let entry = String::from_utf8_lossy(entry).into_owned();
                staged.0.entry(path.to_vec()).or_default().push(entry);
            }
        }
        staged
    }

    /// The listing that [`parse`](Self::parse) and `git update-index --index-info` read.
    pub(crate) fn listing(&self) -> Vec<u8> {
        let mut listing = Vec::new();
        for (path, entries) in &self.0 {
            for entry in entries {
                listing.extend([entry.as_bytes(), b"\t", path, b"\0"].concat());
            }
        }
        listing
    }

    /// The paths that differ in `other`.
    pub(crate) fn changed_in<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a [u8]> {
        let paths = self.0.keys().chain(other.0.keys()).map(Vec::as_slice);
        paths.filter(|path| self.at(path) != other.at(path)).collect()
    }

    /// The entries of one path: none, one, or the sides of a conflict.
    pub(crate) fn at(&self, path: &[u8]) -> &[String] {
        self.0.get(path).map_or(&[], Vec::as_slice)
    }

    /// The paths without a conflict that are one of `places`, or lie below one.
    pub(crate) fn files_in(&self, places: &[PathBuf]) -> Vec<&[u8]> {
        let is_inside = |file: &[u8]| places.iter().any(|place| path(file).starts_with(place));
        let found = self.0.iter().filter(|(file, entries)| is_inside(file) && is_merged(entries));
        found.map(|(file, _)| file.as_slice()).collect()
    }

    /// The ids of the files' contents at `path`. A submodule's commit is in another repository.
    pub(crate) fn blobs_at(&self, path: &[u8]) -> impl Iterator<Item = &str> {
        let files = self.at(path).iter().filter(|entry| !entry.starts_with("160000 "));
        files.filter_map(|entry| entry.split(' ').nth(1))
    }

    /// Gives `path` the entries that it has in `other`.
    pub(crate) fn take_from(&mut self, other: &Self, path: &[u8]) {
        match other.0.get(path) {
            Some(entries) => self.0.insert(path.to_vec(), entries.clone()),
            None => self.0.remove(path),
        };
    }
}

fn is_merged(entries: &[String]) -> bool {
    entries.iter().all(|entry| entry.ends_with(" 0"))
}

/// Whether git takes this as a ref's full name.
pub(crate) fn is_ref_name(name: &str) -> bool {
    name.starts_with("refs/") && !name.contains('\0') && git2::Reference::is_valid_name(name)
}

/// Whether this is an object's full id, in either of git's hashes.
pub(crate) fn is_object_id(text: &str) -> bool {
    [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl<'a> Git<'a> {
    /// Git in the worktree `root`, whatever its `.git` says by now, and with no hooks.
    pub(crate) fn for_exchange(env: &'a Environment, root: &'a Path, git_dir: &'a Path) -> Self {
        Self { git_dir: Some(git_dir), ..Self::new(env, root) }.without_hooks()
    }

    /// The branch that is checked out at this moment.
    pub(crate) fn current_branch(&self) -> Result<Option<String>> {
        Ok(self.ask(&["symbolic-ref", "--quiet", "HEAD"])?.as_deref().and_then(branch_name))
    }

    /// The refs below `prefixes`. A symbolic one has `ref: TARGET` in place of an id.
    pub(crate) fn ref_values(&self, prefixes: &[&str]) -> Result<Refs> {
        let format =
            "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)";
        let lines = self.lines(&[&["for-each-ref", format], prefixes].concat())?;
        let pairs = lines.iter().filter_map(|line| line.split_once(' '));
        Ok(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    /// Sets a ref, and fails unless it is still at `old`, or still absent.
    pub(crate) fn swap_ref(&self, name: &str, old: Option<&str>, new: &str) -> Result<()> {
        let is_known = self.commits(&["-1", new, "--not", "--branches", "--remotes"])?.is_empty();
        let message = if is_known { MOVED_MESSAGE } else { REFLOG_MESSAGE };
        self.update_ref(message, &[name, new, old.unwrap_or_default()])
    }

    pub(crate) fn set_ref(&self, name: &str, id: &str) -> Result<()> {
        self.update_ref(REFLOG_MESSAGE, &[name, id])
    }

    pub(crate) fn delete_ref(&self, name: &str) -> Result<()> {
        self.run(&["update-ref", "--no-deref", "-d", name]).map(drop)
    }

    fn update_ref(&self, message: &str, args: &[&str]) -> Result<()> {
        let command = ["update-ref", "--no-deref", "--create-reflog", "-m", message];
        self.run(&[&command, args].concat()).map(drop)
    }

    /// Whether `commit` is `descendant`, or in its history.
    pub(crate) fn is_in_history(&self, commit: &str, descendant: &str) -> Result<bool> {
        Ok(self.ask(&["merge-base", "--is-ancestor", commit, descendant])?.is_some())
    }

    /// What the index file `index` holds, less the paths that are only intended to be added.
    pub(crate) fn staged_in(&self, index: &Path) -> Result<Staged> {
        let git = self.with_index(index);
        let mut staged =
            Staged::parse(&git.run(&[&FULL_INDEX[..], &["ls-files", "--stage", "-z"]].concat())?);

        let Some(entry) = staged.0.values().flatten().next() else { return Ok(staged) };
        let id = entry.split(' ').nth(1).unwrap_or_default();
        let empty_tree = if id.len() == EMPTY_TREE.len() { EMPTY_TREE } else { EMPTY_TREE_SHA256 };
        let diff = ["diff-index", "--cached", "--ita-invisible-in-index", "--name-only", "-z"];
        let rest = ["--ignore-submodules=none", empty_tree, "--"];
        let listed = git.run(&[&FULL_INDEX[..], &diff, &rest].concat())?;
        let with_content: BTreeSet<_> = records(&listed).collect();
        staged.0.retain(|path, _| with_content.contains(path.as_slice()));
        Ok(staged)
    }

    /// The files that the index says not to look at, each as `git ls-files -v` prints it: after `S`
    /// for skip-worktree, a small letter for assume-unchanged, and a space.
    pub(crate) fn passed_over(&self) -> Result<Vec<Vec<u8>>> {
        let listed = self.run(&[&FULL_INDEX[..], &["ls-files", "-v", "-z"]].concat())?;
        let marked = records(&listed).filter(|record| matches!(record, [b'S' | b's' | b'h', ..]));
        Ok(marked.map(<[u8]>::to_vec).collect())
    }

    /// Whether each of `files` is marked skip-worktree.
    pub(crate) fn skips_all(&self, files: &[&[u8]]) -> Result<bool> {
        let listed =
            self.run(&[&FULL_INDEX[..], &KEEP_MARKS, &["ls-files", "-t", "-z"]].concat())?;
        let skipped: BTreeSet<_> =
            records(&listed).filter_map(|it| it.strip_prefix(b"S ")).collect();
        Ok(files.iter().all(|file| skipped.contains(file)))
    }

    /// Whether a user has marked skip-worktree any of the files that are
    /// [`passed_over`](Self::passed_over).
    pub(crate) fn has_marks_by_hand(&self, passed_over: &[Vec<u8>]) -> Result<bool> {
        let is_skipped = |record: &Vec<u8>| matches!(record[..], [b'S' | b's', ..]);
        Ok(passed_over.iter().any(is_skipped) && !self.is_sparse()?)
    }

    /// What an index holds in which nothing is staged on top of `commit`.
    pub(crate) fn staged_at(&self, commit: &str) -> Result<Staged> {
        let mut staged = Staged::parse(&self.run(&["ls-tree", "-r", "-z", commit])?);
        for entry in staged.0.values_mut().flatten() {
            if let [mode, _, id] = entry.split(' ').collect::<Vec<_>>()[..] {
                *entry = format!("{mode} {id} 0");
            }
        }
        Ok(staged)
    }

    /// Changes `paths` in the index from their entries in `old` to those in `new`. git passes over
    /// a path that leads out of the worktree or into `.git`.
    pub(crate) fn stage(&self, paths: &[&[u8]], old: &Staged, new: &Staged) -> Result<()> {
        let mut removed = Staged::default();
        let mut added = Staged::default();
        for path in paths {
            if let Some(id) = old.at(path).first().and_then(|entry| entry.split(' ').nth(1)) {
                removed.0.insert(path.to_vec(), vec![format!("0 {id} 0")]);
            }
            added.take_from(new, path);
        }
        let passed_over = BTreeSet::from_iter(self.passed_over()?);
        let input = [removed.listing(), added.listing()].concat();
        let update = [&FULL_INDEX[..], &["update-index", "-z"]].concat();
        self.run_with_input(&input, &[&update[..], &["--index-info"]].concat())?;

        // A new entry lacks the marks that a user or a sparse checkout sets.
        let had_tag = |file: &[u8], tags: [&[u8]; 2]| {
            tags.iter().any(|tag| passed_over.contains(&[tag, file].concat()))
        };
        let is_sparse = self.is_sparse()?;
        let is_skipped = |file: &&[u8]| {
            if is_sparse {
                return disk::is_absent(&self.dir.join(path(file)));
            }
            had_tag(file, [b"S ", b"s "])
        };
        added.0.retain(|_, entries| is_merged(entries));
        let files = || added.0.keys().map(Vec::as_slice);
        let skipped = Vec::from_iter(files().filter(is_skipped));
        let assumed = Vec::from_iter(files().filter(|file| had_tag(file, [b"h ", b"s "])));
        for (mark, files) in [("--skip-worktree", skipped), ("--assume-unchanged", assumed)] {
            if !files.is_empty() {
                self.run_with_input(&files.join(&0), &[&update[..], &[mark, "--stdin"]].concat())?;
            }
        }
        Ok(())
    }

    /// Rewrites the index file `index` so that it stands alone and any git reads it. It is also
    /// refreshed, which spares that git the filters, and told to pass over the files `skipped`.
    pub(crate) fn make_index_portable(&self, index: &Path, skipped: &[&[u8]]) -> Result<()> {
        let git = self.with_index(index);
        let refresh = ["-q", "--unmerged", "--ignore-submodules", "--refresh"];
        let skip = ["-z", "--skip-worktree", "--stdin"];
        let command = [&UPDATE_COPY[..], &refresh, &skip].concat();
        git.run_with_input(&skipped.join(&0), &command).map(drop)
    }

    /// Adds to the repository what `wanted` lead to in the object folder `quarantine`. As in a
    /// fetch with `fsckObjects`, every object is hashed and checked first, and none may be missing.
    ///
    /// The quarantine builds on the object folders `bases`, which may have what the repository has
    /// pruned. `known` are ids whose history the repository has.
    pub(crate) fn import_objects(
        &self,
        quarantine: &Path,
        bases: &[&Path],
        wanted: &[&str],
        known: &[&str],
    ) -> Result<()> {
        let alternates = quarantine.join("info/alternates");
        disk::create_private_dir(&quarantine.join("info"))?;
        let lines = Vec::from_iter(bases.iter().map(|base| quoted(base)));
        fs::write(&alternates, lines.join("\n")).on("write", &alternates)?;

        let known = known.iter().map(|id| format!("^{id}\n"));
        let range: String = wanted.iter().map(|id| format!("{id}\n")).chain(known).collect();
        let base = quarantine.join("new").to_string_lossy().into_owned();
        let git = Git { variables: &[("GIT_OBJECT_DIRECTORY", quarantine)], ..*self };
        let pack = ["pack-objects", "--quiet", "--revs", "--window=0", &base];
        let names = git.run_with_input(range.as_bytes(), &pack)?;

        for name in String::from_utf8_lossy(&names).lines() {
            let pack = format!("{base}-{name}.pack");
            git.run(&["index-pack", "--fsck-objects", "-o", &format!("{base}.idx"), &pack])?;
            let file = fs::File::open(&pack).on("open", Path::new(&pack))?;
            self.run_holding(file, &["unpack-objects", "-q"])?;
        }
        let walk = ["rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin"];
        self.run_with_input(range.as_bytes(), &walk).map(drop)
    }
}
