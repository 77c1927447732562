//! A build's context as the builder is to get it, which is the same in every worktree with the same
//! code: berth's own files and edits are left out, and `.git` is a repository or is not there.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::git_use::GitUse;
use super::ignore::DockerIgnore;
use super::{Build, RewrittenFile};
use crate::base::environment::Environment;
use crate::base::tree::cause_of;
use crate::git::Checkout;
use crate::model::{Problem, Result};
use crate::project::files::{is_env_file, without_block};

/// A larger file is taken to have no block of berth's.
const BLOCK_SIZE_LIMIT: u64 = 4 << 20;

/// The entries of a context that `.dockerignore` leaves, each folder before its contents.
pub(super) struct Context<'a> {
    pub(super) entries: Vec<Entry<'a>>,
}

/// A file, folder or link of a [`Context`].
pub(super) struct Entry<'a> {
    pub(super) path: PathBuf,
    /// Its path within the context.
    pub(super) relative: PathBuf,
    pub(super) metadata: Metadata,
    pub(super) content: Content<'a>,
}

/// What the builder gets for an [`Entry`].
pub(super) enum Content<'a> {
    AsItIs,
    Nothing,
    /// The file's text without berth's block.
    Text(String),
    /// One of the file's two versions.
    Rewritten(&'a RewrittenFile),
    /// A repository, in place of the `.git` file of this checkout.
    Repository(Checkout, GitUse),
}

/// Reads the contexts of one worktree's builds.
#[derive(Clone, Copy)]
pub(crate) struct ContextReader<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) worktree: &'a Path,
}

impl ContextReader<'_> {
    /// The entries of the build's own context at `root`, as far as they are `wanted`. It fails if
    /// one that the Dockerfile copies cannot be read.
    pub(super) fn own<'b>(
        &self,
        build: &'b Build,
        root: &Path,
        wanted: impl Fn(&Path) -> bool,
    ) -> Result<Context<'b>> {
        let ignore = DockerIgnore::of(build, root)?;
        let mut context = Context::list(build, root, wanted)?;
        for entry in context.entries.iter_mut().filter(|entry| entry.metadata.is_file()) {
            if let Some(file) = build.rewritten_files.get(&entry.path) {
                entry.content = Content::Rewritten(file);
            } else if entry.path.ends_with(".git") {
                entry.content = self.in_place_of_pointer(build, &ignore, &entry.path)?;
            } else if let Some(text) = text_without_block(entry) {
                let is_named = build.dockerfile.copies.iter().any(|it| it.source == entry.relative);
                let is_berths = text.is_empty() && !is_named;
                entry.content = if is_berths { Content::Nothing } else { Content::Text(text) };
            }
        }
        Ok(context)
    }

    /// What a `.git` file becomes. One that points anywhere but into this repository stays a file:
    /// it must not bring another into an image.
    fn in_place_of_pointer<'b>(
        &self,
        build: &Build,
        ignore: &DockerIgnore,
        pointer: &Path,
    ) -> Result<Content<'b>> {
        let common_dir = Checkout::discover(self.env, self.worktree)?.repository.common_dir;
        let checkout = pointer.parent().and_then(|dir| Checkout::discover(self.env, dir).ok());
        let Some(checkout) = checkout.filter(|it| it.repository.common_dir.starts_with(common_dir))
        else {
            return Ok(Content::AsItIs);
        };

        let use_of = |root: &Path| GitUse::of(build, ignore, root);
        let is_top_read = build.checkouts(self.worktree).any(|top| use_of(top) != GitUse::Unread);
        Ok(match use_of(&checkout.root) {
            GitUse::Named => Content::Repository(checkout, GitUse::Named),
            // A submodule's repository is of no use without the one above it.
            GitUse::Readable if is_top_read && build.dockerfile.runs_git => {
                Content::Repository(checkout, GitUse::Named)
            }
            GitUse::Readable if is_top_read => Content::Repository(checkout, GitUse::Readable),
            _ => Content::Nothing,
        })
    }
}

impl Context<'_> {
    /// The entries of the context at `root` as they are, as far as they are `wanted`.
    pub(super) fn list(build: &Build, root: &Path, wanted: impl Fn(&Path) -> bool) -> Result<Self> {
        // Which rules hold depends on the builder, and that applies them once more.
        let rules = [DockerIgnore::of(build, root)?, DockerIgnore::in_folder(root)?];
        let relative = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
        let is_listed = |entry: &DirEntry| {
            let path = relative(entry.path());
            let is_folder = entry.file_type().is_dir() || path.ends_with(".git");
            path == Path::new(".dockerignore")
                || (wanted(&path) && !rules.iter().all(|it| it.prunes(&path, is_folder)))
        };

        let mut entries = Vec::new();
        for entry in WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_listed) {
            let path = match &entry {
                Ok(entry) => entry.path(),
                Err(error) => error.path().unwrap_or(root),
            };
            let (relative, path) = (relative(path), path.to_owned());
            let metadata = entry.map_err(cause_of).and_then(|entry| {
                if entry.depth() == 0 { path.metadata() } else { path.symlink_metadata() }
            });
            let is_own = build.context.as_deref() == Some(root);
            let is_gone = metadata.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::NotFound);
            if is_gone || (metadata.is_err() && is_own && !build.dockerfile.reaches(&relative)) {
                continue;
            }
            let metadata = metadata.map_err(|error| {
                let message = format!("cannot read {} for a build: {error}", path.display());
                Problem::new(message).hint("leave it out in .dockerignore").refused()
            })?;
            if metadata.is_file() || metadata.is_dir() || metadata.is_symlink() {
                entries.push(Entry { path, relative, metadata, content: Content::AsItIs });
            }
        }
        Ok(Self { entries })
    }
}

/// The text of an env file or a Compose file without berth's block, if it has one.
fn text_without_block(entry: &Entry) -> Option<String> {
    let is_yaml = entry.path.extension().is_some_and(|ending| ending == "yml" || ending == "yaml");
    if !(is_yaml || is_env_file(&entry.path)) || entry.metadata.len() > BLOCK_SIZE_LIMIT {
        return None;
    }
    let text = fs::read_to_string(&entry.path).ok()?;
    Some(without_block(&text)).filter(|bare| *bare != text)
}
