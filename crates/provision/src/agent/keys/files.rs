//! Finding the files of a worktree that are not committed, and that may hold keys.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::unpack::is_archive;
use crate::base::environment::Environment;
use crate::base::{disk, paths};
use crate::git::{Checkout, Git, StagedFile};
use crate::model::Result;
use crate::project::files::{is_env_file, is_foreign_folder, is_in_package, is_setting};
use crate::project::secrets::recognize::{is_listed, names_a_secret};
use crate::state::Stack;

const KEY_STORE_ENDINGS: &str = "jks kdbx keystore p12 pfx ppk";
const KEY_ENDINGS: &str = "asc key p8 pem";
const KEY_NAMES: &str = ".git-credentials .pgpass id_dsa id_ecdsa id_ed25519 id_rsa";
const SETTINGS_NAMES: &str = ".boto .netrc .pypirc .s3cfg _netrc auth.json kubeconfig .mcp.json";
const SETTINGS_ENDINGS: &str = "tfstate tfvars";
const EXAMPLE_WORDS: &str = "default defaults dist example sample template";
const CODE_ENDINGS: &str = "cjs edn exs js lua mjs php py rb ts";
/// The folders in which programs make their own passwords, certificates and archives.
const OUTPUT_FOLDERS: &str = "build cache coverage dist gradle next nuxt out target temp tmp";
/// What editors and people put after the name of a file that they keep a copy of.
const BACKUP_ENDINGS: [&str; 5] = ["~", ".backup", ".bak", ".old", ".orig"];
/// How deep, and through how many entries, a folder that git ignores as a whole is searched.
pub(super) const DEEPEST: usize = 3;
pub(super) const MOST_ENTRIES: usize = 2000;

/// How a file holds its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Format {
    Env,
    /// Names and values, as in YAML, JSON, INI or XML.
    Settings,
    /// Settings in a programming language, where only what is quoted is a value.
    Code,
    /// A key with no name beside it.
    Key,
    /// A key store, of which nothing is shown.
    KeyStore,
    /// Data, in which only the shape of a key gives it away.
    Other,
}

impl Format {
    /// What a file's path says of its format. `None` if it is not one to hold keys.
    pub(super) fn of(relative: &Path) -> Option<Self> {
        let name = relative.file_name()?.to_string_lossy().to_lowercase();
        let name = BACKUP_ENDINGS.iter().find_map(|it| name.strip_suffix(it)).unwrap_or(&name);
        let path = relative.with_file_name(name);
        let ending = path.extension().unwrap_or_default().to_string_lossy();
        let folder = relative.parent().and_then(Path::file_name).unwrap_or_default();
        let is_named_secret = names_a_secret(name) || names_a_secret(&folder.to_string_lossy());

        let format = if is_env_file(&path) || name.starts_with(".dev.vars") || name == ".flaskenv" {
            Self::Env
        } else if is_listed(KEY_STORE_ENDINGS, &ending) {
            Self::KeyStore
        } else if is_listed(KEY_ENDINGS, &ending) || is_listed(KEY_NAMES, name) {
            Self::Key
        } else if is_listed(CODE_ENDINGS, &ending) {
            is_setting(&path).then_some(Self::Code)?
        } else if is_setting(&path)
            || is_listed(SETTINGS_NAMES, name)
            || is_listed(SETTINGS_ENDINGS, &ending)
            || (is_listed("yaml yml", &ending) && name.contains("compose"))
            || name == "infra.toml"
            || (is_named_secret && ending == "json")
        {
            Self::Settings
        } else if is_named_secret && (ending.is_empty() || ending == "txt") {
            Self::Key
        } else {
            is_listed("http json sh txt", &ending).then_some(Self::Other)?
        };
        Some(format)
    }

    /// The format of a file that Compose reads, which may have any name.
    pub(super) fn of_input(file: &Path) -> Self {
        Self::of(file).filter(|format| *format == Self::Settings).unwrap_or(Self::Env)
    }
}

/// Whether this is named like an env file and no example. Such a file is private though `.gitignore`
/// has forgotten it, as it often does a backup.
pub(super) fn is_private_env_file(relative: &Path) -> bool {
    let name = relative.file_name().unwrap_or_default().to_string_lossy();
    Format::of(relative) == Some(Format::Env)
        && !name.split(['.', '-', '_']).any(|word| is_listed(EXAMPLE_WORDS, word))
}

/// Whether a file is in a folder for a program's output.
pub(super) fn is_output(file: &Path) -> bool {
    is_below(file, OUTPUT_FOLDERS)
}

fn is_below(file: &Path, folder_names: &str) -> bool {
    let mut folders = file.parent().into_iter().flatten().map(|it| it.to_string_lossy());
    folders.any(|name| is_listed(folder_names, name.trim_start_matches(['.', '_'])))
}

/// The files that may hold keys, and where they were looked for. Paths are relative to the worktree.
#[derive(Default)]
pub(super) struct Candidates {
    /// There is no link among them.
    pub(super) files: BTreeMap<PathBuf, Format>,
    /// The untracked files of any name, but only the archives in the folders that git ignores as a
    /// whole. One counts only if it has a key from elsewhere.
    pub(super) possible_copies: BTreeSet<PathBuf>,
    /// The worktree, and after it its submodules and the other worktrees inside it.
    pub(super) checkouts: Vec<PathBuf>,
    /// The folders that git ignores as a whole.
    pub(super) ignored_folders: BTreeSet<PathBuf>,
}

/// Finds the candidates in `checkout`, its submodules, and the other worktrees inside it.
pub(super) fn find(
    env: &Environment,
    checkout: &Checkout,
    submodules: &[PathBuf],
    stack: &Stack,
) -> Result<Candidates> {
    let root = &checkout.root;
    let worktrees = checkout.repository.common_dir.join("worktrees");
    let others = disk::readable_entries(&worktrees).filter_map(|it| Checkout::root_of(&it.path()));
    let inner = others.chain(submodules.iter().cloned()).filter(|dir| {
        dir != root
            && dir.starts_with(root)
            && paths::resolve(dir) == *dir
            && dir.join(".git").exists()
    });

    let mut found = Candidates::default();
    for dir in inner.chain([root.clone()]) {
        let git = Git::new(env, &dir);
        let (mut ignored, mut untracked) = (git.ignored()?, git.untracked()?);
        // `git add` does not make a file public, as a commit does.
        let staged = git.staged_files(None)?.into_iter().filter(StagedFile::is_new);
        let added = BTreeSet::from_iter(staged.map(|file| file.path));
        if !added.is_empty() {
            ignored.files.extend(&git.tracked_though_ignored()? & &added);
            untracked.extend(added);
        }
        let inside = dir.strip_prefix(root).unwrap_or(&dir);
        found.checkouts.push(inside.to_owned());
        found.ignored_folders.extend(ignored.folders.iter().map(|folder| inside.join(folder)));
        let all = untracked.iter().chain(&ignored.files).filter(|file| !is_in_package(file));
        found.possible_copies.extend(all.map(|file| inside.join(file)));
        ignored.files.extend(untracked.into_iter().filter(|file| is_private_env_file(file)));
        let mut add = |path: &Path, format| {
            // A link is followed to a file that git ignores too.
            let real = paths::resolve(path);
            if real.strip_prefix(&dir).is_ok_and(|inside| ignored.covers(inside))
                && let Ok(relative) = real.strip_prefix(root)
            {
                found.files.entry(relative.to_owned()).or_insert(format);
            }
        };

        for file in ignored.files.iter().filter(|file| !is_in_package(file)) {
            if let Some(format) = Format::of(file) {
                add(&dir.join(file), format);
            }
        }
        for folder in ignored.folders.iter().filter(|it| !stack.data_folders.contains(*it)) {
            for (file, depth) in in_ignored_folder(&dir, folder) {
                match Format::of(&file) {
                    // A package manager's cache may have thousands of archives.
                    None if !is_archive(&file) || is_below(&file, "cache") => {}
                    None => _ = found.possible_copies.insert(inside.join(file)),
                    Some(Format::Code | Format::Other) if depth > 1 => {}
                    Some(format) => add(&dir.join(file), format),
                }
            }
        }
        for file in stack.inputs.keys() {
            add(file, Format::of_input(file));
        }
    }
    found.checkouts.sort();
    Ok(found)
}

/// The files in a folder that git ignores as a whole, each with its depth. Most such folders hold a
/// program's output, so the search is short.
fn in_ignored_folder(dir: &Path, folder: &Path) -> Vec<(PathBuf, usize)> {
    let relative = |path: &Path| path.strip_prefix(dir).unwrap_or(path).to_owned();
    let entries =
        WalkDir::new(dir.join(folder)).max_depth(DEEPEST).into_iter().filter_entry(|it| {
            !it.file_type().is_dir()
                || !(is_in_package(&relative(it.path())) || is_foreign_folder(it.path()))
        });
    let files = entries.take(MOST_ENTRIES).flatten().filter(|it| !it.file_type().is_dir());
    files.map(|file| (relative(file.path()), file.depth())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_tells_the_format() {
        let cases = [
            (Some(Format::Env), ".env .env.bak api/.env.production .dev.vars app.env~"),
            (Some(Format::Settings), ".npmrc .netrc config/app.yml.old compose.override.yml"),
            (Some(Format::Settings), "client_secret.json .claude/settings.local.json a.tfvars"),
            (Some(Format::Code), "app/local_settings.py wp-config.php"),
            (Some(Format::Key), "deploy.pem config/master.key secrets/db db_password.txt id_rsa"),
            (Some(Format::KeyStore), "release.JKS"),
            (Some(Format::Other), "shop-1a2b3c.json notes.txt"),
            (None, "debug.log bundle.js main.o db.sqlite3"),
        ];
        for (format, names) in cases {
            for name in names.split(' ') {
                assert_eq!(Format::of(name.as_ref()), format, "{name}");
            }
        }
    }
}
