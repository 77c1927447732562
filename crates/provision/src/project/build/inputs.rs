//! Digests of what goes into an image, by content. They are equal in all worktrees that would build
//! the same image, so that only one of them has to.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::context::{Content, Context, ContextReader, Entry};
use super::git_use::GitUse;
use super::run_reads::{has_install_script, may_read};
use super::{Build, fingerprint};
use crate::base::digest::{content_digest, digest};
use crate::base::file_error::IoContext;
use crate::git::Git;
use crate::model::Result;
use crate::project::files::is_env_file;

/// What goes into one image, apart from the images that it is made from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Inputs {
    /// The digest of what the builder gets.
    pub(crate) digest: String,
    /// The digest of what a container gets from the image, with the project's ports in place of
    /// the sandbox's. It leaves out the files that no `RUN` sees and that mounts replace.
    pub(crate) identity: String,
    /// The rewritten env files that no `RUN` reads. The builder gets them as the main checkout has
    /// them, and the sandbox's versions go into a layer of its own, after the build.
    pub(crate) late_files: BTreeSet<PathBuf>,
    /// Whether the builder gets some of the sandbox's ports, so that no other can use the image.
    pub(crate) has_ports: bool,
    /// The digest of each entry's time of change, which tells of an edit that was taken back.
    changes: String,
}

/// How much of its contexts a build may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    /// What the Dockerfile copies.
    Copied,
    /// Everything, as a base image may have `ONBUILD COPY`.
    Whole,
}

/// The digests of [`Inputs`] in the making.
#[derive(Default)]
struct Hashes {
    built: Sha256,
    identity: Sha256,
    changes: Sha256,
}

impl Inputs {
    /// Reads all that `build` copies. Returns `None` if that does not tell what it makes, or cannot
    /// be read: the builder then says what is wrong.
    pub(crate) fn read(reader: ContextReader, build: &Build, extent: Extent) -> Option<Self> {
        let root = build.context.as_deref().filter(|_| build.is_repeatable)?;
        Self::try_read(reader, build, root, extent).ok()
    }

    fn try_read(reader: ContextReader, build: &Build, root: &Path, extent: Extent) -> Result<Self> {
        let dockerfile = &build.dockerfile;
        let own =
            reader.own(build, root, |path| extent == Extent::Whole || dockerfile.reaches(path))?;
        // The builder follows a link that is named, to anywhere in the context.
        let is_named_link = |it: &Entry| it.metadata.is_symlink() && dockerfile.names(&it.relative);
        if extent == Extent::Copied
            && (dockerfile.has_unknown_source || own.entries.iter().any(is_named_link))
        {
            return Self::try_read(reader, build, root, Extent::Whole);
        }

        let late_files = if extent == Extent::Copied {
            late_files(build, &own.entries)
        } else {
            BTreeSet::new()
        };
        let is_built_with_ports = |entry: &Entry| {
            matches!(entry.content, Content::Rewritten(file) if file.own != file.original)
                && !late_files.contains(&entry.path)
        };
        let has_ports = build.settings != build.settings_without_ports
            || own.entries.iter().any(is_built_with_ports);

        let mut hashes = Hashes::default();
        add(&mut hashes.built, &build.settings);
        add(&mut hashes.identity, &build.settings_without_ports);
        hashes.add_to_both(&dockerfile.text);
        hashes.add_to_both(reader.env.get("DOCKER_DEFAULT_PLATFORM").unwrap_or_default());
        for entry in &own.entries {
            let is_hidden = extent == Extent::Copied && is_hidden(build, root, entry);
            hashes.add_entry(reader, entry, late_files.contains(&entry.path), is_hidden)?;
        }
        for (name, root) in &build.named_contexts {
            hashes.add_to_both(name);
            for entry in &Context::list(build, root, |_| true)?.entries {
                hashes.add_entry(reader, entry, false, false)?;
            }
        }

        Ok(Self {
            digest: digest(hashes.built.finalize()),
            identity: digest(hashes.identity.finalize()),
            late_files,
            has_ports,
            changes: digest(hashes.changes.finalize()),
        })
    }
}

impl Hashes {
    fn add_to_both(&mut self, bytes: impl AsRef<[u8]>) {
        add(&mut self.built, &bytes);
        add(&mut self.identity, &bytes);
    }

    /// Adds an entry's path, mode and content.
    fn add_entry(
        &mut self,
        reader: ContextReader,
        entry: &Entry,
        is_late: bool,
        is_hidden: bool,
    ) -> Result<()> {
        // Python checks these against their sources, and so they make no difference.
        if entry.relative.iter().any(|part| part == "__pycache__") {
            return Ok(());
        }
        let Entry { path, relative, metadata, content } = entry;
        add(&mut self.changes, format!("{}.{}", metadata.ctime(), metadata.ctime_nsec()));

        let mut mode = metadata.mode();
        let content = match content {
            Content::Nothing => return Ok(()),
            Content::AsItIs if relative.as_os_str().is_empty() => return Ok(()),
            Content::AsItIs if metadata.is_dir() => String::new(),
            Content::AsItIs if metadata.is_symlink() => {
                digest(path.read_link().on("read", path)?.as_os_str().as_encoded_bytes())
            }
            Content::AsItIs => content_digest(path).on("read", path)?,
            Content::Text(text) => digest(text),
            Content::Rewritten(file) => digest(&file.original),
            Content::Repository(checkout, git_use) => {
                mode = 0;
                let branch = checkout.branch.as_ref().filter(|_| *git_use == GitUse::Named);
                format!("{branch:?} {}", Git::new(reader.env, &checkout.root).commit_and_tags()?)
            }
        };

        let name = relative.as_os_str().as_encoded_bytes();
        add(&mut self.built, name);
        match &entry.content {
            Content::Rewritten(file) if !is_late => {
                add(&mut self.built, format!("{mode:o} {}", digest(&file.own)));
            }
            _ => add(&mut self.built, format!("{mode:o} {content}")),
        }
        if !is_hidden {
            add(&mut self.identity, name);
            add(&mut self.identity, format!("{mode:o} {content}"));
        }
        Ok(())
    }
}

/// Adds `bytes` after their length, so that no two lists of fields give one digest.
fn add(hash: &mut Sha256, bytes: impl AsRef<[u8]>) {
    hash.update((bytes.as_ref().len() as u64).to_le_bytes());
    hash.update(bytes);
}

/// The rewritten files among `entries` that can get the sandbox's ports after the build.
fn late_files(build: &Build, entries: &[Entry]) -> BTreeSet<PathBuf> {
    let is_candidate = |entry: &&Entry| {
        matches!(entry.content, Content::Rewritten(file) if file.own != file.original)
            && is_env_file(&entry.path)
    };
    let is_unread = |entry: &&Entry| {
        let has_scripts =
            entries.iter().any(|other| has_install_script(&other.relative, &other.path));
        let name = entry.path.file_name().unwrap_or_default().to_string_lossy();
        // There is no telling where a helper stage's files end up.
        build.dockerfile.copies_of(&entry.relative).all(|copy| {
            copy.is_final && !copy.later_runs.iter().any(|run| may_read(run, &name, has_scripts))
        })
    };
    entries.iter().filter(is_candidate).filter(is_unread).map(|it| it.path.clone()).collect()
}

/// Whether `entry` is only copied, to where every container has a mount of it.
fn is_hidden(build: &Build, root: &Path, entry: &Entry) -> bool {
    let mut copies = build.dockerfile.copies_of(&entry.relative);
    !build.mounts.is_empty()
        && copies.all(|copy| {
            let source = root.join(&copy.source);
            let covers = |bind| {
                fingerprint::mounted_part(bind, copy, &source)
                    .is_some_and(|part| entry.path.starts_with(part))
            };
            copy.is_final
                && copy.later_runs.is_empty()
                && build.mounts.iter().all(|binds| binds.iter().any(covers))
        })
}
