//! Where a program may write while its help is read: caches, build output and temporary folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use crate::worktree_root;

const SYSTEM: [&str; 8] =
    ["/tmp", "/var/tmp", "/dev/shm", "/dev/null", "/dev/zero", "/dev/tty", "/dev/ptmx", "/dev/pts"];

/// The caches that tools keep in the home folder.
const HOME_CACHES: [&str; 11] = [
    ".cache",
    ".bun/install/cache",
    ".cargo/.global-cache",
    ".cargo/.package-cache",
    ".cargo/.package-cache-mutate",
    ".cargo/git",
    ".cargo/registry",
    ".gradle",
    ".m2/repository",
    ".npm",
    "go/pkg",
];

/// The variables that put a cache or build output somewhere else.
const CACHE_VARIABLES: [&str; 10] = [
    "CARGO_HOME",
    "CARGO_TARGET_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "GOTMPDIR",
    "GRADLE_USER_HOME",
    "PYTHONPYCACHEPREFIX",
    "UV_CACHE_DIR",
    "UV_PROJECT_ENVIRONMENT",
    "XDG_CACHE_HOME",
];

/// Folders of build output, each with a file beside it that shows that it is no source folder.
const BUILD_OUTPUT: [(&str, &str); 11] = [
    ("target", "Cargo.toml"),
    ("target", "pom.xml"),
    ("build", "build.gradle"),
    ("build", "build.gradle.kts"),
    (".gradle", "gradlew"),
    ("_build", "mix.exs"),
    (".build", "Package.swift"),
    (".venv", "pyproject.toml"),
    ("node_modules/.cache", "package.json"),
    ("tmp/cache", "Gemfile"),
    ("__pycache__", "."),
];

/// Build output that a first build needs, by the lock file beside it. A program cannot be let make
/// just this folder, so berth makes it.
const MADE_FIRST: [(&str, &str); 2] = [("target", "Cargo.lock"), (".venv", "uv.lock")];

/// How far below the top of the project build output is looked for.
const DEPTH: usize = 3;

/// The writable paths. Dropping it removes what was made for them, unless a build has filled that.
#[derive(Debug)]
pub(crate) struct Writable {
    pub(crate) paths: Vec<PathBuf>,
    /// The program's `TMPDIR`. The system's cannot be writable if the project is in it.
    pub(crate) temp_dir: TempDir,
    made: Vec<PathBuf>,
}

impl Writable {
    /// Finds them for a program that starts in `dir` with `variables`. None holds the project or
    /// `berth_home`.
    pub(crate) fn find(
        dir: &Path,
        berth_home: &Path,
        variables: &BTreeMap<String, String>,
    ) -> io::Result<Self> {
        let dir = dir.canonicalize()?;
        let project = worktree_root(&dir).unwrap_or(&dir);
        let home = variables.get("HOME").map(Path::new);

        let mut paths = Vec::from(SYSTEM.map(PathBuf::from));
        paths.extend(home.iter().flat_map(|home| HOME_CACHES.map(|cache| home.join(cache))));
        let moved_caches = CACHE_VARIABLES.iter().filter_map(|name| variables.get(*name));

        // These are made if they are missing, as the program could not make them.
        let mut wanted: Vec<_> = moved_caches.map(|cache| dir.join(cache)).collect();
        paths.extend(wanted.clone());
        wanted.extend(home.map(|home| home.join(".cache")));
        for folder in source_folders(project).chain([dir.clone()]) {
            let output =
                |(name, sign): &(&str, &str)| folder.join(sign).exists().then(|| folder.join(name));
            wanted.extend(MADE_FIRST.iter().filter_map(output));
            paths.extend(BUILD_OUTPUT.iter().filter_map(output));
        }
        let made = wanted.into_iter().filter(|folder| fs::create_dir(folder).is_ok()).collect();

        let guarded = [&dir, &berth_home.canonicalize().unwrap_or(berth_home.to_owned())];
        let mut paths: Vec<_> = paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
        paths.retain(|path| !guarded.iter().any(|guarded| guarded.starts_with(path)));
        let temp_dir = tempfile::tempdir()?;
        paths.push(temp_dir.path().to_owned());
        Ok(Self { paths, temp_dir, made })
    }
}

impl Drop for Writable {
    fn drop(&mut self) {
        for folder in &self.made {
            // It fails if the folder is in use, and then it is to stay.
            let _ = fs::remove_dir(folder);
        }
    }
}

/// `project` and the folders in it that may hold a package.
fn source_folders(project: &Path) -> impl Iterator<Item = PathBuf> {
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_skipped = name.starts_with('.') || ["node_modules", "target"].contains(&&*name);
        entry.depth() == 0 || (entry.file_type().is_dir() && !is_skipped)
    };
    let entries = WalkDir::new(project).max_depth(DEPTH).into_iter().filter_entry(is_source);
    entries.flatten().map(DirEntry::into_path)
}
