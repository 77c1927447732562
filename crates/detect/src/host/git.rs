//! The two questions that git is asked.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::{ErrorKind, Result};

/// A hook's environment would aim git at another repository, or change what a path means.
const CLEARED: [&str; 13] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_CEILING_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

/// The `paths` that an ignore rule matches, tracked or not. One that ends in `/` is asked about as
/// a folder, and comes back equal to the same path without it.
///
/// With the index, git would take `*` in a name for a pattern and give up at a submodule.
pub(super) fn matching_a_rule(root: &Path, paths: &[PathBuf]) -> Result<HashSet<PathBuf>> {
    let mut input = Vec::new();
    for path in paths {
        // Behind `./`, a leading colon is part of the name.
        input.extend([b"./", path.as_os_str().as_bytes(), b"\0"].concat());
    }
    let mut command = git(root);
    command.args(["check-ignore", "--no-index", "--stdin", "-z"]);
    let matched = run(command, root, &input)?;
    Ok(matched.iter().map(|path| path.strip_prefix(".").unwrap_or(path).to_owned()).collect())
}

/// The files and submodules in the index that are at or below `paths`.
pub(super) fn tracked(root: &Path, paths: BTreeSet<&OsStr>) -> Result<BTreeSet<PathBuf>> {
    let mut command = git(root);
    command.args(["--literal-pathspecs", "ls-files", "-z", "--"]).args(paths);
    Ok(run(command, root, &[])?.into_iter().collect())
}

fn git(root: &Path) -> Command {
    let mut command = Command::new("git");
    // Reading an index starts its file-system monitor, which is any program that the config names.
    command.args(["-c", "core.fsmonitor=", "-C"]).arg(root);
    for name in CLEARED {
        command.env_remove(name);
    }
    command
}

fn run(command: Command, root: &Path, input: &[u8]) -> Result<Vec<PathBuf>> {
    let failure = |message| ErrorKind::Git { root: root.to_owned(), message };
    let output = exchange(command, input)
        .map_err(|cause| failure(format!("cannot run git ({cause}); is it installed?")))?;
    // 1 is `check-ignore` finding nothing.
    if !matches!(output.status.code(), Some(0 | 1)) {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(failure(format!("{} ({})", said.trim(), output.status)).into());
    }
    let paths = output.stdout.split(|byte| *byte == 0).filter(|path| !path.is_empty());
    Ok(paths.map(|path| OsStr::from_bytes(path).into()).collect())
}

/// Writes on a thread of its own, since git answers as it reads and either pipe may fill.
fn exchange(mut command: Command, input: &[u8]) -> io::Result<Output> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let stdin = child.stdin.take();
    std::thread::scope(|scope| {
        // A write fails only if git has gone, and then its exit status says why.
        scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output()
    })
}
