//! A worktree's repository as a plain `.git` folder, for a build that cannot follow a `.git` file.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;

use super::checkout::{Checkout, Repository};
use super::command::Git;
use crate::base::environment::Environment;
use crate::base::file_error::IoContext;
use crate::base::pattern::pattern;
use crate::model::Result;

/// A web address with a user's part, which is where git keeps a token.
static ADDRESS_WITH_USER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"https?://[^/\s]*@|https?://\S*\?"));
/// Words that come with a credential in git's config or in a hook.
static SECRET_WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)auth[^o]|authoriz|bearer|credential|header|key|pass|secret|token")
});

/// The length of a commit id in a repository that uses SHA-256.
const SHA256_DIGITS: usize = 64;

/// The command that prints branches and tags in the format of `packed-refs`.
const LIST_REFS: [&str; 5] = [
    "for-each-ref",
    "--format=%(objectname) %(refname)",
    "refs/heads",
    "refs/remotes",
    "refs/tags",
];

impl Checkout {
    /// Makes `to` a repository with this worktree's `HEAD` and index, and the branches, tags and
    /// objects. The config is written anew, and hooks and logs are left out, since any of them may
    /// hold a token.
    pub(crate) fn export(&self, env: &Environment, to: &Path) -> Result<()> {
        let git = Git::new(env, &self.root);
        let commit = git.head_commit()?.unwrap_or_default();
        let refs = git.run(&LIST_REFS)?;
        let origin = git.ask(&["config", "--get", "remote.origin.url"])?;

        let head = self.branch.as_ref().map(|branch| format!("ref: refs/heads/{branch}"));
        write(&to.join("HEAD"), format!("{}\n", head.as_ref().unwrap_or(&commit)))?;
        write(&to.join("config"), config(&commit, origin.as_deref()))?;
        write(&to.join("packed-refs"), &refs)?;
        let null_id = "0".repeat(commit.len());
        let log_entry = format!("{null_id} {commit} berth <berth> 1 +0000\tcheckout\n");
        write(&to.join("logs/HEAD"), log_entry)?;

        write_loose_refs(&refs, to)?;
        self.copy_index_and_objects(to)
    }

    fn copy_index_and_objects(&self, to: &Path) -> Result<()> {
        let own = fs::read_dir(&self.git_dir).on("list", &self.git_dir)?.flatten();
        let is_index = |name: &str| name == "index" || name.starts_with("sharedindex.");
        for index in own.filter(|entry| is_index(&entry.file_name().to_string_lossy())) {
            copy_files(&index.path(), &to.join(index.file_name()))?;
        }

        for name in ["info/exclude", "objects", "shallow"] {
            let from = self.repository.common_dir.join(name);
            if from.exists() {
                copy_files(&from, &to.join(name))?;
            }
        }
        Ok(())
    }
}

impl Repository {
    /// Whether its git folder may hold a password or a token, outside the commits.
    pub(crate) fn may_hold_credentials(&self) -> bool {
        let entries = WalkDir::new(&self.common_dir).into_iter();
        entries.filter_entry(|entry| entry.file_name() != "objects").any(|entry| {
            let Ok(entry) = entry else { return true };
            let path = entry.path();
            if !entry.file_type().is_file() || path.extension().is_some_and(|it| it == "sample") {
                return false;
            }
            let Ok(bytes) = fs::read(path) else { return true };
            let text = String::from_utf8_lossy(&bytes);
            let is_setting = entry.file_name().as_encoded_bytes().starts_with(b"config")
                || path.parent().is_some_and(|folder| folder.ends_with("hooks"));
            ADDRESS_WITH_USER.is_match(&text) || (is_setting && SECRET_WORD.is_match(&text))
        })
    }
}

/// Makes the `refs` folder, with a file for each branch: Dockerfiles read its commit from there.
fn write_loose_refs(packed_refs: &[u8], to: &Path) -> Result<()> {
    for folder in ["refs/heads", "refs/tags"].map(|name| to.join(name)) {
        fs::create_dir_all(&folder).on("create", &folder)?;
    }
    for line in String::from_utf8_lossy(packed_refs).lines() {
        if let Some((commit, branch)) = line.split_once(" refs/heads/") {
            write(&to.join("refs/heads").join(branch), format!("{commit}\n"))?;
        }
    }
    Ok(())
}

/// The text of a minimal `config`, with the origin's address less any credentials.
fn config(commit: &str, origin: Option<&str>) -> String {
    let mut config = if commit.len() == SHA256_DIGITS {
        "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n".to_owned()
    } else {
        "[core]\nrepositoryformatversion = 0\n".to_owned()
    };
    if let Some(origin) = origin {
        let address = without_credentials(origin).replace(['"', '\\', '\n'], "");
        config += &format!("[remote \"origin\"]\nurl = \"{address}\"\n");
    }
    config
}

/// `text` without the user, password, query and fragment of each URL in it. SSH's user is no secret.
pub(crate) fn without_credentials(text: &str) -> String {
    let word = |word: &str| {
        let Some((scheme, rest)) = word.split_once("://") else { return word.to_owned() };
        // A password may have a `/`, `?` or `@` that nobody escaped.
        let (user, place) = rest.rsplit_once('@').unwrap_or(("", rest));
        if scheme.ends_with("ssh") && !user.contains(':') {
            return word.to_owned();
        }
        format!("{scheme}://{}", place.split(['?', '#']).next().unwrap_or_default())
    };
    text.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

fn write(file: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    create_parent(file)?;
    Ok(fs::write(file, bytes).on("write", file)?)
}

/// Copies a file, or the files in a folder.
fn copy_files(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry.map_err(std::io::Error::from).on("read", from)?;
        if entry.file_type().is_file() {
            let inner = entry.path().strip_prefix(from).unwrap_or(entry.path());
            let copy: PathBuf = to.iter().chain(inner).collect();
            create_parent(&copy)?;
            reflink_copy::reflink_or_copy(entry.path(), &copy).on("copy", entry.path())?;
        }
    }
    Ok(())
}

fn create_parent(file: &Path) -> Result<()> {
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder).on("create", folder)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_noticed_wherever_git_keeps_them() {
        let cases = [
            ("config", "[remote \"origin\"]\nurl = ssh://git@example.test/a.git", false),
            ("logs/HEAD", "commit: Check the token", false),
            ("hooks/update.sample", "TOKEN=1", false),
            ("config", "url = https://me:x@example.test/a.git", true),
            ("modules/a/config", "[http]\nextraHeader = x", true),
            ("FETCH_HEAD", "branch 'a' of https://x@example.test/a", true),
            ("hooks/pre-push", "TOKEN=1", true),
        ];
        for (file, text, expected) in cases {
            let folder = tempfile::tempdir().unwrap();
            write(&folder.path().join(file), text).unwrap();
            let repository = Repository { common_dir: folder.path().to_owned(), main: None };
            assert_eq!(repository.may_hold_credentials(), expected, "{file}: {text}");
        }
    }

    #[test]
    fn the_remote_keeps_its_address_and_loses_its_token() {
        for origin in ["https://me:t@ken@example.test/a.git", "https://example.test/a.git?token=t"]
        {
            assert!(config("", Some(origin)).ends_with("url = \"https://example.test/a.git\"\n"));
        }
    }
}
