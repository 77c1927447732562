//! Copying chosen objects of a repository into an object folder of berth's own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::command::Git;
use super::exchange::{KEEP_MARKS, UPDATE_COPY};
use crate::base::disk;
use crate::base::file_error::IoContext;
use crate::model::Result;

/// If the list of their ids is shorter than this, objects are stored singly, as many small packs
/// slow git down.
const SHORTEST_LIST_TO_PACK: u64 = 32 << 10;
/// Whatever the umask, the container's user can read what is written, and it outlasts a power cut.
const STORE_SETTINGS: [&str; 6] = [
    "-c",
    "core.sharedRepository=0644",
    "-c",
    "core.fsync=objects",
    "-c",
    "core.fsyncMethod=batch",
];

/// A copy from the object folder `source` to the object folder `store`, in which nothing else is at
/// work meanwhile.
pub(crate) struct ObjectCopy<'a> {
    pub(crate) git: Git<'a>,
    pub(crate) source: &'a Path,
    pub(crate) store: &'a Path,
}

impl ObjectCopy<'_> {
    /// Copies what `tips` lead to. The store has the history of `copied` already.
    pub(crate) fn history(&self, tips: &[&str], copied: &[&str]) -> Result<()> {
        let copied = copied.iter().map(|id| format!("^{id}\n"));
        let range: String = tips.iter().map(|id| format!("{id}\n")).chain(copied).collect();
        let git = Git { variables: &[("GIT_GRAFT_FILE", "/dev/null".as_ref())], ..self.git };
        self.copy_listed(git, &[], &range)
    }

    /// Copies what the index file `index` has beyond the commit `head`. That index first forgets the
    /// sides of its resolved conflicts, which git would count as its content.
    pub(crate) fn staged(&self, index: &Path, head: Option<&str>) -> Result<()> {
        let git = self.git.with_index(index);
        git.run(&[&KEEP_MARKS[..], &UPDATE_COPY, &["--clear-resolve-undo"]].concat())?;
        let range = head.map(|id| format!("^{id}^{{tree}}\n")).unwrap_or_default();
        self.copy_listed(git, &["--single-worktree", "--indexed-objects"], &range)
    }

    /// Adds the packs that a partial clone has fetched. They fill gaps in history that is copied
    /// already, and hold only what the remote gave.
    pub(crate) fn fetched_packs(&self) -> Result<()> {
        let (from, to) = (self.source.join("pack"), self.store.join("pack"));
        let names = disk::stored_files_in(&from);
        for pack in names.iter().filter_map(|name| name.strip_suffix(".promisor")) {
            // git finds a pack by its index, so that goes last.
            for name in ["promisor", "pack", "idx"].map(|ending| format!("{pack}.{ending}")) {
                let (file, copy) = (from.join(&name), to.join(&name));
                if !copy.exists() && file.exists() && fs::hard_link(&file, &copy).is_err() {
                    let draft = to.join("tmp_copy");
                    fs::copy(&file, &draft).on("copy", &file)?;
                    fs::rename(&draft, &copy).on("move", &draft)?;
                }
            }
        }
        Ok(())
    }

    /// Copies the objects that `git rev-list` finds with these options and this input.
    fn copy_listed(&self, git: Git<'_>, options: &[&str], range: &str) -> Result<()> {
        let scratch = self.store.join("tmp");
        disk::remove_dir(&scratch)?;
        disk::create_private_dir(&scratch)?;
        let list = scratch.join("list");
        let walk = ["--no-replace-objects", "rev-list", "--objects", "--no-object-names"];
        let lenient = ["--missing=allow-any", "--ignore-missing"];
        let command = [&walk, &lenient[..], options, &["--stdin"]].concat();
        git.run_into(range.as_bytes(), File::create(&list).on("create", &list)?, &command)?;

        if list.metadata().on("open", &list)?.len() < SHORTEST_LIST_TO_PACK {
            self.add_singly(&list, &scratch)?;
        } else {
            self.pack(&list, &self.store.join("pack"))?;
        }
        Ok(disk::remove_dir(&scratch)?)
    }

    fn add_singly(&self, list: &Path, scratch: &Path) -> Result<()> {
        let ids = fs::read_to_string(list).on("read", list)?;
        let file_of = |id: &str| id.split_at_checked(2).map(|(a, b)| self.store.join(a).join(b));
        let new = ids.lines().filter(|id| !file_of(id).is_some_and(|file| file.exists()));
        let new: String = new.flat_map(|id| [id, "\n"]).collect();
        if new.is_empty() {
            return Ok(());
        }
        fs::write(list, new).on("write", list)?;

        let git = Git { variables: &[("GIT_OBJECT_DIRECTORY", self.store)], ..self.git };
        for pack in self.pack(list, scratch)? {
            let command = [&STORE_SETTINGS[..], &["unpack-objects", "-q"]].concat();
            git.run_holding(File::open(&pack).on("open", &pack)?, &command)?;
        }
        Ok(())
    }

    /// Packs those objects of `list` that no pack of the store has, and returns the new packs.
    fn pack(&self, list: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
        let options = ["pack-objects", "-q", "--window=0", "--delta-base-offset", "--non-empty"];
        let mut command = Vec::from_iter(STORE_SETTINGS.iter().chain(&options).map(PathBuf::from));
        let packs = self.store.join("pack");
        for name in disk::stored_files_in(&packs) {
            if name.starts_with("tmp_") {
                disk::remove_file(&packs.join(name))?;
            } else if name.ends_with(".pack") {
                command.push(format!("--keep-pack={name}").into());
            }
        }
        command.push(folder.join("pack"));

        let source = PathBuf::from(quoted(self.source));
        let variables =
            [("GIT_OBJECT_DIRECTORY", self.store), ("GIT_ALTERNATE_OBJECT_DIRECTORIES", &source)];
        let git = Git { variables: &variables, ..self.git };
        let names = git.run_holding(File::open(list).on("open", list)?, &command)?;
        let names = String::from_utf8_lossy(&names);
        Ok(names.lines().map(|name| folder.join(format!("pack-{name}.pack"))).collect())
    }
}

/// A path as git reads it in a list of alternates or attributes, whatever its name has in it.
pub(super) fn quoted(folder: &Path) -> String {
    let bytes = folder.as_os_str().as_encoded_bytes();
    format!("\"{}\"", String::from_iter(bytes.iter().map(|byte| format!("\\{byte:03o}"))))
}
