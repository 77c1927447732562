//! Which paths git ignores.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git;
use crate::{Result, lexical};

/// Those of `paths` that git ignores, spelt as they were given: absolute, or relative to
/// `repo_root`. Paths are compared by name, so both must reach the repository the same way.
///
/// - A tracked path is not ignored, nor is a folder with a tracked file in it.
/// - A path that does not exist is ignored if it would be as a file or as a folder.
/// - A path beyond a symbolic link is ignored if the link is.
/// - In a submodule, the submodule's rules count. In one that is not checked out, none do.
/// - `.git`, the root itself and anything outside it are never ignored.
///
/// It runs `git check-ignore` once for each repository involved, and `git ls-files` if any rule
/// matched.
///
/// # Errors
///
/// If git cannot be run, or `repo_root` is not in a repository.
pub fn ignored(
    repo_root: impl AsRef<Path>,
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<BTreeSet<PathBuf>> {
    let paths: Vec<_> = paths.into_iter().collect();
    let questions: Vec<_> =
        paths.iter().map(|path| (path.as_ref(), Expect::FileOrFolder)).collect();
    let answers = ask(repo_root.as_ref(), &questions)?;
    Ok(answers.into_iter().map(|index| questions[index].0.to_owned()).collect())
}

/// What a path that does not exist yet may turn out to be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expect {
    File,
    FileOrFolder,
}

/// A path as one repository knows it.
struct Probe {
    question: usize,
    path: PathBuf,
    also_as_folder: bool,
}

/// The indices of the `questions` whose path is ignored.
pub(super) fn ask(root: &Path, questions: &[(&Path, Expect)]) -> Result<BTreeSet<usize>> {
    let root = lexical::absolute(root)?;
    let mut by_repository: BTreeMap<PathBuf, Vec<Probe>> = BTreeMap::new();
    for (question, (path, expect)) in questions.iter().enumerate() {
        for (repository, path, exists) in legs(&root, &lexical::resolve(&root, path)) {
            let also_as_folder = !exists && *expect == Expect::FileOrFolder;
            let probe = Probe { question, path, also_as_folder };
            by_repository.entry(repository).or_default().push(probe);
        }
    }
    let mut ignored = BTreeSet::new();
    for (repository, probes) in by_repository {
        ignored.extend(ask_repository(&repository, &probes)?);
    }
    Ok(ignored)
}

/// The way to `path`, cut wherever it enters another repository: each repository, the path within
/// it, and whether that exists. The path is ignored if any leg is.
fn legs(root: &Path, path: &Path) -> Vec<(PathBuf, PathBuf, bool)> {
    let mut legs = Vec::new();
    let Ok(relative) = path.strip_prefix(root) else { return legs };
    if relative.iter().any(|name| name == ".git" || name.as_bytes().contains(&0)) {
        return legs;
    }
    let (mut repository, mut within) = (root.to_owned(), PathBuf::new());
    let mut names = relative.iter().peekable();
    while let Some(name) = names.next() {
        within.push(name);
        let here = repository.join(&within);
        let metadata = here.symlink_metadata();
        if names.peek().is_none() || metadata.as_ref().is_ok_and(|found| found.is_symlink()) {
            legs.push((repository, within, metadata.is_ok()));
            break;
        }
        if is_repository(&here) {
            legs.push((
                std::mem::replace(&mut repository, here),
                std::mem::take(&mut within),
                true,
            ));
        }
    }
    legs
}

fn is_repository(dir: &Path) -> bool {
    let git = dir.join(".git");
    git.is_file() || git.join("HEAD").exists()
}

fn ask_repository(root: &Path, probes: &[Probe]) -> Result<Vec<usize>> {
    let as_folders = probes.iter().filter(|probe| probe.also_as_folder).map(|p| p.path.join(""));
    let paths: Vec<_> = probes.iter().map(|probe| probe.path.clone()).chain(as_folders).collect();
    let matched = git::matching_a_rule(root, &paths)?;
    let candidates: Vec<_> = probes.iter().filter(|probe| matched.contains(&probe.path)).collect();
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    // From the top, so that a submodule above a path is listed too.
    let tracked =
        git::tracked(root, candidates.iter().filter_map(|p| p.path.iter().next()).collect())?;
    let is_tracked = |path: &PathBuf| {
        tracked.range::<PathBuf, _>(path..).next().is_some_and(|entry| entry.starts_with(path))
            || path.ancestors().any(|above| tracked.contains(above))
    };
    Ok(candidates.iter().filter(|probe| !is_tracked(&probe.path)).map(|p| p.question).collect())
}
