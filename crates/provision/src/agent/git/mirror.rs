//! A read-only git folder with the refs and the index of one of the host's, and none of the
//! configuration, reflogs and other files that may hold a token.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::changes::fingerprint;
use super::folder::UntrustedFolder;
use super::plain_files::PlainFiles;
use super::{ObjectStores, Withheld};
use crate::base::digest::digest;
use crate::base::file_error::IoContext;
use crate::git::{Git, Refs, StagedFile, is_object_id};
use crate::model::Result;
use crate::state::{Host, Slot};

/// The refs of the host that the agent sees.
pub(super) const SHARED_REFS: [&str; 5] =
    ["refs/heads", "refs/remotes", "refs/tags", "refs/notes", "refs/replace"];
/// The file with the [`fingerprint`] of the host's folder at the last update.
const FINGERPRINT: &str = "berth-fingerprint";

#[derive(Clone, Debug)]
pub(super) struct Mirror {
    pub(super) git_dir: PathBuf,
    pub(super) common_dir: PathBuf,
    /// Where the repository's files are in the sandbox's worktree.
    pub(super) in_worktree: PathBuf,
    pub(super) folder: UntrustedFolder,
}

impl Mirror {
    /// Catches up with the host. If nothing has changed there, it starts no program.
    pub(super) fn update(&self, host: &Host, slot: &Slot, withheld: &Withheld) -> Result<()> {
        let Self { git_dir, common_dir, folder, .. } = self;
        let stores = ObjectStores::of(host, slot);
        let plain_files = PlainFiles::read(git_dir, common_dir)?;
        let now = fingerprint(&[git_dir, common_dir])
            .map(|it| digest(format!("{it}{withheld:?}{plain_files:?}")));
        if now.as_ref() == Some(&folder.text(FINGERPRINT)?) && stores.has_history() {
            return Ok(());
        }

        let git = Git::for_exchange(host.env(), git_dir, git_dir);
        let commit = git.head_commit()?;
        let (direct, symbolic): (Refs, Refs) =
            git.ref_values(&SHARED_REFS)?.into_iter().partition(|(_, value)| is_object_id(value));
        stores.add_history(git, common_dir, direct.values().chain(&commit))?;
        write_packed_refs(folder, &direct)?;
        for name in folder.files_below("refs")?.iter().filter(|name| !symbolic.contains_key(*name))
        {
            folder.remove(name)?;
        }
        for (name, value) in symbolic {
            folder.write(&name, format!("{value}\n").as_bytes())?;
        }

        let (index, copy) = (git_dir.join("index"), slot.dir.agent_git_folder().join("index"));
        let mut unstaged = Vec::new();
        if index.exists() {
            let time = File::create(&copy).and_then(|mut file| copy_index(&index, &mut file));
            let time = time.on("copy", &index)?;
            let git = git.with_index(&copy);
            let staged = git.staged_files(commit.as_deref())?;
            let files = withheld.among(git, &self.in_worktree, staged);
            git.unstage(&files)?;
            unstaged = StagedFile::new_among(&files);
            stores.add_staged(git, common_dir, &copy, commit.as_deref())?;
            folder.replace("index", |file| copy_index(&copy, file).and(file.set_modified(time)))?;
        }

        let head = match git.current_branch()? {
            Some(branch) => format!("ref: refs/heads/{branch}"),
            None => commit.unwrap_or_default(),
        };
        folder.write("HEAD", format!("{head}\n").as_bytes())?;
        plain_files.write(folder, &unstaged)?;
        Ok(folder.write(FINGERPRINT, now.unwrap_or("unknown".into()).as_bytes())?)
    }
}

pub(super) fn write_packed_refs(folder: &UntrustedFolder, refs: &Refs) -> Result<()> {
    let lines: String = refs.iter().map(|(name, id)| format!("{id} {name}\n")).collect();
    Ok(folder.write("packed-refs", lines.as_bytes())?)
}

/// Copies an index with its time, by which git knows the files that may have changed unnoticed.
/// Returns that time.
pub(super) fn copy_index(index: &Path, copy: &mut File) -> io::Result<SystemTime> {
    let mut index = File::open(index)?;
    io::copy(&mut index, copy)?;
    let time = index.metadata()?.modified()?;
    copy.set_modified(time).map(|()| time)
}
